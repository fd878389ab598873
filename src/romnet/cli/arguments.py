"""The commands and their options. Each option is named as the public call's argument."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Sequence
from typing import Any

_FIELDS = "temperature fields: a file (.npy, .npz, .h5, .csv, .vtu, .xdmf, .frd), folder or glob"
_RESULTS = "results: .npz, .vtu, .xdmf or .csv"
_STUDY = "a study (.toml) or a deck (.inp)"


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


_OPTIONS: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
    "study": (("study",), {"help": _STUDY}),
    "model": (("model",), {"help": "a model file, written by train"}),
    "fields": (("fields",), {"nargs": "+", "help": _FIELDS}),
    "fields?": (("fields",), {"nargs": "*", "help": _FIELDS}),
    "unit": (
        ("--unit",),
        {"type": str.upper, "choices": ("C", "K", "F"), "help": "of the fields that state none"},
    ),
    "n": (("-n",), {"type": _at_least(1), "help": "how many fields"}),
    "seed": (("--seed",), {"type": _at_least(0), "default": 0, "help": "of the draws (default 0)"}),
    "json": (("--json",), {"action": "store_true", "help": "print JSON"}),
    "selector": (
        ("--selector",),
        {
            "choices": ("network", "true"),
            "default": "network",
            "help": "who picks the local model: the network (default), or a simplified simulation",
        },
    ),
    "failure": (
        ("--failure-strain",),
        {"type": float, "metavar": "STRAIN", "help": "in place of the study's, for all materials"},
    ),
    "results": (
        ("--results",),
        {
            "type": lambda text: text.split(","),
            "action": "extend",
            "default": [],
            "metavar": "NAME,...",
            "help": "further results, such as peak_principal_stress",
        },
    ),
    "workers": (("--workers",), {"type": _at_least(1), "metavar": "N", "help": "use N processes"}),
    "scheduler": (("--scheduler",), {"metavar": "ADDRESS", "help": "use a Dask cluster"}),
}


def _parsers() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    root = ArgumentParser(
        prog="romnet", description="Damage fields of hot parts under uncertain temperatures."
    )
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str, options: str, output: str = "") -> Callable[..., Any]:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        for option in options.split():
            flags, keywords = _OPTIONS[option]
            sub.add_argument(*flags, **keywords)
        if output:
            sub.add_argument("-o", "--output", required=name != "init", help=output)
        return sub.add_argument

    add = command("demo", "train and test the plate example, and write its report", "")
    add("folder", nargs="?", default="romnet-demo", help="where (default romnet-demo)")

    add = command("inspect", "describe a mesh, deck, study or model", "json")
    add("file")

    add = command("init", "write a study to start from", "", "the study (default: beside the mesh)")
    add("source", help="a mesh or a deck")

    add = command("sample", "draw random fields", "study seed", "fields: .npy, .npz, .h5 or .csv")
    add("-n", type=_at_least(1), required=True, help="how many fields")

    add = command("solve", "full solves", "study fields? unit results workers scheduler", _RESULTS)
    add("--steps", action="store_true", help="keep the results of every step")
    add("--last-step", type=_at_least(1), metavar="N", help="stop a deck after its step N")

    add = command(
        "train",
        "train a model; run it again to resume",
        "study unit workers scheduler",
        "the model",
    )
    add("--fields", nargs="+", help=f"train on your own {_FIELDS}")
    add("--solver", choices=("romnet", "calculix"), default="romnet", help="of the full solves")
    add("--snapshots", nargs="+", metavar="FRD", help="CalculiX results: files, a folder or a glob")
    add(
        "--work", metavar="FOLDER", help="where stages are kept (default: the model's name + .work)"
    )

    add = command(
        "predict", "predict damage fields", "model fields unit results selector failure", _RESULTS
    )
    add(
        "--no-fallback",
        dest="fallback",
        action="store_false",
        help="keep every local model's answer",
    )

    add = command(
        "validate",
        "compare predictions with full solves",
        "model fields? unit n seed json selector workers scheduler",
    )
    add("--fallback", action="store_true", help="allow fallback, as predict does")

    add = command(
        "uq",
        "Monte Carlo statistics and maps",
        "model fields? unit n seed failure workers scheduler",
        "a folder; run it again to resume",
    )
    add("--quantities", metavar="FILE", help="more quantities and their limits (.toml)")
    add("--paired", type=_at_least(0), metavar="N", help="full solves that remove the bias")

    command("report", "write a model's training report", "model", "the report (.html)")

    add = command("export", "write the problem as a deck", "study fields? unit", "the deck (.inp)")
    add("--solver", choices=("calculix", "abaqus"), default="calculix", help="default calculix")
    return root, commands.choices


def parse(words: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """The command and its options. Prints the help, the version or a fault itself, and exits."""
    root, commands = _parsers()
    if not words or words[0] not in commands:
        if root.parse_args(words).version:
            from importlib.metadata import version

            print(f"romnet {version('romnet')}")
            root.exit()
        root.error("give a command; `romnet demo` is a good first one")
    name, *rest = words
    studies = [word for word in rest if word.lower().endswith((".toml", ".inp"))]
    if name == "train" and len(studies) == 1:  # or a list of --fields would swallow it
        rest.insert(0, rest.pop(rest.index(studies[0])))
    return name, vars(commands[name].parse_intermixed_args(rest))

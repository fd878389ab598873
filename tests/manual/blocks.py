"""Finds the fenced blocks of a page, and runs them in the current folder as its reader would."""

import argparse
import glob
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

import romnet
from romnet.cli import main
from romnet.cli.arguments import parse

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# Counts that the tests lower before they run a block.
SMALLER = {r"(-n |n=)10+_?000\b": r"\g<1>40"}


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str


def blocks_of(page):
    text = page.read_text("utf-8")
    found = list(re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE))
    assert len(re.findall("```|~~~", text)) == 2 * len(found), f"{page} has an odd fence"
    return [Block(page.name, text.count("\n", 0, m.start()) + 1, *m.groups()) for m in found]


class Reader:
    """Follows the blocks of one page in order. Its Python blocks share their names."""

    def __init__(self, names=(), replacements=()):
        self.names = {"__name__": "__main__", **dict(names)}
        self.replacements = SMALLER | dict(replacements)
        self.printed = {}  # by command line

    def follow(self, blocks):
        for block in blocks:
            text = block.text
            for pattern, replacement in self.replacements.items():
                text = re.sub(pattern, replacement, text)
            ways = {"python": self.python, "sh": self.sh, "console": self.console}
            ways |= {"toml": load_toml, "inp": run_cards}
            try:
                assert block.language in ways, f"Mark the block as one of {list(ways)}."
                ways[block.language](text)
            except BaseException as error:
                error.add_note(f"In the block at {block.page}:{block.line}")
                raise

    def python(self, text):
        if "run_calculix" in text:
            need_calculix()
        exec(text, self.names)

    def sh(self, text):
        for line in text.splitlines():
            self.command(line)

    def console(self, text):
        """Commands after a `$`, each with some of the lines that it prints."""
        for session in text.split("$ ")[1:]:
            line, *shown = session.splitlines()
            assert set(shown) <= set(self.command(line).splitlines())

    def command(self, line):
        words = [word for word in shlex.split(line, comments=True) if not re.match(r"\w+=", word)]
        for start, check in NOT_RUN.items():
            if " ".join(words).startswith(start):
                return check(words)
        if "calculix" in words:
            need_calculix()
        program, *arguments = [name for word in words for name in expanded(word)]
        with redirect_stdout(io.StringIO()) as output:
            if program == "python":
                with mock.patch.object(sys, "argv", arguments):
                    runpy.run_path(arguments[0], run_name="__main__")
            else:
                assert program == "romnet", f"No test runs {program}."
                assert main(arguments) == 0, line
        self.printed[line] = output.getvalue()
        return output.getvalue()


def expanded(word):
    return sorted(glob.glob(word)) if "*" in word else [word]  # noqa: PTH207


def need_calculix():
    if not shutil.which("ccx"):
        pytest.skip("CalculiX is not installed")


def load_toml(text):
    """A file that its first line names is saved. Any other is a study or a quantities file."""
    if name := re.match(r"# (\S+\.toml)\n", text):
        Path(name[1]).write_text(text, "utf-8")
    keys, path = tomllib.loads(text), Path("block.toml")
    if "max_damage" in keys:
        path.write_text(text, "utf-8")
        summary = romnet.uq("part.romnet", n=16, quantities=path, output="block")
        assert set(keys) <= set(summary)
        return
    if not {"mesh", "deck"} & set(keys):  # some tables of a study, which needs a part
        text = f'mesh = "part.inp"\n{text}'
        if "materials" not in keys:
            text += "[materials.steel]\nyoung_modulus = 2e5\npoisson_ratio = 0.3\ndensity = 8e-9\n"
            text += "yield_stress = 300.0\nfailure_strain = 0.1\n"
        if "temperature" in keys and "initial" not in keys["temperature"]:
            before, _, after = text.partition("[temperature]\n")
            text = f"{before}[temperature]\ninitial = 20.0\nmean = 500.0\n{after}"
    path.write_text(text, "utf-8")
    romnet.Study.load(path)


def run_cards(text):
    """Output requests, with which CalculiX must write the snapshots in runs/."""
    need_calculix()
    fields = romnet.sample("study.toml", 4, seed=3)
    for deck in romnet.export("study.toml", fields, output="runs/job.inp"):
        cards = re.sub(r"\*NODE FILE.*\n.*\n", text, deck.read_text())
        assert text in cards
        deck.write_text(cards)
        subprocess.run(["ccx", deck.stem], cwd="runs", capture_output=True, check=True)


def check_run_script(words):
    assert os.access(ROOT / words[0], os.X_OK)
    if f"\n{words[1]})" not in (ROOT / words[0]).read_text():
        parse(words[1:])


def check_install(words):
    """The project and its extras go by path, since it is in no index. Others are dependencies."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = {re.match(r"[\w-]+", name)[0] for name in project["dependencies"] + extras["dev"]}
    assert words[2] in {".", *(f".[{extra}]" for extra in extras), *needed}
    if words[3:]:
        assert words[3] == "--index-url" and words[4] in (ROOT / "run").read_text()


def check_dask(words):
    pytest.importorskip(f"distributed.cli.dask_{words[1]}").main.make_context(words[1], words[2:])


class Parsed(Exception):
    pass


def check_script(words):
    """Runs a script until it has parsed its arguments. One that has no parser is only imported."""
    script, parse_args = ROOT / words[1], argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse_args(parser, words[2:])
        raise Parsed

    with (
        mock.patch.object(sys, "path", [str(script.parent), *sys.path]),
        mock.patch.dict(os.environ),
        mock.patch.object(argparse.ArgumentParser, "parse_args", parse_and_stop),
    ):
        if "parse_args" in script.read_text("utf-8"):
            with pytest.raises(Parsed):
                runpy.run_path(str(script), run_name="__main__")
        else:
            assert not words[2:]
            runpy.run_path(str(script))


# The commands that the tests cannot run, by how they start, and what is checked in their place.
NOT_RUN = {
    "./run ": check_run_script,  # installs, then runs these tests or the demo of three minutes
    "pip install ": check_install,  # downloads, and changes the environment
    "dask ": check_dask,  # serves until it is stopped; the tests start a local cluster instead
    "python benchmarks/": check_script,  # takes minutes to hours
    "python examples/hot_spot.py": check_script,  # takes minutes, or downloads a network;
    # tests/api/test_physics.py runs it on smaller images
}

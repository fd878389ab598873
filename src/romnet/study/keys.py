"""Reading a TOML file, and saying where in it something is wrong."""

import json
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from romnet.errors import InputError, suggestion

Schema = TypeVar("Schema", bound=BaseModel)

MAX_BYTES = 10_000_000
MAX_DEPTH = 32  # levels of keys and lists inside one another; a study needs 7
# Strings and comments. Closing quotes are optional, so that the search is linear on any file.
_FREE_TEXT = re.compile(
    r'"""(?:\\.|[^"\\]|"(?!""))*+"{0,5}|"(?:\\.|[^"\\\n])*+"?|'
    r"'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_DEPTH}}}")
_REMEDIES = {
    "float_type": "Write a number, without quotes",
    "finite_number": "Write a finite number",
    "int_type": "Write a whole number, without quotes or a decimal point",
    "string_type": "Write text, in quotes",
    "list_type": "Write a list, in square brackets",
    "dict_type": "Write a table of keys",
    "model_type": "Write a table of keys",
}


@dataclass(frozen=True)
class Key:
    """A place in a study file: `key / "name"` is a key inside it, `key / 0` a list's first item."""

    file: Path
    name: str = ""

    def __truediv__(self, part: str | int) -> "Key":
        if isinstance(part, int):
            return Key(self.file, f"{self.name}[{part + 1}]")
        return Key(self.file, f"{self.name}.{toml_key(part)}".lstrip("."))

    def __str__(self) -> str:
        return f"{self.file}: {self.name}" if self.name else str(self.file)

    def error(self, message: str, value: object = None) -> InputError:
        return InputError(f"{self}{'' if value is None else f' = {_shown(value)}'} {message}")

    def path(self, relative: str) -> Path:
        return self.file.parent / relative.replace("\\", "/")

    def existing_file(self, relative: str) -> Path:
        path = self.path(relative)
        try:
            if path.is_file():
                return path
            near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
        except (OSError, ValueError):
            near = ""
        raise self.error(f"is not a file.{near} Paths start from the study's folder.", relative)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Prefix this key to any InputError, such as one from a file that the key names."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self}: {error}") from error

    def only(self, keys: BaseModel, allowed: Iterable[str], reason: str) -> None:
        """Refuse any key given that is not `allowed`, so that none is silently ignored."""
        if others := keys.model_fields_set - set(allowed):
            raise (self / min(others)).error(f"does not go with {reason}. Remove it.")

    def one_of(self, keys: BaseModel, *names: str) -> str:
        given = [name for name in names if getattr(keys, name) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise self.error(f"needs exactly one of {', '.join(names)}, and has {found}.")
        return given[0]


def toml_text(text: str) -> str:
    """A TOML string, on one line."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_text(name)


def alternatives(name: str, known: Collection[str], label: str) -> str:
    """For the message on an unknown name: the nearest of those known, then all after `label`."""
    return f"{suggestion(name, known)} {label}: {listing(known)}."


def listing(names: Iterable[str], most: int = 30) -> str:
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more or "none"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes. Is it the right file?")
    text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", "replace"))
    # The parser's time and memory grow with the square of a key's length, so this comes first.
    bare = _FREE_TEXT.sub(lambda found: "x" + "\n" * found[0].count("\n"), text)
    if long := _LONG_KEY.search(bare):
        line = bare.count("\n", 0, long.start()) + 1
        raise _too_deep(f"{path}: line {line}")
    try:
        tree = tomllib.loads(text)
    except RecursionError:
        raise _too_deep(path) from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Save it as UTF-8, with text in straight quotes, "
            "numbers as in 0.3 or 2.0e5, and / in paths."
        ) from None
    _check_depth(Key(path), tree)
    return tree


def _check_depth(key: Key, tree: dict[str, Any]) -> None:
    level: list[Any] = [tree]
    for _ in range(MAX_DEPTH):
        inner = (item for one in level for item in (one.values() if isinstance(one, dict) else one))
        level = [item for item in inner if isinstance(item, dict | list)]
    if level:
        raise _too_deep(key)


def _too_deep(place: object) -> InputError:
    return InputError(
        f"{place} nests its keys, tables or lists too deeply: over {MAX_DEPTH} levels. No key "
        "needs that many. Remove it."
    )


def validated(key: Key, schema: type[Schema], data: dict[str, Any]) -> Schema:
    """The table `data`, which stands at `key`."""
    _check_depth(key, data)
    try:
        return schema.model_validate(data, context=key)
    except ValidationError as error:
        # A misspelt key also counts as a missing one, so unknown keys are reported first.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError("\n".join(_explain(key, schema, fault) for fault in faults[:10])) from None


def _explain(key: Key, schema: type[BaseModel], fault: Any) -> str:
    parts = [part for part in fault["loc"] if part not in ("<text>", "<other>")]
    for part in parts:
        key /= part
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    if fault["type"] == "extra_forbidden":
        remedy = alternatives(parts[-1], _known_keys(schema, parts[:-1]), "The keys here are")
        return str(key.error(f"is an unknown key.{remedy}", fault["input"]))
    remedy = _REMEDIES.get(fault["type"], fault["msg"].replace("Input should", "It must"))
    if fault["loc"][-1:] == ("<other>",) and fault["type"].endswith("_type"):
        remedy += ", or a name in quotes"
    return str(key.error(f"is not valid. {remedy}.", fault["input"]))


def _known_keys(model: type[BaseModel], parts: list[str | int]) -> list[str]:
    names = iter(part for part in parts if isinstance(part, str))
    for name in names:
        annotation = model.model_fields[name].annotation
        if getattr(annotation, "__origin__", None) is dict:
            next(names)  # the user's own name for a material or an amplitude
        model = next(_models(annotation))
    return list(model.model_fields)


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    for inner in get_args(annotation):
        yield from _models(inner)
    if not get_args(annotation) and hasattr(annotation, "model_fields"):
        yield annotation


def _shown(value: object) -> str:
    if isinstance(value, list) and len(value) == 1 and not isinstance(value[0], list):
        value = value[0]
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        text = f"{{ {', '.join(f'{name} = {_shown(item)}' for name, item in value.items())} }}"
    elif isinstance(value, str):
        text = toml_text(value)
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if len(text) <= 80 else f"{text[:76]} ..."

"""The model file. `schema.toml` says what it holds, and `migrations` reads older formats."""

import tomllib
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from romnet.errors import InputError
from romnet.materials.law import LAWS, law_named
from romnet.storage import archive
from romnet.storage.archive import Kind
from romnet.storage.migrations import MIGRATIONS, as_in_format_1

FORMAT = 1 + len(MIGRATIONS)


def kinds() -> list[Kind]:
    found = {f"law {name}": Kind.mirroring(law_named(name), f"law {name}") for name in LAWS}
    schema = tomllib.loads((files("romnet.storage") / "schema.toml").read_text("utf-8"))
    for name, (home, keys) in schema.items():
        pairs = (key.split("=") for key in keys.split())
        found[name] = Kind(name, resolve_name(f"romnet.{home}"), {p[0]: p[-1] for p in pairs})
    return list(found.values())


def write_model(path: Path, parts: dict[str, Any]) -> None:
    """The parts are `net` and `record`, with `study` and `sampler` or a surrogate's `points`."""
    attributes = {"kind": "romnet model", "format": FORMAT, "written_by": version("romnet")}
    archive.write_archive(path, parts, kinds(), attributes)


def read_model(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. `romnet train` writes one.")
    try:
        attributes = archive.read_attributes(path)
        if attributes.get("kind") != "romnet model":
            raise InputError(
                f"{path} is not a romnet model. Give a file that `romnet train` wrote."
            )
        if (found := attributes.get("format", 0)) not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has model format {found}, written by romnet "
                f"{attributes.get('written_by')}. This is romnet {version('romnet')}, which reads "
                f"formats 1 to {FORMAT}. Upgrade romnet."
            )
        parts = archive.read_archive(path, kinds(), MIGRATIONS[found - 1 :], found == 1)
    except archive.DamagedArchive as error:
        raise InputError(
            f"{path} is truncated, damaged or not a romnet model ({error}). Copy it again, or "
            "train again."
        ) from error
    return as_in_format_1(path, parts) if found == 1 and "study" in parts else parts

"""What romnet keeps on disk: the model file, and the stages of a training run."""

import dataclasses
import hashlib
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

from romnet.api.migration import from_format_1
from romnet.errors import InputError
from romnet.formats import archive
from romnet.method.settings import Training

FORMAT = 2  # raise it, and add to `migration`, when a stored dataclass changes
_STORED_PACKAGES = ("romnet.method.", "romnet.mechanics.", "romnet.study.study", "romnet.api.model")


def _classes() -> list[type]:
    """The dataclasses of romnet's own data modules. None does anything when it is made."""
    import romnet.api.model  # noqa: F401  (which imports them all)

    return [Training] + [
        kind
        for name, module in list(sys.modules.items())
        if name.startswith(_STORED_PACKAGES)
        for kind in vars(module).values()
        if isinstance(kind, type) and dataclasses.is_dataclass(kind) and kind.__module__ == name
    ]


def write_model(path: Path, tree: Any) -> None:
    attributes = {"kind": "romnet model", "format": FORMAT, "written_by": version("romnet")}
    archive.write_archive(path, tree, attributes)


def read_model(path: Path) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. `romnet train` writes one.")
    try:
        attributes = archive.read_attributes(path)
        if attributes.get("kind") != "romnet model":
            raise InputError(
                f"{path} is not a romnet model. Give a file that `romnet train` wrote."
            )
        if (found := attributes.get("format")) not in range(1, FORMAT + 1):
            raise InputError(
                f"{path} has model format {found}, written by romnet "
                f"{attributes.get('written_by')}. This is romnet {version('romnet')}, which reads "
                f"formats 1 to {FORMAT}. Upgrade romnet."
            )
        if found == 1:
            return from_format_1(path, archive.read_archive(path, _classes(), values_only=True))
        return archive.read_archive(path, _classes())
    except archive.DamagedArchive as error:
        raise InputError(
            f"{path} is truncated, damaged or not a romnet model ({error}). Copy it again, or "
            "train again."
        ) from error


def fingerprint(tree: Any) -> str:
    """A name for all in a tree that bears on a solve: not its labels, nor the failure strain."""
    text, arrays = archive.outline(tree, without=("name", "failure_strain"))
    total = hashlib.sha256(f"{version('romnet')} {FORMAT} {text}".encode())
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()[:20]


class Folder:
    """A `Store` with a file for each result."""

    def __init__(self, path: Path) -> None:
        self._path, self._classes = path, _classes()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot hold training's work: {error.strerror}.") from error

    def __contains__(self, name: str) -> bool:
        return (self._path / f"{name}.h5").is_file()

    def __getitem__(self, name: str) -> Any:
        path = self._path / f"{name}.h5"
        try:
            return archive.read_archive(path, self._classes)
        except archive.DamagedArchive as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and train again.") from error

    def __setitem__(self, name: str, value: Any) -> None:
        archive.write_archive(self._path / f"{name}.h5", value, {})

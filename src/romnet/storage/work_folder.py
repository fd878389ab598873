"""The stages of a training run on disk. Only the release that wrote them reads them again."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from romnet.arrays import PathLike
from romnet.errors import InputError
from romnet.method.training import STAGE_RESULTS, Store
from romnet.storage import archive, model_file
from romnet.storage.archive import Kind


def fingerprint(tree: Any) -> str:
    """A name for all in a tree that bears on a solve: not its labels, nor the failure strain."""

    def kind_of(cls: type) -> Kind:
        kind = Kind.mirroring(cls)
        kept = [name for name in kind.attributes if name not in ("name", "failure_strain")]
        return replace(kind, attributes={name: name for name in kept})

    text, arrays = archive.outline(tree, kind_of)
    total = hashlib.sha256(f"{version('romnet')} {text}".encode())
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()[:20]


@contextmanager
def work_or_scratch(work: PathLike | None) -> Iterator[Path]:
    with nullcontext(work) if work else TemporaryDirectory(prefix="romnet-") as folder:
        yield Path(folder)


class WorkFolder:
    """A `Store` with a file for each result."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._kinds = [*model_file.kinds(), *map(Kind.mirroring, STAGE_RESULTS)]
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path} cannot hold training's work: {error.strerror}.") from error

    def __contains__(self, name: str) -> bool:
        return (self._path / f"{name}.h5").is_file()

    def __getitem__(self, name: str) -> Any:
        path = self._path / f"{name}.h5"
        try:
            return archive.read_archive(path, self._kinds)
        except archive.DamagedArchive as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and train again.") from error

    def __setitem__(self, name: str, value: Any) -> None:
        archive.write_archive(self._path / f"{name}.h5", value, self._kinds, {})


class SolvesOnDisk:
    """Only full solves persist: later stages depend on a user's code, which may change."""

    def __init__(self, folder: Store) -> None:
        self._folder, self._stages = folder, dict[str, Any]()

    def _home(self, name: str) -> Store:
        return self._folder if name.startswith("solve-") else self._stages

    def __contains__(self, name: str) -> bool:
        return name in self._home(name)

    def __getitem__(self, name: str) -> Any:
        return self._home(name)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._home(name)[name] = value

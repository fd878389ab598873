"""The files that a call has read, so that none of its outputs replaces one.

An audit hook sees every file that Python opens, whichever reader asks for it. HDF5 opens its files
without Python, so whoever reads one calls `record`.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from romnet.errors import InputError
from romnet.formats.side_files import side_files

Identity = tuple[int, int]  # device and inode: the same through any link, and in any spelling


class _Record:
    """The paths read so far. They are examined only if an output exists already, each once."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self._examined: set[str] = set()
        self._files: dict[Identity, Path] = {}

    def find(self, identity: Identity) -> Path | None:
        new = self.paths - self._examined
        self._examined |= new
        waiting = [Path(name) for name in sorted(new)]
        while waiting:
            path = waiting.pop()
            if (own := _identity(path)) and own not in self._files:
                self._files[own] = path
                waiting += side_files(path)
        found = self._files.get(identity)
        # The inode of a deleted file may have gone to another since.
        return found if found and _identity(found) == identity else None


_current: ContextVar[_Record | None] = ContextVar("files read", default=None)
_remembered: WeakKeyDictionary[object, frozenset[str]] = WeakKeyDictionary()


@contextmanager
def recording() -> Iterator[None]:
    """Start a new record of the files that this thread reads. Also a decorator."""
    _listen()
    token = _current.set(_Record())
    try:
        yield
    finally:
        _current.reset(token)


def record(path: str | bytes | os.PathLike[str]) -> None:
    if current := _current.get():
        name = os.fsdecode(path)
        current.paths.add(name if os.path.isabs(name) else str(Path.cwd() / name))  # noqa: PTH117


def remember(owner: object) -> None:
    """Note that `owner`, such as a study or a model, was made from the files read so far."""
    if current := _current.get():
        _remembered[owner] = frozenset(current.paths)


def recall(owner: object) -> None:
    """Count the files that `owner` was made from as read."""
    if current := _current.get():
        current.paths |= _remembered.get(owner, frozenset())


def read_as(path: Path) -> Path | None:
    """The name under which this file has been read, if it has."""
    current, identity = _current.get(), _identity(path)
    return current.find(identity) if current and identity else None


def check_spared(output: Path) -> None:
    """Refuse an output that would overwrite an input."""
    if source := read_as(output):
        alias = "" if source == output.absolute() else f" (read as {source})"
        raise InputError(
            f"{output} is an input{alias}, and would be lost. Choose another output, outside any "
            "folder or pattern that the inputs are taken from. If it is only an earlier result, "
            "move or delete it first."
        )


def _identity(path: Path) -> Identity | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    # Some network drives number every file 0.
    return status.st_dev, status.st_ino or hash(path.resolve())


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                record(path)

    sys.addaudithook(hook)

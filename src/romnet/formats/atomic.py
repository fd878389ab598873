"""Writes each output completely or not at all, and never over an input file."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from romnet.errors import InputError, SolveError
from romnet.formats.origins import check_spared


def check_writable(path: Path) -> None:
    """Refuse an output that cannot be written, before any work is spent on it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: no permission to write in {path.parent}. Choose another folder.")
    check_spared(path)


def check_room(path: Path, size: int, remedy: str) -> None:
    """Refuse an output of `size` bytes that its disk cannot hold. An older file of that name
    frees no room, since it is kept until the new one is complete."""
    folders = (path.absolute(), *path.absolute().parents)
    disk = shutil.disk_usage(next(folder for folder in folders if folder.is_dir()))
    if disk.total and size > disk.free:  # some network drives report no size at all
        raise InputError(
            f"{path} would take at least {_in_words(size)}, and its disk has "
            f"{_in_words(disk.free)} free. {remedy}, or write to another disk."
        )


def _in_words(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place if the block succeeds."""
    check_writable(path)
    scratch = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise SolveError(f"{path} could not be written ({reason}) and is unchanged.") from error
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing_several(folder: Path, seal: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder, whose files all move into `folder` if the block succeeds.

    The file named `seal` is deleted first and moved last: if it exists, all files are of one run.
    """
    with TemporaryDirectory(prefix=".romnet-", dir=folder) as scratch:
        yield Path(scratch)
        written = sorted(Path(scratch).iterdir(), key=lambda path: path.name == seal)
        for path in written:
            check_writable(folder / path.name)
        if seal:
            (folder / seal).unlink(missing_ok=True)
        for path in written:
            path.replace(folder / path.name)


@contextmanager
def replacing_hdf5(path: Path) -> Iterator[Any]:
    """Yield a new `h5py.File`. It writes through Python: HDF5's driver crashes on a full disk."""
    import h5py

    with replacing(path) as scratch, scratch.open("wb+") as stream, h5py.File(stream, "w") as file:
        yield file

"""From what the user wrote (paths, folders, globs, arrays) to sources, one for each file."""

import glob
import lzma
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from romnet.errors import InputError
from romnet.formats.fields.columns import open_table
from romnet.formats.fields.frd_fields import open_frd
from romnet.formats.fields.grid_fields import open_grid, open_series, series_files
from romnet.formats.fields.source import Source, natural
from romnet.formats.fields.stored import open_hdf5, open_memory, open_npy, open_npz

FieldSource = np.ndarray[Any, Any] | str | os.PathLike[str] | Sequence[Any]

_READERS: dict[str, Callable[[Path, str | None, int], Source]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".frd": open_frd,
    ".pvd": open_series,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), open_hdf5),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx", ".raw"), open_table),
    **dict.fromkeys((".vtu", ".vtp", ".xdmf", ".xmf"), open_grid),
}
_DAMAGE = (
    *(OSError, ValueError, LookupError, RuntimeError, EOFError, SyntaxError, TypeError),
    *(AttributeError, ArithmeticError, TokenError),
    *(struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)


@dataclass(frozen=True, eq=False)
class Item:
    origin: Path | np.ndarray[Any, Any]
    wanted: str | None = None  # the array or column
    last: bool = False  # only its last time
    untimed: bool = False  # its frames count by their order, whatever times it gives them

    def __str__(self) -> str:
        return str(self.origin) if isinstance(self.origin, Path) else "The given fields"

    def open(self, size: int) -> Source:
        """`size` is the number of the mesh's nodes."""
        with blaming(self), np.errstate(all="ignore"):
            if not isinstance(self.origin, Path):
                return open_memory(self.origin)
            source = _READERS[self.origin.suffix.lower()](self.origin, self.wanted, size)
        if self.untimed:
            vertices = source.at_vertices and replace(source.at_vertices, times=None)
            return replace(source, times=None, at_vertices=vertices)
        return source


def items(source: FieldSource) -> Iterator[Item]:
    if isinstance(source, str | os.PathLike):
        text, flags, wanted = os.fspath(source), set(), None
        while not (paths := _files(text)):
            text, colon, tail = text.rpartition(":")
            if not (colon and text):
                raise InputError(f"{os.fspath(source)}: no such file or folder. Check the path.")
            if tail in ("last", "untimed"):
                flags.add(tail)
            else:
                wanted = tail if wanted is None else f"{tail}:{wanted}"
        yield from (Item(path, wanted, "last" in flags, "untimed" in flags) for path in paths)
    elif isinstance(source, list | tuple) and not (source and isinstance(source[0], Real)):
        for part in source:
            yield from items(part)
    else:
        with blaming("The given fields"):
            yield Item(np.asarray(source))


def _files(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  (never raises)
        with blaming(path):
            paths = [p for p in path.iterdir() if p.suffix.lower() in _READERS and p.is_file()]
        paths = _without_helpers(paths)
        paths = [p for p in paths if p.suffix.lower() != ".txt"] or paths  # notes
        if not paths:
            raise InputError(f"{path} holds no field file. Give files in {', '.join(_READERS)}.")
    elif os.path.exists(path):  # noqa: PTH110
        paths = [path]
    else:
        found = glob.glob(str(path), recursive=True)  # noqa: PTH207
        paths = _without_helpers(list(map(Path, found)))
    if odd := [p for p in paths if p.suffix.lower() not in _READERS]:
        raise InputError(f"{odd[0]} is no field file. Give files in {', '.join(_READERS)}.")
    return sorted(paths, key=lambda p: (natural(str(p)), p))


def _without_helpers(paths: list[Path]) -> list[Path]:
    """Less hidden files, Excel's locks, the heavy data of an XDMF file and the files of a .pvd."""
    listed = set()
    for series in (p for p in paths if p.suffix.lower() == ".pvd" and not p.name.startswith(".")):
        with blaming(series):
            listed |= {file for _, file in series_files(series)}
    light = {p.with_suffix("") for p in paths if p.suffix.lower() in (".xdmf", ".xmf")}
    return [
        p
        for p in paths
        if not p.name.startswith((".", "~$"))
        and p not in listed
        and not (_READERS.get(p.suffix.lower()) is open_hdf5 and p.with_suffix("") in light)
    ]


@contextmanager
def blaming(origin: object) -> Iterator[None]:
    """Name the file in every complaint about it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(origin)):
            raise
        raise InputError(f"{origin}: {error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{origin} cannot be read: {error}. It may be damaged or cut short. Save it again."
        ) from error

"""From what the user wrote (paths, folders, globs, arrays) to sources, one for each file."""

import glob
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from romnet.errors import InputError
from romnet.formats.fields.array_fields import open_hdf5, open_memory, open_npy, open_npz
from romnet.formats.fields.frd_fields import open_frd
from romnet.formats.fields.grid_fields import open_grid, open_series, series_files
from romnet.formats.fields.source import Source, natural
from romnet.formats.fields.table_fields import open_table
from romnet.formats.meshes.mesh_reader import GRID_READERS
from romnet.formats.read_errors import reading

FieldSource = np.ndarray[Any, Any] | str | os.PathLike[str] | Sequence[Any]

_READERS: dict[str, Callable[[Path, str | None, int], Source]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".frd": open_frd,
    ".pvd": open_series,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), open_hdf5),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx", ".raw"), open_table),
    **dict.fromkeys(GRID_READERS, open_grid),
}


@dataclass(frozen=True, eq=False)
class FieldInput:
    """One file or array, with what the user wrote after the colon in `FILE:NAME:last`."""

    origin: Path | np.ndarray[Any, Any]
    wanted: str | None = None  # the array or column
    last: bool = False  # only its last time
    untimed: bool = False  # its frames count by their order, whatever times it gives them

    def __str__(self) -> str:
        return str(self.origin) if isinstance(self.origin, Path) else "The given fields"

    def open(self, size: int) -> Source:
        """`size` is the number of the mesh's nodes."""
        with reading(self):
            if not isinstance(self.origin, Path):
                return open_memory(self.origin)
            source = _READERS[self.origin.suffix.lower()](self.origin, self.wanted, size)
        if self.untimed:
            vertices = source.at_vertices and replace(source.at_vertices, times=None)
            return replace(source, times=None, at_vertices=vertices)
        return source


def field_inputs(source: FieldSource) -> Iterator[FieldInput]:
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
        yield from (FieldInput(path, wanted, "last" in flags, "untimed" in flags) for path in paths)
    elif isinstance(source, list | tuple) and not (source and isinstance(source[0], Real)):
        for part in source:
            yield from field_inputs(part)
    else:
        with reading("The given fields"):
            values = np.asarray(source)
        yield FieldInput(values)


def _files(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  (never raises)
        with reading(path):
            paths = [p for p in path.iterdir() if p.suffix.lower() in _READERS and p.is_file()]
        paths = _without_helpers(paths)
        paths = [p for p in paths if p.suffix.lower() != ".txt"] or paths  # .txt is usually a note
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
    """Leave out hidden files, Excel's locks, an XDMF file's .h5 and the files that a .pvd lists."""
    listed = set()
    for series in (p for p in paths if p.suffix.lower() == ".pvd" and not p.name.startswith(".")):
        with reading(series):
            listed |= {file for _, file in series_files(series)}
    xdmf = {p.with_suffix("") for p in paths if p.suffix.lower() in (".xdmf", ".xmf")}
    return [
        p
        for p in paths
        if not p.name.startswith((".", "~$"))
        and p not in listed
        and not (_READERS.get(p.suffix.lower()) is open_hdf5 and p.with_suffix("") in xdmf)
    ]

"""Fields to a file, a chunk at a time."""

import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.atomic import check_writable, replacing, replacing_hdf5

_MOST_COLUMNS = 1000


def write_fields(path: Path, chunks: Iterable[Floats], count: int, mesh: Mesh) -> None:
    """Write `count` fields, given as chunks of (k, nodes) or (k, frames, nodes)."""
    if (suffix := path.suffix.lower()) not in (".npy", ".npz", ".h5", ".hdf5", ".csv"):
        raise InputError(f"{path}: fields are written as .npy, .npz, .h5 or .csv. Choose one.")
    if count < 1:
        raise InputError(f"{path}: {count} fields cannot be written. Ask for one at least.")
    check_writable(path)
    chunks = _counted(chunks, count)
    first = next(chunks)
    chunks, shape = chain([first], chunks), (count, *first.shape[1:])
    if suffix == ".npy":
        with replacing(path) as scratch, scratch.open("wb") as file:
            _write_npy(file, chunks, shape, first.dtype)
    elif suffix == ".npz":
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
            with archive.open("node_ids.npy", "w") as member:
                np.save(member, mesh.node_ids)
            with archive.open("temperature.npy", "w", force_zip64=True) as member:
                _write_npy(member, chunks, shape, first.dtype)
    elif suffix == ".csv":
        if count > _MOST_COLUMNS or (first.ndim > 2 and count > 1):
            raise InputError(
                f"{path}: a table holds {_MOST_COLUMNS} fields at most, or one transient. "
                "Write .npy, .npz or .h5 instead."
            )
        columns = np.concatenate(list(chunks)).reshape(-1, shape[-1])
        with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as text:
            print("node", *(f"T{i}" for i in range(len(columns))), sep=",", file=text)
            for node, row in zip(mesh.node_ids, columns.T, strict=True):
                print(node, ",".join(map(repr, row.tolist())), sep=",", file=text)
    else:
        with replacing_hdf5(path) as store:
            store["node_ids"], start = mesh.node_ids, 0
            data = store.create_dataset("temperature", shape, first.dtype)
            for chunk in chunks:
                data[start : start + len(chunk)] = chunk
                start += len(chunk)


def _counted(chunks: Iterable[Floats], count: int) -> Iterator[Floats]:
    for chunk in chunks:
        count -= len(chunk)
        yield chunk
    if count:
        raise ValueError(f"the count of fields is off by {count}")


def _write_npy(
    file: IO[bytes], chunks: Iterable[Floats], shape: tuple[int, ...], dtype: np.dtype[np.floating]
) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, header)
    for chunk in chunks:
        file.write(np.ascontiguousarray(chunk, dtype).data)

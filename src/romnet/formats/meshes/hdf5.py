"""Reads HDF5 files, and refuses datasets that hold less than their headers claim."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.errors import InputError
from romnet.formats import origins

_BEST_COMPRESSION = 1100  # deflate reaches 1032


def open_hdf5_file(path: Path) -> Any:
    """An `h5py.File` to read. It takes no lock, which network drives often cannot give."""
    import h5py

    origins.record(path)
    try:
        return h5py.File(path, "r", locking=False)
    except OSError:  # the calling program may have it open with a lock, and HDF5 wants the same
        return h5py.File(path, "r")


def attribute(item: Any, pattern: str) -> Any:
    """The first attribute of a dataset or group whose name matches in any case, or None."""
    name = next((n for n in item.attrs if re.fullmatch(pattern, n, re.IGNORECASE)), None)
    return None if name is None else item.attrs[name]


def as_text(value: Any) -> str:
    """HDF5 and NumPy keep text as str, as bytes, or as an array of one of them."""
    parts = [] if value is None else np.ravel(value)[:10].tolist()
    return " ".join(p.decode(errors="replace") if isinstance(p, bytes) else str(p) for p in parts)


def read_dataset(dataset: Any, selection: Any = ()) -> NDArray[Any]:
    """The values of an `h5py.Dataset`, unless it claims more of them than the file holds."""
    ratio = _BEST_COMPRESSION if dataset.chunks and dataset.compression else 1
    room = min(dataset.id.get_storage_size(), dataset.file.id.get_filesize())
    if dataset.nbytes > ratio * room and not dataset.is_virtual:
        raise ValueError(
            f"{dataset.name} claims {dataset.nbytes:,} bytes, more than the file holds for it"
        )
    check_written(dataset)
    return dataset[selection]


def check_written(dataset: Any) -> None:
    """HDF5 answers with zeros for a part that was never written, or whose source file is gone."""
    path = Path(dataset.file.filename)
    if dataset.is_virtual:
        sources = dataset.virtual_sources()
        for name, inner in {(source.file_name, source.dset_name) for source in sources}:
            places = [path] if name == "." else [path.parent / name, Path(name)]
            lost = f"{path}: {dataset.name} takes values from {inner} in {places[0]}"
            if not (found := [place for place in places if place.is_file()]):
                raise InputError(f"{lost}. Put that file there.")
            with open_hdf5_file(found[0]) as file:
                if inner not in file:
                    raise InputError(f"{lost}, which lacks it. Write that file again.")
                check_written(file[inner])
        whole = sum(source.vspace.get_select_npoints() for source in sources) >= dataset.size
    elif dataset.chunks:
        blocks = math.prod(np.ceil(np.divide(dataset.shape, dataset.chunks)))
        whole = dataset.id.get_num_chunks() >= blocks
    else:
        whole = dataset.id.get_storage_size() >= dataset.nbytes
    if not whole:
        raise InputError(f"{path}: {dataset.name} claims more data than it holds. Write it again.")

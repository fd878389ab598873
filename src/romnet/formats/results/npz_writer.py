"""An uncompressed `.npz`, written a chunk of fields at a time."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from romnet.formats.atomic import replacing
from romnet.quantities.results import SHARED, Results


def write_npz(path: Path, chunks: Iterator[Results], count: int) -> None:
    """A zip takes one member at a time: the largest goes straight in, and the others wait."""
    with replacing(path) as scratch, ZipFile(scratch, "w") as archive, ExitStack() as stack:

        def member(key: str) -> IO[bytes]:
            return archive.open(f"{key}.npy", "w", force_zip64=True)

        def waiting() -> IO[bytes]:
            return TemporaryFile(dir=path.parent)

        files: dict[str, IO[bytes]] = {}
        for chunk in chunks:
            arrays = chunk.arrays()
            if not files:
                for key in SHARED:
                    if key in arrays:
                        with member(key) as file:
                            npy.write_array(file, arrays.pop(key), allow_pickle=False)
                dtypes = {key: array.dtype for key, array in arrays.items()}
                largest = max(arrays, key=lambda key: arrays[key].nbytes)
                for key, array in arrays.items():
                    files[key] = stack.enter_context(member(key) if key == largest else waiting())
                    header = {"descr": array.dtype.str, "fortran_order": False}
                    shape = (count, *array.shape[1:])
                    npy.write_array_header_1_0(files[key], header | {"shape": shape})
            for key, file in files.items():
                file.write(np.ascontiguousarray(arrays[key], dtypes[key]).ravel().view("u1").data)

        files.pop(largest).close()
        for key, spool in files.items():
            spool.seek(0)
            with spool, member(key) as file:
                shutil.copyfileobj(spool, file, 1 << 20)

"""Reading HDF5 datasets whose headers may lie."""

from typing import Any

from numpy.typing import NDArray

_BEST_COMPRESSION = 1100  # deflate reaches 1032


def stored(dataset: Any, selection: Any = ()) -> NDArray[Any]:
    """The values of an `h5py.Dataset`, unless it claims more of them than the file holds."""
    ratio = _BEST_COMPRESSION if dataset.chunks and dataset.compression else 1
    room = min(dataset.id.get_storage_size(), dataset.file.id.get_filesize())
    if dataset.nbytes > ratio * room:
        raise ValueError(
            f"{dataset.name} claims {dataset.nbytes:,} bytes, more than the file holds for it"
        )
    return dataset[selection]

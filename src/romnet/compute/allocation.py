"""Arrays that kernels can read a whole vector at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

WIDTH = 16  # numbers in a vector


def aligned(
    shape: tuple[int, ...], dtype: DTypeLike = np.float64, zeros: bool = True
) -> NDArray[Any]:
    """An array that starts on a cache line, with room to read a vector at its last entry."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = (np.zeros if zeros else np.empty)(size + 64 + 8 * WIDTH, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned_copy(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    copy = aligned(array.shape, dtype)
    copy[...] = array
    return copy

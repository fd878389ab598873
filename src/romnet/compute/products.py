"""The matrix products of predictions: M^T y, for a large M that never changes and a narrow y.

BLAS would copy M into panels at each call, which costs as much as multiplying a narrow batch. With
AVX-512 a kernel reads it in place, and can multiply bytes, four in the time of one number. Other
processors go to BLAS.
"""

from functools import cache

import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned
from romnet.compute.product_kernels import LEVELS, ZERO, add_column, add_tiles, round_change, take

_DEEP, _BLOCK = 2048, 64  # a y of more rows is taken in blocks, which stay in the cache
_BYTE_MODES = 48  # with fewer modes, the products are too quick to be worth rounding
_SHARED = 1_000_000  # entries of M from which a product is worth a second thread


@cache
def has_byte_products() -> bool:
    return "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]


def take_columns(array: Floats, columns: Ints) -> Floats:
    """`array[..., columns]`, a few times faster than NumPy's."""
    if array.dtype != np.float32 or not array.flags.c_contiguous:
        return np.take(array, columns, axis=-1)
    out = aligned((*array.shape[:-1], len(columns)), np.float32, zeros=False)
    take(array.reshape(-1, array.shape[-1]), columns, out.reshape(-1, len(columns)))
    return out


def _blocks(rows: int, words: Floats | Ints) -> tuple[int, Floats]:
    """How many rows of `words` are multiplied at once, and zeroed `units` for those blocks."""
    depth = len(words) if rows <= _DEEP else _BLOCK
    return depth, np.zeros((-(-len(words) // depth), 2, words.shape[1]), np.float32)


def product(matrix: Floats, y: Floats) -> Floats:
    """M^T y, in single precision."""
    y, count = np.ascontiguousarray(y, np.float32), matrix.shape[1]
    if len(y) != len(matrix):
        raise ValueError(f"{len(y)} values were given where {len(matrix)} are needed")
    out, grain = aligned((count, y.shape[1]), np.float32), max(WIDTH, _SHARED // (2 * len(y)))
    usable = matrix.dtype == np.float32 and matrix.flags.c_contiguous and count >= WIDTH
    if y.shape[1] % WIDTH or not usable or not has_byte_products():

        def multiply(first: int, last: int) -> None:
            np.matmul(matrix[:, first:last].T, y, out=out[first:last])

        threads.split(multiply, count, grain=grain)
        return out
    depth, units = _blocks(len(y), y)
    units[:, 0] = 1
    threads.split(add_tiles, count, matrix, y, depth, units, np.ones(count, "f"), out, grain=grain)
    return out


class PlainMatrix:
    """M = diag(down) matrix"""

    drift = 1e-6  # the error that `follow` gathers, relative to the distance that y has moved

    def __init__(self, matrix: Floats, down: Floats) -> None:
        self._matrix, self._down = matrix, down[:, None]

    def follow(self, y: Floats, seen: Floats, out: Floats) -> None:
        """Keep out = M^T y up to date: add M^T (y - seen) to `out`, and set `seen` to y."""
        if (move := y - seen).any():
            move *= self._down
            out += product(self._matrix, move)
            seen[...] = y


class ByteMatrix:
    """M = diag(down) levels diag(across), where `levels` are whole numbers from -127 to 127."""

    drift = 4e-3  # the same, as measured on reduced solutions

    def __init__(self, levels: NDArray[np.int8], down: Floats, across: Floats) -> None:
        padding = (0, -len(levels) % 16), (0, -levels.shape[1] % WIDTH)
        unsigned = np.pad(levels, padding).view(np.uint8) ^ ZERO
        self._words = aligned((len(unsigned) // 4, unsigned.shape[1]), np.int32)
        for byte in range(4):
            self._words.view(np.uint8)[:, byte::4] = unsigned[byte::4]
        self._down, self._across = down.astype(np.float32), across.astype(np.float32)

    def follow(self, y: Floats, seen: Floats, out: Floats) -> None:
        """As `PlainMatrix.follow`, to a hundredth or so of the move.

        What rounding leaves stays between `seen` and `y`, for the next call. Batches have one
        column, or a multiple of 16.
        """
        y = np.ascontiguousarray(y, np.float32)
        words = aligned((len(self._words), y.shape[1]), np.int32)
        depth, units = _blocks(len(y), words)
        round_change(y, seen, self._down, depth, words, units)
        arguments = self._words, words, depth, units, self._across, out
        if y.shape[1] == 1:
            add_column(*arguments, aligned(self._words.shape[1:], np.int32))
        else:
            add_tiles(0, len(out), *arguments)


def incremental_products(a: Floats, weights: Floats) -> tuple[PlainMatrix | ByteMatrix, ...]:
    """For the products A x and A^T diag(weights) y. In bytes, A is rounded alike in both."""
    ones = np.ones(a.shape[1], np.float32)
    if not has_byte_products() or a.shape[1] < _BYTE_MODES:
        return PlainMatrix(a.T, ones), PlainMatrix(a, weights)
    sizes = np.maximum(a.max(axis=1), -a.min(axis=1))
    sizes = np.maximum(sizes, 1e-9 * sizes.max()) / LEVELS
    levels = np.rint(a / sizes[:, None]).astype(np.int8)
    return ByteMatrix(levels.T, ones, sizes), ByteMatrix(levels, sizes * weights, ones)

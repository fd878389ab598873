"""The matrix products of predictions: M^T y, for a large M that never changes and a narrow y.

BLAS would copy M into panels at each call, which costs as much as multiplying a narrow batch. With
AVX-512 a kernel reads it in place, and can multiply bytes, four in the time of one number. Other
processors go to BLAS.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import (
    WIDTH,
    Lanes,
    aligned,
    at,
    inlined,
    intrinsic,
    kernel,
    like,
    load,
    prefetch,
    put,
    store,
)

_LEVELS, _ZERO = 127, 128  # a byte of y is signed; one of M is not, and this stands for zero
_DEEP, _BLOCK = 2048, 64  # a y of more rows is taken in blocks, which stay in the cache
_BYTE_MODES = 48  # with fewer, products are not what takes the time
_SHARED = 1_000_000  # entries of M from which a product is worth a second thread


@cache
def has_byte_products() -> bool:
    return "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]


@intrinsic
def _add_product(_: Any, c: Any, a: Any, b: Any) -> Any:
    """c + a b. Integer lanes hold four bytes each, whose four products are added."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = values[0].type
        kind = cgutils.ir.FunctionType(lanes, [lanes] * 3)
        if c.dtype == types.float32:
            name, values = f"llvm.fma.v{WIDTH}f32", [*values[1:], values[0]]
        else:
            name = "llvm.x86.avx512.vpdpbusd.512"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return c(c, a, b), build


@intrinsic
def _real(_: Any, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = context.get_value_type(signature.return_type)
        return values[0] if a.dtype == types.float32 else builder.sitofp(values[0], wanted)

    return Lanes(types.float32)(a), build


@inlined
def _four(c: Any, matrix: Any, i: int, y: Any) -> Any:
    return (
        _add_product(c[0], like(y, at(matrix, i)), y),
        _add_product(c[1], like(y, at(matrix, i + 1)), y),
        _add_product(c[2], like(y, at(matrix, i + 2)), y),
        _add_product(c[3], like(y, at(matrix, i + 3)), y),
    )


@inlined
def _tile(matrix: Any, row: int, y: Any, column: int, top: int, bottom: int) -> Any:
    """16 rows by 16 columns of the product, over a range of y's rows."""
    zero = like(y, 0)
    a = b = c = d = zero, zero, zero, zero
    i, j = top * matrix.shape[1] + row, top * y.shape[1] + column
    for _ in range(top, bottom):
        prefetch(matrix, i + 2 * WIDTH)
        v = load(y, j)
        a, b = _four(a, matrix, i, v), _four(b, matrix, i + 4, v)
        c, d = _four(c, matrix, i + 8, v), _four(d, matrix, i + 12, v)
        i, j = i + matrix.shape[1], j + y.shape[1]
    return a + b + c + d


@kernel
def _add_tiles(
    first: int, last: int, matrix: Any, y: Any, depth: int, units: Floats, rows: Floats, out: Floats
) -> None:
    """out += rows (M^T y - offset) unit, where `units` is (blocks of y, unit and offset, columns).

    The last tile steps back to end at the last row, and leaves alone those that are done.
    """
    columns = y.shape[1]
    for block in range(len(units)):
        top = block * depth
        for done in range(first, last, WIDTH):
            start = min(done, matrix.shape[1] - WIDTH)
            for column in range(0, columns, WIDTH):
                unit = load(units, 2 * block * columns + column)
                offset = load(units, (2 * block + 1) * columns + column)
                row = start
                for c in _tile(matrix, start, y, column, top, min(top + depth, len(y))):
                    if done <= row < last:
                        i = row * columns + column
                        prefetch(out, i + WIDTH * columns)
                        store(out, i, load(out, i) + (_real(c) - offset) * unit * at(rows, row))
                    row += 1


@kernel
def _add_column(
    matrix: Any, y: Any, depth: int, units: Floats, rows: Floats, out: Floats, sums: Any
) -> None:
    """The same for one column of words, four at a time, with the lanes along the product."""
    width = matrix.shape[1]
    for block in range(len(units)):
        for k in range(block * depth, min((block + 1) * depth, len(y)), 4):
            a, b = like(y, at(y, k)), like(y, at(y, k + 1))
            c, d = like(y, at(y, k + 2)), like(y, at(y, k + 3))
            for i in range(0, width, WIDTH):
                j = k * width + i
                total = _add_product(load(sums, i), load(matrix, j), a)
                total = _add_product(total, load(matrix, j + width), b)
                total = _add_product(total, load(matrix, j + 2 * width), c)
                store(sums, i, _add_product(total, load(matrix, j + 3 * width), d))
        unit, offset = units[block, 0, 0], units[block, 1, 0]
        for i in range(len(out)):
            out[i, 0] += (np.float32(sums[i]) - offset) * unit * rows[i]
            sums[i] = 0


@inlined
def _round_block(
    y: Floats, seen: Floats, scales: Floats, words: Any, unit: Floats, offset: Floats, columns: int
) -> None:
    for k in range(len(y)):
        for c in range(columns):
            i = k * columns + c
            unit[c] = max(unit[c], abs(at(y, i) - at(seen, i)) * scales[k])
    for c in range(columns):
        unit[c] = unit[c] / np.float32(_LEVELS) + np.float32(1e-30)
    for k in range(len(y)):
        shift, back = np.int32(8 * (k % 4)), np.float32(1) / scales[k]
        for c in range(columns):
            i, j, step = k * columns + c, k // 4 * columns + c, unit[c] * back
            level = np.rint((at(y, i) - at(seen, i)) / step)
            put(seen, i, at(seen, i) + level * step)
            put(words, j, np.int32(at(words, j) | (np.int32(level) & 255) << shift))
            offset[c] += np.float32(_ZERO) * level  # which also passes on what is not a number


@kernel
def _round_change(
    y: Floats, seen: Floats, scales: Floats, depth: int, words: Any, units: Floats
) -> None:
    """Bytes for scales (y - seen), by block and column. `seen` moves on by just what they hold."""
    for block in range(len(units)):
        rows, own = slice(4 * block * depth, 4 * (block + 1) * depth), words[block * depth :]
        unit, offset = units[block, 0], units[block, 1]
        if y.shape[1] == 1:  # compiled apart, without the loops over columns
            _round_block(y[rows], seen[rows], scales[rows], own, unit, offset, 1)
        else:
            _round_block(y[rows], seen[rows], scales[rows], own, unit, offset, y.shape[1])


@kernel
def _take(array: Floats, columns: Ints, out: Floats) -> None:
    for row in range(len(array)):
        for k in range(len(columns)):
            out[row, k] = at(array, row * array.shape[1] + at(columns, k))


def take_columns(array: Floats, columns: Ints) -> Floats:
    """`array[..., columns]`, a few times faster than NumPy's."""
    if array.dtype != np.float32 or not array.flags.c_contiguous:
        return np.take(array, columns, axis=-1)
    out = aligned((*array.shape[:-1], len(columns)), np.float32, zeros=False)
    _take(array.reshape(-1, array.shape[-1]), columns, out.reshape(-1, len(columns)))
    return out


def _depth(rows: int, words: int) -> int:
    """How many rows of words are multiplied at once."""
    return words if rows <= _DEEP else _BLOCK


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
    depth = _depth(len(y), len(y))
    units = np.zeros((-(-len(y) // depth), 2, y.shape[1]), np.float32)
    units[:, 0] = 1
    threads.split(_add_tiles, count, matrix, y, depth, units, np.ones(count, "f"), out, grain=grain)
    return out


class PlainMatrix:
    """M = diag(down) matrix"""

    drift = 1e-6  # of a product, as a share of the way that its argument has gone

    def __init__(self, matrix: Floats, down: Floats) -> None:
        self._matrix, self._down = matrix, down[:, None]

    def follow(self, y: Floats, seen: Floats, out: Floats) -> None:
        """Move `seen` to `y`, and `out` by M^T times that move."""
        if (move := y - seen).any():
            move *= self._down
            out += product(self._matrix, move)
            seen[...] = y


class ByteMatrix:
    """M = diag(down) levels diag(across), where `levels` are whole numbers from -127 to 127."""

    drift = 4e-3  # as it shows in a reduced solution

    def __init__(self, levels: NDArray[np.int8], down: Floats, across: Floats) -> None:
        padding = (0, -len(levels) % 16), (0, -levels.shape[1] % WIDTH)
        unsigned = np.pad(levels, padding).view(np.uint8) ^ _ZERO
        self._words = aligned((len(unsigned) // 4, unsigned.shape[1]), np.int32)
        for byte in range(4):
            self._words.view(np.uint8)[:, byte::4] = unsigned[byte::4]
        self._down, self._across = down.astype(np.float32), across.astype(np.float32)

    def follow(self, y: Floats, seen: Floats, out: Floats) -> None:
        """As `PlainMatrix.follow`, to a hundredth or so of the move.

        What rounding leaves stays between `seen` and `y`, for the next call. Batches have one
        column, or a multiple of 16.
        """
        y, depth = np.ascontiguousarray(y, np.float32), _depth(len(y), len(self._words))
        words = aligned((len(self._words), y.shape[1]), np.int32)
        units = np.zeros((-(-len(words) // depth), 2, y.shape[1]), np.float32)
        _round_change(y, seen, self._down, depth, words, units)
        arguments = self._words, words, depth, units, self._across, out
        if y.shape[1] == 1:
            _add_column(*arguments, aligned(self._words.shape[1:], np.int32))
        else:
            _add_tiles(0, len(out), *arguments)


def followers(a: Floats, weights: Floats) -> tuple[PlainMatrix | ByteMatrix, ...]:
    """For the products A x and A^T diag(weights) y. In bytes, A is rounded alike in both."""
    ones = np.ones(a.shape[1], np.float32)
    if not has_byte_products() or a.shape[1] < _BYTE_MODES:
        return PlainMatrix(a.T, ones), PlainMatrix(a, weights)
    sizes = np.maximum(a.max(axis=1), -a.min(axis=1))
    sizes = np.maximum(sizes, 1e-9 * sizes.max()) / _LEVELS
    levels = np.rint(a / sizes[:, None]).astype(np.int8)
    return ByteMatrix(levels.T, ones, sizes), ByteMatrix(levels, sizes * weights, ones)

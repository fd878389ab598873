"""The AVX-512 kernels of `products`. A word is one number, or four bytes of four rows."""

from typing import Any

import numpy as np
from numba import types

from romnet.arrays import Floats, Ints
from romnet.compute import lanes
from romnet.compute.lanes import WIDTH, at, inlined, kernel, like, load, prefetch, put, store

LEVELS, ZERO = 127, 128  # the bytes of y run from -127 to 127; those of M are stored plus 128


@lanes.intrinsic
def _add_product(_: Any, c: Any, a: Any, b: Any) -> Any:
    """c + a b. Integer lanes hold four bytes each, whose four products are added."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if c.dtype == types.float32:
            return lanes.call_llvm(builder, "fma.{}", values[0].type, *values[1:], values[0])
        return lanes.call_llvm(builder, "x86.avx512.vpdpbusd.512", values[0].type, *values)

    return c(c, a, b), build


@lanes.intrinsic
def _real(_: Any, a: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = context.get_value_type(signature.return_type)
        return values[0] if a.dtype == types.float32 else builder.sitofp(values[0], wanted)

    return lanes.Lanes(types.float32)(a), build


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
def add_tiles(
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
def add_column(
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
        unit[c] = unit[c] / np.float32(LEVELS) + np.float32(1e-30)
    for k in range(len(y)):
        shift, back = np.int32(8 * (k % 4)), np.float32(1) / scales[k]
        for c in range(columns):
            i, j, step = k * columns + c, k // 4 * columns + c, unit[c] * back
            level = np.rint((at(y, i) - at(seen, i)) / step)
            put(seen, i, at(seen, i) + level * step)
            put(words, j, np.int32(at(words, j) | (np.int32(level) & 255) << shift))
            offset[c] += np.float32(ZERO) * level  # a NaN in y reaches the product this way


@kernel
def round_change(
    y: Floats, seen: Floats, scales: Floats, depth: int, words: Any, units: Floats
) -> None:
    """Round scales (y - seen) to bytes, by block and column. Add the rounded change to `seen`."""
    for block in range(len(units)):
        rows, own = slice(4 * block * depth, 4 * (block + 1) * depth), words[block * depth :]
        unit, offset = units[block, 0], units[block, 1]
        if y.shape[1] == 1:  # compiled apart, without the loops over columns
            _round_block(y[rows], seen[rows], scales[rows], own, unit, offset, 1)
        else:
            _round_block(y[rows], seen[rows], scales[rows], own, unit, offset, y.shape[1])


@kernel
def take(array: Floats, columns: Ints, out: Floats) -> None:
    for row in range(len(array)):
        for k in range(len(columns)):
            out[row, k] = at(array, row * array.shape[1] + at(columns, k))

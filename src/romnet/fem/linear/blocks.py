"""Sparse matrices of 3 x 3 blocks. A block, row by row, fills the first nine lanes.

The solver is bound by memory traffic, so a symmetric matrix L + D + L^T is stored as L + D, the
diagonal block ending each row, and a sweep applies L and its transpose in one pass. Vectors have
four numbers a node, the last being zero.
"""

from typing import NamedTuple

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import (
    WIDTH,
    Vector,
    at,
    inlined,
    kernel,
    lane,
    like,
    load,
    loader,
    prefetch,
    put,
    shuffler,
    store,
    storer,
)


class Blocks(NamedTuple):
    """Compressed rows with sorted columns. `data`, like every vector, comes from `aligned`."""

    starts: Ints
    columns: Ints
    data: Floats  # (blocks, 3, 3)


_load4, _store4, _store9 = loader(4), storer(4), storer(9)
_first, _second, _third = (shuffler(k, k, k) for k in range(3))
_transposed = shuffler(0, 3, 6, 1, 4, 7, 2, 5, 8)
_across = shuffler(0, 1, 2, 0, 1, 2, 0, 1, 2)
_column0, _column1, _column2 = (shuffler(k, 3 + k, 6 + k) for k in range(3))
_left0, _left1, _left2 = (shuffler(*[k] * 3, *[3 + k] * 3, *[6 + k] * 3) for k in range(3))
_right1, _right2 = (shuffler(*[k, k + 1, k + 2] * 3) for k in (3, 6))


@inlined
def _row_sums(products: Vector) -> Vector:
    return _column0(products) + _column1(products) + _column2(products)


@inlined
def _times(a: Vector, b: Vector) -> Vector:
    return _left0(a) * _across(b) + _left1(a) * _right1(b) + _left2(a) * _right2(b)


@inlined
def _term(matrix: Blocks, k: int, x: Floats) -> Vector:
    return load(matrix.data, 9 * k) * _across(_load4(x, 4 * at(matrix.columns, k)))


@inlined
def _row_product(matrix: Blocks, first: int, last: int, x: Floats) -> Vector:
    even = odd = like(x, 0)
    while first + 1 < last:
        even, odd = even + _term(matrix, first, x), odd + _term(matrix, first + 1, x)
        first += 2
    if first < last:
        even += _term(matrix, first, x)
    return _row_sums(even + odd)


@inlined
def _subtract_transposed(matrix: Blocks, first: int, last: int, value: Vector, y: Floats) -> None:
    a, b, c = _first(value), _second(value), _third(value)
    for k in range(first, last):
        j, data = 4 * at(matrix.columns, k), matrix.data
        rest = _load4(y, j) - a * _load4(data, 9 * k)
        _store4(y, j, rest - b * _load4(data, 9 * k + 3) - c * _load4(data, 9 * k + 6))


@kernel
def multiply_add(start: int, stop: int, matrix: Blocks, skipped: int, x: Floats, y: Floats) -> None:
    """y += A x, without the last `skipped` blocks of each row."""
    for i in range(start, stop):
        first, last = at(matrix.starts, i), at(matrix.starts, i + 1) - skipped
        _store4(y, 4 * i, _load4(y, 4 * i) + _row_product(matrix, first, last, x))


@kernel
def symmetric_product(matrix: Blocks, x: Floats, y: Floats) -> None:
    """y = A x."""
    for i in range(len(x)):
        first, last = at(matrix.starts, i), at(matrix.starts, i + 1)
        _store4(y, 4 * i, _row_product(matrix, first, last, x))
        _subtract_transposed(matrix, first, last - 1, 0 - _load4(x, 4 * i), y)
    for i in range(len(x)):
        put(y, 4 * i + 3, 0)


@kernel
def sweep_forward(
    start: int, stop: int, matrix: Blocks, inverse: Floats, b: Floats, x: Floats, rest: Floats
) -> None:
    """Gauss-Seidel from zero: x = (L + D)^-1 b, and rest = b - A x."""
    for i in range(start, stop):
        first, last = at(matrix.starts, i), at(matrix.starts, i + 1) - 1
        right = _load4(b, 4 * i) - _row_product(matrix, first, last, x)
        value = _row_sums(load(inverse, 9 * i) * _across(right))
        _store4(x, 4 * i, value)
        _store4(rest, 4 * i, like(rest, 0))
        _subtract_transposed(matrix, first, last, value, rest)


@kernel
def sweep_backward(
    start: int, stop: int, matrix: Blocks, inverse: Floats, b: Floats, x: Floats, rest: Floats
) -> None:
    """Gauss-Seidel from x. `rest` comes as zero and leaves as (D + L^T) x."""
    for i in range(stop - 1, start - 1, -1):
        first, last = at(matrix.starts, i), at(matrix.starts, i + 1) - 1
        for entry in range(9 * last + 8, 9 * first, -WIDTH):  # hardware prefetches only forwards
            prefetch(matrix.data, entry - 1024)
        right = _load4(b, 4 * i) - _row_product(matrix, first, last, x)
        value = _row_sums(load(inverse, 9 * i) * _across(right + _load4(rest, 4 * i)))
        _store4(x, 4 * i, value)
        _store4(rest, 4 * i, right)
        _subtract_transposed(matrix, first, last, value, rest)


@inlined
def _add_block(data: Floats, k: int, down: int, x: Floats, j: int, y: Floats, i: int) -> None:
    """y[i] += block k times x[j]. `down` is 3 for the block, and 1 for its transpose."""
    for a in range(3):
        total = load(y, (3 * i + a) * WIDTH)
        for b in range(3):
            total += at(data, 9 * k + down * a + (4 - down) * b) * load(x, (3 * j + b) * WIDTH)
        store(y, (3 * i + a) * WIDTH, total)


@kernel
def symmetric_products(matrix: Blocks, x: Floats, y: Floats) -> None:
    """y += A x for 16 vectors, both (nodes, 3, 16)."""
    for i in range(len(x)):
        for k in range(at(matrix.starts, i), at(matrix.starts, i + 1)):
            j = at(matrix.columns, k)
            _add_block(matrix.data, k, 3, x, j, y, i)
            if j < i:
                _add_block(matrix.data, k, 1, x, i, y, j)


@kernel
def invert_diagonal(start: int, stop: int, matrix: Blocks, inverse: Floats) -> None:
    for i in range(start, stop):
        m = load(matrix.data, 9 * (at(matrix.starts, i + 1) - 1))
        unit = 1 / float(lane(m, 0) + lane(m, 4) + lane(m, 8))
        a, b, c = unit * lane(m, 0), unit * lane(m, 4), unit * lane(m, 8)
        d, e, f = unit * lane(m, 1), unit * lane(m, 2), unit * lane(m, 5)
        xx, yy, zz = b * c - f * f, a * c - e * e, a * b - d * d
        xy, xz, yz = e * f - c * d, d * f - b * e, d * e - a * f
        scale = unit / (a * xx + d * xy + e * xz)
        for k, cofactor in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
            put(inverse, 9 * i + k, scale * cofactor)


@kernel
def project(data: Floats, slots: Ints, left: Floats, right: Floats) -> None:
    """Multiply some blocks on both sides."""
    for k in range(len(slots)):
        block = _times(load(left, 9 * k), load(data, 9 * slots[k]))
        _store9(data, 9 * slots[k], _times(block, load(right, 9 * k)))


@kernel
def add_transpose(start: int, stop: int, square: Floats, pairs: Ints, lower: Floats) -> None:
    """Block k of `lower` is one block of `square` plus the transpose of another, `pairs[k]`."""
    for k in range(start, stop):
        mirrored = _transposed(load(square, 9 * at(pairs, 2 * k + 1)))
        _store9(lower, 9 * k, load(square, 9 * at(pairs, 2 * k)) + mirrored)


@kernel
def galerkin(
    start: int, stop: int, left: Blocks, middle: Blocks, right: Blocks, out: Blocks, scratch: tuple
) -> None:
    """Rows of out = left (L + D / 2) right, with `middle` L + D: half a Galerkin product."""
    place, found, partial, total = scratch  # `place` comes and leaves as -1
    for i in range(start, stop):
        count = 0
        for k in range(at(left.starts, i), at(left.starts, i + 1)):
            factor, row = load(left.data, 9 * k), at(left.columns, k)
            for m in range(at(middle.starts, row), at(middle.starts, row + 1)):
                column = at(middle.columns, m)
                product, slot = _times(factor, load(middle.data, 9 * m)), at(place, column)
                if column == row:
                    product *= 0.5
                if slot < 0:
                    put(place, column, count)
                    put(found, count, column)
                    store(partial, count * WIDTH, product)
                    count += 1
                else:
                    store(partial, slot * WIDTH, load(partial, slot * WIDTH) + product)
        first, last = at(out.starts, i), at(out.starts, i + 1)
        for k in range(count):
            put(place, at(found, k), -1)
        for k in range(first, last):
            put(place, at(out.columns, k), k - first)
            store(total, (k - first) * WIDTH, like(total, 0))
        for k in range(count):
            factor, row = load(partial, k * WIDTH), at(found, k)
            for m in range(at(right.starts, row), at(right.starts, row + 1)):
                entry = at(place, at(right.columns, m)) * WIDTH
                store(total, entry, load(total, entry) + _times(factor, load(right.data, 9 * m)))
        for k in range(first, last):
            put(place, at(out.columns, k), -1)
            _store9(out.data, 9 * k, load(total, (k - first) * WIDTH))


@kernel
def find_slots(starts: Ints, columns: Ints, rows: Ints, slots: Ints) -> None:
    """Where each pair a <= b of an element's nodes stands in a symmetric matrix.

    `rows` is (packs, nodes, 16) and `slots` (packs, pairs, 16). A slot s at which the pair's
    transpose stands is given as ~s.
    """
    packs, size, _ = rows.shape
    for pack in range(packs):
        for k in range(WIDTH):
            pair = 0
            for a in range(size):
                for b in range(a, size):
                    i, j = rows[pack, a, k], rows[pack, b, k]
                    first = starts[max(i, j)]
                    count = starts[max(i, j) + 1] - first
                    while count > 1:
                        half = count // 2
                        first += half * (at(columns, first + half) <= min(i, j))
                        count -= half
                    slots[pack, pair, k] = first if i >= j else ~first
                    pair += 1


@kernel
def aggregate(starts: Ints, columns: Ints, labels: Ints) -> int:
    """Greedy aggregation of a graph, around roots three edges apart. `labels` comes as -1."""
    count = 0
    for i in range(len(labels)):
        free = starts[i + 1] > starts[i]
        for k in range(starts[i], starts[i + 1]):
            free = free and labels[columns[k]] == -1
        if free:
            for k in range(starts[i], starts[i + 1]):
                labels[columns[k]] = count
            count += 1
    for i in range(len(labels)):  # the rest join the group that they touch most
        if labels[i] == -1:
            most = 0
            for k in range(starts[i], starts[i + 1]):
                label, links = labels[columns[k]], 0
                for m in range(starts[i], starts[i + 1]):
                    links += labels[columns[m]] == label
                if label >= 0 and links > most:
                    most, labels[i] = links, -2 - label
    for i in range(len(labels)):
        if labels[i] < -1:
            labels[i] = -2 - labels[i]
    return count

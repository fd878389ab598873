"""Sparse matrices of 3 x 3 blocks. A block, row by row, fills the first nine lanes."""

from typing import NamedTuple

from romnet.arrays import Floats, Ints
from romnet.mechanics.kernels.lanes import (
    WIDTH,
    Vector,
    at,
    inlined,
    kernel,
    lane,
    like,
    load,
    loader,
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


_load4, _store3, _store9 = loader(4), storer(3), storer(9)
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
    return load(matrix.data, 9 * k) * _across(_load4(x, 3 * at(matrix.columns, k)))


@inlined
def _row_product(matrix: Blocks, first: int, last: int, x: Floats) -> Vector:
    even = odd = like(x, 0)
    while first + 1 < last:
        even, odd = even + _term(matrix, first, x), odd + _term(matrix, first + 1, x)
        first += 2
    if first < last:
        even += _term(matrix, first, x)
    return _row_sums(even + odd)


@kernel
def multiply_add(
    start: int,
    stop: int,
    matrix: Blocks,
    first: Ints,
    last: Ints,
    x: Floats,
    sign: float,
    base: Floats,
    y: Floats,
) -> None:
    """y = base + sign A x, with the blocks `first` to `last` of each row."""
    for i in range(start, stop):
        product = _row_product(matrix, at(first, i), at(last, i), x)
        _store3(y, 3 * i, _load4(base, 3 * i) + sign * product)


@kernel
def sweep(
    start: int,
    stop: int,
    step: int,
    matrix: Blocks,
    first: Ints,
    last: Ints,
    inverse: Floats,
    b: Floats,
    x: Floats,
) -> None:
    """Gauss-Seidel: x = inverse (b - A x) row by row, with the blocks `first` to `last`."""
    for i in range(start, stop, step):
        rest = _load4(b, 3 * i) - _row_product(matrix, at(first, i), at(last, i), x)
        _store3(x, 3 * i, _row_sums(load(inverse, 9 * i) * _across(rest)))


@kernel
def invert_diagonal(matrix: Blocks, diagonal: Ints, inverse: Floats) -> None:
    for i in range(len(diagonal)):
        m = load(matrix.data, 9 * at(diagonal, i))
        unit = 1 / float(lane(m, 0) + lane(m, 4) + lane(m, 8))
        a, b, c = unit * lane(m, 0), unit * lane(m, 4), unit * lane(m, 8)
        d, e, f = unit * lane(m, 1), unit * lane(m, 2), unit * lane(m, 5)
        xx, yy, zz = b * c - f * f, a * c - e * e, a * b - d * d
        xy, xz, yz = e * f - c * d, d * f - b * e, d * e - a * f
        scale = unit / (a * xx + d * xy + e * xz)
        for k, cofactor in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
            put(inverse, 9 * i + k, scale * cofactor)


@kernel
def galerkin(
    start: int,
    stop: int,
    left: Blocks,
    middle: Blocks,
    right: Blocks,
    out: Blocks,
    place: Ints,
    found: Ints,
    partial: Floats,
    total: Floats,
) -> None:
    """Rows of out = left middle right. The last four are scratch, and `place` holds -1."""
    for i in range(start, stop):
        count = 0
        for k in range(at(left.starts, i), at(left.starts, i + 1)):
            factor, row = load(left.data, 9 * k), at(left.columns, k)
            for m in range(at(middle.starts, row), at(middle.starts, row + 1)):
                column = at(middle.columns, m)
                product, slot = _times(factor, load(middle.data, 9 * m)), at(place, column)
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
def find_slots(starts: Ints, columns: Ints, nodes: Ints, slots: Ints) -> None:
    """Where each pair of an element's nodes stands in a matrix; slots is (packs, a, b, 16)."""
    packs, size, _ = nodes.shape
    for pack in range(packs):
        for k in range(WIDTH):
            for a in range(size):
                row = nodes[pack, a, k]
                for b in range(size):
                    first, count = starts[row], starts[row + 1] - starts[row]
                    while count > 1:
                        half = count // 2
                        first += half * (at(columns, first + half) <= nodes[pack, b, k])
                        count -= half
                    slots[pack, a, b, k] = first


@kernel
def aggregate(starts: Ints, columns: Ints, labels: Ints) -> int:
    """Group the nodes of a graph around roots three edges apart. `labels` comes as -1."""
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

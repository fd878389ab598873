"""The loops of the multifrontal Cholesky factorisation. A row of a front's array is a column."""

from typing import NamedTuple

from romnet.arrays import Floats, Ints
from romnet.compute.compiler import fast_loops


class Layout(NamedTuple):
    """Front k has the rows[starts[k]:starts[k + 1]], of which it eliminates the first widths[k].

    Its columns follow each other in the factor from offsets[k] on, each from the diagonal down.
    """

    widths: Ints
    starts: Ints
    rows: Ints
    offsets: Ints


@fast_loops
def assemble(blocks: Floats, slots: Ints, rows: Ints, columns: Ints, front: Floats) -> None:
    """Set the lower triangle from some 3 x 3 blocks, which may lie on either side."""
    for j in range(len(front)):
        front[j, j:] = 0
    for k in range(len(slots)):
        for a in range(3):
            for b in range(3):
                i, j = 3 * rows[k] + a, 3 * columns[k] + b
                front[min(i, j), max(i, j)] = blocks[slots[k], a, b]


@fast_loops
def extend_add(child: Floats, places: Ints, front: Floats) -> None:
    """Add the last rows and columns of a child to the nodes `places` of its parent."""
    first = len(child) - 3 * len(places)
    for j in range(3 * len(places)):
        source, target = child[first + j, first:], front[3 * places[j // 3] + j % 3]
        for i in range(j // 3, len(places)):
            for a in range(3):
                target[3 * places[i] + a] += source[3 * i + a]


@fast_loops
def keep_columns(front: Floats, width: int, factor: Floats) -> None:
    offset = 0
    for j in range(width):
        column, kept = front[j, j:], factor[offset:]
        for i in range(len(column)):
            kept[i] = column[i]
        offset += len(column)


@fast_loops
def forward(layout: Layout, factor: Floats, fronts: Ints, x: Floats, local: Floats) -> None:
    """Substitute with L in some fronts, which are listed from the root down."""
    for k in fronts[::-1]:
        rows, offset = layout.rows[layout.starts[k] : layout.starts[k + 1]], layout.offsets[k]
        for i in range(len(rows)):
            local[i] = x[rows[i]]
        for j in range(layout.widths[k]):
            column, rest = factor[offset + 1 : offset + len(rows) - j], local[j + 1 :]
            local[j] = value = local[j] / factor[offset]
            for i in range(len(column)):
                rest[i] -= value * column[i]
            offset += len(rows) - j
        for i in range(len(rows)):
            x[rows[i]] = local[i]


@fast_loops
def backward(layout: Layout, factor: Floats, fronts: Ints, x: Floats, local: Floats) -> None:
    """The same with the transpose of L."""
    for k in fronts:
        rows, offset = layout.rows[layout.starts[k] : layout.starts[k + 1]], layout.offsets[k + 1]
        for i in range(len(rows)):
            local[i] = x[rows[i]]
        for j in range(layout.widths[k] - 1, -1, -1):
            offset -= len(rows) - j
            column, rest = factor[offset + 1 : offset + len(rows) - j], local[j + 1 :]
            total = local[j]
            for i in range(len(column)):
                total -= column[i] * rest[i]
            x[rows[j]] = local[j] = total / factor[offset]

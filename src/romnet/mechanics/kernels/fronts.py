"""The loops of the multifrontal Cholesky factorisation. A row of an array here is a column."""

from numba import njit

from romnet.arrays import Floats, Ints
from romnet.lanes import at, kernel, put


@kernel
def extend_add(child: Floats, places: Ints, columns: Floats, update: Floats) -> None:
    """Add the lower triangle of a child's update to its parent's own columns and update."""
    width, height = columns.shape
    for j in range(len(places)):
        column = at(places, j)
        if column < width:
            target, start = columns, column * height
        else:
            target, start = update, (column - width) * (height - width) - width
        for i in range(j, len(places)):
            entry = start + at(places, i)
            put(target, entry, at(target, entry) + at(child, j * len(places) + i))


@njit(cache=True, nogil=True, fastmath=True)
def substitute(
    factor: Floats, widths: Ints, starts: Ints, rows: Ints, x: Floats, local: Floats
) -> None:
    """x = (L L^T)^-1 x. Front k has the rows[starts[k]:starts[k + 1]]; `local` is scratch."""
    offset = len(factor)
    for k in range(len(widths) - 1, 0, -1):
        own = rows[starts[k] : starts[k + 1]]
        offset -= widths[k] * len(own)
        for i in range(len(own)):
            local[i] = x[own[i]]
        for j in range(widths[k]):
            column = factor[offset + j * len(own) + j : offset + (j + 1) * len(own)]
            value, rest = local[j] / column[0], local[j:]
            for i in range(len(column)):
                rest[i] -= value * column[i]
            local[j] = value
        for i in range(len(own)):
            x[own[i]] = local[i]
    for k in range(1, len(widths)):
        own = rows[starts[k] : starts[k + 1]]
        for i in range(len(own)):
            local[i] = x[own[i]]
        for j in range(widths[k] - 1, -1, -1):
            column = factor[offset + j * len(own) + j : offset + (j + 1) * len(own)]
            total, rest = local[j], local[j:]
            local[j] = 0
            for i in range(len(column)):
                total -= column[i] * rest[i]
            x[own[j]] = local[j] = total / column[0]
        offset += widths[k] * len(own)

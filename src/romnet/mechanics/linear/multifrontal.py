"""Sparse Cholesky factorisation by the multifrontal method, in double precision.

Each front of a nested dissection is a dense matrix. LAPACK eliminates its own unknowns, and what
that changes among the others, its update, is added to the front above.
"""

import numpy as np
from scipy import sparse

from romnet import threads
from romnet.arrays import Floats
from romnet.mechanics.kernels.fronts import extend_add, substitute
from romnet.mechanics.linear.dissection import Dissection
from romnet.mechanics.linear.lapack import blas, cholesky
from romnet.mechanics.linear.structure import dofs_of


def entries_and_operations(tree: Dissection) -> tuple[float, float]:
    """What a factor takes to store and to compute."""
    widths, heights = 3 * tree.widths.astype(float), 3 * tree.heights.astype(float)
    return float(widths @ heights), float((heights**3 - (heights - widths) ** 3).sum() / 3)


class Fronts:
    """Where everything stands in the factor of a pattern. Shared between threads."""

    def __init__(self, tree: Dissection, lower: sparse.csr_array) -> None:
        """`lower` holds a 3 x 3 block for each entry of one triangle."""
        axis, size = np.arange(3), len(tree.order)
        self.widths, self.heights = 3 * tree.widths, 3 * tree.heights
        self.offsets = np.r_[0, np.cumsum(self.widths * self.heights)]
        self.starts = np.r_[0, np.cumsum(self.heights)]
        self.rows = dofs_of(tree.order[np.concatenate(tree.rows)])
        self.in_parent = [
            dofs_of(np.searchsorted(tree.rows[k // 2], rows[width:]))
            for k, (rows, width) in enumerate(zip(tree.rows, tree.widths, strict=True))
        ]
        rank, pairs = np.argsort(tree.order), lower.tocoo()
        i, j = rank[pairs.row], rank[pairs.col]
        row, column = np.maximum(i, j), np.minimum(i, j)
        front = np.repeat(np.arange(len(tree.rows))[::-1], tree.widths[::-1])[column]
        keys = np.concatenate([k * size + rows for k, rows in enumerate(tree.rows)])
        down = 3 * np.searchsorted(keys, front * size + row) - self.starts[front]
        height = self.heights[front]
        corner = self.offsets[front] + 3 * (column - tree.bounds[front + 1]) * height + down
        steps = np.where(i >= j, 1, height), np.where(i >= j, height, 1)
        self.places = (
            corner[:, None, None]
            + steps[0][:, None, None] * axis[:, None]
            + steps[1][:, None, None] * axis
        )


class Multifrontal:
    """The factor of one matrix after another. Each thread needs its own."""

    def __init__(self, fronts: Fronts) -> None:
        self._fronts, self._factor = fronts, np.empty(fronts.offsets[-1])

    def factorise(self, blocks: Floats) -> None:
        fronts = self._fronts
        self._factor.fill(0)
        self._factor[fronts.places.ravel()] = blocks.ravel()
        updates: dict[int, Floats] = {}

        def eliminate(k: int) -> Floats:
            width, height = int(fronts.widths[k]), int(fronts.heights[k])
            columns = self._factor[fronts.offsets[k] : fronts.offsets[k + 1]].reshape(width, height)
            children = [c for c in (2 * k, 2 * k + 1) if c < len(fronts.widths)]
            below = [updates.pop(c) if c in updates else eliminate(c) for c in children]
            rest = height - width
            update = np.zeros((rest, rest))
            for child in children:
                extend_add(below.pop(0), fronts.in_parent[child], columns, update)
            if width:
                panel = columns.ravel()[width:]
                cholesky("dpotrf", width, columns, height)
                triangle = b"R", b"L", b"T", b"N"
                blas("dtrsm", *triangle, rest, width, 1.0, columns, height, panel, height)
                blas("dsyrk", b"L", b"N", rest, width, -1.0, panel, height, 1.0, update, rest or 1)
            return update

        def some(start: int, stop: int, first: int) -> None:
            updates.update({k: eliminate(k) for k in range(first + start, first + stop)})

        count = min(1 << (threads.available() - 1).bit_length(), len(fronts.widths) // 2)
        while count:  # a branch for each thread, then the levels above them
            threads.split(some, count, count)
            count //= 2

    def solve(self, b: Floats) -> Floats:
        fronts, x = self._fronts, b.astype(float).ravel()
        scratch = np.empty(fronts.heights.max())
        substitute(self._factor, fronts.widths, fronts.starts, fronts.rows, x, scratch)
        return x.reshape(b.shape)

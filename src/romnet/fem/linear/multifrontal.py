"""Sparse Cholesky factorisation by the multifrontal method.

Each front of a nested dissection is a dense matrix. LAPACK eliminates its own unknowns, and the
Schur complement is added to the parent front. The arithmetic is in double precision. The factor is
kept in single: the error of rounding it grows only as the square root of the condition number.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lapack import blas, cholesky
from romnet.fem.linear.dissection import Dissection
from romnet.fem.linear.fronts import Layout, assemble, backward, extend_add, forward, keep_columns
from romnet.fem.linear.sparsity import dofs_of

_BRANCHES = 4  # subtrees substituted in parallel; fixed, so that results do not depend on threads
_GRAIN = 1_000_000  # entries: fewer are not worth a thread


def _entries(tree: Dissection) -> Ints:
    return 3 * tree.widths * (6 * tree.heights - 3 * tree.widths + 1) // 2


def entries_and_operations(tree: Dissection) -> tuple[float, float]:
    """What a factor takes to store and to compute."""
    widths, heights = tree.widths.astype(float), tree.heights.astype(float)
    return float(_entries(tree).sum()), float(9 * (heights**3 - (heights - widths) ** 3).sum())


class Fronts:
    """Where everything stands in the factor of a pattern of blocks. Shared between threads."""

    def __init__(self, tree: Dissection, lower: sparse.csr_array) -> None:
        self.heights, count, size = 3 * tree.heights, len(tree.rows), len(tree.order)
        places = np.concatenate(tree.rows)
        self.layout = Layout(
            widths=3 * tree.widths,
            starts=np.r_[0, np.cumsum(self.heights)],
            rows=dofs_of(tree.order[places]).astype(np.int32),
            offsets=np.r_[0, np.cumsum(_entries(tree))],
        )
        self.in_parent = [
            np.searchsorted(tree.rows[k // 2], rows[width:])
            for k, (rows, width) in enumerate(zip(tree.rows, tree.widths, strict=True))
        ]
        pairs = np.argsort(tree.order)[np.array(lower.tocoo().coords)]
        front = np.repeat(np.arange(count)[::-1], tree.widths[::-1])[pairs.min(axis=0)]
        keys = np.repeat(np.arange(count), tree.heights) * size + places
        local = np.searchsorted(keys, front * size + pairs) - self.layout.starts[front] // 3
        slots = np.argsort(front, kind="stable")
        listed = np.vstack([slots, local[:, slots]]).astype(np.int32)
        cuts = np.searchsorted(front[slots], np.arange(count + 1))
        self.blocks = [tuple(listed[:, cuts[k] : cuts[k + 1]]) for k in range(count)]

        first = min(_BRANCHES, count // 2)
        self.trunk, others = np.arange(1, first), np.arange(first, count)
        roots = others >> (np.frexp(others)[1] - first.bit_length())
        self.branches = [others[roots == root] for root in range(first, 2 * first)]


class Multifrontal:
    """The factor of one matrix after another. Each thread needs its own."""

    def __init__(self, fronts: Fronts) -> None:
        self._fronts, self._factor = fronts, np.empty(fronts.layout.offsets[-1], np.float32)

    def factorise(self, blocks: Floats) -> None:
        fronts, layout = self._fronts, self._fronts.layout
        done: dict[int, Floats] = {}

        def eliminated(k: int) -> Floats:
            width, height = int(layout.widths[k]), int(fronts.heights[k])
            children = [c for c in (2 * k, 2 * k + 1) if c < len(layout.widths)]
            below = [done.pop(c) if c in done else eliminated(c) for c in children]
            assemble(blocks, *fronts.blocks[k], front := np.empty((height, height)))
            for child in children:
                extend_add(below.pop(0), fronts.in_parent[child], front)
            if width:
                rest, flat = height - width, front.ravel()
                panel, update = (flat[width:], height), (flat[width * (height + 1) :], height)
                cholesky("dpotrf", width, front, height)
                blas("dtrsm", b"R", b"L", b"T", b"N", rest, width, 1.0, front, height, *panel)
                blas("dsyrk", b"L", b"N", rest, width, -1.0, *panel, 1.0, *update)
                keep_columns(front, width, self._factor[layout.offsets[k] :])
            return front

        def eliminate(start: int, stop: int, first: int) -> None:
            done.update({k: eliminated(k) for k in range(first + start, first + stop)})

        count = min(1 << (threads.available() - 1).bit_length(), len(layout.widths) // 2)
        while count:  # a branch for each thread, then the levels above them
            threads.split(eliminate, count, count)
            count //= 2

    def solve(self, b: Floats) -> Floats:
        fronts, x = self._fronts, b.flatten()
        copies = [x.copy() for _ in fronts.branches]  # branches share the rows of the trunk

        def substitute(kernel: Callable[..., None], some: Ints, values: Floats) -> None:
            kernel(fronts.layout, self._factor, some, values, np.empty(fronts.heights.max()))

        def up_branches(start: int, stop: int) -> None:
            for k in range(start, stop):
                substitute(forward, fronts.branches[k], copies[k])

        def down_branches(start: int, stop: int) -> None:
            for branch in fronts.branches[start:stop]:
                substitute(backward, branch, x)

        grain = 1 + _GRAIN * len(copies) // len(self._factor)
        threads.split(up_branches, len(copies), grain=grain)
        x += sum(copy - x for copy in copies)
        substitute(forward, fronts.trunk, x)
        substitute(backward, fronts.trunk, x)
        threads.split(down_branches, len(copies), grain=grain)
        return x.reshape(b.shape)

"""Conjugate gradients, preconditioned by a multigrid cycle.

The first level holds the constrained stiffness. Elements coarsen to their corners (p-multigrid),
then by smoothed aggregation until a band Cholesky factorisation is cheap. The smoother is symmetric
block Gauss-Seidel. A small problem has one level only, and is thus solved directly.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import aligned
from romnet.fem.linear import blocks
from romnet.fem.linear.band import Band
from romnet.fem.linear.blocks import Blocks
from romnet.fem.linear.krylov import ConjugateGradients
from romnet.fem.linear.level_transfers import Galerkin, Transfer
from romnet.fem.linear.sparsity import Level

_GRAIN = 60_000  # blocks: less work than this is not worth a thread
_CYCLES_A_DIGIT = 8  # of the residual. Compact meshes take 3 to 7; further cycles count as lost.
# The cost of a sparse factorisation is estimated only after max(6, blocks / 5000) lost cycles,
# since the estimate takes time too, and on a large mesh a factorisation is seldom quicker.
_NOTICED, _BLOCKS_A_CYCLE = 6, 5000


def _by_rows(kernel: Callable[..., None], matrix: Blocks, *arguments: object) -> None:
    rows = len(matrix.starts) - 1
    count = len(matrix.columns) or 1  # a transfer has none where every corner is held
    threads.split(kernel, rows, matrix, *arguments, grain=1 + _GRAIN * rows // count)


class _Grid:
    """The matrix and the vectors of one level."""

    def __init__(self, level: Level, dtype: DTypeLike) -> None:
        self.level, size = level, len(level.order)
        self.inverse = aligned((size, 3, 3), dtype)
        self.b, self.x, self.rest = (aligned((size, 4), dtype) for _ in range(3))
        if level.bandwidth:
            self._band = Band(level, dtype)

    def update(self, matrix: Blocks) -> None:
        self.matrix = matrix
        if self.level.bandwidth:
            self._band.factorise(matrix)
        else:
            _by_rows(blocks.invert_diagonal, matrix, self.inverse)

    def solve_band(self) -> None:
        self.x[:, :3] = self._band.solve(self.b[:, :3])

    def sweep(self, kernel: Callable[..., None], strips: Ints) -> None:
        def run(first: int, last: int) -> None:
            start, stop = strips[first], strips[last]
            kernel(start, stop, self.matrix, self.inverse, self.b, self.x, self.rest)

        count = len(strips) - 1
        threads.split(run, count, grain=1 + 2 * _GRAIN * count // len(self.matrix.columns))


class Stalled(Exception):
    """Multigrid has lost more time than a sparse factorisation is worth."""


class Multigrid(ConjugateGradients):
    def __init__(
        self, top: Transfer, coarse: list[Galerkin], dtype: DTypeLike, patience: Callable[[], float]
    ) -> None:
        """`patience()` is how many cycles may be lost before `Stalled` is raised."""
        self._transfers, self._coarse = [top, *coarse], coarse
        self._grids = [_Grid(transfer.level, dtype) for transfer in self._transfers]
        self.residual, self._ready = self._grids[0].b, False
        self._patience, self._lost = patience, 0
        self._noticed = max(_NOTICED, top.level.lower.nnz // _BLOCKS_A_CYCLE)

    def update(self, matrix: Blocks, coarse: bool) -> None:
        """Without `coarse` the old coarse levels stay: a valid preconditioner, if a weaker one."""
        depth = None if coarse or not self._ready else 1
        self._ready = False
        for transfer, grid in zip(self._transfers[:depth], self._grids, strict=False):
            grid.update(matrix := transfer.reduce(matrix))
        self._ready = True

    def _cycle(self, depth: int) -> None:
        """One symmetric V-cycle from `b` to `x`."""
        grid = self._grids[depth]
        if grid.level.bandwidth:
            return grid.solve_band()
        transfer, below = self._coarse[depth], self._grids[depth + 1]
        for strips in grid.level.strips:
            grid.sweep(blocks.sweep_forward, strips)
        below.b.fill(0)
        _by_rows(blocks.multiply_add, transfer.down, 0, grid.rest, below.b)
        self._cycle(depth + 1)
        _by_rows(blocks.multiply_add, transfer.up, 0, below.x, grid.x)
        grid.rest.fill(0)
        for strips in grid.level.strips[::-1]:
            grid.sweep(blocks.sweep_backward, strips)

    def precondition(self) -> tuple[Floats, Floats]:
        top = self._grids[0]
        self._cycle(0)
        _by_rows(blocks.multiply_add, top.matrix, 1, top.x, top.rest)  # which makes it A x
        return top.x, top.rest

    def restarts(self, iteration: int, tolerance: float) -> bool:
        self._lost += iteration > _CYCLES_A_DIGIT * max(1, -np.log10(tolerance))
        if self._lost > self._noticed and self._lost > self._patience():
            raise Stalled
        return False

    def solve(self, b: Floats, tolerance: float, reach: float = np.inf) -> Floats:
        top = self._grids[0]
        if not top.level.bandwidth:
            return super().solve(b, tolerance, reach)
        top.b[:, :3] = b.reshape(-1, 3) / (size := np.linalg.norm(b))
        top.solve_band()
        return top.x[:, :3].ravel() * size

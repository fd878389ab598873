"""Conjugate gradients, preconditioned by a multigrid cycle.

The first level holds the constrained stiffness. Quadratic elements coarsen to their corners, then
smoothed aggregation goes on until LAPACK's band Cholesky factorisation is cheap. A small problem
has one level only, and is thus solved directly.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from romnet import threads
from romnet.arrays import Floats, Ints
from romnet.lanes import aligned
from romnet.mechanics.kernels import blocks as kernels
from romnet.mechanics.kernels.blocks import Blocks
from romnet.mechanics.linear.band import Band
from romnet.mechanics.linear.structure import Level
from romnet.mechanics.linear.transfers import Galerkin, Transfer

_GRAIN = 60_000  # blocks: less work than this is not worth a thread
_MOST_ITERATIONS = 300


def _by_rows(kernel: Callable[..., None], matrix: Blocks, *arguments: object) -> None:
    rows = len(matrix.starts) - 1
    threads.split(kernel, rows, matrix, *arguments, grain=1 + _GRAIN * rows // len(matrix.columns))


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
            _by_rows(kernels.invert_diagonal, matrix, self.inverse)

    def solve_band(self) -> None:
        self.x[:, :3] = self._band.solve(self.b[:, :3])

    def sweep(self, kernel: Callable[..., None], strips: Ints) -> None:
        def run(first: int, last: int) -> None:
            kernel(
                strips[first], strips[last], self.matrix, self.inverse, self.b, self.x, self.rest
            )

        count = len(strips) - 1
        threads.split(run, count, grain=1 + 2 * _GRAIN * count // len(self.matrix.columns))


class Multigrid:
    """The solver of one stiffness matrix after another. Each thread needs its own."""

    def __init__(self, top: Transfer, coarse: list[Galerkin], dtype: DTypeLike) -> None:
        self._transfers, self._coarse = [top, *coarse], coarse
        self._grids = [_Grid(transfer.level, dtype) for transfer in self._transfers]
        self._ready = False

    def update(self, matrix: Blocks, coarse: bool) -> None:
        """Take a new matrix. Old coarse levels stay a valid preconditioner, only a weaker one.

        Raises `LinAlgError` if the matrix is not positive definite.
        """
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
            grid.sweep(kernels.sweep_forward, strips)
        below.b.fill(0)
        _by_rows(kernels.multiply_add, transfer.down, 0, grid.rest, below.b)
        self._cycle(depth + 1)
        _by_rows(kernels.multiply_add, transfer.up, 0, below.x, grid.x)
        grid.rest.fill(0)
        for strips in grid.level.strips[::-1]:
            grid.sweep(kernels.sweep_backward, strips)

    def solve(self, b: Floats, tolerance: float, reach: float = np.inf) -> Floats:
        """x, with |b - A x| under `tolerance` |b|, in the numbering of the first level.

        The iterations also end once x has grown beyond `reach`.
        """
        top, size = self._grids[0], np.linalg.norm(b)
        top.b[:, :3] = b.reshape(-1, 3) / size
        if top.level.bandwidth:
            top.solve_band()
            return top.x[:, :3].ravel() * size
        x, direction, image = (np.zeros_like(top.b) for _ in range(3))
        previous = 1.0
        for iteration in range(_MOST_ITERATIONS):
            self._cycle(0)
            _by_rows(kernels.multiply_add, top.matrix, 1, top.x, top.rest)  # which makes it A x
            current = float(np.vdot(top.b, top.x))
            direction *= current / previous
            direction += top.x
            image *= current / previous
            image += top.rest
            if not (curvature := float(np.vdot(direction, image))) > 0:
                raise np.linalg.LinAlgError("the stiffness is not positive definite")
            x += current / curvature * direction
            top.b -= current / curvature * image
            if np.linalg.norm(top.b) <= tolerance:
                break
            if iteration >= 10 and float(abs(x).max()) * size > reach:
                break
            previous = current
        return x[:, :3].ravel() * size

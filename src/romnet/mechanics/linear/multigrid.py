"""Conjugate gradients, preconditioned by a multigrid cycle.

The first level holds the constrained stiffness. Quadratic elements coarsen to their corners, then
smoothed aggregation goes on until LAPACK's band Cholesky factorisation is cheap. A small problem
has one level only, and is thus solved directly.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_solve_banded, cholesky_banded

from romnet import threads
from romnet.arrays import Floats, Ints
from romnet.mechanics.kernels import blocks as kernels
from romnet.mechanics.kernels.blocks import Blocks
from romnet.mechanics.kernels.lanes import WIDTH, aligned
from romnet.mechanics.linear.structure import Level, Sparse, aggregation, blocks_of, zero_blocks

_GRAIN = 150_000  # blocks: less work than this is not worth a thread
_MOST_ITERATIONS = 300


@dataclass(frozen=True, eq=False)
class Transfer:
    """A level with its prolongation and restriction in one precision. Shared between solves."""

    level: Level
    down: Blocks
    up: Blocks

    @classmethod
    def build(cls, level: Level, dtype: DTypeLike) -> "Transfer":
        return cls(
            level, blocks_of(level.prolongation.T, dtype), blocks_of(level.prolongation, dtype)
        )


def _split_rows(kernel: Callable[..., None], matrix: Blocks, *arguments: object) -> None:
    rows = len(matrix.starts) - 1
    threads.split(kernel, rows, *arguments, grain=1 + _GRAIN * rows // len(matrix.columns))


def _multiply_add(matrix: Blocks, x: Floats, base: Floats, y: Floats) -> None:
    bounds = matrix.starts[:-1], matrix.starts[1:]
    _split_rows(kernels.multiply_add, matrix, matrix, *bounds, x, 1.0, base, y)


class _Grid:
    """The matrix and the vectors of one level."""

    def __init__(self, transfer: Transfer) -> None:
        self.transfer, self.level = transfer, transfer.level
        dtype, size = transfer.up.data.dtype, len(self.level.order)
        self.matrix = zero_blocks(self.level.graph, dtype)
        self.inverse = aligned((size, 3, 3), dtype)
        self.b, self.x, self.residual, self.product, self.zero = (
            aligned((3 * size,), dtype) for _ in range(5)
        )
        self.beyond = self.level.diagonal + 1
        if self.level.bandwidth:
            self._map_band()

    def _map_band(self) -> None:
        matrix, axis = self.matrix, np.arange(3)
        block_rows = np.repeat(np.arange(len(self.inverse)), np.diff(matrix.starts))
        rows, columns = np.broadcast_arrays(
            3 * block_rows[:, None, None] + axis[:, None], 3 * matrix.columns[:, None, None] + axis
        )
        self.lower = np.flatnonzero(rows >= columns)
        height = 3 * self.level.bandwidth
        self.places = (rows + columns.astype(np.int64) * (height - 1)).ravel()[self.lower]
        self.band = np.zeros((len(self.x), height), self.x.dtype)

    def update(self, above: Blocks) -> None:
        transfer, level, dtype = self.transfer, self.level, self.x.dtype

        def rows(start: int, stop: int) -> None:
            size = max(len(above.starts), len(self.inverse))
            place, found = np.full(size, -1, np.int32), np.empty(size, np.int32)
            partial, total = aligned((size, WIDTH), dtype), aligned((size, WIDTH), dtype)
            factors = transfer.down, above, transfer.up
            kernels.galerkin(start, stop, *factors, self.matrix, place, found, partial, total)

        size = len(self.inverse)
        threads.split(rows, size, grain=1 + _GRAIN * size // (4 * len(above.columns)))
        if len(level.padded):
            data, slots = self.matrix.data, level.diagonal[level.padded]
            own = np.trace(data[slots], axis1=1, axis2=2)
            data[slots] += np.where(own > 0, own, 1)[:, None, None] * level.padding
        if level.bandwidth:
            self.band.fill(0)
            self.band.ravel()[self.places] = self.matrix.data.ravel()[self.lower]
            cholesky_banded(self.band.T, overwrite_ab=True, lower=True, check_finite=False)
        else:
            kernels.invert_diagonal(self.matrix, level.diagonal, self.inverse)

    def solve_band(self) -> None:
        self.x[:] = cho_solve_banded((self.band.T, True), self.b, check_finite=False)

    def triangle(self, upper: bool, x: Floats, sign: float, base: Floats, y: Floats) -> None:
        """y = base + sign U x, or the same with L, where A = L + D + U."""
        starts = self.matrix.starts
        bounds = (self.beyond, starts[1:]) if upper else (starts[:-1], self.level.diagonal)
        _split_rows(kernels.multiply_add, self.matrix, self.matrix, *bounds, x, sign, base, y)

    def sweep(self, forward: bool, b: Floats) -> None:
        """x = (D + L)^-1 b, or (D + U)^-1 b."""
        starts, strips = self.matrix.starts, self.level.strips
        bounds = (starts[:-1], self.level.diagonal) if forward else (self.beyond, starts[1:])

        def run(first: int, last: int, ends: Ints) -> None:
            low, high = int(ends[first]), int(ends[last])
            rows = (low, high, 1) if forward else (high - 1, low - 1, -1)
            kernels.sweep(*rows, self.matrix, *bounds, self.inverse, b, self.x)

        for ends in strips if forward else strips[::-1]:
            count = len(ends) - 1
            threads.split(
                run, count, ends, grain=1 + 2 * _GRAIN * count // len(self.matrix.columns)
            )


class Multigrid:
    """The solver of one stiffness matrix after another. Each thread needs its own."""

    def __init__(self, transfers: list[Transfer]) -> None:
        self._grids = [_Grid(transfer) for transfer in transfers]
        self._fresh = False
        self.iterations = 0

    def update(self, stiffness: Blocks, coarse: bool = True) -> None:
        """Take a new matrix. Old coarse levels stay a valid preconditioner, only a weaker one.

        Raises `LinAlgError` if the matrix is not positive definite.
        """
        everything, self._fresh = coarse or not self._fresh, False
        for grid in self._grids if everything else self._grids[:1]:
            grid.update(stiffness)
            stiffness = grid.matrix
        self._fresh = True

    def _cycle(self, depth: int) -> None:
        """One symmetric V-cycle from `b` to `x`. It leaves b - L x_before_the_last_sweep."""
        grid = self._grids[depth]
        if grid.level.bandwidth:
            return grid.solve_band()
        below = self._grids[depth + 1]
        grid.sweep(True, grid.b)
        grid.triangle(True, grid.x, -1.0, grid.zero, grid.residual)
        _multiply_add(below.transfer.down, grid.residual, below.zero, below.b)
        self._cycle(depth + 1)
        _multiply_add(below.transfer.up, below.x, grid.x, grid.x)
        grid.triangle(False, grid.x, -1.0, grid.b, grid.residual)
        grid.sweep(False, grid.residual)

    def solve(self, b: Floats, tolerance: float) -> Floats:
        """x, with |b - A x| under `tolerance` |b|, in the numbering of the first level."""
        top = self._grids[0]
        size = np.linalg.norm(b)
        top.b[:] = b / size
        if top.level.bandwidth:
            top.solve_band()
            return top.x * size
        x, direction, image = (np.zeros_like(top.b) for _ in range(3))
        previous = 1.0
        for _ in range(_MOST_ITERATIONS):
            self.iterations += 1
            self._cycle(0)
            top.triangle(False, top.x, 1.0, top.residual, top.product)  # A x, as (D + U) x is known
            current = float(top.b @ top.x)
            direction *= current / previous
            direction += top.x
            image *= current / previous
            image += top.product
            if not (curvature := float(direction @ image)) > 0:
                raise np.linalg.LinAlgError("the stiffness is not positive definite")
            x += current / curvature * direction
            top.b -= current / curvature * image
            if np.linalg.norm(top.b) <= tolerance:
                break
            previous = current
        return x * size


def coarsen(transfers: list[Transfer], stiffness: Blocks, modes: Floats, budget: float) -> None:
    """Append levels by aggregation until one is a band. `modes` are the last level's rigid ones."""
    done = 0
    while not (last := transfers[-1].level).bandwidth:
        for transfer in transfers[done:]:
            grid = _Grid(transfer)
            grid.update(stiffness)
            stiffness, done = grid.matrix, done + 1
        prolongation, free, modes = aggregation(last, stiffness, modes[last.dofs])
        level = Level.build(last.graph, Sparse(prolongation), free, budget)
        transfers.append(Transfer.build(level, stiffness.data.dtype))

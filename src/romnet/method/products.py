"""The two matrix products of a reduced residual.

The matrix is tall, and the same in every iteration. BLAS would copy it into panels at each call,
which costs as much as multiplying a narrow batch. With 32 vector registers of 16 numbers, a kernel
that reads it in place is up to twice as fast; other processors, and a few inputs, go to BLAS.
"""

from functools import cache

import numpy as np
from llvmlite.binding import get_host_cpu_features

from romnet.arrays import Floats
from romnet.lanes import WIDTH, aligned, at, inlined, kernel, like, load, prefetch, store

COLUMNS = 2 * WIDTH  # of a tile, which has 8 rows
_BLOCK = 96  # rows of the matrix that stay in the cache


@cache
def _has_wide_registers() -> bool:
    return bool(get_host_cpu_features().get("avx512f"))


@inlined
def _add_tile(
    a: Floats, first: int, down: int, along: int, ahead: int, panel: Floats, out: Floats, place: int
) -> None:
    """out[place:] += 8 rows, whose entries lie `down` and `along` in `a`, times a panel."""
    c0 = c1 = c2 = c3 = c4 = c5 = c6 = c7 = d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = like(a, 0)
    for k in range(len(panel)):
        u, v, i = load(panel, k * COLUMNS), load(panel, k * COLUMNS + WIDTH), first + k * along
        prefetch(a, ahead + 8 * k)
        c0, d0 = c0 + at(a, i) * u, d0 + at(a, i) * v
        c1, d1 = c1 + at(a, i + down) * u, d1 + at(a, i + down) * v
        c2, d2 = c2 + at(a, i + 2 * down) * u, d2 + at(a, i + 2 * down) * v
        c3, d3 = c3 + at(a, i + 3 * down) * u, d3 + at(a, i + 3 * down) * v
        c4, d4 = c4 + at(a, i + 4 * down) * u, d4 + at(a, i + 4 * down) * v
        c5, d5 = c5 + at(a, i + 5 * down) * u, d5 + at(a, i + 5 * down) * v
        c6, d6 = c6 + at(a, i + 6 * down) * u, d6 + at(a, i + 6 * down) * v
        c7, d7 = c7 + at(a, i + 7 * down) * u, d7 + at(a, i + 7 * down) * v
    for c, d in (c0, d0), (c1, d1), (c2, d2), (c3, d3), (c4, d4), (c5, d5), (c6, d6), (c7, d7):
        store(out, place, load(out, place) + c)
        store(out, place + WIDTH, load(out, place + WIDTH) + d)
        place += out.shape[1]


@kernel
def _forward(a: Floats, panels: Floats, out: Floats) -> None:
    rows, size = a.shape
    for row in range(0, rows, 8):
        for k in range(len(panels)):
            place = row * out.shape[1] + k * COLUMNS
            _add_tile(a, row * size, size, 1, (row + 8) * size, panels[k], out, place)


@kernel
def _backward(a: Floats, weights: Floats, y: Floats, panel: Floats, out: Floats) -> None:
    (rows, size), columns = a.shape, y.shape[1]
    for row in range(0, rows, _BLOCK):
        count = min(_BLOCK, len(y) - row)
        for column in range(0, columns, COLUMNS):
            for k in range(count):
                for half in 0, WIDTH:
                    value = load(y, (row + k) * columns + column + half)
                    store(panel, k * COLUMNS + half, at(weights, row + k) * value)
            for mode in range(0, size, 8):
                ahead, place = (row + _BLOCK) * size + mode * _BLOCK, mode * columns + column
                _add_tile(a, row * size + mode, 1, size, ahead, panel[:count], out, place)


class TallMatrix:
    def __init__(self, matrix: Floats) -> None:
        self.rows, self.size = matrix.shape
        self._padded = aligned((self.rows - self.rows % -8, self.size - self.size % -8), np.float32)
        self.matrix = self._padded[: self.rows, : self.size]
        self.matrix[...] = matrix

    def times(self, x: Floats, base: Floats) -> Floats:
        """base + A x"""
        if x.shape[1] % COLUMNS or not _has_wide_registers():
            return self.matrix @ x + base
        panels = aligned((x.shape[1] // COLUMNS, self._padded.shape[1], COLUMNS), np.float32)
        panels[:, : self.size] = x.reshape(self.size, -1, COLUMNS).swapaxes(0, 1)
        out = aligned((len(self._padded), x.shape[1]), np.float32, zeros=False)
        out[: self.rows], out[self.rows :] = base, 0
        _forward(self._padded, panels, out)
        return out[: self.rows]

    def transposed_times(self, weights: Floats, y: Floats) -> Floats:
        """A^T diag(weights) y"""
        if y.shape[1] % COLUMNS or not _has_wide_registers():
            return self.matrix.T @ (weights[:, None] * y)
        if len(y) != self.rows:
            raise ValueError(f"{len(y)} stresses were returned for {self.rows} strains")
        out = aligned((self._padded.shape[1], y.shape[1]), np.float32)
        panel = aligned((_BLOCK, COLUMNS), np.float32)
        _backward(self._padded, weights, np.ascontiguousarray(y, np.float32), panel, out)
        return out[: self.size]

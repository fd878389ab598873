"""Cholesky factorisation of a block matrix of small bandwidth, by LAPACK."""

import numpy as np
from numpy.typing import DTypeLike

from romnet.arrays import Floats
from romnet.compute.lapack import cholesky
from romnet.fem.linear.blocks import Blocks
from romnet.fem.linear.sparsity import Level


class Band:
    def __init__(self, level: Level, dtype: DTypeLike) -> None:
        lower, axis, height = level.lower.tocoo(), np.arange(3), 3 * level.bandwidth
        rows, columns = np.broadcast_arrays(
            3 * lower.row[:, None, None] + axis[:, None], 3 * lower.col[:, None, None] + axis
        )
        self._entries = np.flatnonzero(rows >= columns)
        self._places = (rows + columns.astype(np.int64) * (height - 1)).ravel()[self._entries]
        self._band = np.zeros((3 * len(level.order), height), dtype)
        self._precision = "s" if self._band.dtype == np.float32 else "d"

    def factorise(self, matrix: Blocks) -> None:
        size, height = self._band.shape
        self._band.fill(0)
        self._band.ravel()[self._places] = matrix.data.ravel()[self._entries]
        cholesky(f"{self._precision}pbtrf", size, height - 1, self._band, height)

    def solve(self, b: Floats) -> Floats:
        (size, height), x = self._band.shape, b.flatten()
        cholesky(f"{self._precision}pbtrs", size, height - 1, 1, self._band, height, x, size)
        return x.reshape(b.shape)

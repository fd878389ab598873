"""Conjugate gradients, preconditioned by the sparse Cholesky factor of a recent matrix.

Flat elements, thin walls and incompressibility, which slow multigrid a hundredfold, do not slow it.
"""

import numpy as np

from romnet.arrays import Floats
from romnet.compute.lanes import aligned
from romnet.fem.linear.blocks import Blocks, symmetric_product
from romnet.fem.linear.krylov import ConjugateGradients
from romnet.fem.linear.level_transfers import Transfer
from romnet.fem.linear.multifrontal import Fronts, Multifrontal


class Direct(ConjugateGradients):
    def __init__(self, top: Transfer, fronts: Fronts, price: float) -> None:
        """A factorisation costs as much as `price` iterations."""
        self._top, self._factor, self._price = top, Multifrontal(fronts), price
        self.residual, self._x, self._image = (aligned((len(top.level.order), 4)) for _ in range(3))
        self._wasted, self._stale = np.inf, True

    def update(self, matrix: Blocks, coarse: bool) -> None:
        self._matrix, self._stale = self._top.reduce(matrix), True

    def restarts(self, iteration: int, tolerance: float) -> bool:
        """Factorise anew once an old factor has cost as many further iterations as a new one."""
        self._wasted += iteration > 0
        if not self._stale or self._wasted < self._price:
            return False
        self._factor.factorise(self._matrix.data)
        self._wasted, self._stale = 0, False
        return True

    def precondition(self) -> tuple[Floats, Floats]:
        self._x[:, :3] = self._factor.solve(self.residual[:, :3])
        symmetric_product(self._matrix, self._x, self._image)
        return self._x, self._image

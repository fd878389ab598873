"""Preconditioned conjugate gradients, on vectors with four numbers a node."""

from abc import ABC, abstractmethod

import numpy as np

from romnet.arrays import Floats
from romnet.fem.linear.blocks import Blocks

_MOST_ITERATIONS = 300


class ConjugateGradients(ABC):
    """The solver of one stiffness matrix after another. Each thread needs its own."""

    residual: Floats  # (nodes, 4)

    @abstractmethod
    def update(self, matrix: Blocks, coarse: bool) -> None:
        """Take a new matrix. Raises `LinAlgError` if it is not positive definite."""

    @abstractmethod
    def precondition(self) -> tuple[Floats, Floats]:
        """An approximate solution for `residual`, and the matrix times it."""

    @abstractmethod
    def restarts(self, iteration: int, tolerance: float) -> bool:
        """Before each iteration: whether the preconditioner has just been replaced."""

    def solve(self, b: Floats, tolerance: float, reach: float = np.inf) -> Floats:
        """x, with |b - A x| under `tolerance` |b|, in the numbering of the first level.

        The iterations also end once an entry of x exceeds `reach`, as it does near collapse.
        """
        residual, size = self.residual, np.linalg.norm(b)
        residual[:, :3] = b.reshape(-1, 3) / size
        x, direction, image = (np.zeros_like(residual) for _ in range(3))
        previous = np.inf
        for iteration in range(_MOST_ITERATIONS):
            if self.restarts(iteration, tolerance):
                previous = np.inf
            step, product = self.precondition()
            current = float(np.vdot(residual, step))
            direction *= current / previous
            direction += step
            image *= current / previous
            image += product
            if not (curvature := float(np.vdot(direction, image))) > 0:
                raise np.linalg.LinAlgError("the stiffness is not positive definite")
            x += current / curvature * direction
            residual -= current / curvature * image
            if np.linalg.norm(residual) <= tolerance:
                break
            if iteration >= 10 and float(abs(x).max()) * size > reach:
                break
            previous = current
        return x[:, :3].ravel() * size

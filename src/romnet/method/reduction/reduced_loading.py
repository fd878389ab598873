"""A physics' `Loading` in the coordinates x of a reduced model.

Forces project exactly. A step's supports read A x = b, where A is C times the model's modes. With
A = U S W, the model holds W x = U^T b / S for the leading rows of W, and leaves the rest free.

Where supports only impose motions, the rank of A is that of the motions, and all rows are held.
Where they change, a truncated POD mixes held and released shapes, and S falls without a gap. To
hold a row then divides the truncation error by S, and to free it lets the reactions do work. The
best cut falls as the basis grows, so training finds it for each step on the fitted trajectories.
It stores the compliance of what stays free, whose rank tells the solver the cut.
"""

import numpy as np
from scipy.linalg import null_space, orth

from romnet.arrays import Floats
from romnet.method.pod import principal_axes
from romnet.method.protocol import Loading

_ROUNDING = 1e-6  # of the largest singular value: modes are single precision


def with_motions(loading: Loading, modes: Floats, directions: Floats) -> Floats:
    """Directions among `modes` that span the given ones, and can follow each imposed motion."""
    moving = np.hstack([(c @ modes.T).T @ (c @ loading.motions.T) for c in loading.supports])
    return orth(np.c_[directions, orth(moving, _ROUNDING)], _ROUNDING).astype(np.float32, "C")


class ReducedLoading:
    """`vectors` are a space's centres for its `steps`, then its modes."""

    def __init__(self, loading: Loading, vectors: Floats, steps: int, directions: Floats | None):
        def own(columns: Floats) -> Floats:
            return columns[:, steps:] if directions is None else columns[:, steps:] @ directions

        self.forces = own(loading.forces @ vectors.T).T.astype(np.float32)  # (own modes, terms)
        self.factors = loading.factors
        self.rows: list[Floats] = []  # W of each step
        self._gaps: list[Floats] = []  # -U^T b / S, by the centre, the offset and the factors
        for step, supports in enumerate(loading.supports):
            moved = (supports @ vectors.T).astype(float)
            values, rows = principal_axes((a := own(moved)).T @ a, len(vectors), _ROUNDING)
            parts = np.c_[moved[:, step], moved[:, steps:], -supports @ loading.motions.T]
            self.rows.append(rows)
            self._gaps.append(rows @ a.T / values[:, None] ** 2 @ parts)

    def gaps(self, step: int, offset: Floats, factors: Floats) -> Floats:
        """How far coordinates in the space, (modes, inputs), are from meeting each row."""
        return self._gaps[step] @ np.vstack([np.ones(offset.shape[1]), offset, factors])

    def compliance(self, step: int, stiffness: Floats, residuals: Floats, gaps: Floats) -> Floats:
        """N (N^T H N)^-1 N^T for the stiffness H, where N spans what the best cut leaves free.

        That is the cut at which a Newton step least moves solutions with these residuals and gaps.
        """
        rows, inverse = self.rows[step], np.linalg.inv(stiffness)
        free_move, pushed = -inverse @ residuals, inverse @ rows.T
        gaps, flexibility = gaps + rows @ free_move, rows @ pushed

        def moved(held: int) -> float:
            reactions = np.linalg.solve(flexibility[:held, :held], gaps[:held])
            return float(np.linalg.norm(free_move - pushed[:, :held] @ reactions))

        free = null_space(rows[: min(range(len(rows) + 1), key=moved)])
        return free @ np.linalg.solve(free.T @ stiffness @ free, free.T)

    def cut(self, compliance: Floats) -> None:
        """Keep the rows that a model holds. In double precision, its compliance shows how many."""
        for step, rows in enumerate(self.rows):
            held = rows.shape[1] - np.linalg.matrix_rank(compliance[step], hermitian=True)
            self.rows[step], self._gaps[step] = rows[:held], self._gaps[step][:held]

    def free(self, step: int, vectors: Floats, gaps: Floats | float = 0) -> Floats:
        """The nearest columns v to these for which W v + gaps = 0."""
        return (vectors - self.rows[step].T @ (self.rows[step] @ vectors + gaps)).astype(np.float32)

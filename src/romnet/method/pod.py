"""Incremental proper orthogonal decomposition (POD), whose memory does not grow with the snapshots.

The modes V, (modes, unknowns), are orthonormal in an inner product: V M V^T = I, where `inner`
gives x M. New snapshots are split as X = C V + F Q, with Q orthonormal and orthogonal to V. With s
the singular values so far, all the snapshots then have the POD of the small matrix

    K = [diag(s), 0; C, F].

If K^T K = W^T diag(s')^2 W, the new modes are W [V; Q], and the new values s'.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from romnet.arrays import Floats

Inner = Callable[[Floats], Floats]
_NOISE = 2e-3  # single precision resolves this share of the largest value in one Gram matrix
_LEAST = 1e-6  # of the largest value: a smaller one is the rounding of the snapshots themselves


def principal_axes(gram: Floats, most: int, noise: float) -> tuple[Floats, Floats]:
    """Singular values above `noise` times the first, and their axes as rows, from X^T X."""
    values, vectors = eigh(gram.astype(float), driver="evd", check_finite=False)
    values = np.sqrt(np.maximum(values[::-1], 0))
    count = min(most, int((values > noise * values[:1]).sum()))
    return values[:count], np.ascontiguousarray(vectors[:, ::-1][:, :count].T)


@dataclass(frozen=True, eq=False)
class Pod:
    """Modes that are orthonormal in an inner product, with their singular values."""

    modes: Floats  # (modes, unknowns), single precision
    values: Floats

    @classmethod
    def empty(cls, unknowns: int) -> "Pod":
        return cls(np.empty((0, unknowns), np.float32), np.empty(0))

    def updated(self, snapshots: Floats, inner: Inner, most: int, floor: float = 0.0) -> "Pod":
        """The POD of the earlier snapshots and these, (snapshots, unknowns), without small modes.

        Q comes from the Gram matrix of X - C V, which resolves only a few digits, so the first
        snapshots take two rounds. Singular values under `floor` are dropped as rounding.
        """
        rest = snapshots.astype(np.float32)
        parts, factors = [self.modes], []
        for _ in range(1 if len(self.modes) else 2):
            factors.append(inner(rest) @ parts[-1].T)
            rest -= factors[-1] @ parts[-1]
            # Orthogonalise twice: the rounding of the first pass can be as large as a small rest.
            rest -= (again := inner(rest) @ parts[-1].T) @ parts[-1]
            factors[-1] += again
            values, axes = principal_axes(inner(rest) @ rest.T, len(rest), _NOISE)
            values, axes = values[values > floor], axes[values > floor]
            parts.append((axes / values[:, None]).astype(np.float32) @ rest)
        factors.append(axes.T * values)
        coordinates = np.hstack(factors).astype(float)
        gram = coordinates.T @ coordinates
        gram[np.diag_indices(len(self.values))] += self.values**2
        if not len(gram):
            return self
        values, axes = principal_axes(gram, most, _LEAST)
        return Pod(axes.astype(np.float32) @ np.vstack(parts), values)

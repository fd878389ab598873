"""Principal components: what networks see of an input, and a compact form of any large vector."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.method.pod import Pod

_LEFT_OUT = 1e-5  # of the variance
_SLIGHT = 5e-4  # of the variance: a pattern this weak makes no sample unusual, however rare it is


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    shape: tuple[int, ...]  # of a sample
    mean: Floats  # (values,)
    axes: Floats  # (components, values), orthonormal
    deviations: Floats
    scales: Floats | None = None  # (values,): what puts the blocks of an input on equal terms

    @classmethod
    def fit(cls, samples: Floats, most: int) -> "PrincipalComponents":
        rows = samples.reshape(len(samples), -1)
        mean = rows.mean(axis=0, dtype=float).astype(np.float32)
        floor = 1e-6 * float(np.linalg.norm(mean)) * len(rows) ** 0.5
        pod = Pod.empty(len(mean)).updated(rows - mean, lambda x: x, most, floor)
        tails = np.cumsum(pod.values[::-1] ** 2)[::-1]
        count = int((tails > _LEFT_OUT * tails[:1]).sum())
        return cls(
            samples.shape[1:], mean, pod.modes[:count], pod.values[:count] / len(rows) ** 0.5
        )

    def __call__(self, samples: Floats) -> Floats:
        rows = samples.reshape(len(samples), -1)
        return np.subtract(rows, self.mean, dtype=np.float32) @ self.axes.T

    def distances(self, samples: Floats, scores: Floats) -> Floats:
        """(samples, 3): the largest and the typical score in deviations, and what scores miss."""
        rows = np.subtract(samples.reshape(len(samples), -1), self.mean, dtype=np.float32)
        variances = self.deviations**2
        slight = _SLIGHT * variances.sum()
        missed = np.vecdot(rows, rows) - np.vecdot(scores, scores)
        squares = scores**2 / (variances + slight)
        beyond = np.maximum(missed - slight, 0) / variances.sum()
        return np.sqrt(np.c_[squares.max(axis=1), squares.mean(axis=1), beyond])

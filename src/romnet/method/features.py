"""Principal components: what networks see of an input, and a compact form of any large vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.method.pod import Pod

_ROUNDING = 1e-6  # of the mean's norm: in single precision, a smaller deviation is noise
_LEFT_OUT = 1e-5  # of the variance: the most that the dropped components hold together
_SLIGHT = 5e-4  # of the variance: a pattern this weak makes no sample unusual, however rare it is


def _centred(samples: Floats, mean: Floats, scales: Floats | None) -> Floats:
    rows = np.subtract(samples.reshape(len(samples), -1), mean, dtype=np.float32)
    return rows if scales is None else np.multiply(rows, scales, out=rows)


def _block_scale(block: Floats) -> float:
    """What makes the total variance of (samples, values) 1. A constant block gets a norm of 1."""
    deviation = float(np.sqrt(block.var(axis=0, dtype=float).sum()))
    size = float(np.linalg.norm(block[0]))
    return 1 / (deviation if deviation > _ROUNDING * size else size or 1)


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """scores = axes (scales * (sample - mean))"""

    shape: tuple[int, ...]  # of a sample
    mean: Floats  # (values,), in the samples' own units
    axes: Floats  # (components, values), orthonormal
    deviations: Floats  # (components,), of the scores
    scales: Floats | None = None  # (values,): what puts the blocks of an input on equal terms

    @classmethod
    def fit(cls, samples: Floats, most: int, blocks: Sequence[int] = ()) -> "PrincipalComponents":
        """`blocks` are the sizes of consecutive parts of a flattened sample, in different units."""
        rows, scales = samples.reshape(len(samples), -1), None
        mean = rows.mean(axis=0, dtype=float).astype(np.float32)
        if len(blocks) > 1:
            parts = np.split(rows, np.cumsum(blocks)[:-1], axis=1)
            scales = np.repeat([_block_scale(part) for part in parts], blocks).astype(np.float32)
        size = np.linalg.norm(mean if scales is None else mean * scales)
        floor = _ROUNDING * float(size) * len(rows) ** 0.5
        pod = Pod.empty(len(mean)).updated(_centred(rows, mean, scales), lambda x: x, most, floor)
        tails = np.cumsum(pod.values[::-1] ** 2)[::-1]
        count = int((tails > _LEFT_OUT * tails[:1]).sum())
        deviations = pod.values[:count] / len(rows) ** 0.5
        return cls(samples.shape[1:], mean, pod.modes[:count], deviations, scales)

    def __call__(self, samples: Floats) -> Floats:
        return _centred(samples, self.mean, self.scales) @ self.axes.T

    def distances(self, samples: Floats, scores: Floats) -> Floats:
        """(samples, 3): the largest and the typical score in deviations, and what scores miss."""
        rows = _centred(samples, self.mean, self.scales)
        variances = self.deviations**2
        slight = _SLIGHT * variances.sum()
        missed = np.vecdot(rows, rows) - np.vecdot(scores, scores)
        squares = scores**2 / (variances + slight)
        beyond = np.maximum(missed - slight, 0) / variances.sum()
        return np.sqrt(np.c_[squares.max(axis=1), squares.mean(axis=1), beyond])

"""What all classifiers share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from romnet.arrays import Floats, Ints
from romnet.method.clustering.argument_checks import check_shape
from romnet.method.networks.split import checked_rows


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """One or more networks that give each cluster a probability."""

    names: tuple[str, ...]  # of the members

    @abstractmethod
    def member_probabilities(self, x: ArrayLike) -> Floats:
        """Return (members, fields, clusters)."""

    def probabilities(self, x: ArrayLike) -> Floats:
        """Return (fields, clusters): the members' soft vote (equation 34)."""
        return self.member_probabilities(x).mean(axis=0)


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Turns images into their fluctuation about the mean, which is zero outside a part."""

    mean: Floats  # one image
    deviation: float

    @classmethod
    def of(cls, images: Floats) -> Self:
        variance = images.var(axis=0, dtype=np.float64)
        deviation = float(np.sqrt(variance[variance > 0].mean())) if variance.any() else 1.0
        return cls(images.mean(axis=0, dtype=np.float64), deviation)

    def __call__(self, images: ArrayLike) -> Floats:
        images = checked_rows(images, "images", (self.mean.ndim + 1,))
        check_shape(images, "images", (len(images), *self.mean.shape))
        return ((images - self.mean) / self.deviation).astype(np.float32)


def member_seeds(seed: int, members: int) -> list[int]:
    return np.random.SeedSequence(seed).generate_state(members).tolist()


def fit_temperature(logits: Floats, labels: Ints) -> float:
    """Return the T for which softmax(logits / T) is likeliest to give `labels`.

    The labels are smoothed by Laplace's rule, so that a few fields, all classified rightly, do
    not make the classifier certain.
    """
    count, clusters = logits.shape
    scale = float(np.ptp(logits, axis=1).mean()) or 1.0
    targets = np.eye(clusters)[labels] * count + 1 / clusters

    def loss(exponent: float) -> float:
        return -np.sum(targets * log_softmax(logits / (scale * np.exp(exponent)), axis=1))

    best = scipy.optimize.minimize_scalar(loss, bounds=(-12, 4), method="bounded")
    return scale * float(np.exp(best.x))

"""A trained ROM-net, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from romnet.arrays import Floats
from romnet.method.clustering import Clustering
from romnet.method.features import PrincipalComponents
from romnet.method.networks import Classifier, Perceptron
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace

# Below this power, a notched bar's rare errors of four tolerances pass unchecked. At 1.5, one in a
# hundred of the plate's ordinary fields is checked, to no purpose.
_STEEP = 1.3
_BLEND_POWER = 2  # above any fitted power, so that the bound outgrows the estimate
_LEAST_SHARE = 0.1  # an indicator with less weight in the blend is only noise on this part


@dataclass(frozen=True, eq=False)
class SimplifiedModel:
    """From an input to the snapshots that the dissimilarity compares, in Euclidean coordinates."""

    coarse_model: ReducedModel  # the master's leading modes, with a cubature of their own
    kept: tuple[int, ...]  # steps, from 0
    # For the route "coarse_model", (steps + modes, coordinates): its centres and modes, as short
    # vectors with the same angles. For "physics", (coordinates, unknowns): an orthonormal basis.
    frame: Floats
    route: str  # "coarse_model", "physics", or "input" for the input's leading principal components


@dataclass(frozen=True, eq=False)
class Offset:
    """The trajectory that the local models correct.

    The network predicts the main components of the coarse model's trajectory. A linear map takes
    those and the features to all the master's coordinates.
    """

    network: Perceptron
    weights: Floats  # (1 + features + network outputs, steps, master modes)

    def __call__(self, features: Floats) -> Floats:
        return np.tensordot(regressors(self.network, features), self.weights, 1)


def regressors(network: Perceptron, features: Floats) -> Floats:
    return np.hstack([np.ones((len(features), 1), np.float32), features, network(features)])


@dataclass(frozen=True, eq=False)
class Calibration:
    """estimated error = scale (indicator / typical) ** power.

    Of several indicators, it takes the geometric mean with the weights `shares`.
    """

    scale: float
    typical: Floats | float  # of each indicator
    power: float
    scatter: float = 0.0  # the deviation of log(error / estimate) among ordinary inputs
    shares: Floats | float = 1.0

    def __call__(self, indicator: Floats) -> Floats:
        return self.scale * self._blend(indicator) ** self.power

    def bound(self, indicator: Floats, deviations: float) -> Floats:
        """An error that is exceeded only so many deviations out.

        It grows steeply with a large indicator, even one that counts for little in the blend: that
        may be all that shows of a regime too rare to be among the calibration's inputs.
        """
        largest = np.where(self.shares > _LEAST_SHARE, indicator / self.typical, 0).max(axis=1)
        steep = self.scale * np.maximum(self._blend(indicator) ** _BLEND_POWER, largest**_STEEP)
        return np.maximum(self(indicator), steep) * np.exp(deviations * self.scatter)

    def _blend(self, indicator: Floats) -> Floats:
        each = indicator.reshape(len(indicator), -1) / self.typical
        return np.where(np.isinf(each).any(axis=1), np.inf, np.prod(each**self.shares, axis=1))


@dataclass(frozen=True, eq=False)
class TrainingRange:
    """Where the calibrations hold, for a `Checking` physics. Answers outside are checked."""

    probes: Any
    farthest: Floats  # the bounds of `PrincipalComponents.distances` for an ordinary input


@dataclass(frozen=True, eq=False)
class Selector:
    """What a new input goes through before any equation is solved."""

    features: PrincipalComponents
    classifier: Classifier
    sees_images: bool
    offset: Offset | None


@dataclass(frozen=True, eq=False)
class RomNet:
    tolerance: float
    space: ReducedSpace
    selector: Selector
    simplified_model: SimplifiedModel
    clustering: Clustering
    dictionary: tuple[ReducedModel, ...]  # one a cluster
    master: ReducedModel
    local_calibration: Calibration
    master_calibration: Calibration
    training_range: TrainingRange | None = None

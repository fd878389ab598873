"""The default classifier: perceptrons that regress the distances to the medoids.

Distances tell a network how far each field is from every border, where a label tells it only the
side. The target is the squared distances less their mean. That has the same nearest medoid, and is
nearly linear in the solution, without the cusp that a distance has at its medoid.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from romnet.arrays import Floats
from romnet.method.clustering.argument_checks import check_counts
from romnet.method.networks.classifier import Classifier, fit_temperature, member_seeds
from romnet.method.networks.perceptron import Perceptron, fit_regression
from romnet.method.networks.split import Split


@dataclass(frozen=True, eq=False)
class DistanceEnsemble(Classifier):
    members: tuple[Perceptron, ...]
    temperatures: Floats  # (members,), of the softmax

    def member_probabilities(self, x: ArrayLike) -> Floats:
        logits = np.array([member(x) for member in self.members], np.float64)
        return softmax(logits / self.temperatures[:, None, None], axis=2)


def fit_distance_ensemble(
    data: Split,
    *,
    members: int = 4,
    width: int = 128,
    depth: int = 3,
    epochs: int = 100,
    seed: int = 0,
    advance: Callable[[], None] | None = None,
) -> DistanceEnsemble:
    """Train on features, (fields, values), such as the principal components of the fields."""
    check_counts(members=members)
    x, distances, x_valid, distances_valid = data.checked((2,))
    data = Split(x, _closeness(distances), x_valid, _closeness(distances_valid))
    networks = tuple(
        fit_regression(data, width=width, depth=depth, epochs=epochs, seed=own, advance=advance)
        for own in member_seeds(seed, members)
    )
    labels = distances_valid.argmin(axis=1)
    temperatures = np.array([fit_temperature(network(x_valid), labels) for network in networks])
    names = tuple(f"perceptron {i + 1}" for i in range(members))
    return DistanceEnsemble(names, networks, temperatures)


def _closeness(distances: Floats) -> Floats:
    squared = distances.astype(np.float64) ** 2
    return squared.mean(axis=1, keepdims=True) - squared

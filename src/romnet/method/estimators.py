"""The dissimilarity, the clustering and the classifiers as scikit-learn estimators."""

from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method import networks
from romnet.method.clustering import Algorithm, Measure, cluster, dissimilarities
from romnet.method.clustering.argument_checks import check_choice, check_shape, finite_rows
from romnet.method.clustering.dissimilarity import RANK_TOLERANCE, as_snapshots

RandomState = int | np.random.RandomState | None

_NETWORKS = dict(networks.CLASSIFIERS)
_NETWORKS["encoder"] = _NETWORKS.pop("deep-clustering")  # its name here


class SnapshotDissimilarity(TransformerMixin, BaseEstimator):
    """Turns snapshots into their dissimilarities to the fitted ones, for `metric="precomputed"`."""

    def __init__(self, measure: Measure = "grassmann", *, rank_tolerance: float = RANK_TOLERANCE):
        self.measure = measure
        self.rank_tolerance = rank_tolerance

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.snapshots_ = as_snapshots(X).copy()
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return dissimilarities(X, self.snapshots_, **self.get_params())

    def fit_transform(self, X: ArrayLike, y: None = None) -> Floats:
        """Return the exactly symmetric matrix, in float32."""
        return dissimilarities(self.fit(X).snapshots_, **self.get_params())


class SnapshotKMedoids(ClusterMixin, TransformerMixin, BaseEstimator):
    """k-medoids of snapshots. `transform` gives the dissimilarities to the medoids."""

    def __init__(
        self,
        n_clusters: int = 6,
        *,
        measure: Measure = "grassmann",
        algorithm: Algorithm = "fasterpam",
        rank_tolerance: float = RANK_TOLERANCE,
        random_state: RandomState = 0,
    ):
        self.n_clusters = n_clusters
        self.measure = measure
        self.algorithm = algorithm
        self.rank_tolerance = rank_tolerance
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.clustering_ = cluster(
            X,
            self.n_clusters,
            measure=self.measure,
            algorithm=self.algorithm,
            rank_tolerance=self.rank_tolerance,
            seed=_seed(self.random_state),
        )
        self.labels_ = self.clustering_.labels
        self.medoid_indices_ = self.clustering_.medoids
        self.inertia_ = float(self.clustering_.distances.min(axis=1).sum())
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.clustering_.distances_of(X)

    def predict(self, X: ArrayLike) -> Ints:
        return self.transform(X).argmin(axis=1)


class MedoidClassifier(ClassifierMixin, BaseEstimator):
    """Chooses the nearest medoid from the input alone.

    `y` is the dissimilarities to the medoids, (fields, clusters), or labels, (fields,), which
    teach less. `options` go to the network's `fit_` function in `romnet.method.networks`.
    """

    def __init__(
        self,
        network: str = "distances",
        *,
        options: dict[str, Any] | None = None,
        validation_fraction: float = 0.2,
        random_state: RandomState = 0,
    ):
        self.network = network
        self.options = options
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, snapshots: ArrayLike | None = None) -> Self:
        """Train. The "encoder" network needs the fields' `snapshots` too."""
        check_choice(self.network, "network", _NETWORKS)
        fit, options = _NETWORKS[self.network], dict(self.options or {})
        known = [
            name
            for name, parameter in signature(fit).parameters.items()
            if parameter.default is not parameter.empty and name != "seed"
        ]
        for name in options:
            check_choice(name, "option", known)

        X = finite_rows(X, "inputs", "(fields, values) or a stack of images", ndim=(2, 3, 4))
        classes, distances = _as_distances(y)
        check_shape(distances, "labels or distances", (len(X), len(classes)))
        if not 0 < self.validation_fraction * len(X) <= len(X) - 1:
            raise InputError(
                f"validation_fraction = {self.validation_fraction} of {len(X)} fields leaves none "
                "for training or none for validation. Change it, or give more fields."
            )
        seed = _seed(self.random_state)
        order = np.random.default_rng(seed).permutation(len(X))
        valid, train = np.split(order, [int(np.ceil(self.validation_fraction * len(X)))])
        if self.network == "encoder":
            if snapshots is None or np.ndim(y) == 1:
                raise InputError("The encoder needs fit(inputs, distances, snapshots=snapshots).")
            stacks = as_snapshots(snapshots)
            check_shape(stacks, "snapshots", (len(X), *stacks.shape[1:]))
            options["snapshots"] = stacks[train]
        data = networks.Split(X[train], distances[train], X[valid], distances[valid])
        self.classifier_, self.classes_ = fit(data, seed=seed, **options), classes
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.classifier_.probabilities(X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, against labels or against the smallest of the dissimilarities."""
        check_is_fitted(self)
        classes, distances = _as_distances(y)
        if np.ndim(y) == 2:
            classes = self.classes_
        return float(super().score(X, classes[distances.argmin(axis=1)], sample_weight))


def _as_distances(y: ArrayLike) -> tuple[np.ndarray, Floats]:
    """Return the classes and the distances. A label is at 0 from its class and 1 from others."""
    y = np.asarray(y)
    if y.ndim != 1:
        distances = finite_rows(y, "distances", "(fields, clusters)", ndim=(2,))
        if distances.shape[1] == 1:
            raise InputError("One column may be labels or distances. Give labels, as (fields,).")
        return np.arange(distances.shape[1]), distances
    if y.dtype.kind == "f" and not (np.isfinite(y) & (y == y.round())).all():
        raise InputError("Labels must be whole numbers or text; distances, (fields, clusters).")
    classes, labels = np.unique(y, return_inverse=True)
    return classes, 1 - np.eye(len(classes))[labels]


def _seed(random_state: RandomState) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))

"""Regression networks, and the classifiers that choose a cluster from the input alone.

Every `fit_` function takes a `Split`, and calls `advance` after each epoch of each network.
Importing this package does not import PyTorch.
"""

from collections.abc import Callable

from romnet.method.networks.classifier import Classifier
from romnet.method.networks.deep_clustering import fit_deep_clustering
from romnet.method.networks.distance_ensemble import fit_distance_ensemble
from romnet.method.networks.paper_ensemble import fit_paper_ensemble
from romnet.method.networks.perceptron import Perceptron, fit_regression
from romnet.method.networks.pretrained import fit_pretrained
from romnet.method.networks.scores import Scores, score
from romnet.method.networks.split import Split

# By the values of `training.classifier`.
CLASSIFIERS: dict[str, Callable[..., Classifier]] = {
    "distances": fit_distance_ensemble,
    "paper": fit_paper_ensemble,
    "pretrained": fit_pretrained,
    "deep-clustering": fit_deep_clustering,
}

__all__ = ["CLASSIFIERS", "Classifier", "Perceptron", "Scores", "Split", "fit_regression", "score"]

"""Regression networks, and the classifiers that choose a cluster from the input alone.

Every `fit_` function of a classifier takes (inputs, distances, valid_inputs, valid_distances),
where distances are (fields, clusters), to the medoids. Its `advance` is called after each epoch of
each network. Importing this package does not import PyTorch.
"""

from romnet.method.networks.classifier import Classifier
from romnet.method.networks.deep_clustering import DeepClustering, fit_deep_clustering
from romnet.method.networks.distance_ensemble import DistanceEnsemble, fit_distance_ensemble
from romnet.method.networks.paper_ensemble import PaperEnsemble, fit_paper_ensemble
from romnet.method.networks.perceptron import Perceptron, fit_regression
from romnet.method.networks.pretrained import FineTuned, fit_pretrained
from romnet.method.networks.scores import Scores, score

__all__ = [
    "Classifier",
    "DeepClustering",
    "DistanceEnsemble",
    "FineTuned",
    "PaperEnsemble",
    "Perceptron",
    "Scores",
    "fit_deep_clustering",
    "fit_distance_ensemble",
    "fit_paper_ensemble",
    "fit_pretrained",
    "fit_regression",
    "score",
]

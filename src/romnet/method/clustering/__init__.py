"""Dissimilarities between stacks of snapshots, k-medoids, and the diagnostics of a clustering."""

from romnet.method.clustering.diagnostics import Diagnostics, diagnose
from romnet.method.clustering.dissimilarity import Measure, dissimilarities
from romnet.method.clustering.medoids import Algorithm, Clustering, cluster

__all__ = [
    "Algorithm",
    "Clustering",
    "Diagnostics",
    "Measure",
    "cluster",
    "diagnose",
    "dissimilarities",
]

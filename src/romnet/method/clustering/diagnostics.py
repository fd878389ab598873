"""What the report shows of a clustering: silhouettes, MDS, and the paper's figures 13 and 14."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from romnet.arrays import Floats, Ints
from romnet.method.clustering.argument_checks import check_shape, finite_rows
from romnet.method.clustering.dissimilarity import as_snapshots, dissimilarities
from romnet.method.clustering.medoids import Clustering, find_medoids

INPUT_COMPONENTS = 30  # the paper's baseline clusters this many principal components
_BINS = 40


@dataclass(frozen=True, eq=False)
class Embedding:
    """Metric multidimensional scaling (equation 33)."""

    points: Floats  # (sample, 2 or 3)
    relative_stress: float  # sum (dissimilarity - distance)^2 / sum dissimilarity^2


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Measured on a sample of the fields. Dictionaries are keyed by the number of clusters.

    At the model's own number, the clusters are the model's. At the others they are found on the
    sample, and a number above that of its distinct fields is left out.
    """

    indices: Ints  # (sample,), the fields; the medoids come first, in their clusters' order
    labels: Ints  # (sample,)
    silhouettes: Floats  # (sample,); 0 for a field alone in its cluster, or with one cluster
    mean_silhouette: dict[int, float]
    bin_edges: Floats  # (bins + 1,), dissimilarities
    all_pairs: Floats  # (bins,), each bin's share of the pairs
    within_clusters: dict[int, Floats]  # the same, of pairs in one cluster
    within_input_clusters: dict[int, Floats]  # the same, when the inputs are what is clustered
    input_labels: dict[int, Ints]  # (sample,), those clusters of the inputs
    plane: Embedding
    space: Embedding


def diagnose(
    clustering: Clustering,
    snapshots: ArrayLike,
    inputs: ArrayLike,
    *,
    counts: Iterable[int] = range(2, 14),
    sample: int = 1000,
    seed: int = 0,
) -> Diagnostics:
    """Examine the `clustering` of `snapshots`, and clusterings into each of `counts`.

    `inputs` is (fields, ...): the fields themselves, or their principal components.
    """
    stacks = as_snapshots(snapshots)
    inputs = finite_rows(inputs, "inputs", "(fields, ...)", ndim=range(2, 6))
    fields, own = clustering.distances.shape
    check_shape(stacks, "snapshots", (fields, *clustering.medoid_snapshots.shape[1:]))
    check_shape(inputs, "inputs", (fields, *inputs.shape[1:]))
    random = np.random.default_rng(seed)
    others = random.permutation(np.setdiff1d(np.arange(fields), clustering.medoids))
    indices = np.concatenate([clustering.medoids, others[: max(0, sample - own)]])

    matrix = dissimilarities(
        stacks[indices], measure=clustering.measure, rank_tolerance=clustering.rank_tolerance
    )
    components = _principal_components(inputs[indices].reshape(len(indices), -1))
    numbers = sorted({*counts, own})

    def partitions(of: Floats) -> dict[int, Ints]:
        distinct = len(np.unique((of == 0).argmax(axis=1)))
        return {
            k: of[:, find_medoids(of, k, clustering.algorithm, random)].argmin(axis=1)
            for k in numbers
            if k <= distinct
        }

    labels = partitions(matrix) | {own: clustering.labels[indices]}
    input_labels = partitions(dissimilarities(components, measure="euclidean"))
    silhouettes = {k: _silhouettes(matrix, of) for k, of in labels.items()}

    edges = np.linspace(0, float(matrix.max()) or 1, _BINS + 1)
    first, second = np.triu_indices(len(matrix), 1)
    bins = np.digitize(matrix[first, second], edges[1:-1])

    def shares(of: Ints) -> Floats:
        pairs = np.bincount(bins[of[first] == of[second]], minlength=_BINS)
        return pairs / max(1, pairs.sum())

    return Diagnostics(
        indices=indices,
        labels=labels[own],
        silhouettes=silhouettes[own],
        mean_silhouette={k: float(values.mean()) for k, values in silhouettes.items()},
        bin_edges=edges,
        all_pairs=shares(np.zeros_like(indices)),
        within_clusters={k: shares(of) for k, of in labels.items()},
        within_input_clusters={k: shares(of) for k, of in input_labels.items()},
        input_labels=input_labels,
        plane=_embed(matrix, 2),
        space=_embed(matrix, 3),
    )


def _principal_components(inputs: Floats) -> Floats:
    centred = inputs - inputs.mean(axis=0, dtype=np.float64)
    gram = centred @ centred.T
    values, vectors = _leading(gram, INPUT_COMPONENTS)
    # Projecting, where scaling the vectors would do, keeps identical inputs identical.
    return gram @ vectors / np.sqrt(np.where(values > 1e-12 * values[0], values, np.inf))


def _leading(gram: Floats, count: int) -> tuple[Floats, Floats]:
    values, vectors = eigh(gram, subset_by_index=(max(0, len(gram) - count), len(gram) - 1))
    return values[::-1].clip(min=0), vectors[:, ::-1]


def _silhouettes(matrix: Floats, labels: Ints) -> Floats:
    from sklearn.metrics import silhouette_samples

    if not 1 < len(np.unique(labels)) < len(labels):
        return np.zeros(len(labels))
    return silhouette_samples(matrix, labels, metric="precomputed")


def _embed(matrix: Floats, dimensions: int) -> Embedding:
    """SMACOF, started from classical scaling."""
    from sklearn.manifold import smacof

    points = np.zeros((len(matrix), dimensions))
    if not matrix.any():
        return Embedding(points, 0.0)
    scale = float(matrix.max())
    unit = matrix.astype(np.float64) / scale
    gram = -(unit**2) / 2
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    values, vectors = _leading(gram, dimensions)
    points[:, : len(values)] = vectors * np.sqrt(values)
    points, _ = smacof(unit, n_components=dimensions, init=points, n_init=1, max_iter=50, eps=1e-5)
    pairs = scipy.spatial.distance.squareform(unit, checks=False)
    return Embedding(
        points * scale,
        float(np.sum((pairs - scipy.spatial.distance.pdist(points)) ** 2) / np.sum(pairs**2)),
    )

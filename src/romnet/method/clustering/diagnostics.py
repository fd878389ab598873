"""What the report shows of a clustering: silhouettes, MDS, and the paper's figures 13 and 14."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy
from scipy.linalg import eigh

from romnet.arrays import Floats, Ints
from romnet.method.clustering.dissimilarity import dissimilarities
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
    snapshots: Floats,
    inputs: Floats,
    *,
    counts: Iterable[int] = range(2, 14),
    sample: int = 1000,
    seed: int = 0,
) -> Diagnostics:
    """Examine the `clustering` of `snapshots`, and clusterings into each of `counts`.

    `inputs` is (fields, values): the fields themselves, or their principal components.
    """
    fields, own = clustering.distances.shape
    random = np.random.default_rng(seed)
    others = random.permutation(np.setdiff1d(np.arange(fields), clustering.medoids))
    indices = np.concatenate([clustering.medoids, others[: max(0, sample - own)]])

    matrix = dissimilarities(
        snapshots[indices], measure=clustering.measure, rank_tolerance=clustering.rank_tolerance
    )
    centred = inputs[indices] - inputs[indices].mean(axis=0, dtype=np.float64)
    components = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:INPUT_COMPONENTS].T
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
    values, vectors = eigh(gram, subset_by_index=(max(0, len(gram) - dimensions), len(gram) - 1))
    points[:, : len(values)] = (vectors * np.sqrt(values.clip(min=0)))[:, ::-1]
    points, _ = smacof(unit, n_components=dimensions, init=points, n_init=1, max_iter=50, eps=1e-5)
    pairs = scipy.spatial.distance.squareform(unit, checks=False)
    stress = np.sum((pairs - scipy.spatial.distance.pdist(points)) ** 2) / np.sum(pairs**2)
    return Embedding(points * scale, float(stress))

"""k-medoids: the paper's Voronoi iteration, and FasterPAM (Schubert and Rousseeuw, 2021)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats, Ints
from romnet.errors import InputError, SolveError
from romnet.method.clustering.argument_checks import check_choice, check_counts
from romnet.method.clustering.dissimilarity import (
    RANK_TOLERANCE,
    Measure,
    as_snapshots,
    dissimilarities,
)

Algorithm = Literal["fasterpam", "voronoi"]

DENSE_LIMIT = 20_000  # the most fields for a whole matrix, which then takes 1.6 GB
_MAX_SWEEPS = 1000


@dataclass(frozen=True, eq=False)
class Clustering:
    """Clusters, numbered along a short path through their medoids."""

    measure: Measure
    algorithm: Algorithm
    rank_tolerance: float
    medoids: Ints  # (clusters,), indices of fields
    medoid_snapshots: Floats  # (clusters, steps, coordinates)
    distances: Floats  # (fields, clusters), to each medoid

    @property
    def labels(self) -> Ints:
        return self.distances.argmin(axis=1)

    def distances_of(self, snapshots: ArrayLike) -> Floats:
        """Return (fields, clusters) for new fields. The smallest is the paper's true classifier."""
        return dissimilarities(
            snapshots,
            self.medoid_snapshots,
            measure=self.measure,
            rank_tolerance=self.rank_tolerance,
        )


def cluster(
    snapshots: ArrayLike,
    clusters: int,
    *,
    measure: Measure = "grassmann",
    algorithm: Algorithm = "fasterpam",
    rank_tolerance: float = RANK_TOLERANCE,
    resolution: float = 0.0,
    seed: int = 0,
    dense_limit: int = DENSE_LIMIT,
) -> Clustering:
    """Cluster `snapshots`, (fields, steps, coordinates). No cluster is empty.

    Fields that are no more than `resolution` apart count as one in the number of distinct fields.
    With more fields than `dense_limit`, the medoids are sought among half that many, drawn at
    random, and time and memory grow linearly. Every field then joins its nearest medoid.
    """
    check_choice(algorithm, "algorithm", get_args(Algorithm))
    check_counts(clusters=clusters)
    stacks = as_snapshots(snapshots)
    between = partial(dissimilarities, measure=measure, rank_tolerance=rank_tolerance)
    random = np.random.default_rng(seed)
    spread = partial(_spread, len(stacks), clusters, random, resolution=resolution)
    if len(stacks) <= dense_limit:
        matrix = between(stacks)
        medoids = _improve(matrix, spread(lambda i: matrix[i]), algorithm)
    else:
        # Starting among all the fields finds the rare ones that a sample would miss.
        start = spread(lambda i: between(stacks, stacks[[i]])[:, 0])
        sample = np.union1d(start, random.choice(len(stacks), dense_limit // 2, replace=False))
        found = _improve(between(stacks[sample]), np.searchsorted(sample, start), algorithm)
        medoids = sample[found]
    centres = stacks[medoids]
    return Clustering(
        measure, algorithm, rank_tolerance, medoids, centres, between(stacks, centres)
    )


def find_medoids(
    matrix: Floats, clusters: int, algorithm: Algorithm, random: np.random.Generator
) -> Ints:
    """Return the medoids of a symmetric matrix of dissimilarities, in the clusters' order."""
    return _improve(matrix, _spread(len(matrix), clusters, random, lambda i: matrix[i]), algorithm)


def _spread(
    fields: int,
    clusters: int,
    random: np.random.Generator,
    distances_to: Callable[[int], Floats],
    resolution: float = 0.0,
) -> Ints:
    """Draw distinct fields, each with a probability that grows with its distance to the others."""
    chosen = [int(random.integers(fields))]
    nearest = np.full(fields, np.inf)
    while len(chosen) < clusters:
        nearest = np.minimum(nearest, distances_to(chosen[-1]))
        if nearest.max() <= resolution:
            raise InputError(
                f"{clusters} clusters were asked for, but the dissimilarity tells only "
                f"{len(chosen)} of the {fields} fields apart. Ask for at most {len(chosen)}, "
                "or give fields whose solutions differ more."
            )
        chosen.append(int(random.choice(fields, p=nearest / nearest.sum())))
    return np.array(chosen)


def _improve(matrix: Floats, start: Ints, algorithm: Algorithm) -> Ints:
    import kmedoids

    if len(start) == 1:
        return matrix.sum(axis=1, dtype=np.float64).argmin(keepdims=True)
    if algorithm == "voronoi":
        result = kmedoids.alternating(matrix, start, _MAX_SWEEPS)
    else:  # on one thread, so that the clusters do not depend on the machine; it reads columns
        result = kmedoids.fasterpam(matrix.T, start, _MAX_SWEEPS, n_cpu=1)
    if result.n_iter >= _MAX_SWEEPS:
        raise SolveError(f"k-medoids still moved after {_MAX_SWEEPS} sweeps. Try another seed.")
    medoids = np.sort(result.medoids).astype(np.int64)
    return medoids[_short_path(matrix[np.ix_(medoids, medoids)])]


def _short_path(matrix: Floats) -> Ints:
    """Order points by the shortest of the paths that always go on to the nearest one left."""
    count = len(matrix)
    paths = np.tile(np.arange(count)[:, None], count)  # one from each start
    left = ~np.eye(count, dtype=bool)
    for step in range(1, count):
        paths[:, step] = np.where(left, matrix[paths[:, step - 1]], np.inf).argmin(axis=1)
        left[paths[:, 0], paths[:, step]] = False
    best = paths[matrix[paths[:, :-1], paths[:, 1:]].sum(axis=1).argmin()]
    return best if best[0] < best[-1] else best[::-1]

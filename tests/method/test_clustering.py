import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from romnet.errors import InputError
from romnet.method.clustering import cluster, diagnose, dissimilarities

algorithms = pytest.mark.parametrize("algorithm", ["fasterpam", "voronoi"])


def planes(angles):
    """Planes whose Grassmann distances are the Euclidean ones between the rows of `angles`."""
    angles = np.asarray(angles, float)[..., None]
    return np.cos(angles) * np.eye(4)[:2] + np.sin(angles) * np.eye(4)[2:]


def groups(size, seed=0):
    """Four tight groups in a row, shuffled."""
    random = np.random.default_rng(seed)
    group = random.permutation(np.repeat(range(4), size))
    return group, 0.3 * group[:, None] + 0.002 * random.normal(size=(4 * size, 2))


@algorithms
@pytest.mark.parametrize("dense_limit", [1000, 60])
def test_finds_groups_and_numbers_neighbours_in_a_row(algorithm, dense_limit):
    group, angles = groups(50)
    results = [
        cluster(planes(angles), 4, algorithm=algorithm, dense_limit=dense_limit) for _ in range(2)
    ]

    labels = results[0].labels
    assert (labels == group).all() or (labels == 3 - group).all()
    assert_array_equal(results[0].medoids, results[1].medoids)
    assert_allclose(results[0].distances, cdist(angles, angles[results[0].medoids]), atol=1e-9)


def test_fasterpam_reaches_the_optimum_of_a_small_case():
    angles = np.random.default_rng(1).uniform(size=(12, 2))
    matrix = cdist(angles, angles)
    for k in (1, 3):
        best = min(matrix[:, list(m)].min(axis=1).sum() for m in combinations(range(12), k))
        assert cluster(planes(angles), k).distances.min(axis=1).sum() == pytest.approx(best)


def test_voronoi_ends_with_each_medoid_central_in_its_cluster():
    angles = np.random.default_rng(1).uniform(size=(200, 2))
    result = cluster(planes(angles), 5, algorithm="voronoi")
    for k, medoid in enumerate(result.medoids):
        members = np.flatnonzero(result.labels == k)
        assert members[cdist(angles[members], angles[members]).sum(axis=1).argmin()] == medoid


def test_many_fields_need_no_dense_matrix_and_a_rare_field_is_found():
    angles = np.zeros((8000, 2))
    angles[77] = 0.5
    cluster(planes(groups(5)[1]), 2)  # compiles
    tracemalloc.start()
    result = cluster(planes(angles), 2, dense_limit=200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 8000**2 * 4 / 10
    assert 77 in result.medoids


@algorithms
@pytest.mark.parametrize("measure", ["grassmann", "sine", "euclidean"])
def test_identical_fields_and_clusters_of_one(algorithm, measure):
    snapshots = np.random.default_rng(0).normal(size=(3, 2, 300))[[0] * 9 + [1] * 5 + [2]]
    options = {"algorithm": algorithm, "measure": measure}

    assert sorted(np.bincount(cluster(snapshots, 3, **options).labels)) == [1, 5, 9]
    with pytest.raises(InputError, match="only 3 of the 15 fields"):
        cluster(snapshots, 4, **options)
    with pytest.raises(InputError, match="only 1 of the 9 fields"):
        cluster(snapshots[:9], 2, **options)


def test_fields_within_the_resolution_make_no_cluster_of_their_own():
    rng = np.random.default_rng(0)
    snapshots = np.repeat(rng.normal(size=(2, 2, 8)), 20, axis=0) + 1e-6 * rng.normal(
        size=(40, 2, 8)
    )

    assert len(cluster(snapshots, 3).medoids) == 3
    with pytest.raises(InputError, match="Ask for at most 2"):
        cluster(snapshots, 3, resolution=1e-5)


def test_diagnostics_tell_telling_clusters_from_those_of_unrelated_inputs():
    _, angles = groups(100)
    snapshots, inputs = planes(angles), np.random.default_rng(5).normal(size=(400, 40))
    clustering = cluster(snapshots, 4)

    found = diagnose(clustering, snapshots, inputs, counts=[2, 3, 6], sample=150)

    assert len(set(found.indices)) == 150
    assert_array_equal(found.indices[:4], clustering.medoids)
    assert_array_equal(found.labels, clustering.labels[found.indices])
    assert max(found.mean_silhouette, key=found.mean_silhouette.get) == 4
    assert found.silhouettes.min() > 0.95
    assert found.within_clusters[4][0] == 1
    assert_allclose(found.all_pairs.sum(), 1)
    assert_allclose(found.within_input_clusters[4], found.all_pairs, atol=0.05)
    assert_allclose(pdist(found.plane.points), pdist(angles[found.indices]), atol=1e-4)
    related = diagnose(clustering, snapshots, angles, counts=[], sample=150)
    assert related.within_input_clusters[4][0] == 1


def test_relative_stress_is_that_of_equation_33():
    snapshots = np.random.default_rng(0).normal(size=(40, 2, 6))
    found = diagnose(cluster(snapshots, 2), snapshots, snapshots[:, 0], counts=[])
    matrix, points = dissimilarities(snapshots[found.indices]), found.plane.points

    stress = np.sum((matrix - cdist(points, points)) ** 2) / np.sum(matrix**2)

    assert found.plane.relative_stress == pytest.approx(stress, rel=1e-4)
    assert 0 < found.space.relative_stress < stress


@pytest.mark.parametrize(
    ("rows", "clusters"), [([0], 1), ([0] * 5, 1), ([0, 1], 2), ([0, 0, 0, 1, 2], 3)]
)
def test_diagnostics_of_few_distinct_fields(rows, clusters):
    snapshots = np.random.default_rng(0).normal(size=(3, 2, 8))[rows]

    found = diagnose(cluster(snapshots, clusters), snapshots, snapshots[:, 0])

    assert max(found.mean_silhouette) == max(found.input_labels) == clusters
    assert np.isfinite(found.silhouettes).all()
    assert found.space.relative_stress < 1e-9

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import orth, subspace_angles
from scipy.spatial.distance import cdist

from romnet.errors import InputError
from romnet.method.clustering import dissimilarities

angular = pytest.mark.parametrize("measure", ["grassmann", "sine"])
quick = settings(derandomize=True, deadline=None, max_examples=25)


def by_scipy(a, b, measure):
    def one(p, q):
        p, q = orth(p.T, 1e-9), orth(q.T, 1e-9)
        missing = np.full(abs(p.shape[1] - q.shape[1]), np.pi / 2)
        angles = np.append(subspace_angles(p, q) if p.size and q.size else [], missing)
        return np.linalg.norm(np.sin(angles) if measure == "sine" else angles)

    return np.array([[one(p, q) for q in b] for p in a])


@angular
@quick
@given(st.integers(1, 4), st.integers(1, 4), st.sampled_from([1e-3, 0.1, 10]), st.integers(0, 999))
def test_agrees_with_scipy_for_any_dimensions_and_angles(measure, p, q, spread, seed):
    random = np.random.default_rng(seed)
    common = random.normal(size=(4, 50))
    a, b = (common[:n] + spread * random.normal(size=(5, n, 50)) for n in (p, q))
    a[0] = np.outer(np.arange(1, p + 1), a[0, 0])  # a field that never yields spans a line
    a[1] = 0

    assert_allclose(dissimilarities(a, b, measure=measure), by_scipy(a, b, measure), atol=2e-8)
    assert_allclose(
        dissimilarities(a, measure=measure), by_scipy(a, a, measure), rtol=1e-4, atol=1e-7
    )


@angular
@quick
@given(st.integers(1, 3), st.integers(0, 999))
def test_depends_on_the_spans_only(measure, steps, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, 6, steps, 9))
    turn_a, turn_b = np.linalg.qr(random.normal(size=(2, 6, steps, steps))).Q
    frame = np.linalg.qr(random.normal(size=(9, 9))).Q

    turned = dissimilarities(1e6 * turn_a @ a @ frame, -1e-6 * turn_b @ b @ frame, measure=measure)

    assert_allclose(turned, dissimilarities(a, b, measure=measure), atol=1e-9)


def test_small_angles_survive_single_precision_among_large_ones():
    """Planes turned by known angles in two directions; there are several tiles."""
    random = np.random.default_rng(0)
    angles = random.choice([0, 0.7, 1.5], size=(1100, 2)) + 1e-3 * random.integers(0, 9, (1100, 2))
    frame = np.linalg.qr(random.normal(size=(60, 4))).Q.T
    planes = np.cos(angles)[..., None] * frame[:2] + np.sin(angles)[..., None] * frame[2:]
    exact = cdist(angles, angles)

    matrix = dissimilarities(np.array([[1, 0], [5, 2]]) @ planes)

    assert_allclose(matrix, exact, rtol=1e-4)
    assert_array_equal(matrix, matrix.T)
    assert exact[exact > 0].min() < 1.1e-3


def test_right_angles():
    planes = np.eye(4)[[[0, 1], [0, 2], [2, 3]]]
    assert_allclose(dissimilarities(planes[:1], planes)[0], np.pi / 2 * np.sqrt([0, 1, 2]))


def test_euclidean_is_accurate_far_from_the_origin():
    points = 1e6 + np.random.default_rng(0).normal(size=(20, 30))
    points[1] = points[0]
    assert_allclose(dissimilarities(points, measure="euclidean"), cdist(points, points), rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ([[[1, 2], [3, np.nan]]], {}, "field 1 hold NaN"),
        ([np.ones(3)], {}, r"shape \(3,\)"),
        ([np.ones((0, 2, 3))], {}, "not empty"),
        ([[[1, 2], [3]]], {}, "real numbers"),
        ([np.ones((2, 3), complex)], {}, "real numbers"),
        ([np.ones((2, 3)), np.ones((2, 4))], {}, "second snapshots"),
        ([np.ones((2, 3))], {"measure": "cosine"}, "grassmann, sine, euclidean"),
        ([np.ones((2, 3))], {"rank_tolerance": 1}, "rank_tolerance"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(InputError, match=message):
        dissimilarities(*arguments, **options)

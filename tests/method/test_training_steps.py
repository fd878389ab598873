"""The pieces of training that have a closed form or an independent solver."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.linear_model import RidgeCV

from romnet.method.examples import Examples
from romnet.method.settings import Training
from romnet.method.training import Run, dictionary, offset, pipeline


def test_features_keep_a_parameter_beside_a_field_if_the_physics_declares_its_blocks():
    rng = np.random.default_rng(0)
    inputs = np.c_[500 + 50 * rng.normal(size=(200, 3)) @ rng.normal(size=(3, 99)), rng.random(200)]

    def count(**physics):
        run = Run(SimpleNamespace(**physics), Examples(inputs.astype(np.float32)), Training())
        return len(pipeline._components(run).axes)

    assert (count(), count(input_blocks=(99, 1))) == (3, 4)


def test_the_ridge_and_its_left_out_residuals_are_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 15)) * np.logspace(-2, 2, 15)
    scaled = x / np.sqrt((x**2).mean(axis=0))
    y = (scaled @ rng.normal(size=(15, 6)) + rng.normal(size=(40, 6))).astype(np.float32)
    ridges = len(x) * offset._RIDGES
    theirs = RidgeCV(ridges, fit_intercept=False, store_cv_results=True).fit(scaled, y)

    weights, residuals = offset._ridge_regression(x, y)

    assert ridges[0] < theirs.alpha_ < ridges[-1]
    assert_allclose(x @ weights, theirs.predict(scaled), atol=1e-4)
    assert_allclose(
        residuals**2, theirs.cv_results_[..., ridges == theirs.alpha_][..., 0], atol=1e-4
    )


def test_a_cluster_keeps_its_own_directions_and_borrows_those_that_it_lacks():
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    members = rng.normal(size=(30, 2, 3)) @ axes[:3]
    pooled = 100 * axes[3:6].T @ axes[3:6]

    own = dictionary._directions(members, pooled, 3)
    lent = dictionary._directions(members[:0], pooled, 3)

    assert subspace_angles(own, axes[:3].T).max() < 1e-3
    assert subspace_angles(lent, axes[3:6].T).max() < 1e-3


@pytest.mark.parametrize("needed", [20, 45, 100, 150, 400])
@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_the_search_meets_the_target_near_the_least_size_in_a_few_builds(needed, power):
    """The error is the target, 0.02, at the size `needed`."""
    tried = []

    def build(size):
        tried.append(size)
        return dictionary.Dictionary((), np.hypot(0.012, 0.016 * (needed / size) ** power), size)

    found, _ = dictionary._smallest(build, 100, 200, 0.012, 0.02)

    assert len(tried) <= 6
    if needed > 200:
        assert found is None
    else:
        assert found.error <= 1.03 * 0.02
        assert found.operations < needed / 0.7

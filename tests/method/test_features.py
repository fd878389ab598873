"""Principal components of inputs whose blocks are in different units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from romnet.method.features import PrincipalComponents

NODES = 400


@pytest.fixture
def inputs():
    """A field of hundreds of degrees with six patterns, a load factor near 1, and a constant."""
    rng = np.random.default_rng(0)
    field = 600 + 30 * rng.normal(size=(300, 6)) @ rng.normal(size=(6, NODES))
    return np.c_[field, rng.normal(1, 0.02, 300), np.full(300, 0.3)].astype(np.float32)


def explained(components, inputs, column):
    """The share of a column's variance that a linear fit on the scores explains."""
    values = inputs[:, column] - inputs[:, column].mean()
    missed = np.linalg.lstsq(components(inputs), values)[1]
    return 1 - missed[0] / (values @ values)


def test_a_load_factor_beside_a_field_keeps_its_variance(inputs):
    plain, scaled = (PrincipalComponents.fit(inputs, 20, b) for b in ((), (NODES, 1, 1)))

    assert explained(plain, inputs, NODES) < 0.1
    assert explained(scaled, inputs, NODES) > 0.9999
    assert explained(scaled, inputs, 0) > 0.9999
    assert len(scaled.axes) == 7
    assert_allclose(scaled(inputs).var(axis=0).sum(), 2, rtol=1e-4)  # 1 for each block that varies
    assert_allclose(scaled.mean, inputs.mean(axis=0), rtol=1e-5)


@pytest.mark.parametrize("column", [NODES, NODES + 1], ids=["load factor", "constant"])
def test_a_parameter_outside_its_range_shows_in_the_distances(inputs, column):
    components, odd = PrincipalComponents.fit(inputs, 20, (NODES, 1, 1)), inputs[:10].copy()
    odd[:, column] *= 1.3

    ordinary, found = (components.distances(x, components(x)) for x in (inputs, odd))

    assert (found > 2 * ordinary.max(axis=0)).any(axis=1).all()


def test_one_block_is_not_scaled(inputs):
    assert PrincipalComponents.fit(inputs, 20, (NODES + 2,)).scales is None

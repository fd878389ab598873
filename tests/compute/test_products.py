"""romnet's own matrix products, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal

from romnet.compute.products import incremental_products, product, take_columns

quick = settings(max_examples=25, deadline=None, derandomize=True)
depths = st.integers(1, 250) | st.integers(2040, 2300)


def normal(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


@quick
@given(depth=depths, rows=st.integers(1, 1200), columns=st.sampled_from([1, 5, 16, 48]))
def test_a_product_is_numpys(depth, rows, columns):
    matrix, y = normal(depth, (depth, rows), (depth, columns))

    assert_allclose(product(matrix, y), matrix.T.astype(float) @ y, atol=1e-3)


@quick
@given(rows=depths, size=st.integers(30, 90), columns=st.sampled_from([1, 16, 48]))
def test_plain_and_rounded_products_follow_their_argument(rows, size, columns):
    a, x, y = normal(rows, (rows + 30, size), (size, columns), (rows + 30, columns))
    weights = np.linspace(0.1, 2, len(a), dtype=np.float32)
    a *= weights[::-1, None] ** 2
    exact = a @ x, a.T * weights @ y

    for matrix, target, wanted in zip(incremental_products(a, weights), (x, y), exact, strict=True):
        seen, out = np.zeros_like(target), np.zeros_like(wanted)
        for _ in range(4):
            matrix.follow(target, seen, out)
            assert norm(out - wanted) < 0.02 * norm(wanted)
        assert norm(seen - target) < 1e-4 * norm(target), "rounding is made up in later calls"


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_column_that_diverges_shows_and_spoils_no_other(bad):
    a, y = normal(0, (300, 60), (300, 16))
    y[7, 3], out = bad, np.zeros((60, 16), np.float32)

    incremental_products(a, np.ones(300))[1].follow(y, np.zeros_like(y), out)

    assert_array_equal(np.isfinite(out), np.tile(np.arange(16) != 3, (60, 1)))


def test_taking_columns():
    (array,), columns = normal(0, (5, 3, 32)), np.array([31, 0, 4])

    assert_array_equal(take_columns(array, columns), array[..., columns])

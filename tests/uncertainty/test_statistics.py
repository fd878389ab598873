import numpy as np
import pytest
from numpy.testing import assert_allclose

from romnet.uncertainty import statistics as mc


def draws(random, count):
    """Lognormal peaks, and a surrogate that is too stiff: more so, and noisier, as they grow."""
    truth = 0.7 * np.exp(0.15 * random.standard_normal(count))
    shortfall = 0.03 * (truth / 0.7) ** 2 * (1 + 0.5 * random.standard_normal(count))
    return truth, truth * (1 - shortfall)


def corrected(truth, predicted, count, limit=1.0):
    pairs = mc.choose_pairs(predicted[:, None], np.ones(len(truth), bool), count)
    exact = np.full(len(truth), np.nan)
    exact[pairs.rows] = truth[pairs.rows]
    return mc.statistics(predicted, exact, pairs.donors(0), limit)


# In the first case sampling sets the intervals' width, and in the second the few pairs do.
@pytest.mark.parametrize(("count", "paired"), [(1000, 100), (4000, 20)])
def test_intervals_hold_the_truth_about_95_times_in_100(count, paired):
    mean = 0.7 * np.exp(0.15**2 / 2)
    quantiles = 0.7 * np.exp(0.15 * np.array([0, 1.644854, 2.326348]))
    truths = np.r_[mean, mean * np.sqrt(np.expm1(0.15**2)), quantiles, 0.05]
    random, held = np.random.default_rng(1), []
    for _ in range(150):
        found = corrected(*draws(random, count), paired, limit=quantiles[1])
        chosen = [found.quantiles[level] for level in (0.5, 0.95, 0.99)]
        _, low, high = np.array([found.mean, found.std, *chosen, found.probability]).T
        held.append((low <= truths) & (truths <= high))
    coverage = np.mean(held, axis=0)
    assert coverage.min() >= 0.90 and coverage.max() <= 0.99, coverage


def test_the_bias_is_removed_in_the_tail_where_it_is_largest():
    random, errors = np.random.default_rng(0), []
    for _ in range(20):
        truth, predicted = draws(random, 1000)
        found, tail = corrected(truth, predicted, 100), np.quantile(truth, 0.99)
        assert np.quantile(predicted, 0.99) < 0.97 * tail
        errors.append([found.mean.value / truth.mean() - 1, found.quantiles[0.99].value / tail - 1])
    assert (np.sqrt(np.mean(np.square(errors), axis=0)) < [0.003, 0.01]).all()


def test_exact_values_give_the_textbook_statistics():
    values = np.random.default_rng(0).random(100)
    found = corrected(values, values / 2, 100, limit=2)
    assert_allclose([found.mean.value, found.std.value], [values.mean(), values.std(ddof=1)])
    assert_allclose([q.value for q in found.quantiles.values()], np.quantile(values, mc.LEVELS))
    assert np.searchsorted(np.sort(values), found.quantiles[0.5][1:]).tolist() == [40, 60]
    assert found.quantiles[0.99].high == np.inf
    assert_allclose(found.probability, [0, 0, 1 - 0.025**0.01])


def test_a_quantity_that_is_mostly_zero_stays_so():
    truth, predicted = (np.maximum(v - 0.85, 0) for v in draws(np.random.default_rng(0), 2000))
    found = corrected(truth, predicted, 80)
    assert found.quantiles[0.5].value == pytest.approx(0, abs=1e-12)
    assert found.mean.low < truth.mean() < found.mean.high
    assert corrected(0 * truth, 0 * truth, 20).std == (0, 0, 0)


@pytest.mark.parametrize("count", [0, 12, 13, 40, 149, 150, 500])
def test_pairs_are_distinct_candidates_and_take_in_each_extreme(count):
    predicted = np.random.default_rng(0).random((300, 2))
    pairs = mc.choose_pairs(predicted, np.arange(300) < 150, count)
    assert len(set(pairs.rows)) == min(count, 150) and (pairs.rows < 150).all()
    for column in range(2 if count else 0):
        assert predicted[:150, column].argmax() in pairs.donors(column)


def test_merged_moments_are_those_of_all_rows():
    random = np.random.default_rng(0)
    rows = np.c_[1e6 + random.random((50, 3)), np.full(50, 0.1)]
    drivers = rows[:, :1] + random.random((50, 1))
    total = mc.Moments.of(rows[:7], drivers[:7]) + mc.Moments.of(rows[7:], drivers[7:])
    assert_allclose(total.std, rows.std(axis=0, ddof=1), atol=1e-9)
    expected = np.corrcoef(drivers.T, rows[:, :3].T)[0, 1:]
    assert_allclose(total.correlations[0], [*expected, 0], atol=1e-8)

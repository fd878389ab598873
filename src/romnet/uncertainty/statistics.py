"""Statistics of a quantity that is predicted for every draw and known exactly for a few.

The exact values that are missing are imputed many times over (Rubin's multiple imputation). A draw
borrows the error of a pair whose prediction is close to its own, moved along the errors' linear
trend, so the correction follows the prediction into the tail and keeps the errors' scatter. Each
round weighs the pairs anew (a Bayesian bootstrap), so the rounds differ by as much as the pairs
leave unknown. That spread and the sampling interval are added in quadrature.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from romnet.arrays import Bools, Floats, Ints

CONFIDENCE = 0.95
LEVELS = (0.01, 0.05, 0.5, 0.9, 0.95, 0.99, 0.999)
FEWEST_PAIRS = 12
_TAIL = (1 - CONFIDENCE) / 2
_ROUNDS = 100
_DONORS = 8  # pairs that a draw may borrow from


class Estimate(NamedTuple):
    value: float
    low: float  # infinite where the draws are too few to bound it
    high: float


@dataclass(frozen=True, eq=False)
class Statistics:
    values: Floats  # of each draw: exact, or corrected by its expected error
    mean: Estimate
    std: Estimate
    quantiles: dict[float, Estimate]
    probability: Estimate  # of a value above the limit


@dataclass(frozen=True, eq=False)
class Pairs:
    """The draws to solve exactly."""

    rows: Ints
    spread: Bools  # (pairs,) those that stand for all draws alike
    extreme: Bools  # (pairs, quantities) those from each quantity's upper tail

    def donors(self, quantity: int) -> Ints:
        """A draw chosen for another quantity's tail says nothing fair of this one's error."""
        return self.rows[self.spread | self.extreme[:, quantity]]


def default_pairs(draws: int, quantities: int) -> int:
    return int(np.clip(1.6 * draws**0.5, 8, 50)) * min(quantities + 1, 3)


def choose_pairs(predicted: Floats, candidates: Bools, count: int) -> Pairs:
    """At most `count` of the candidates, by their predictions (draws, quantities) alone.

    Some lie at even steps of the first quantity's rank. The others lie in each quantity's top
    tenth, as many for each factor of ten in rarity.
    """
    pool, quantities = np.flatnonzero(candidates), predicted.shape[1]
    extreme = np.zeros(predicted.shape, bool)
    if count < len(pool):
        each = min(count - count // min(quantities + 1, 3), max(count - _DONORS, 0)) // quantities
        steps = np.arange(each)
        ranks = steps + np.geomspace(1, max(1, len(pool) / 10 - each), each).astype(int) - 1
        for column, values in enumerate(predicted[pool].T):
            extreme[pool[np.argsort(-values, kind="stable")[ranks]], column] = True
    spread = np.zeros(len(predicted), bool)
    rest = pool[~extreme[pool].any(axis=1)]
    left = min(count - (len(pool) - len(rest)), len(rest))
    places = ((np.arange(left) + 0.5) * len(rest) / max(left, 1)).astype(int)
    spread[rest[np.argsort(predicted[rest, 0], kind="stable")[places]]] = True
    rows = np.flatnonzero(spread | extreme.any(axis=1))
    return Pairs(rows, spread[rows], extreme[rows])


class _Errors:
    """What the pairs (x, y) say of the exact values behind the predictions `wanted`."""

    def __init__(self, x: Floats, y: Floats, wanted: Floats) -> None:
        order = np.argsort(x, kind="stable")
        self.x, self.errors, self.wanted = x[order], (y - x)[order], wanted
        self.floor = 0 if min(x.min(), y.min(), wanted.min()) >= 0 else -np.inf
        left, right = (np.searchsorted(self.x, wanted, side) for side in ("left", "right"))
        size = np.maximum(right - left, min(_DONORS, len(x)))  # equal predictions count alike
        self.first = np.clip((left + right - size) // 2, 0, len(x) - size)
        self.last = self.first + size

    def _trend(self, weights: Floats) -> tuple[Floats, Floats]:
        """The predictions moved along the trend, and what it leaves of the pairs' errors."""
        centred = self.x - weights @ self.x / weights.sum()
        varies = self.x[-1] - self.x[0] > 1e-6 * abs(self.x).max()
        slope = (weights * centred) @ self.errors / (weights @ centred**2) if varies else 0
        return self.wanted * (1 + slope), self.errors - slope * self.x

    def expected(self) -> Floats:
        moved, left = self._trend(np.ones(len(self.x)))
        sums = np.r_[0, left.cumsum()]
        local = (sums[self.last] - sums[self.first]) / (self.last - self.first)
        return np.maximum(moved + local, self.floor)

    def imputed(self, random: np.random.Generator) -> Floats:
        # This shape gives the weighted mean of the donors the unbiased variance of a mean.
        weights = random.gamma(1 - 2 / _DONORS, size=len(self.x)) + 1e-9
        moved, left = self._trend(weights)
        edges = np.concatenate([[0], weights.cumsum()])
        low, high = edges[self.first], edges[self.last]
        donor = np.searchsorted(edges[1:-1], low + (high - low) * random.random(len(low)), "right")
        return np.maximum(moved + left[donor], self.floor)


def statistics(predicted: Floats, exact: Floats, donors: Ints, limit: float = np.inf) -> Statistics:
    """`exact` is NaN where it is unknown. `donors` are the draws whose errors stand for the rest;
    without any, predictions are taken as exact."""
    count, unknown = len(predicted), np.flatnonzero(np.isnan(exact))
    values = np.where(np.isnan(exact), predicted, exact)
    ranks = _quantile_ranks(count)
    if len(donors) and len(unknown):
        unknown = unknown[np.argsort(predicted[unknown], kind="stable")]
        errors = _Errors(predicted[donors], exact[donors], predicted[unknown])
        random, rounds = np.random.default_rng(0), []
        for _ in range(_ROUNDS):
            values[unknown] = errors.imputed(random)
            rounds.append(_sampled(values, ranks, limit))
        values[unknown] = errors.expected()
        table = np.mean(rounds, axis=0)
        table[0] += values.mean() - table[0, 0]
        between = np.std(np.array(rounds)[:, :, 0], axis=0, ddof=1)
        between *= special.stdtrit(max(len(donors) // 2, 2), 1 - _TAIL)
    else:
        table = _sampled(values, ranks, limit)
        between = np.zeros(len(table))
    value, low, high = table.T
    low, high = value - np.hypot(value - low, between), value + np.hypot(high - value, between)
    low[[1, -1]], high[-1] = np.maximum(low[[1, -1]], 0), min(high[-1], 1)
    mean, std, *quantiles, passing = (Estimate(*row) for row in np.c_[value, low, high].tolist())
    return Statistics(values, mean, std, dict(zip(LEVELS, quantiles, strict=True)), passing)


def _quantile_ranks(count: int) -> Floats:
    """(levels, 3): the ranks, from 0, of each quantile and of its bounds, for any distribution.

    Whole ranks would make the intervals too wide in the tails. Infinite ones lie past the draws.
    """
    below, ranks = np.arange(count), []
    for level in LEVELS:
        chances = special.bdtr(below, count, level)
        bounds = np.interp([_TAIL, 1 - _TAIL], chances, below, -np.inf, np.inf)
        ranks.append([level * (count - 1), min(bounds[0], count - 1), max(bounds[1], 0)])
    return np.array(ranks)


def _sampled(values: Floats, ranks: Floats, limit: float) -> Floats:
    """Rows of value, low and high for the mean, the deviation, the quantiles and the probability.

    The intervals are Student's, Bonett's, those of order statistics, and Clopper and Pearson's.
    """
    count, mean = len(values), values.mean()
    squares = (values - mean) ** 2
    std, t = np.sqrt(squares.sum() / (count - 1)), special.stdtrit(count - 1, 1 - _TAIL)
    kurtosis = count * ((squares / squares.sum()) ** 2).sum() if std else 1
    factor = np.exp(t / 2 * np.sqrt((kurtosis - (count - 3) / count) / (count - 1)))
    above = int((values > limit).sum())
    least = special.betaincinv(above, count - above + 1, _TAIL) if above else 0
    most = special.betaincinv(above + 1, count - above, 1 - _TAIL) if above < count else 1
    return np.vstack(
        [
            mean + t * std / count**0.5 * np.array([0, -1, 1]),
            [std, std / factor, std * factor],
            np.interp(ranks, np.arange(count), np.sort(values), -np.inf, np.inf),
            [above / count, least, most],
        ]
    )


@dataclass(frozen=True, eq=False)
class Moments:
    """Running moments of long vectors, with their products with a few numbers that go with each.

    Sums are about the mean, and are merged by Chan's formulas, so that no digits cancel.
    """

    count: int
    mean: Floats  # (values,)
    squares: Floats  # (values,)
    driver_mean: Floats  # (drivers,)
    driver_squares: Floats  # (drivers,)
    products: Floats  # (drivers, values)

    @classmethod
    def of(cls, rows: Floats, drivers: Floats | None = None) -> "Moments":
        drivers = np.empty((len(rows), 0)) if drivers is None else drivers
        mean, swings = rows.mean(axis=0, dtype=float), drivers - drivers.mean(axis=0)
        squares, products = np.zeros(len(mean)), np.zeros((drivers.shape[1], len(mean)))
        for row, swing in zip(rows, swings, strict=True):  # a row at a time stays in the cache
            centred = row - mean
            squares += centred * centred
            products += swing[:, None] * centred
        return cls(len(rows), mean, squares, drivers.mean(axis=0), (swings**2).sum(0), products)

    def __add__(self, other: "Moments") -> "Moments":
        count = self.count + other.count
        share, weight = other.count / count, self.count * other.count / count
        step, swing = other.mean - self.mean, other.driver_mean - self.driver_mean
        return Moments(
            count,
            self.mean + share * step,
            self.squares + other.squares + weight * step**2,
            self.driver_mean + share * swing,
            self.driver_squares + other.driver_squares + weight * swing**2,
            self.products + other.products + weight * np.outer(swing, step),
        )

    @property
    def std(self) -> Floats:
        return np.sqrt(self.squares / (self.count - 1))

    @property
    def correlations(self) -> Floats:
        """(drivers, values); zero where either is constant."""
        scale = np.sqrt(np.outer(self.driver_squares, self.squares))
        varies = (scale > 0) & (self.std > 1e-12 * abs(self.mean))
        return np.divide(self.products, scale, out=np.zeros_like(scale), where=varies)

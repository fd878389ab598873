"""Empirical cubature: a few weighted points that integrate modes against stresses.

It minimises |sum_p w_p E_p^T S_p - target| over w >= 0, where E_p holds the strain of each mode at
the point p and S_p the stress of each snapshot. The points' integrands are never formed: the inner
product of two of them is the sum of (E_p E_q^T) * (S_p S_q^T), and only chosen points need it.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from romnet.arrays import Floats, Ints

_ROUNDS = 10  # of the greedy choice: each costs a pass over all the candidates
_CHUNK = 256  # points whose products fit in the cache
_RIDGE = 1e-5  # of the diagonal of the normal equations, whose products are single precision
_STRAGGLERS = 200  # one weight in so many may be dropped without another factorisation
_NEGLIGIBLE = 1e-6  # of the largest integrand: a smaller one is rounding
_CHANCE = 0.2  # noise on the log of a score: neighbours correlate alike, and would add the same


def _gram(strains: Floats, stresses: Floats, rows: Ints, columns: Ints) -> Floats:
    components = strains.shape[1]
    right = [a[columns].transpose(1, 0, 2).reshape(-1, a.shape[2]).T for a in (strains, stresses)]
    gram = np.empty((len(rows), len(columns)))
    for start in range(0, len(rows), _CHUNK):
        part = rows[start : start + _CHUNK]
        first, second = (
            (a[part].reshape(-1, a.shape[2]) @ b).reshape(len(part), components**2, -1)
            for a, b in zip((strains, stresses), right, strict=True)
        )
        gram[start : start + _CHUNK] = np.einsum("pcq,pcq->pq", first, second)
    return gram


def _correlations(strains: Floats, stresses: Floats, matrix: Floats) -> Floats:
    """The inner product of each point's integrand with a (modes, snapshots) matrix."""
    parts = []
    for start in range(0, len(strains), 8 * _CHUNK):
        e, s = strains[start : start + 8 * _CHUNK], stresses[start : start + 8 * _CHUNK]
        products = (e.reshape(-1, e.shape[2]) @ matrix).reshape(len(e), -1)
        parts.append(np.einsum("pk,pk->p", products, s.reshape(len(e), -1)))
    return np.concatenate(parts)


def integrate(strains: Floats, stresses: Floats, weights: Floats) -> Floats:
    """sum_p w_p E_p^T S_p, (modes, snapshots)."""
    weighted = strains * weights.astype(strains.dtype)[:, None, None]
    return weighted.reshape(-1, strains.shape[2]).T @ stresses.reshape(-1, stresses.shape[2])


def _positive_solution(gram: Floats, right: Floats) -> tuple[Ints, Floats]:
    """Least squares, dropping the points whose weight is not positive until none is left."""
    kept, ridge = np.arange(len(right)), _RIDGE
    while True:
        matrix = gram[np.ix_(kept, kept)]
        matrix[np.diag_indices(len(kept))] *= 1 + ridge
        try:
            factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        except np.linalg.LinAlgError:  # with very few modes, points outnumber what they integrate
            if (ridge := 10 * ridge) > 1:
                raise
            continue
        weights = cho_solve(factor, right[kept], check_finite=False)
        if (weights <= 0).sum() <= len(kept) // _STRAGGLERS:
            return kept[weights > 0], weights[weights > 0]
        kept = kept[weights > 0]


def fit(
    strains: Floats,
    stresses: Floats,
    target: Floats,
    count: int,
    rng: np.random.Generator,
) -> tuple[Ints, Floats]:
    """About `count` of the candidate points, with their weights.

    `strains` is (candidates, components, modes), `stresses` (candidates, components, snapshots)
    and `target` (modes, snapshots). Each round adds points that correlate with what is missed.
    """
    squares = (a @ a.transpose(0, 2, 1) for a in (strains, stresses))
    sizes = np.sqrt(np.einsum("pij,pij->p", *squares, dtype=float))  # of each point's integrand
    right = _correlations(strains, stresses, target).astype(float)
    chosen, gram = np.empty(0, int), np.empty((0, 0))
    weights: Floats = np.empty(0)
    gain = right.copy()
    for done in range(1, _ROUNDS + 1):
        if len(chosen):
            missed = target - integrate(strains[chosen], stresses[chosen], weights)
            gain = _correlations(strains, stresses, missed)
        gain[chosen] = 0
        (useful,) = np.nonzero((gain > 0) & (sizes > _NEGLIGIBLE * sizes.max()))
        score = np.log(gain[useful] / sizes[useful]) + _CHANCE * rng.gumbel(size=len(useful))
        new = useful[np.argsort(-score)[: max(count * done // _ROUNDS - len(chosen), 1)]]
        if not len(new):
            break
        old, chosen = len(chosen), np.r_[chosen, new]
        rows = _gram(strains, stresses, new, chosen)
        gram = np.block([[gram, rows[:, :old].T], [rows]])
        kept, weights = _positive_solution(gram, right[chosen])
        chosen, gram = chosen[kept], gram[np.ix_(kept, kept)]
    return chosen, weights

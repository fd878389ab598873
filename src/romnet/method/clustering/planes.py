"""Dissimilarities between planes, the paper's case, in closed form.

Products of bases take most of the time, so a square matrix has them in float32. To keep small
angles, each basis is turned towards a common plane and written Q = R + E, with R their mean:

    Qi Qj' = Ei Ej' + Ai + Aj',    A = (E + R / 2) R'

Only Ei Ej' is in float32, with an error near 1e-7 |Ei| |Ej|. Pairs too close for that error are
done again in float64, so that every dissimilarity is right to about 1e-4 of itself or better.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import DTypeLike

from romnet.arrays import Floats, Ints
from romnet.compute.compiler import loop_body, unchecked_fast_loops
from romnet.method.clustering.argument_checks import ROUNDING

_CLOSE = 5e-3  # squared dissimilarity over |Ei| |Ej| below which a pair is done again

# arccos(1 - t)^2 / t on [0, 1], highest power first, to 1e-11. Unlike arccos, it vectorises.
_ANGLE = tuple(
    Chebyshev.interpolate(lambda t: np.arccos(1 - t) ** 2 / t, 13, domain=[0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
)


@dataclass(frozen=True, eq=False)
class _Centred:
    bases: Floats  # Q, (fields, 2, coordinates)
    deviations: Floats  # E, (2, fields, coordinates)
    offsets: Floats  # A, (2, 2, fields)
    norms: Floats  # |E|, (fields,)


def plane_tiles(
    a: Floats, a_rank: Ints, b: Floats, b_rank: Ints, *, sine: bool
) -> Callable[[slice, slice], Floats]:
    """Return the tiles between orthonormal bases (fields, 2, coordinates), padded with zeros."""
    precision = np.float32 if a is b else np.float64
    target = b[b_rank.argmax()]
    turned = _turn(b, target)
    centre = turned.mean(axis=0)
    right = _centre(turned, centre, precision)
    left = right if a is b else _centre(_turn(a, target), centre, precision)

    def tile(rows: slice, columns: slice) -> Floats:
        products = left.deviations[:, None, rows] @ right.deviations[:, columns].mT
        result = np.empty(products.shape[2:], precision)
        _fill(
            result, products, sine,
            left.bases[rows], left.offsets[..., rows].copy(), left.norms[rows], a_rank[rows],
            right.bases[columns], right.offsets[..., columns].copy(), right.norms[columns],
            b_rank[columns],
        )  # fmt: skip
        return result

    return tile


def _turn(bases: Floats, target: Floats) -> Floats:
    """Rotate each basis within its plane to be nearest to `target` (orthogonal Procrustes)."""
    u, _, vt = np.linalg.svd(target @ bases.mT)
    return u @ vt @ bases


def _centre(bases: Floats, centre: Floats, precision: DTypeLike) -> _Centred:
    deviations = bases - centre
    offsets = deviations @ centre.T + centre @ centre.T / 2
    return _Centred(
        bases,
        deviations.transpose(1, 0, 2).astype(precision, order="C"),
        offsets.transpose(1, 2, 0),
        np.sqrt(np.einsum("ijk,ijk->i", deviations, deviations)),
    )


@loop_body
def _squared_angle(cosine: float) -> float:
    t = 1 - cosine
    ratio = 0.0
    for coefficient in _ANGLE:
        ratio = ratio * t + coefficient
    return ratio * t


@loop_body
def _squared(xx: float, xy: float, yx: float, yy: float, angles: int, sine: bool) -> float:
    """The squared dissimilarity, from the 2 x 2 product of two bases."""
    p = 0.5 * math.sqrt((xx + yy) ** 2 + (xy - yx) ** 2)
    q = 0.5 * math.sqrt((xx - yy) ** 2 + (xy + yx) ** 2)  # the singular values are |p +- q|
    grassmann = (angles > 0) * _squared_angle(p + q) + (angles > 1) * _squared_angle(abs(p - q))
    squared = angles - 2 * (p * p + q * q) if sine else grassmann
    return squared if squared > ROUNDING else 0.0


@unchecked_fast_loops
def _fill(
    result: Floats, products: Floats, sine: bool,
    a: Floats, a_offset: Floats, a_norm: Floats, a_rank: Ints,
    b: Floats, b_offset: Floats, b_norm: Floats, b_rank: Ints,
) -> None:  # fmt: skip
    row = np.empty(len(b))
    for i in range(len(a)):
        axx, axy = a_offset[0, 0, i], a_offset[0, 1, i]
        ayx, ayy = a_offset[1, 0, i], a_offset[1, 1, i]
        rank = a_rank[i]
        for j in range(len(b)):
            xx = products[0, 0, i, j] + axx + b_offset[0, 0, j]
            xy = products[0, 1, i, j] + axy + b_offset[1, 0, j]
            yx = products[1, 0, i, j] + ayx + b_offset[0, 1, j]
            yy = products[1, 1, i, j] + ayy + b_offset[1, 1, j]
            row[j] = _squared(xx, xy, yx, yy, max(rank, b_rank[j]), sine)
        for j in range(len(b)):
            if row[j] < _CLOSE * a_norm[i] * b_norm[j]:
                xx = xy = yx = yy = 0.0
                for k in range(a.shape[2]):
                    xx += a[i, 0, k] * b[j, 0, k]
                    xy += a[i, 0, k] * b[j, 1, k]
                    yx += a[i, 1, k] * b[j, 0, k]
                    yy += a[i, 1, k] * b[j, 1, k]
                row[j] = _squared(xx, xy, yx, yy, max(rank, b_rank[j]), sine)
        for j in range(len(b)):
            result[i, j] = math.sqrt(row[j])

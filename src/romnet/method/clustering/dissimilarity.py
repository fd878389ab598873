"""Dissimilarities between stacks of snapshots: equations 16 to 19 of Daniel et al. (2020).

Between subspaces of dimensions p and q with principal angles t:

    grassmann^2 = |p - q| pi^2 / 4 + sum t^2
    sine^2      = |p - q|          + sum sin(t)^2

A missing dimension thus counts as a right angle. Bases are padded with rows of zeros, which makes
both measures a sum over the max(p, q) largest singular values of the product of two bases.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method.clustering.argument_checks import (
    ROUNDING,
    check_choice,
    check_shape,
    finite_rows,
)

Measure = Literal["grassmann", "sine", "euclidean"]
Tile = Callable[[slice, slice], Floats]  # rows and columns to that part of the matrix

RANK_TOLERANCE = 1e-5  # above the noise of snapshots that were computed in single precision
_TILE = 1024  # snapshots along each side of a tile


def dissimilarities(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    measure: Measure = "grassmann",
    rank_tolerance: float = RANK_TOLERANCE,
) -> Floats:
    """Return the (len(a), len(b)) dissimilarities; without `b`, those within `a`, in float32.

    `a` and `b` are (fields, steps, coordinates), or (fields, coordinates) for one step, in
    Euclidean coordinates. A direction belongs to a field's subspace when its singular value is
    above `rank_tolerance` times the largest. "euclidean" compares the snapshots themselves.
    """
    check_choice(measure, "measure", get_args(Measure))
    a = as_snapshots(a)
    other = a if b is None else as_snapshots(b)
    if measure == "euclidean":
        check_shape(other, "second snapshots", (len(other), *a.shape[1:]))
        return _assemble(_euclidean_tiles(a, other), len(a), len(other), _TILE, b is None)

    check_shape(other, "second snapshots", (*other.shape[:2], a.shape[2]))
    if not 0 <= rank_tolerance < 1:
        raise InputError(f"rank_tolerance = {rank_tolerance} is not valid. Give 0 to below 1.")
    left, left_rank = _orthonormal(a, rank_tolerance)
    right, right_rank = (left, left_rank) if b is None else _orthonormal(other, rank_tolerance)
    rank = max(1, left_rank.max(), right_rank.max())
    left = _with_rows(left, rank)
    right = left if b is None else _with_rows(right, rank)
    if rank == 2:
        from romnet.method.clustering.planes import plane_tiles

        tile = plane_tiles(left, left_rank, right, right_rank, sine=measure == "sine")
    else:
        tile = partial(_subspace_tile, left, left_rank, right, right_rank, measure == "sine")
    return _assemble(tile, len(a), len(other), max(1, _TILE // rank), b is None)


def as_snapshots(values: ArrayLike) -> Floats:
    """Check a user's snapshots and give them the shape (fields, steps, coordinates)."""
    array = finite_rows(values, "snapshots", "(fields, steps, coordinates)", ndim=(2, 3))
    return array.reshape(len(array), -1, array.shape[-1])


def _assemble(tile: Tile, rows: int, columns: int, size: int, symmetric: bool) -> Floats:
    matrix = np.empty((rows, columns), np.float32 if symmetric else np.float64)
    for i in range(0, rows, size):
        for j in range(i if symmetric else 0, columns, size):
            down, across = slice(i, i + size), slice(j, j + size)
            values = tile(down, across)
            if symmetric and i == j:
                values = np.triu(values, 1)
                values = values + values.T
            elif symmetric:
                matrix[across, down] = values.T
            matrix[down, across] = values
    return matrix


def _orthonormal(snapshots: Floats, tolerance: float) -> tuple[Floats, Ints]:
    """Return each field's orthonormal basis, in rows that are zero past its rank, and the ranks."""
    vectors, values, _ = np.linalg.svd(snapshots.astype(np.float64).mT, full_matrices=False)
    kept = values > tolerance * values[:, :1]
    return np.multiply(vectors.mT, kept[:, :, None], order="C"), kept.sum(axis=1)


def _with_rows(bases: Floats, rows: int) -> Floats:
    missing = rows - bases.shape[1]
    if missing > 0:
        return np.pad(bases, ((0, 0), (0, missing), (0, 0)))
    return np.ascontiguousarray(bases[:, :rows])


def _subspace_tile(
    a: Floats, a_rank: Ints, b: Floats, b_rank: Ints, sine: bool, rows: slice, columns: slice
) -> Floats:
    products = np.tensordot(a[rows], b[columns], axes=(2, 2)).transpose(0, 2, 1, 3)
    angles = np.maximum.outer(a_rank[rows], b_rank[columns])  # how many each pair has
    if sine:
        squared = angles - np.einsum("ijpq,ijpq->ij", products, products)
    else:
        if a.shape[1] == 1:
            cosines = np.abs(products[..., 0])
        else:
            cosines = np.sqrt(np.linalg.eigvalsh(products @ products.mT)[..., ::-1].clip(min=0))
        counted = np.arange(a.shape[1]) < angles[..., None]
        squared = (np.arccos(cosines.clip(max=1)) ** 2 * counted).sum(axis=2)
    return np.sqrt(np.where(squared > ROUNDING, squared, 0))


def _euclidean_tiles(a: Floats, b: Floats) -> Tile:
    centre = b.mean(axis=0, dtype=np.float64)
    a, b = (a - centre).reshape(len(a), -1), (b - centre).reshape(len(b), -1)
    a_norm, b_norm = np.vecdot(a, a), np.vecdot(b, b)

    def tile(rows: slice, columns: slice) -> Floats:
        norms = a_norm[rows, None] + b_norm[columns]
        squared = norms - 2 * (a[rows] @ b[columns].T)
        return np.sqrt(np.where(squared > ROUNDING * norms, squared, 0))

    return tile

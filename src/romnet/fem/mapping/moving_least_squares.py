"""Moving least squares on a point cloud, in a metric that follows the shape of its cells.

Arrays are (targets, candidates, ...): each target has its own candidates, padded to one number.
"""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats, Ints

_NEW_DIRECTION = 0.5  # the least sine between a new axis of a cell and the earlier ones
_ROUND_CELLS = 2.0  # cells up to this aspect ratio count as round: scattered points vary as much
_RING = 12  # the neighbours of a point in a close packing
_MOST_REACH = 8.0  # standard deviations of a stencil, up to which its gradient extrapolates
# Ridge penalties on the quadratic terms: the first only regularises, the last gives a linear fit.
_RIDGES = 1e-5, 1e-2, 1e12
_MOST_GAIN = 6.0  # limits the sum of |weights|, or twice that of the linear fit if this is more


@dataclass(frozen=True, eq=False)
class Cell:
    """The spacing of a cloud around the point that is nearest to each target."""

    nearest: Ints  # (targets,) which candidate that is
    axes: Floats  # (targets, 3, 3) unit rows, from the closest spacing to the widest
    steps: Floats  # (targets, 3) the length that counts as one along each axis
    ring: Floats  # (targets,) the radius of that point's own neighbours, in steps

    @property
    def spacing(self) -> Floats:
        """The widest spacing; zero for a lone point."""
        return np.where(self.ring > 0, self.steps[:, 2], 0)

    def measured(self, offsets: Floats) -> Floats:
        return offsets @ (self.axes / self.steps[..., None]).mT


def cell_of(offsets: Floats, valid: Bools, dimension: int = 3) -> Cell:
    """From the closest neighbour, the closest off that line, and the closest off that plane."""
    targets = np.arange(len(offsets))
    nearest = np.where(valid, np.vecdot(offsets, offsets), np.inf).argmin(axis=1)
    arms = offsets - offsets[targets, nearest, None]
    squares = np.vecdot(arms, arms)
    squares[~valid | (squares == 0)] = np.inf
    across, lengths = squares.copy(), np.zeros((3, len(arms)))
    found = np.zeros((len(offsets), 3, 3))
    for index in range(dimension):
        allowed = np.where(across >= _NEW_DIRECTION**2 * squares, squares, np.inf)
        best = allowed.argmin(axis=1)
        exists = np.isfinite(allowed[targets, best])
        edge = arms[targets, best] * exists[:, None]
        edge -= (edge[:, None] @ found.mT @ found)[:, 0]
        lengths[index] = np.linalg.norm(edge, axis=1)
        found[:, index] = edge / np.maximum(lengths[index], 1e-300)[:, None]
        across -= (arms @ found[:, index, :, None])[..., 0] ** 2
    widest = lengths.max(axis=0)
    steps = np.where(lengths > 0, np.minimum(_ROUND_CELLS * lengths, widest), widest).T
    steps[:, 2], steps[widest == 0] = widest, 1.0
    axes = np.linalg.qr(found.mT)[0].mT
    measured = arms @ (axes / steps[..., None]).mT
    ring = np.where(np.isfinite(squares), np.vecdot(measured, measured), np.inf)
    ring = np.sort(ring, axis=1)[:, :_RING]
    return Cell(nearest, axes, steps, np.sqrt(np.where(np.isfinite(ring), ring, 0).max(axis=1)))


def fitted_weights(offsets: Floats, valid: Bools) -> Floats:
    """Weights for the value at offset zero, from a quadratic fit that favours the near points.

    They are exact for a linear field along every direction in which the points spread. Curvature
    is given up where it would amplify the scatter of the values.
    """
    mask = valid[..., None]
    mean = (offsets * mask).sum(axis=1, keepdims=True) / mask.sum(axis=1, keepdims=True)
    arms = (offsets - mean) * mask
    variances, axes = np.linalg.eigh(arms.mT @ arms / mask.sum(axis=1, keepdims=True))
    spread = np.sqrt(np.maximum(variances, 0))[:, None]
    usable = (spread > 1e-4 * spread[..., 2:]) & (np.abs(mean @ axes) < _MOST_REACH * spread)
    along = offsets @ axes * (usable & mask)
    along /= np.maximum(spread[..., 2:], 1e-300)
    shares = valid / (np.vecdot(along, along) + 1e-7) ** 2
    i, j = np.triu_indices(3)
    terms = np.dstack([along, along[..., i] * along[..., j]])
    base = shares / shares.sum(axis=1, keepdims=True)
    centre = base[:, None] @ terms
    weighted = shares[..., None] * (terms - centre)
    normal = weighted.mT @ (terms - centre)
    normal[:, range(3), range(3)] = normal[:, range(3), range(3)] * (1 + 1e-13) + ~usable[:, 0]

    def weights(ridge: float) -> Floats:
        penalty = np.diag(np.r_[np.zeros(3), np.full(6, ridge)])
        return base - (weighted @ np.linalg.solve(normal + penalty, centre.mT))[..., 0]

    best = weights(_RIDGES[-1])
    most = np.maximum(_MOST_GAIN, 2 * np.abs(best).sum(axis=1))
    for ridge in reversed(_RIDGES[:-1]):
        curved = weights(ridge)
        best = np.where((np.abs(curved).sum(axis=1) <= most)[:, None], curved, best)
    return best

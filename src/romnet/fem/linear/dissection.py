"""Nested dissection: an order of the nodes in which a Cholesky factor stays sparse.

The elements are halved again and again by planes. The nodes that two halves share are the
separator, and are eliminated after both.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints

_LEAF_NODES = 24  # smaller leaves save less arithmetic than their calls cost
_IMBALANCE = 0.15  # how far from the middle a cut may lie, to pass between layers of elements


@dataclass(frozen=True, eq=False)
class Dissection:
    """A full binary tree of fronts. The root is 1, and the children of k are 2k and 2k + 1."""

    order: Ints  # nodes, in the order of elimination: the last front first
    bounds: Ints  # front k eliminates the places bounds[k + 1] to bounds[k] of that order,
    rows: list[Ints]  # and its columns have entries in these places: its own, then later ones

    @property
    def widths(self) -> Ints:
        return -np.diff(self.bounds)

    @property
    def heights(self) -> Ints:
        return np.array([len(rows) for rows in self.rows])


def dissect(members: sparse.csr_array, xyz: Floats) -> Dissection:
    """`members`, (elements, nodes), lists what each element couples; `xyz` are their centres."""
    size = members.shape[1]
    by_node = sparse.csc_array(members)
    used = np.flatnonzero(np.diff(by_node.indptr))
    depth = round(np.log2(max(size / _LEAF_NODES, 1)))

    def spans(values: Ints) -> tuple[Ints, Ints]:
        """The least and the greatest value among the elements of each used node."""
        around, starts = values[by_node.indices], by_node.indptr[used]
        return np.minimum.reduceat(around, starts), np.maximum.reduceat(around, starts)

    part, front = np.zeros(len(xyz), int), np.zeros(len(used), int)
    for level in range(depth):
        counts = np.bincount(part, minlength=2**level)
        owner, first = np.repeat(np.arange(2**level), counts), np.cumsum(counts) - counts
        share = (np.arange(len(xyz)) - first[owner] + 1) / counts[owner]
        best, later = np.full(2**level, np.inf), np.zeros(len(xyz), bool)
        for along in _coordinates(xyz, part, counts):
            rank = np.argsort(np.lexsort((along, part)))
            low, high = (ends[front == 0] for ends in spans(rank))
            shared = np.cumsum(np.bincount(low, None, len(xyz)) - np.bincount(high, None, len(xyz)))
            # The cost of a cut after each element: the nodes on it, and more if it is lopsided.
            lopsided = abs(share - 0.5) > _IMBALANCE
            cost = (shared + 1) / (share * (1 - share) + 1e-9) + size * lopsided
            cut = np.lexsort((cost, owner))[np.minimum(first, len(xyz) - 1)]
            later = np.where((cost[cut] < best)[part], rank > cut[part], later)
            best = np.minimum(best, cost[cut])
        part = 2 * part + later
        low, high = spans(part)
        front = np.where((front == 0) & (low != high), 2**level + low // 2, front)

    fronts = 2**depth + np.arange(size) % 2**depth  # nodes of no element may go anywhere
    fronts[used] = np.where(front == 0, 2**depth + spans(part)[0], front)
    order = np.argsort(-fronts, kind="stable")
    bounds = size - np.r_[0, np.cumsum(np.bincount(fronts, minlength=2 ** (depth + 1)))]
    leaves = sparse.csr_array((np.ones(len(part), bool), (part, np.arange(len(part)))))
    leaves.resize((2**depth, len(part)))
    reached = sparse.csr_array(leaves @ members[:, order])
    rows = [np.empty(0, int)] * 2**depth + np.split(reached.indices, reached.indptr[1:-1])
    for k in range(len(rows) - 1, 0, -1):
        below = np.concatenate(rows[2 * k : 2 * k + 2] or [rows[k]])
        rows[k] = np.r_[bounds[k + 1] : bounds[k], np.unique(below[below >= bounds[k]])]
    return Dissection(order, bounds, rows)


def _coordinates(xyz: Floats, part: Ints, counts: Ints) -> Floats:
    """Of the elements, along the global axes and along the principal axes of their part."""
    gather = sparse.csr_array((1 / counts[part], (part, np.arange(len(part)))))
    arms = xyz - (gather @ xyz)[part]
    moments = gather @ (arms[:, :, None] * arms[:, None]).reshape(-1, 9)
    axes = np.linalg.eigh(moments.reshape(-1, 3, 3))[1]
    return np.vstack([xyz.T, np.einsum("ei,eij->je", arms, axes[part])])

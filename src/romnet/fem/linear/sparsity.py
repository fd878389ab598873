"""What stays the same from one stiffness matrix to the next: patterns, orderings and transfers."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import aligned, aligned_copy
from romnet.fem.linear.blocks import Blocks, aggregate

Sparse: TypeAlias = sparse.csr_array


def graph_of(matrix: Sparse) -> Sparse:
    """Which 3 x 3 blocks of a matrix hold something."""
    entries = matrix.tocoo()
    shape = matrix.shape[0] // 3, matrix.shape[1] // 3
    return Sparse((np.ones(entries.nnz, bool), (entries.row // 3, entries.col // 3)), shape)


def by_axis(nodal: Sparse) -> Sparse:
    """A map between nodes, applied to each of three components."""
    return Sparse(sparse.kron(nodal, sparse.eye_array(3), "csr"))


def blocks_of(matrix: Sparse, dtype: DTypeLike) -> Blocks:
    blocked = matrix.tobsr((3, 3))
    blocked.sort_indices()
    starts, columns = blocked.indptr.astype(np.int32), blocked.indices.astype(np.int32)
    return Blocks(starts, columns, aligned_copy(blocked.data, dtype))


def zero_blocks(graph: Sparse, dtype: DTypeLike) -> Blocks:
    starts, columns = np.asarray(graph.indptr, np.int32), np.asarray(graph.indices, np.int32)
    return Blocks(starts, columns, aligned((graph.nnz, 3, 3), dtype))


def lower_part(graph: Sparse) -> Sparse:
    """The pattern in which a symmetric matrix is stored. `graph` has sorted rows."""
    rows = np.repeat(np.arange(graph.shape[0], dtype=np.int32), np.diff(graph.indptr))
    kept = graph.indices <= rows
    starts = np.r_[0, np.cumsum(np.bincount(rows[kept], minlength=graph.shape[0]))]
    return Sparse((graph.data[kept], graph.indices[kept], starts.astype(np.int32)), graph.shape)


def renumbered(graph: Sparse, order: Ints) -> Sparse:
    """A symmetric graph in a new order, with its diagonal and with sorted rows."""
    diagonal = sparse.eye_array(len(order), dtype=bool, format="csr")
    return Sparse(graph[order][:, order].tocsc().T) + diagonal


def _bsr(matrix: Blocks) -> sparse.bsr_array:
    size = 3 * (len(matrix.starts) - 1)
    return sparse.bsr_array((matrix.data, matrix.columns, matrix.starts), shape=(size, size))


def as_sparse(matrix: Blocks) -> sparse.bsr_array:
    """The whole of a symmetric matrix."""
    half = matrix._replace(data=matrix.data.copy())
    half.data[matrix.starts[1:] - 1] /= 2
    return _bsr(half) + _bsr(half).T


def dofs_of(nodes: Ints) -> Ints:
    return (3 * nodes[:, None] + np.arange(3)).ravel()


def rigid_modes(xyz: Floats) -> Floats:
    """Three translations and three rotations about the centre, (3 nodes, 6), of like size."""
    arms = (xyz - xyz.mean(axis=0)) / (np.ptp(xyz, axis=0).max() or 1)
    turns = np.cross(np.eye(3), arms[:, None]).transpose(0, 2, 1)
    return np.concatenate([np.broadcast_to(np.eye(3), turns.shape), turns], axis=2).reshape(-1, 6)


@dataclass(frozen=True, eq=False)
class Level:
    """The numbering and pattern of one matrix of the hierarchy.

    Its nodes are numbered strip by strip, all even strips first. Two strips of one parity share no
    neighbour, so threads can sweep them at once, with the same result for any number of them.
    """

    order: Ints  # the node that each row stands for
    graph: Sparse
    lower: Sparse
    strips: tuple[Ints, Ints]  # the bounds of the even and of the odd strips
    bandwidth: int  # in nodes, of the last level, which is one strip; otherwise 0
    padded: Ints  # rows with directions that carry no unknown,
    padding: Floats  # and the projector on those, (padded, 3, 3)

    @classmethod
    def build(cls, graph: Sparse, free: Sparse, budget: float) -> "Level":
        """`free` projects on the directions that carry unknowns.

        The level is the last if a band factorisation takes at most `budget` operations.
        """
        size = graph.shape[0]
        order = reverse_cuthill_mckee(graph, symmetric_mode=True)
        rank = np.argsort(order).astype(np.int32)
        spans = np.repeat(rank, np.diff(graph.indptr)) - rank[graph.indices]
        width = int(spans.max(initial=0)) + 1
        last = 27 * size * width**2 <= budget
        count = 1 if last else max(1, size // (2 * width))
        count = count - count % 4 or count
        strip = np.arange(size) * count // size
        order = order[np.argsort(strip % 2, kind="stable")]
        bounds = np.r_[0, np.cumsum(np.r_[np.bincount(strip)[::2], np.bincount(strip)[1::2]])]
        idle = sparse.eye_array(3 * size, format="csr") - free[dofs_of(order)][:, dofs_of(order)]
        idle.data[abs(idle.data) < 1e-12] = 0
        idle.eliminate_zeros()
        idle_blocks, graph = idle.tobsr((3, 3)), renumbered(graph, order)
        return cls(
            order=order,
            graph=graph,
            lower=lower_part(graph),
            strips=(bounds[: (count + 1) // 2 + 1], bounds[(count + 1) // 2 :]),
            bandwidth=width if last else 0,
            padded=idle_blocks.indices,
            padding=idle_blocks.data,
        )

    @property
    def dofs(self) -> Ints:
        return dofs_of(self.order)

    @property
    def diagonal(self) -> Ints:
        return self.lower.indptr[1:] - 1


def coarse_graph(graph: Sparse, prolongation: Sparse) -> Sparse:
    reach = graph_of(prolongation)
    return Sparse(reach.T) @ (graph @ reach)


def aggregation(level: Level, matrix: Blocks, modes: Floats) -> tuple[Sparse, Sparse, Floats]:
    """Smoothed aggregation: the prolongation, its `free` projector and the coarse rigid modes.

    Each aggregate keeps its six rigid motions (the near null space), as two coarse nodes.
    """
    moving = np.count_nonzero(modes.reshape(-1, 18), axis=1) > 0
    keep = sparse.diags_array(moving, dtype=bool, format="csr")
    graph = Sparse(keep @ level.graph @ keep)
    labels = np.full(len(moving), -1, np.int32)
    count = aggregate(graph.indptr.astype(np.int32), graph.indices.astype(np.int32), labels)
    group = np.repeat(np.maximum(labels, 0), 3)
    grams = np.zeros((count, 6, 6))
    np.add.at(grams, group, modes[:, :, None] * modes[:, None, :])
    values, vectors = np.linalg.eigh(grams)
    kept = values > 1e-10 * values[:, -1:]
    roots = np.sqrt(np.where(kept, values, np.inf))
    local = np.einsum("im,imk->ik", modes, (vectors / roots[:, None])[group])
    columns = 6 * group[:, None] + np.arange(6)
    starts = np.arange(0, local.size + 1, 6)
    tentative = Sparse((local.ravel(), columns.ravel(), starts), (len(modes), 6 * count))
    coarse_modes = (vectors * np.where(kept, roots, 0)[:, None]).transpose(0, 2, 1).reshape(-1, 6)

    # One damped Jacobi step smooths them: 4 / 3 over the spectral radius, from a power iteration.
    inverse = np.linalg.inv(matrix.data[level.diagonal])
    jacobi = _bsr(Blocks(np.arange(len(inverse) + 1), np.arange(len(inverse)), inverse))
    stiffness = as_sparse(matrix)
    probe = np.random.default_rng(0).standard_normal(len(modes)).astype(inverse.dtype)
    for _ in range(10):
        probe = jacobi @ (stiffness @ (probe / np.linalg.norm(probe)))
    step = 4 / 3 / (1.1 * np.linalg.norm(probe))
    smoothed = tentative - step * Sparse(jacobi @ (stiffness @ tentative.tobsr((3, 3))))
    free = sparse.diags_array(kept.ravel().astype(float), format="csr")
    return Sparse(smoothed), free, coarse_modes

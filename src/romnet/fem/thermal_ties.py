"""The ties and cyclic cuts among a problem's equations, across which temperature is continuous."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.fem.conditions import Equations
from romnet.fem.corners import corner_nodes, from_corners
from romnet.fem.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Joints:
    nodes: Ints  # (joints,) dependent nodes
    weights: sparse.csr_array  # (joints, nodes): T[nodes] = weights @ T
    exposed: Ints  # the faces of the skin that are on neither side of a joint

    @property
    def jumps(self) -> sparse.csr_array:
        return sparse.eye_array(self.weights.shape[1], format="csr")[self.nodes] - self.weights

    def at_corners(self, mesh: Mesh) -> "Joints":
        """For temperatures that are linear along each edge."""
        rows = np.flatnonzero(np.isin(self.nodes, corner_nodes(mesh)))
        return Joints(self.nodes[rows], self.weights[rows] @ from_corners(mesh), self.exposed)


def find_joints(mesh: Mesh, equations: tuple[Equations, ...]) -> Joints:
    """A joint is a tied node: three rows that say u = R sum w_j u_j.

    R is a rotation and sum w_j = 1. Without rotation both sides must also lie at one place. Any
    other equation, such as one that keeps a face plane, conducts no heat.
    """
    size = len(mesh.xyz)
    if not any(len(item.rows) for item in equations):
        return Joints(np.empty(0, int), sparse.csr_array((0, size)), mesh.skin)
    matrix, owners = _stacked(equations, size)
    counts = np.bincount(owners, minlength=size)
    nodes = np.intersect1d(np.flatnonzero(counts >= 3), mesh.used_nodes)
    rows = np.argsort(owners, kind="stable")[(counts.cumsum() - counts)[nodes, None] + np.arange(3)]
    blocks = matrix[rows.ravel()].tobsr((3, 3))
    joint = np.repeat(np.arange(len(nodes)), np.diff(blocks.indptr))
    other = blocks.indices != nodes[joint]
    sums = np.zeros((2, len(nodes), 3, 3))  # of the node's own terms, and of the others
    np.add.at(sums, (other.astype(int), joint), blocks.data)
    rotations = -np.linalg.pinv(sums[0]) @ sums[1]
    shares = (blocks.data * sums[1][joint]).sum(axis=(1, 2)) * other
    shares /= np.maximum((sums[1] ** 2).sum(axis=(1, 2)), 1e-300)[joint]
    weights = sparse.csr_array((shares, (joint, blocks.indices)), shape=(len(nodes), size))

    reach = _reach(mesh)
    near = np.linalg.norm(mesh.xyz[nodes] - weights @ mesh.xyz, axis=1) < reach[nodes] / 2
    solid = abs(weights) @ (reach == 0) == 0
    turns = np.abs(rotations - np.eye(3)).max(axis=(1, 2)) > 1e-3
    rigid = np.abs(rotations.mT @ rotations - np.eye(3)).max(axis=(1, 2)) < 1e-4
    kept = np.flatnonzero(rigid & solid & (near | turns))
    nodes, weights = nodes[kept], weights[kept]

    hidden = np.zeros(len(mesh.skin), bool)
    on_axis, ends = counts == 2, Joints(nodes, weights, mesh.skin).at_corners(mesh)
    for side in (np.isin(np.arange(size), nodes), abs(ends.weights).sum(axis=0) > 0.1):
        for shape, where, face_nodes in mesh.face_nodes(mesh.skin):
            corners = face_nodes[:, : shape.corners]
            hidden[where] |= (side | on_axis)[corners].all(axis=1) & side[corners].any(axis=1)
    return Joints(nodes, weights, mesh.skin[~hidden])


def _stacked(equations: tuple[Equations, ...], size: int) -> tuple[sparse.csr_array, Ints]:
    """All rows as a matrix on the displacements, and the dependent node of each."""
    starts = np.cumsum([0, *(item.rows.max(initial=-1) + 1 for item in equations)])
    rows = np.concatenate([e.rows + start for e, start in zip(equations, starts, strict=False)])
    _, first, rows = np.unique(rows, return_index=True, return_inverse=True)
    nodes = np.concatenate([item.nodes for item in equations])
    vectors = np.concatenate([item.vectors for item in equations], dtype=float)
    entries = np.repeat(rows, 3), (3 * nodes[:, None] + np.arange(3)).ravel()
    return sparse.csr_array((vectors.ravel(), entries), shape=(len(first), 3 * size)), nodes[first]


def _reach(mesh: Mesh) -> Floats:
    """The size of the largest element at each node; zero at an unused one."""
    reach = np.zeros(len(mesh.xyz))
    for block in mesh.blocks:
        sizes = np.ptp(mesh.xyz[block.nodes[:, : block.shape.corners]], axis=1).max(axis=1)
        np.maximum.at(reach, block.nodes, sizes[:, None])
    return reach

"""Corner nodes, and the mid-side nodes between them."""

import numpy as np
from scipy import sparse

from romnet.arrays import Ints
from romnet.fem.mesh import Mesh


def corner_nodes(mesh: Mesh) -> Ints:
    return np.unique(np.concatenate([b.nodes[:, : b.shape.corners].ravel() for b in mesh.blocks]))


def parent_corners(mesh: Mesh) -> Ints:
    """(nodes, 2): the ends of the edge of a mid-side node; any other node twice."""
    parents = np.repeat(np.arange(len(mesh.xyz))[:, None], 2, axis=1)
    for block in mesh.blocks:
        if block.shape.quadratic:
            parents[block.nodes[:, block.shape.corners :]] = block.nodes[:, block.shape.edges]
    corners = corner_nodes(mesh)
    parents[corners] = corners[:, None]
    return parents


def from_corners(mesh: Mesh) -> sparse.csr_array:
    """(nodes, nodes): keeps corner values, and gives each mid-side node the mean of its ends."""
    size = len(mesh.xyz)
    entries = np.repeat(np.arange(size), 2), parent_corners(mesh).ravel()
    return sparse.csr_array((np.full(2 * size, 0.5), entries), shape=(size, size))

"""Weights that carry values from another solid mesh to the nodes of the part.

They are the source's shape functions. Where the source also holds the gas or a neighbouring body,
a node on the wall takes its value from the elements on its own side.
"""

from dataclasses import replace

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.locate import interpolation, locate, nearest_on_faces, projected
from romnet.fem.mapping.cloud_hosts import GAP, element_centres, in_elements
from romnet.fem.mapping.walls import Walls
from romnet.fem.mesh import Mesh, row_means

_FARTHEST = 0.02  # of the part's size: how far a node may be off a source, however coarse that is
_NUDGE = 1e-3  # wall nodes move this share of the way inward, to tell a crack's two faces apart


def from_mesh(source: Mesh, walls: Walls, nodes: Ints) -> tuple[sparse.csr_array, Floats]:
    """Weights (nodes, source nodes), and how far each node is from the source (limit: 1).

    Two meshes of a curved wall differ a little, so nodes may lie just outside the source, or just
    inside its gas. The value is then extrapolated by its gradient, so a linear field stays exact.
    """
    mesh, cells = walls.mesh, walls.mesh.element_nodes()
    points, reach = mesh.xyz[nodes], _FARTHEST * np.linalg.norm(np.ptp(mesh.xyz[nodes], axis=0))
    _, bodies = connected_components(sparse.block_array([[None, cells], [cells.T, None]]))
    hosts = in_elements(walls, scipy.spatial.KDTree(element_centres(source)))
    owners = np.full(len(source.element_ids) + 1, -1)  # the body that each lies in; last: none
    owners[hosts.points[~hosts.shared]] = bodies[hosts.cells[~hosts.shared]]
    own = bodies[cells.shape[0] + nodes]

    inward = row_means(sparse.csr_array(cells.T)[nodes], element_centres(mesh)) - points
    inward *= _NUDGE * (walls.at_nodes(walls.sizes)[nodes, None] > 0)
    places = locate(source, points + inward)
    parts = [interpolation(source, projected(source, places, points))]
    rows, strays = np.arange(len(nodes)), np.where(places.elements < 0, np.inf, 0)
    slack = 3 * walls.at_nodes(walls.sags)[nodes]

    def try_skin(elements: Mesh, chosen: Ints) -> None:
        found = nearest_on_faces(elements, elements.skin, points[chosen], 2 * reach)
        limits = np.minimum(GAP * found.sizes + slack[chosen], reach)
        offered = found.distances / np.maximum(limits, 1e-100)
        (taken,) = np.nonzero(offered < np.maximum(strays[chosen], 1))
        rows[chosen[taken]] = sum(part.shape[0] for part in parts) + taken
        strays[chosen[taken]] = offered[taken]
        parts.append(interpolation(elements, found, points[chosen]))

    foreign = owners[places.elements] != own
    for body in np.intersect1d(own[foreign], owners):
        try_skin(_subset(source, owners[:-1] == body), np.flatnonzero(foreign & (own == body)))
    if (strays > 1).any():
        try_skin(source, np.flatnonzero(strays > 1))
    return sparse.vstack(parts, format="csr")[rows], strays


def _subset(mesh: Mesh, chosen: Bools) -> Mesh:
    blocks = [
        replace(block, ids=block.ids[rows], nodes=block.nodes[rows])
        for block, _, rows in mesh.split(np.flatnonzero(chosen))
    ]
    return Mesh(mesh.node_ids, mesh.xyz, tuple(blocks))

"""Steady conduction, which carries known temperatures into the rest of a part."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.corners import corner_nodes, from_corners
from romnet.fem.linear.dissection import dissect
from romnet.fem.mesh import Mesh, determinants, row_means

_PENALTY = 1e7  # the conductance across a tie, relative to that at its node


def conductance(mesh: Mesh, corners_only: bool) -> sparse.csr_array:
    """(nodes, nodes): the integrals of grad N_i . grad N_j."""
    total = sparse.csr_array((len(mesh.xyz), len(mesh.xyz)))
    for block in mesh.blocks:
        shape = block.shape.linear if corners_only else block.shape
        local = np.zeros((len(block.ids), shape.size, shape.size))
        for point, weight in zip(*shape.rule, strict=True):
            jacobians = mesh.jacobians(block, point[None])[:, 0]
            volumes = weight * determinants(jacobians)
            if (volumes <= 0).any():
                raise InputError(
                    f"Element {block.ids[volumes.argmin()]} is inverted or flat. "
                    "Check the order of its nodes, or mesh again."
                )
            gradients = np.linalg.inv(jacobians) @ shape.derivatives(point[None])
            local += (volumes[:, None, None] * gradients.mT) @ gradients
        nodes = block.nodes[:, : shape.size]
        entries = np.repeat(nodes, shape.size), np.tile(nodes, shape.size).ravel()
        total += sparse.csr_array((local.ravel(), entries), shape=total.shape)
    return total


class Conduction:
    """Solves div grad T = 0 with T given at the nodes `known` and no flux through other walls.

    `jumps`, (tied nodes, nodes), holds combinations of temperatures that must vanish. With
    `corners_only`, which is much cheaper, the temperature is linear along each edge.
    """

    def __init__(
        self,
        mesh: Mesh,
        known: Ints,
        jumps: sparse.csr_array | None = None,
        corners_only: bool = False,
    ) -> None:
        matrix = conductance(mesh, corners_only)
        if jumps is not None:
            matrix += jumps.T @ (jumps * (_PENALTY * abs(jumps) @ matrix.diagonal())[:, None])
        self._known = known
        self._spread = from_corners(mesh) if corners_only else sparse.eye_array(len(mesh.xyz))
        unknown = np.setdiff1d(corner_nodes(mesh) if corners_only else mesh.used_nodes, known)
        _, body = connected_components(matrix, directed=False)
        if len(loose := unknown[~np.isin(body[unknown], body[known])]):
            raise InputError(
                f"The body of node {mesh.node_ids[loose[0]]} has no temperature at any node. "
                "Give temperatures on every body."
            )
        members = mesh.element_nodes()
        self._unknown = unknown[dissect(members[:, unknown], row_means(members, mesh.xyz)).order]
        rows = matrix[self._unknown]
        self._coupling = rows[:, known]
        self._factor = splu(
            rows[:, self._unknown].tocsc(),
            permc_spec="NATURAL",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )

    def __call__(self, values: Floats) -> Floats:
        """From (known, fields) to (nodes, fields); zero at other nodes that no element uses."""
        field = np.zeros((self._spread.shape[0], values.shape[1]))
        field[self._known] = values
        field[self._unknown] = self._factor.solve(-(self._coupling @ values))
        field = self._spread @ field
        field[self._known] = values
        return field

"""The first coarse level of multigrid: the displacements of the elements' corners."""

import numpy as np
from scipy import sparse

from romnet.fem.constraints import Constraints
from romnet.fem.corners import from_corners
from romnet.fem.linear.sparsity import Sparse, by_axis, dofs_of
from romnet.solid.geometry import Geometry, Group

# Lame's first constant over the shear modulus. Nearly incompressible, as plastic flow is, so that
# the coarse level does not lock.
_LAME_RATIO = 20


def to_corners(geometry: Geometry, constraints: Constraints) -> tuple[Sparse, Sparse] | None:
    """The prolongation from the corners, and the matrix that picks them; None if most nodes are."""
    spread = from_corners(geometry.mesh)
    spread.resize((geometry.size, geometry.size))
    corners = np.flatnonzero(spread.diagonal() == 1)
    if len(corners) >= geometry.size / 2 and geometry.size == len(geometry.mesh.xyz):
        return None
    pick = by_axis(sparse.eye_array(geometry.size, format="csr")[:, corners])
    # Mid-side nodes follow their ends, also ends that an equation ties to other nodes.
    follow, free = by_axis(spread), constraints.free
    moved = constraints.expansion @ (follow @ (free @ pick))
    for group in geometry.groups:
        if group.packs.nodes.shape[1] > group.block.shape.size:
            follow += _condensation(group, geometry.size)
    return free @ (follow @ moved), pick


def _condensation(group: Group, size: int) -> Sparse:
    """The incompatible modes of least elastic energy, from the displacements of the nodes."""
    nodes, count = group.unpack(group.packs.nodes), group.block.shape.size
    gradients = group.unpack(group.packs.gradients).reshape(*group.points.shape, -1)
    weighted = gradients[:, :, 3 * count :] * group.unpack(group.packs.weights)[..., None]
    outer = (weighted.mT @ gradients).reshape(len(nodes), -1, 3, nodes.shape[1], 3)
    stiffness = _LAME_RATIO * outer + outer.swapaxes(2, 4)
    trace = np.einsum("eaibi->eab", outer)
    for axis in range(3):
        stiffness[:, :, axis, :, axis] += trace
    stiffness = stiffness.reshape(len(nodes), -1, 3 * nodes.shape[1])
    factors = -np.linalg.inv(stiffness[..., 3 * count :]) @ stiffness[..., : 3 * count]
    dofs = dofs_of(nodes.ravel()).reshape(len(nodes), -1).astype(np.int32)
    rows, columns = np.broadcast_arrays(dofs[:, 3 * count :, None], dofs[:, None, : 3 * count])
    return Sparse((factors.ravel(), (rows.ravel(), columns.ravel())), (3 * size, 3 * size))

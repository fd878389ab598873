"""Finding the rigid-body motions and mechanisms that no support prevents."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.fem.conditions import Conditions
from romnet.fem.linear.sparsity import Sparse, dofs_of, rigid_modes
from romnet.fem.mesh import Mesh, incidence

_ROUNDING = 1e-5  # of a body's size: how far rounded coordinates may violate an equation


def _solid_bodies(mesh: Mesh) -> Sparse:
    """(bodies, nodes). Elements that share a face are one body; bodies may share nodes."""
    size = len(mesh.xyz)
    corners = incidence([block.nodes[:, : block.shape.corners] for block in mesh.blocks], size)
    corners.sum_duplicates()
    shared = corners.astype(np.int8) @ Sparse(corners.T)
    shared.data = shared.data >= 3
    shared.eliminate_zeros()
    _, body = connected_components(shared, directed=False)
    owners = Sparse((np.ones(len(body), bool), (body, np.arange(len(body)))))
    return owners @ mesh.element_nodes()


def check_held(conditions: Conditions, expansion: Sparse) -> None:
    """Refuse a body that can move rigidly. A reference node, outside the solids, is one too."""
    mesh, solids = conditions.mesh, _solid_bodies(conditions.mesh)
    tied = np.zeros(len(mesh.xyz), bool)
    for equations in conditions.equations:
        tied[equations.nodes] = True
    references = np.flatnonzero(tied & (solids.sum(axis=0) == 0))
    bodies = [*np.split(solids.indices, solids.indptr[1:-1]), *references[:, None]]
    nodes = np.concatenate(bodies)
    entries = np.concatenate([rigid_modes(mesh.xyz[body]) for body in bodies]).reshape(-1, 3, 6)
    owners = np.repeat(np.arange(len(bodies)), list(map(len, bodies)))
    modes = Sparse(sparse.bsr_array((entries, owners, np.arange(len(nodes) + 1))))

    # Give each node the motion of its first body, and apply the constraints. A combination of the
    # bodies' rigid motions that comes out unchanged is free: it is a null vector of `gram`.
    distinct, first = np.unique(nodes, return_index=True)
    motion = expansion[:, dofs_of(distinct)] @ modes[dofs_of(first)]
    violation = modes - motion[dofs_of(nodes)]
    slack = np.repeat([1e-12 + 3 * _ROUNDING**2 * tied[body].sum() for body in bodies], 6)
    slack.reshape(-1, 6)[solids.shape[0] :, 3:] = -1  # a single node does not turn
    gram = Sparse(violation.T @ violation - sparse.diags_array(slack))
    count, linked = connected_components(gram + sparse.block_diag([np.ones((6, 6))] * len(bodies)))
    for group in (np.flatnonzero(linked == label) for label in range(count)):
        matrix, slides = gram[group][:, group].toarray(), group % 6 < 3
        if not (loose := _null_space(matrix)).size:
            continue
        shares = (loose**2).sum(axis=1) * ~slides
        if (sliding := _null_space(matrix[slides][:, slides])).size:
            group, shares = group[slides], (sliding**2).sum(axis=1)
        index, mode = divmod(group[np.argmax(shares > 0.99 * shares.max())], 6)
        body, axis = np.sort(bodies[index]), "xyz"[mode % 3]
        joints = np.bincount(nodes)[body] > 1
        node = mesh.node_ids[body[np.argmin(joints)]]
        if len(body) == 1:
            raise InputError(
                f"Node {node} belongs to no solid element, and its equations do not hold it along "
                f"{axis}. Add a support, or remove its force in that direction."
            )
        raise InputError(
            f"The part that holds node {node} is free to move as a rigid body: it can "
            f"{'slide along' if mode < 3 else 'turn about'} {axis} ({loose.shape[1]} of its "
            f"motions are free). "
            + "It is joined to the rest only through a node or an edge. " * bool(joints.any())
            + "Add supports."
        )


def _null_space(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors[:, values < 1e-14 * values[-1]]

"""Hourglass modes: deformations of reduced 20-node hexahedra that strain none of their points."""

from dataclasses import replace

import numpy as np
import scipy  # which loads `sparse.linalg` only when it is used
from scipy import sparse

from romnet.errors import InputError
from romnet.fem.linear.sparsity import dofs_of
from romnet.fem.mesh import Block, Integration
from romnet.solid.geometry import Geometry
from romnet.solid.reduced.sampled_points import strain_operator
from romnet.solid.structure import Structure

# The share of a mode's energy under full integration that the reduced points see. Rounded
# coordinates leave an hourglass mode 1e-10; bending an element 1,000 times as long as thick, 1e-6.
_SEEN = 1e-8


def check_hourglass(structure: Structure) -> None:
    """Four elements around an edge hold each other, so only the others are examined."""
    problem, constraints = structure.problem, structure.constraints
    mesh = problem.mesh
    if not any(block.integration == "reduced" for block in mesh.blocks):
        return
    members = mesh.element_nodes()
    members.sum_duplicates()
    around, held = members.sum(axis=0), np.zeros(len(mesh.xyz), bool)
    suspects = []
    for block in mesh.blocks:
        lone = (around[block.nodes[:, 8:]] < 4).all(axis=1) & (block.integration == "reduced")
        held[block.nodes[~lone]] = True
        if lone.any():
            suspects.append(Block("hex20", block.ids[lone], block.nodes[lone]))
    expansion = constraints.expansion[: mesh.xyz.size]
    moves_held = abs(expansion[dofs_of(np.flatnonzero(held))]).sum(axis=0) > 0
    (unknowns,) = np.nonzero((abs(expansion).sum(axis=0) > 0) & ~moves_held)
    if not suspects or not len(unknowns):
        return

    def energy(integration: Integration) -> sparse.csr_array:
        blocks = tuple(replace(block, integration=integration) for block in suspects)
        part = replace(mesh, blocks=blocks)
        same = np.zeros(len(part.element_ids), int)
        geometry = Geometry.build(replace(problem, mesh=part, element_material=same))
        strain = strain_operator(geometry, np.arange(len(geometry.point_weight)))
        strain = strain @ expansion[:, unknowns]
        return strain.T @ (strain * np.repeat(geometry.point_weight, 6)[:, None])

    reduced, full = energy("reduced"), energy("full")
    # The last term keeps out directions that an oblique support has taken.
    shifted = reduced + _SEEN * full + sparse.diags_array(1e-14 * (full.diagonal() + full.max()))
    factor = scipy.sparse.linalg.splu(sparse.csc_array(shifted))
    mode = np.random.default_rng(0).standard_normal(len(unknowns))
    for _ in range(4):  # inverse iteration
        mode = factor.solve(full @ mode)
        mode /= abs(mode).max() or 1
    if mode @ reduced @ mode < _SEEN * (mode @ full @ mode):
        node = abs(expansion[:, unknowns] @ mode).argmax() // 3
        raise InputError(
            f"The 20-node hexahedra with reduced integration at node {mesh.node_ids[node]} can "
            "deform without straining (hourglass modes), as a single row of them does, so their "
            'displacements have no one value. Use two elements across, or integration = "default" '
            "(C3D20 in a deck)."
        )

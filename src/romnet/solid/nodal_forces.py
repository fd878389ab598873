"""Loads as nodal forces."""

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Gravity, Load, NodalForce, Pressure, Rotation, Traction
from romnet.solid.geometry import Geometry
from romnet.solid.problem import Problem


def nodal_forces(problem: Problem, geometry: Geometry, load: Load) -> Floats:
    """(nodes, 3) at amplitude 1."""
    forces = np.zeros((geometry.size, 3))
    if isinstance(load, NodalForce):
        _check_attached(problem, load)
        np.add.at(forces, load.nodes, load.vectors)
    elif isinstance(load, Pressure | Traction):
        _add_surface(problem, load, forces)
    else:
        _add_body(problem, geometry, load, forces)
    return forces


def _check_attached(problem: Problem, load: NodalForce) -> None:
    attached: list[Ints] = [problem.mesh.used_nodes, *(item.nodes for item in problem.equations)]
    if len(loose := np.setdiff1d(load.nodes, np.concatenate(attached))):
        raise InputError(
            f"{load.name} loads node {problem.mesh.node_ids[loose[0]]}, which belongs to no solid "
            "element. Load a node of the part."
        )


def _add_surface(problem: Problem, load: Pressure | Traction, forces: Floats) -> None:
    for shape, where, nodes in problem.mesh.face_nodes(load.faces):
        points, weights = shape.rule
        tangents = shape.derivatives(points) @ problem.mesh.xyz[nodes][:, None]
        inward = np.cross(tangents[:, :, 0], tangents[:, :, 1]) * weights[:, None]
        if isinstance(load, Pressure):
            density = load.values[where, None, None] * inward
        else:
            density = np.linalg.norm(inward, axis=2, keepdims=True) * load.vector
        np.add.at(forces, nodes, shape.values(points).T @ density)


def _add_body(
    problem: Problem, geometry: Geometry, load: Gravity | Rotation, forces: Floats
) -> None:
    for group in geometry.groups:
        if not (chosen := np.isin(group.elements, load.elements)).any():
            continue
        if group.material.density is None:
            raise InputError(
                f"{load.name} needs a density for the material {group.material.name!r}."
            )
        points, nodes = group.points[chosen], group.nodes[chosen]
        density = group.material.density(group.temperatures(problem.heating.initial)[chosen])
        if isinstance(load, Gravity):
            acceleration = load.acceleration
        else:
            arm = geometry.point_xyz[points] - load.point
            acceleration = load.speed_squared * (arm - (arm @ load.axis)[..., None] * load.axis)
        mass = density * geometry.point_weight[points]
        np.add.at(forces, nodes, group.values.T @ (mass[..., None] * acceleration))

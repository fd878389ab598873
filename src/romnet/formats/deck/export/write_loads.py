"""The data lines of *BOUNDARY, *CLOAD and *DLOAD, at each of a list of times."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.fem.conditions import Gravity, NodalForce, Pressure, Rotation, Traction
from romnet.fem.curve import Curve
from romnet.formats.deck.export.text import reals, valued
from romnet.formats.deck.export.write_constraints import NodalConstraints
from romnet.solid.geometry import Geometry
from romnet.solid.nodal_forces import nodal_forces
from romnet.solid.problem import Problem


def boundary_lines(constraints: NodalConstraints, times: Floats) -> Iterator[list[str]]:
    mesh = constraints.problem.mesh
    heads = [f"{mesh.node_ids[s // 3]}, {s % 3 + 1}, {s % 3 + 1}" for s in constraints.dofs]
    for values in constraints.motions[np.searchsorted(constraints.problem.times, times)]:
        yield valued(heads, values)


def force_lines(constraints: NodalConstraints, times: Floats) -> Iterator[list[str]]:
    problem, mesh = constraints.problem, constraints.problem.mesh
    loads = [load for load in problem.loads if isinstance(load, NodalForce | Traction)]
    if not loads:
        yield from ([] for _ in times)
        return
    geometry = Geometry.build(problem)
    nodal = (nodal_forces(problem, geometry, load)[: len(mesh.xyz)] for load in loads)
    forces = np.array(list(map(constraints.local, nodal)))
    slots = np.flatnonzero(forces.any(axis=0))
    heads = [f"{mesh.node_ids[slot // 3]}, {slot % 3 + 1}" for slot in slots]
    for time in times:
        yield valued(heads, [load.amplitude(time) for load in loads] @ forces[:, slots])


def body_loads(problem: Problem) -> list[Gravity | Rotation]:
    """CalculiX keeps one centrifugal load per element, so those about one axis are summed."""
    spins: list[Rotation] = []
    for load in (load for load in problem.loads if isinstance(load, Rotation)):
        overlaps = (one for one in spins if np.isin(one.elements, load.elements).any())
        if (other := next(overlaps, None)) is None:
            spins.append(load)
            continue
        if not all(
            np.array_equal(getattr(load, part), getattr(other, part))
            for part in ("elements", "point", "axis")
        ):
            raise InputError(
                f"{other.name} and {load.name} spin the same elements, which a deck cannot "
                "express. Merge them."
            )
        speeds = sum(one.speed_squared * one.amplitude(problem.times) for one in (other, load))
        curve = Curve.through(problem.times, speeds)
        spins[spins.index(other)] = replace(other, speed_squared=1.0, amplitude=curve)
    return [*spins, *(load for load in problem.loads if isinstance(load, Gravity))]


def distributed_lines(
    problem: Problem, bodies: list[Gravity | Rotation], regions: list[str], times: Floats
) -> Iterator[list[str]]:
    pressures = [load for load in problem.loads if isinstance(load, Pressure)]
    slots = np.unique(np.concatenate([np.empty(0, int), *(p.faces @ [6, 1] for p in pressures)]))
    heads = [f"{problem.mesh.element_ids[slot // 6]}, P{slot % 6 + 1}" for slot in slots]
    for time in times:
        values = np.zeros(len(slots))
        for pressure in pressures:
            where = np.searchsorted(slots, pressure.faces @ [6, 1])
            np.add.at(values, where, pressure.values * pressure.amplitude(time))
        lines = valued(heads, values)
        for load, region in zip(bodies, regions, strict=True):
            scale = float(load.amplitude(time))
            if isinstance(load, Rotation):
                numbers = reals(scale * load.speed_squared, *load.point, *load.axis)
                lines.append(f"{region}, CENTRIF, {numbers}")
            elif size := float(np.linalg.norm(load.acceleration)):
                lines.append(f"{region}, GRAV, {reals(scale * size, *load.acceleration / size)}")
        yield lines

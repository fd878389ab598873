"""A problem as a deck for CalculiX or Abaqus.

Each time step becomes a *STEP of one increment. Both programs then land on every time point, and
stay free to cut an increment that does not converge.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.atomic import check_writable, replacing
from romnet.formats.deck.cards import NOTE
from romnet.formats.deck.text import Names, listing, real, reals
from romnet.formats.deck.write_constraints import Holding
from romnet.formats.deck.write_materials import (
    creep_factor,
    creep_timing,
    flow_strains,
    material_lines,
)
from romnet.mechanics.constraints import Constraints
from romnet.mechanics.curve import Curve
from romnet.mechanics.geometry import Geometry
from romnet.mechanics.loads import nodal_forces
from romnet.mechanics.mesh import Block, Mesh
from romnet.mechanics.problem import (
    Gravity,
    Heating,
    NodalForce,
    Pressure,
    Problem,
    Rotation,
    Traction,
)
from romnet.mechanics.raising import from_corners
from romnet.mechanics.structure import Structure

_LOCKING = ("tet4", "wedge6")
_ENDS_ONLY = "FREQUENCY=99999"  # the last increment of a step is written whatever this is


def write_deck(path: Path | str, problem: Problem, fields: Floats | None = None) -> list[Path]:
    """Write one deck a field, numbered from 1 if there are several, and return their paths."""
    path, mean = Path(path), problem.heating.mean
    stack = np.asarray(mean if fields is None else fields, dtype=float)
    stack = stack[None] if stack.shape == mean.shape else stack
    if stack.shape[1:] != mean.shape or not len(stack):
        raise InputError(
            f"Fields of shape {stack.shape} cannot be exported: each needs the shape  {mean.shape}."
        )
    check_writable(path)
    structure = Structure(problem)
    for index, field in enumerate(stack):
        structure.check_field(field, f"Field {index}")
    Constraints.build(problem)  # refuses those that contradict each other
    if structure.problem is not problem and any(b.kind in _LOCKING for b in problem.mesh.blocks):
        problem, stack = _quadratic(structure, stack)
    paths = [path.with_stem(f"{path.stem}-{index + 1}") for index in range(len(stack))]
    paths = paths if len(paths) > 1 else [path]
    for target, field in zip(paths, stack, strict=True):
        with replacing(target) as scratch, scratch.open("w", encoding="ascii") as deck:
            deck.writelines(f"{line}\n" for line in _lines(problem, field))
    for fault in calculix_faults(problem):
        warnings.warn(f"{path}: {fault}", stacklevel=2)
    return paths


def _quadratic(structure: Structure, fields: Floats) -> tuple[Problem, Floats]:
    """The problem on the quadratic elements that romnet solves in place of linear ones."""
    problem, ids = structure.problem, structure.given.mesh.node_ids
    blend = from_corners(problem.mesh)[len(ids) :, : len(ids)]

    def extended(values: Floats) -> Floats:
        middles = (blend @ values.reshape(-1, len(ids)).T).T
        return np.concatenate([values, middles.reshape(*values.shape[:-1], -1)], axis=-1)

    old = structure.given.heating
    fixed = tuple(replace(frame, values=extended(frame.values)) for frame in old.fixed)
    heating = Heating(extended(old.initial), extended(old.mean), old.amplitudes, fixed)
    mesh = replace(problem.mesh, node_ids=np.r_[ids, ids.max() + 1 + np.arange(blend.shape[0])])
    return replace(problem, mesh=mesh, heating=heating), extended(fields)


def calculix_faults(problem: Problem) -> Iterator[str]:
    """What a deck states rightly and CalculiX, unlike Abaqus, would silently alter."""
    for material in problem.materials:
        if material.norton and creep_factor(material.norton).y.min() < 1e-20:
            yield (
                f"CalculiX raises a creep factor below 1e-20, as in {material.name}, to 1e-20. "
                "Use a longer unit of time or a larger one of stress."
            )
        if material.backstresses:
            yield (
                f"without NLGEOM, CalculiX 2.20 softens where {material.name} hardens "
                "kinematically. Solve with romnet or Abaqus."
            )
        if material.yield_stress and len(flow_strains(material)) > 200:
            yield f"CalculiX resamples the hardening of {material.name}. Keep to 198 strains."


def _lines(problem: Problem, field: Floats) -> Iterator[str]:
    mesh, heating = problem.mesh, problem.heating
    node_names, element_names, material_names = Names(["NALL"]), Names(["EALL"]), Names()
    yield from ("*HEADING", "Exported by romnet")
    yield from _mesh_lines(mesh, node_names, element_names)

    extremes = [(t.min(), t.max()) for t in _temperatures(heating, field, np.r_[0, problem.times])]
    reach = float(np.min(extremes)), float(np.max(extremes))
    creeps, creep_power, direct = creep_timing(problem)
    for index, material in enumerate(problem.materials):
        if len(members := mesh.element_ids[problem.element_material == index]):
            name = material_names(material.name)
            region = element_names(f"{name}_SECTION")
            yield from (f"*ELSET, ELSET={region}", *listing(members))
            yield from material_lines(material, name, creep_power, reach)
            yield f"*SOLID SECTION, ELSET={region}, MATERIAL={name}"

    holding = Holding(problem)
    yield from holding.lines(node_names)
    bodies = _body_loads(problem)
    regions = [element_names(f"BODY{index + 1}") for index in range(len(bodies))]
    for load, region in zip(bodies, regions, strict=True):
        yield from (f"*ELSET, ELSET={region}", *listing(mesh.element_ids[load.elements]))
    yield "*INITIAL CONDITIONS, TYPE=TEMPERATURE"
    yield from _nodal(mesh.node_ids, heating.initial)

    cards = {
        "*BOUNDARY": _boundary_lines(mesh, holding),
        "*CLOAD": _force_lines(problem, holding),
        "*DLOAD": _distributed_lines(problem, bodies, regions),
        "*TEMPERATURE": (
            _nodal(mesh.node_ids, frame) for frame in _temperatures(heating, field, problem.times)
        ),
    }
    written: dict[str, list[str]] = {keyword: [] for keyword in cards}
    periods = np.diff(problem.times, prepend=0)
    for time, period, creep in zip(problem.times, periods, creeps, strict=True):
        yield "*STEP, INC=1000, AMPLITUDE=RAMP" if creep else "*STEP, INC=1000"
        # A transient has no single input frame: it is read back with its hottest as the input.
        share = heating.amplitudes[0](time) if len(heating.amplitudes) == 1 else 0
        yield f"{NOTE} share={real(float(share))}"
        yield f"*VISCO, CETOL=1.0{', DIRECT' * direct}" if creep else "*STATIC"
        yield reals(period, period, 1e-5 * period, period)
        for keyword, source in cards.items():
            if (lines := next(source)) != written[keyword]:
                yield from (keyword, *lines)
                written[keyword] = lines
        yield from (f"*NODE PRINT, NSET=NALL, GLOBAL=YES, {_ENDS_ONLY}", "U")
        if any(material.yield_stress or material.norton for material in problem.materials):
            yield from (f"*EL PRINT, ELSET=EALL, {_ENDS_ONLY}", "PEEQ")
        yield from (f"*NODE FILE, GLOBAL=YES, {_ENDS_ONLY}", "U", "*END STEP")


def _element_type(block: Block) -> str:
    if block.kind == "hex20":
        return "C3D20" if block.integration == "full" else "C3D20R"
    if block.kind == "hex8" and block.integration == "raised":
        return "C3D8I"
    return f"C3D{block.shape.size}"


def _mesh_lines(mesh: Mesh, node_names: Names, element_names: Names) -> Iterator[str]:
    if min(mesh.node_ids.min(), mesh.element_ids.min()) < 1:
        raise InputError("A deck numbers nodes and elements from 1. Renumber the mesh.")
    yield "*NODE, NSET=NALL"
    for number, point in zip(mesh.node_ids.tolist(), mesh.xyz.tolist(), strict=True):
        yield f"{number}, {reals(*point)}"
    for block in mesh.blocks:
        yield f"*ELEMENT, TYPE={_element_type(block)}, ELSET=EALL"
        for row in np.column_stack([block.ids, mesh.node_ids[block.nodes]]):
            yield ",\n".join(listing(row))
    for keyword, every, sets, ids, names in (
        ("NSET", "NALL", mesh.node_sets, mesh.node_ids, node_names),
        ("ELSET", "EALL", mesh.element_sets, mesh.element_ids, element_names),
    ):
        for name, rows in sets.items():
            if len(rows) and not (name.upper() == every and len(rows) == len(ids)):
                yield from (f"*{keyword}, {keyword}={names(name)}", *listing(ids[rows]))
    surface_names = Names()
    for name, faces in mesh.surfaces.items():
        if len(faces):
            yield f"*SURFACE, NAME={surface_names(name)}, TYPE=ELEMENT"
            yield from (f"{mesh.element_ids[element]}, S{side + 1}" for element, side in faces)


def _temperatures(heating: Heating, field: Floats, times: Floats) -> Iterator[Floats]:
    frames = [*zip(np.atleast_2d(field), heating.amplitudes, strict=True)]
    frames += [(fixed.values, fixed.amplitude) for fixed in heating.fixed]
    for time in times:
        yield heating.initial + sum(a(time) * (values - heating.initial) for values, a in frames)


def _nodal(ids: Ints, values: Floats) -> list[str]:
    if np.ptp(values) == 0:
        return [f"NALL, {real(values[0])}"]
    return [f"{n}, {real(value)}" for n, value in zip(ids.tolist(), values.tolist(), strict=True)]


def _boundary_lines(mesh: Mesh, holding: Holding) -> Iterator[list[str]]:
    heads = [f"{mesh.node_ids[s // 3]}, {s % 3 + 1}, {s % 3 + 1}" for s in holding.slots]
    for values in holding.motions:
        yield [f"{head}, {real(value)}" for head, value in zip(heads, values, strict=True)]


def _force_lines(problem: Problem, holding: Holding) -> Iterator[list[str]]:
    mesh = problem.mesh
    loads = [load for load in problem.loads if isinstance(load, NodalForce | Traction)]
    if not loads:
        yield from ([] for _ in problem.times)
        return
    geometry = Geometry.build(problem)
    forces = np.array([holding.local(nodal_forces(problem, geometry, load)) for load in loads])
    slots = np.flatnonzero(forces.any(axis=0))
    heads = [f"{mesh.node_ids[slot // 3]}, {slot % 3 + 1}" for slot in slots]
    for time in problem.times:
        values = [load.amplitude(time) for load in loads] @ forces[:, slots]
        yield [f"{head}, {real(value)}" for head, value in zip(heads, values, strict=True)]


def _body_loads(problem: Problem) -> list[Gravity | Rotation]:
    """CalculiX keeps one centrifugal load an element, so those about one axis are summed."""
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


def _distributed_lines(
    problem: Problem, bodies: list[Gravity | Rotation], regions: list[str]
) -> Iterator[list[str]]:
    pressures = [load for load in problem.loads if isinstance(load, Pressure)]
    slots = np.unique(np.concatenate([np.empty(0, int), *(p.faces @ [6, 1] for p in pressures)]))
    heads = [f"{problem.mesh.element_ids[slot // 6]}, P{slot % 6 + 1}" for slot in slots]
    for time in problem.times:
        values = np.zeros(len(slots))
        for pressure in pressures:
            where = np.searchsorted(slots, pressure.faces @ [6, 1])
            np.add.at(values, where, pressure.values * pressure.amplitude(time))
        lines = [f"{head}, {real(value)}" for head, value in zip(heads, values, strict=True)]
        for load, region in zip(bodies, regions, strict=True):
            scale = float(load.amplitude(time))
            if isinstance(load, Rotation):
                numbers = reals(scale * load.speed_squared, *load.point, *load.axis)
                lines.append(f"{region}, CENTRIF, {numbers}")
            elif size := float(np.linalg.norm(load.acceleration)):
                lines.append(f"{region}, GRAV, {reals(scale * size, *load.acceleration / size)}")
        yield lines

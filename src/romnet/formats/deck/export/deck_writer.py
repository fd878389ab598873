"""A problem as a deck for CalculiX or Abaqus."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Gravity, Rotation
from romnet.fem.constraints import Constraints
from romnet.fem.corners import from_corners
from romnet.fem.curve import Curve
from romnet.fem.mesh import Block, Mesh
from romnet.formats.atomic import check_room, check_writable, replacing, replacing_several
from romnet.formats.deck.cards import NOTE
from romnet.formats.deck.export.text import Names, listing, real, reals, valued
from romnet.formats.deck.export.write_constraints import NodalConstraints
from romnet.formats.deck.export.write_loads import (
    body_loads,
    boundary_lines,
    distributed_lines,
    force_lines,
)
from romnet.formats.deck.export.write_materials import creep_timing, export_faults, material_lines
from romnet.formats.deck.export.write_steps import (
    Solver,
    output_lines,
    step_spans,
    time_point_lines,
)
from romnet.inputs.heating import Heating
from romnet.materials.material import Material
from romnet.solid.problem import Problem
from romnet.solid.structure import Structure

_LOCKING = ("tet4", "wedge6")


def deck_paths(output: Path | str, count: int) -> list[Path]:
    """Every file that `write_deck` writes for `count` fields: numbered from 1 if several."""
    path = Path(output)
    if count <= 1 or not path.name:
        return [path]
    return [path.with_stem(f"{path.stem}-{number}") for number in range(1, count + 1)]


def write_deck(
    path: Path | str, problem: Problem, fields: Floats | None = None, *, solver: Solver = "calculix"
) -> list[Path]:
    """Write a complete deck for each field, and return their paths."""
    mean = problem.heating.mean
    stack = np.asarray(mean if fields is None else fields, dtype=float)
    stack = stack[None] if stack.shape == mean.shape else stack
    if stack.shape[1:] != mean.shape or not len(stack):
        raise InputError(
            f"Fields of shape {stack.shape} cannot be exported: each needs the shape {mean.shape}."
        )
    paths = deck_paths(path, len(stack))
    for target in paths:
        check_writable(target)
    refuse_other_physics(problem, solver)
    structure = Structure(problem)
    for index, field in enumerate(stack):
        structure.temperature.check(field, f"Field {index}")
    Constraints.build(problem)  # refuses those that contradict each other
    if structure.problem is not problem and any(b.kind in _LOCKING for b in problem.mesh.blocks):
        problem, stack = quadratic_problem(structure, stack)
    for target, field in zip(paths, stack, strict=True):
        with replacing(target) as scratch, scratch.open("w", encoding="ascii") as deck:
            deck.writelines(f"{line}\n" for line in _lines(problem, field, solver))
    return paths


def write_decks_together(
    path: Path, problem: Problem, fields: Floats | None, solver: Solver
) -> list[Path]:
    """As `write_deck`, but all the decks appear or none, and only if the disk has room."""
    with replacing_several(path.parent) as scratch:
        if fields is not None and len(fields) > 1:  # one deck tells the size of all
            (trial,) = write_deck(scratch / path.name, problem, fields[:1], solver=solver)
            size = trial.stat().st_size
            trial.unlink()
            check_room(path, len(fields) * size, "Give fewer fields")
        decks = write_deck(scratch / path.name, problem, fields, solver=solver)
    return [path.with_name(deck.name) for deck in decks]


def quadratic_problem(structure: Structure, fields: Floats) -> tuple[Problem, Floats]:
    """The problem on the quadratic elements that romnet solves in place of linear ones.

    A new mid-side node takes the mean temperature of its two ends.
    """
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


def refuse_other_physics(problem: Problem, solver: Solver) -> None:
    """Refuse what `solver` would solve as another problem, and name the other if that would not."""
    has_weight = any(isinstance(load, Gravity | Rotation) for load in problem.loads)
    materials = _materials(problem).values()

    def faults(program: Solver) -> list[str]:
        return [fault for one in materials for fault in export_faults(one, program, has_weight)]

    if own := faults(solver):
        other: Solver = "abaqus" if solver == "calculix" else "calculix"
        instead = "" if faults(other) else f", or `romnet export --solver {other}`"
        raise InputError(f"{' '.join(own)} Or use romnet's solver{instead}.")


def _materials(problem: Problem) -> dict[int, Material]:
    """Those in use. A density is made constant if possible, or CalculiX would vary the mass."""
    found = {}
    for index in np.unique(problem.element_material).tolist():
        material = found[index] = problem.materials[index]
        if material.density:
            elements = np.flatnonzero(problem.element_material == index)
            nodes = problem.mesh.nodes_of_elements(elements)
            if not np.ptp(density := material.density(problem.heating.initial[nodes])):
                found[index] = replace(material, density=Curve.constant(density[0]))
    return found


def _lines(problem: Problem, field: Floats, solver: Solver) -> Iterator[str]:
    mesh, heating = problem.mesh, problem.heating
    node_names, element_names, material_names = Names(["NALL"]), Names(["EALL"]), Names()
    yield from ("*HEADING", "Exported by romnet")
    yield from _mesh_lines(mesh, node_names, element_names)

    ranges = [(t.min(), t.max()) for t in _temperatures(problem, field, np.r_[0, problem.times])]
    extremes = float(np.min(ranges)), float(np.max(ranges))
    creeps, creep_power, direct = creep_timing(problem)
    for index, material in _materials(problem).items():
        name = material_names(material.name)
        region = element_names(f"{name}_SECTION")
        members = mesh.element_ids[problem.element_material == index]
        yield from (f"*ELSET, ELSET={region}", *listing(members))
        yield from material_lines(material, name, creep_power, extremes, solver)
        yield f"*SOLID SECTION, ELSET={region}, MATERIAL={name}"

    constraints = NodalConstraints(problem)
    yield from constraints.lines(node_names)
    bodies = body_loads(problem)
    regions = [element_names(f"BODY{index + 1}") for index in range(len(bodies))]
    for load, region in zip(bodies, regions, strict=True):
        yield from (f"*ELSET, ELSET={region}", *listing(mesh.element_ids[load.elements]))
    yield "*INITIAL CONDITIONS, TYPE=TEMPERATURE"
    yield from _nodal(mesh.node_ids, _as_interpolated(problem, heating.initial))

    spans = step_spans(problem, creeps, direct)
    grids = [problem.times[span] - np.r_[0, problem.times][span.start] for span in spans]
    for number, grid in enumerate(grids, start=1):
        yield from time_point_lines(f"TIMES{number}", grid)
    ends = problem.times[[span.stop - 1 for span in spans]]
    cards = {
        "*BOUNDARY": boundary_lines(constraints, ends),
        "*CLOAD": force_lines(constraints, ends),
        "*DLOAD": distributed_lines(problem, bodies, regions, ends),
        "*TEMPERATURE": (_nodal(mesh.node_ids, t) for t in _temperatures(problem, field, ends)),
    }
    # Abaqus's *VISCO has no DIRECT.
    visco = f"*VISCO, CETOL=1.0{', DIRECT' if direct and solver == 'calculix' else ''}"
    written: dict[str, list[str]] = {keyword: [] for keyword in cards}
    for number, (span, grid, end) in enumerate(zip(spans, grids, ends, strict=True), start=1):
        creep = creeps[span.start]
        yield f"*STEP, INC={1000 + 10 * len(grid)}{', AMPLITUDE=RAMP' if creep else ''}"
        # A transient has no single input frame: it is read back with its hottest as the input.
        share = heating.amplitudes[0](end) if len(heating.amplitudes) == 1 else 0
        yield f"{NOTE} share={real(float(share))}"
        yield visco if creep else "*STATIC"
        yield reals(grid[0], grid[-1], 1e-5 * grid[0], grid[0])
        for keyword, source in cards.items():
            if (lines := next(source)) != written[keyword]:
                yield from (keyword, *lines)
                written[keyword] = lines
        yield from output_lines(f"TIMES{number}", grid, problem.inelastic, solver)
        yield "*END STEP"


def _element_type(block: Block) -> str:
    if block.kind == "hex20":
        return "C3D20" if block.integration == "full" else "C3D20R"
    if block.kind == "hex8" and block.integration in ("default", "raised"):  # bricks that can bend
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


def _temperatures(problem: Problem, field: Floats, times: Floats) -> Iterator[Floats]:
    return (_as_interpolated(problem, t) for t in problem.heating.temperatures(field, times))


def _as_interpolated(problem: Problem, values: Floats) -> Floats:
    """Where only corner temperatures count, each mid-side node gets the mean of its edge."""
    return values if problem.mid_side_temperatures else from_corners(problem.mesh) @ values


def _nodal(ids: Ints, values: Floats) -> list[str]:
    if np.ptp(values) == 0:
        return [f"NALL, {real(values[0])}"]
    return valued(ids.tolist(), values)

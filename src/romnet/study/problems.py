"""From the keys of a study to its problem, built on a mesh or taken from a deck."""

from dataclasses import replace

import numpy as np

from romnet.mechanics.mesh import Integration, Mesh
from romnet.mechanics.problem import Gravity, Problem, Rotation
from romnet.study import conditions, schema
from romnet.study.history import Timeline
from romnet.study.keys import Key, listing, suggestion
from romnet.study.materials import assign_regions, build_material
from romnet.study.temperatures import build_heating, check_ranges, mean_field

_WITH_DECK = ("deck", "last_step", "integration", "failure_strain", "materials", "temperature")


def build_problem(root: Key, keys: schema.StudyFile, last_step: int | None) -> Problem:
    if root.one_of(keys, "mesh", "deck") == "deck":
        problem = _from_deck(root, keys, keys.last_step if last_step is None else last_step)
    elif last_step is not None or keys.last_step is not None:
        raise root.error("has no `deck`, and only a deck has a last step. Use time.end.")
    else:
        problem = _from_mesh(root, keys)
    check_ranges(root / "temperature", keys.temperature, problem)
    return replace(
        problem,
        mesh=_integrated(problem.mesh, root / "integration", keys.integration),
        materials=tuple(
            replace(material, failure_strain=material.failure_strain or keys.failure_strain)
            for material in problem.materials
        ),
    )


def _from_mesh(root: Key, keys: schema.StudyFile) -> Problem:
    from romnet.formats.meshes import read_mesh

    mesh = read_mesh((root / "mesh").existing_file(keys.mesh or ""))
    timeline = Timeline(root, keys)
    heating = build_heating(mesh, root / "temperature", keys.temperature, timeline)
    owner = assign_regions(mesh, root / "materials", keys.materials)
    materials = tuple(
        build_material(
            root / "materials" / name,
            name,
            material,
            keys.temperature.unit,
            heating.initial[mesh.nodes_of_elements(np.flatnonzero(owner == index))],
        )
        for index, (name, material) in enumerate(keys.materials.items())
    )
    supports = tuple(
        support
        for index, boundary in enumerate(keys.boundary)
        for support in conditions.supports(mesh, root / "boundary" / index, boundary, timeline)
    )
    loads = tuple(
        conditions.load(mesh, root / "load" / index, load, timeline)
        for index, load in enumerate(keys.load)
    )
    for index, load in enumerate(loads):
        for used in np.unique(owner[load.elements]) if isinstance(load, Gravity | Rotation) else ():
            if materials[used].density is None:
                raise (root / "materials" / materials[used].name / "density").error(
                    f"is missing, and load[{index + 1}] needs it. Add it (7.85e-9 for steel in "
                    "tonnes and mm)."
                )
    return Problem(
        mesh=mesh,
        materials=materials,
        element_material=owner,
        supports=supports,
        equations=tuple(conditions.equations(mesh, root, keys)),
        loads=loads,
        heating=heating,
        times=timeline.times(),
    )


def _from_deck(root: Key, keys: schema.StudyFile, last_step: int | None) -> Problem:
    from romnet.formats.deck import read_deck

    reason = "`deck`, which holds the whole problem"
    root.only(keys, (*_WITH_DECK, "training"), reason)
    (root / "temperature").only(keys.temperature, ("unit", "mean", "step", "random"), reason)
    path = (root / "deck").existing_file(keys.deck or "")
    problem = read_deck(path, last_step=last_step, field_step=keys.temperature.step)
    materials = {material.name.casefold(): material for material in problem.materials}
    for name, added in keys.materials.items():
        key, known = root / "materials" / name, [material.name for material in problem.materials]
        key.only(added, ("failure_strain",), reason)
        if name.casefold() not in materials:
            near = suggestion(name, known)
            raise key.error(f"is not a material of the deck.{near} It has: {listing(known)}.")
    strains = {name.casefold(): added.failure_strain for name, added in keys.materials.items()}
    heating = problem.heating
    if (mean := keys.temperature.mean) is not None:
        field = mean_field(
            problem.mesh, root / "temperature" / "mean", mean, len(heating.amplitudes)
        )
        heating = replace(heating, mean=field)
    return replace(
        problem,
        heating=heating,
        materials=tuple(
            replace(material, failure_strain=strains.get(material.name.casefold()))
            for material in problem.materials
        ),
    )


def _integrated(mesh: Mesh, key: Key, choice: Integration | None) -> Mesh:
    if choice is None:
        return mesh
    concerned = [
        choice == "default"
        or (not block.shape.quadratic if choice == "raised" else block.kind == "hex20")
        for block in mesh.blocks
    ]
    if not any(concerned):
        needed = "linear elements" if choice == "raised" else "20-node hexahedra"
        raise key.error(f"is for {needed}, and the mesh has none. Remove it.", choice)
    blocks = zip(mesh.blocks, concerned, strict=True)
    return replace(
        mesh, blocks=tuple(replace(b, integration=choice) if c else b for b, c in blocks)
    )

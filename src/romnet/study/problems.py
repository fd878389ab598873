"""From the keys of a study to its problem, built on a mesh or taken from a deck."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from romnet.fem.conditions import Gravity, Rotation, Support
from romnet.fem.mesh import Block, Integration, Mesh
from romnet.formats.deck.deck_reader import LoadedProblem, load_deck
from romnet.formats.meshes import read_mesh
from romnet.materials.material import Material
from romnet.solid.problem import Problem
from romnet.study import schema
from romnet.study.history import Timeline
from romnet.study.ineffective_keys import refuse_ineffective_keys
from romnet.study.keys import Key, alternatives
from romnet.study.materials import build_material
from romnet.study.nodal import NodalValues, conventions
from romnet.study.regions import assign_regions
from romnet.study.supports_and_loads import build_equations, build_load, build_supports
from romnet.study.temperatures import build_heating, check_ranges, unit_of_deck, unit_on_mesh
from romnet.study.transients import heated_deck

_WITH_DECK = ("deck", "last_step", "integration", "failure_strain", "materials", "temperature")
_IN_DECK = {"initial", "amplitude"}  # of [temperature]


def build_problem(root: Key, keys: schema.StudyFile, last_step: int | None) -> LoadedProblem:
    if root.one_of(keys, "mesh", "deck") == "deck":
        built = _from_deck(root, keys, keys.last_step if last_step is None else last_step)
    elif last_step is not None or keys.last_step is not None:
        raise root.error("has no `deck`, and only a deck has a last step. Use time.end.")
    else:
        problem = _from_mesh(root, keys)
        initial = problem.heating.initial[problem.mesh.used_nodes]
        built = LoadedProblem(problem, unit_on_mesh(keys.temperature, initial))
    refuse_ineffective_keys(root, keys)
    problem = built.problem
    check_ranges(root / "temperature", keys.temperature, problem, built.unit)
    problem = replace(
        problem,
        mesh=_integrated(problem.mesh, root / "integration", keys.integration),
        materials=with_failure_strains(root, problem.materials, _strains(keys, problem.materials)),
    )
    return replace(built, problem=problem)


def _from_mesh(root: Key, keys: schema.StudyFile) -> Problem:
    mesh = read_mesh((root / "mesh").existing_file(keys.mesh or ""))
    timeline = Timeline(root, keys)
    equations, tied_mesh = build_equations(mesh, root, keys)
    unit = keys.temperature.unit or "C"
    nodal = NodalValues(mesh, equations, conventions(keys.temperature, unit))
    heating = build_heating(nodal, root / "temperature", keys.temperature, timeline)
    owner = assign_regions(mesh, root / "materials", keys.materials)
    materials = []
    for index, (name, material) in enumerate(keys.materials.items()):
        initial = heating.initial[mesh.nodes_of_elements(np.flatnonzero(owner == index))]
        materials.append(build_material(root / "materials" / name, name, material, unit, initial))
    supports: list[Support] = []
    for index, boundary in enumerate(keys.boundary):
        supports += build_supports(mesh, root / "boundary" / index, boundary, timeline)
    loads = [build_load(mesh, root / "load" / i, one, timeline) for i, one in enumerate(keys.load)]
    for index, load in enumerate(loads):
        for used in np.unique(owner[load.elements]) if isinstance(load, Gravity | Rotation) else ():
            if materials[used].density is None:
                raise (root / "materials" / materials[used].name / "density").error(
                    f"is missing, and load[{index + 1}] needs it. Add it (7.85e-9 for steel in "
                    "tonnes and mm)."
                )
    return Problem(
        mesh=tied_mesh,
        materials=tuple(materials),
        element_material=owner,
        supports=tuple(supports),
        equations=equations,
        loads=tuple(loads),
        heating=heating,
        times=(times := timeline.times()),
        open_steps=np.ones(len(times), bool) if timeline.automatic else None,
        second_order=timeline.automatic,
    )


def _from_deck(root: Key, keys: schema.StudyFile, last_step: int | None) -> LoadedProblem:
    reason = "`deck`, which holds the whole problem"
    root.only(keys, (*_WITH_DECK, "training"), reason)
    heat = keys.temperature
    (root / "temperature").only(heat, {*schema.Temperature.model_fields} - _IN_DECK, reason)
    path = (root / "deck").existing_file(keys.deck or "")
    deck = load_deck(path, last_step, heat.step)
    known = [material.name for material in deck.problem.materials]
    for name, added in keys.materials.items():
        key = root / "materials" / name
        key.only(added, ("failure_strain",), reason)
        if name.casefold() not in map(str.casefold, known):
            raise key.error(f"is not a material of the deck.{alternatives(name, known, 'It has')}")
    unit = unit_of_deck(root / "temperature", heat, deck.unit)
    nodal = NodalValues(deck.problem.mesh, deck.problem.equations, conventions(heat, unit))
    problem = heated_deck(nodal, root / "temperature", heat, deck)
    single = heat.step is None and heat.times is None and len(problem.heating.amplitudes) == 1
    return LoadedProblem(problem, unit, deck.transient if single else ())


def _strains(keys: schema.StudyFile, materials: Sequence[Material]) -> list[float | None]:
    """A material's own failure strain comes first, then the study's, then a deck's."""
    own = {name: added.failure_strain for name, added in keys.materials.items()}
    own = {name.casefold(): strain for name, strain in own.items()} | own
    return [
        own.get(one.name, own.get(one.name.casefold())) or keys.failure_strain or one.failure_strain
        for one in materials
    ]


def with_failure_strains(
    root: Key, materials: Sequence[Material], strains: Sequence[float | None]
) -> tuple[Material, ...]:
    for material, strain in zip(materials, strains, strict=True):
        if any(strains) and not strain and material.law.inelastic:
            raise (root / "materials" / material.name / "failure_strain").error(
                "is missing. Damage needs it for every material that can yield or creep."
            )
    return tuple(replace(m, failure_strain=s) for m, s in zip(materials, strains, strict=True))


def _integrated(mesh: Mesh, key: Key, choice: Integration | None) -> Mesh:
    if choice is None:
        return mesh

    def applies(block: Block) -> bool:
        if choice == "raised":
            return not block.shape.quadratic
        return choice == "default" or block.kind == "hex20"

    if not any(map(applies, mesh.blocks)):
        needed = "linear elements" if choice == "raised" else "20-node hexahedra"
        raise key.error(f"is for {needed}, and the mesh has none. Remove it.", choice)
    blocks = (replace(b, integration=choice) if applies(b) else b for b in mesh.blocks)
    return replace(mesh, blocks=tuple(blocks))

"""A deck as a mesh or as a problem."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.fem.mesh import Mesh
from romnet.formats.deck.cards import Card, Place, read_cards
from romnet.formats.deck.keywords import stop_after, unsupported
from romnet.formats.deck.materials.material_cards import read_materials
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.mesh.tie_cards import close_gaps
from romnet.formats.deck.steps.implied_unit import deck_unit
from romnet.formats.deck.steps.load_cards import read_loads
from romnet.formats.deck.steps.step_cards import creep_clock, read_steps
from romnet.formats.deck.steps.support_cards import read_directions, read_equations, read_supports
from romnet.formats.deck.steps.temperature_cards import read_heating
from romnet.formats.deck.steps.transient_frames import frame_amplitudes
from romnet.formats.mesh_checks import checked
from romnet.materials.material import Material
from romnet.solid.problem import Problem


@dataclass(frozen=True, eq=False)
class LoadedProblem:
    problem: Problem
    unit: str | None  # of temperature, where the file states or shows it
    transient: tuple[Curve, ...] = ()  # the amplitudes of the frames of a deck's transient


def read_deck_mesh(path: Path | str) -> Mesh:
    """The solids, sets and surfaces of a deck, whatever else it holds."""
    path = Path(path)
    close_gaps(model := ModelData(path, read_cards(path)))
    return checked(model.mesh, path)


def unsupported_keywords(path: Path | str) -> list[str]:
    """What would keep `read_deck` from solving the whole deck, each with its file and line."""
    cards = read_cards(Path(path))
    return list(dict.fromkeys(f"{at}: {what}" for card in cards for at, what in unsupported(card)))


def read_deck(
    path: Path | str, *, last_step: int | None = None, field_step: int | None = None
) -> Problem:
    """The problem up to `last_step`. A field replaces the temperatures of `field_step`.

    Steps count from 1. By default all are read, and a field replaces the hottest one's.
    """
    return load_deck(Path(path), last_step, field_step).problem


def load_deck(path: Path, last_step: int | None, field_step: int | None) -> LoadedProblem:
    cards = read_cards(path)
    openings = [index for index, card in enumerate(cards) if card.keyword == "STEP"]
    _check_step(path, "the last step", last_step, len(openings))
    _check_step(path, "the step that a field replaces", field_step, last_step or len(openings))
    if last_step is not None and last_step < len(openings):
        cards = cards[: openings[last_step]]
    _refuse_unsupported(cards)
    close_gaps(model := ModelData(path, cards))
    if checked(model.mesh, path) is not model.mesh:  # reordering nodes renumbers faces
        raise InputError(
            f"{path}: its elements are mirrored, with negative volumes. Correct their node order."
        )
    materials, element_material, creep_power = read_materials(model)
    if not any(model.each("INITIALCONDITIONS")):
        _refuse_unknown_temperature(path, materials)
    steps = read_steps(path, model.scopes[-1].cards, materials)
    heating, coldest, hottest = read_heating(model, steps, field_step)
    directions = read_directions(model)
    has_mass = np.array([material.density is not None for material in materials])
    creeps = any(material.law.creeps for material in materials)
    problem = Problem(
        mesh=model.mesh,
        materials=tuple(
            replace(one, coldest=min(one.coldest, coldest), hottest=max(one.hottest, hottest))
            for one in materials
        ),
        element_material=element_material,
        supports=read_supports(model, steps, directions),
        equations=read_equations(model, directions),
        loads=read_loads(model, steps, directions, has_mass[element_material]),
        heating=heating,
        times=np.concatenate([step.times for step in steps]),
        creep_clock=creep_clock(steps, creep_power) if creeps else None,
        creep_power=creep_power,
        open_steps=np.concatenate([step.open_steps for step in steps]),
        second_order=all(step.open_steps.any() for step in steps),
        mid_side_temperatures=_mid_side_temperatures(model),
    )
    return LoadedProblem(problem, deck_unit(cards), frame_amplitudes(steps, heating))


def _mid_side_temperatures(model: ModelData) -> bool:
    """Whether mid-side nodes have their own temperature. In C3D10T and C3D20T they do not."""
    cards = {
        card.choice("TYPE").endswith("T") and "M" not in card.choice("TYPE"): card
        for _, card in model.each("ELEMENT")
        if card.choice("TYPE").startswith(("C3D10", "C3D15", "C3D20"))
    }
    if len(cards) > 1:
        raise cards[True].place.error(
            f"{cards[True].choice('TYPE')} takes its temperature from the corners, and "
            f"{cards[False].choice('TYPE')} from all its nodes. Use elements of one of these sorts."
        )
    return True not in cards


def _check_step(path: Path, role: str, number: int | None, count: int) -> None:
    if number is not None and not 1 <= number <= count:
        raise InputError(f"{path}: {role} is {number}, but must be one of its {count}, from 1.")


def _refuse_unknown_temperature(path: Path, materials: tuple[Material, ...]) -> None:
    """With no temperatures, CalculiX takes the first row of a table, and Abaqus 0 degrees."""
    for one in materials:
        if any(c and c(0) != c.y[0] for c in (one.law.young_modulus, one.law.yield_stress)):
            raise InputError(
                f"{path}: the material {one.name} depends on temperature, but the deck has none. "
                "Give one by *INITIAL CONDITIONS, TYPE=TEMPERATURE."
            )


def _refuse_unsupported(cards: list[Card]) -> None:
    first_uses: dict[str, tuple[int, Place]] = {}
    for index, card in enumerate(cards):
        for place, what in unsupported(card):
            first_uses.setdefault(what, (index, place))
    if first_uses:
        (what, (index, place)), *others = first_uses.items()
        steps_before = sum(card.keyword == "STEP" for card in cards[: index + 1]) - 1
        remedy = f"Remove it, or {stop_after(steps_before)}" if steps_before > 0 else "Remove it"
        more = "".join(f"\n{at}: romnet lacks {other} too." for other, (_, at) in others[:5])
        raise place.error(f"romnet lacks {what}, which would change the answer. {remedy}.{more}")

"""The study that `romnet init` writes."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from romnet.errors import InputError
from romnet.formats.atomic import replacing
from romnet.formats.deck.cards import read_cards
from romnet.formats.deck.steps.implied_unit import deck_unit
from romnet.study.describe import describe
from romnet.study.keys import toml_text
from romnet.study.sets import point_text

_MOST_SETS = 200
_MEMBERS = {"element_sets": "elements", "surfaces": "faces", "node_sets": "nodes"}

_MESH = """\
# Units are your own consistent set, such as mm, N, MPa, tonnes and seconds.
mesh = {source}

# EXAMPLE VALUES, of a steel in MPa: put in your own. Any of them may instead name a column of the
# table, which holds them against a column "temperature".
[materials.steel]
# region = {region}  # with several materials, each names its element set
# table = "steel.csv"
young_modulus = 210000.0
poisson_ratio = 0.3
expansion = 1.2e-5  # secant, from the initial temperature
yield_stress = 300.0
hardening = {{ law = "voce", saturation = 100.0, rate = 10.0 }}
# density = 7.85e-9  # for gravity and rotation
# failure_strain = 0.4  # damage is the plastic strain over this

# The supports must stop all rigid motion. A set is a name from the list above, or a place:
# {{ x = 0.0 }}, {{ point = [0, 0, 0] }} or {{ box = [[0, 0, 0], [1, 1, 1]] }}.
# [[boundary]]
# set = {held}
# ux = 0.0
# uy = 0.0
# uz = 0.0

# A load is a pressure, traction, force, gravity or rotation.
# [[load]]
# set = {loaded}
# pressure = 1.0

# Loads and temperature ramp from time 0 to 1, unless they have an amplitude.
[time]
steps = 10

[temperature]
# unit = "K"  # if the temperatures here and in the tables are not in Celsius
initial = 20.0  # where the part is free of stress
mean = 20.0  # at the end of heating: a number, or a file of nodal values
"""

_DECK = """\
# The deck gives the mesh, materials, supports, loads and steps. This file adds what it lacks.
deck = {source}
# failure_strain = 0.4  # damage is the plastic strain over this
# last_step = 1  # to stop the deck early

[temperature]
{unit}
# step = 1  # the step whose temperatures a field replaces; by default the hottest
"""

_NO_UNIT = (
    '# unit = "C"  # or "K" or "F": the deck does not show which. Fields with a unit need it.'
)

_TRAINING = """
# To draw random fields. Not needed if you train on fields of your own.
# [temperature.random]
# std = 20.0
# correlation_length = {length:.3g}

[training]
tolerance = 0.02  # the mean error of the damage field on unseen fields
# fields = 10000  # to learn from; a few hundred train sooner, and may do for a first model
"""


def init(source: str | Path, output: str | Path | None = None) -> Path:
    """Write a commented study for a mesh or a deck, by default beside it, and return its path."""
    source = Path(source)
    if source.suffix.lower() == ".toml":
        raise InputError(f"{source} is already a study. Give a mesh or a deck.")
    facts = describe(source)
    output = source.with_suffix(".toml") if output is None else Path(output)
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: a study's name ends in .toml. Choose another.")
    if os.path.lexists(output):
        raise InputError(f"{output} exists already. Move it, or choose another name with -o.")
    with replacing(output) as scratch:
        text = _study(source, _relative(source, output.parent), facts)
        scratch.write_text(text, encoding="utf-8", errors="replace")
    return output


def _relative(source: Path, folder: Path) -> str:
    source = source.parent.resolve() / source.name
    try:
        return Path(os.path.relpath(source, folder.resolve())).as_posix()
    except ValueError:  # on Windows, another drive
        return source.as_posix()


def _study(source: Path, relative: str, facts: dict[str, Any]) -> str:
    low, high = facts["bounds"]
    lines = [
        f"A romnet study of {facts['elements']} elements and {facts['nodes']} nodes, "
        f"from {point_text(low, 6)} to {point_text(high, 6)}."
    ]
    for kind, members in _MEMBERS.items():
        sets = [f"  {toml_text(name)}: {count} {members}" for name, count in facts[kind].items()]
        if sets:
            lines += [f"{kind.replace('_', ' ').capitalize()}:", *sets[:_MOST_SETS]]
        if len(sets) > _MOST_SETS:
            lines.append(f"  and {len(sets) - _MOST_SETS} more: `romnet inspect` lists them")
    if lacking := facts.get("unsupported_keywords"):
        lines += ["romnet lacks these keywords of the deck, and will not solve with them:"]
        lines += [f"  {toml_text(keyword)}" for keyword in lacking[:_MOST_SETS]]
    names = [toml_text(name) for name in facts["surfaces"] | facts["node_sets"]]
    cards = read_cards(source) if facts["kind"] == "deck" else []
    solvable = any(card.keyword == "STEP" for card in cards)  # with no step it is only a mesh
    unit, surfaces = deck_unit(cards), list(facts["surfaces"])
    body = (_DECK if solvable else _MESH).format(
        unit=f'unit = "{unit}"  # as the deck\'s values show' if unit else _NO_UNIT,
        source=toml_text(relative),
        region=toml_text(next(iter(facts["element_sets"]), "name")),
        held=names[0] if names else f"{{ x = {low[0]:.9g} }}",
        loaded=toml_text(surfaces[-1]) if surfaces else f"{{ x = {high[0]:.9g} }}",
    )
    length = np.linalg.norm(np.subtract(high, low)) / 2
    return "".join(f"# {line}\n" for line in lines) + "\n" + body + _TRAINING.format(length=length)

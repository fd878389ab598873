"""The `[temperature]` of a study."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import RAMP
from romnet.formats.units import ABSOLUTE_ZERO, may_be_room_kelvin
from romnet.inputs.heating import Heating
from romnet.inputs.random_fields import RandomModel
from romnet.solid.problem import Problem
from romnet.study import schema
from romnet.study.history import Timeline
from romnet.study.keys import Key
from romnet.study.nodal import NodalValues, conventions
from romnet.study.sampling import AUTOMATIC
from romnet.study.transients import frames_at

ROOM_TEMPERATURE = {"C": 20.0, "K": 293.15, "F": 68.0}
_ROOM_IN_KELVIN = {round(273.15 + celsius, 2) for celsius in range(41)}


def unit_on_mesh(keys: schema.Temperature, initial: Floats) -> str | None:
    """Celsius by default, unless the initial temperature could be room temperature in kelvin."""
    return keys.unit or (None if all(map(may_be_room_kelvin, initial)) else "C")


def unit_of_deck(key: Key, keys: schema.Temperature, shown: str | None) -> str | None:
    # The study may overrule a deck that looks like Celsius: one that starts at 20 may be cryogenic.
    if keys.unit and shown not in (None, "C", keys.unit):
        raise (key / "unit").error(
            f'disagrees with the deck, whose values are in {shown}. Write "{shown}". If it is '
            f"right, add *PHYSICAL CONSTANTS, ABSOLUTE ZERO={ABSOLUTE_ZERO[keys.unit]:g} to the "
            "deck.",
            keys.unit,
        )
    return keys.unit or shown


def build_heating(
    nodal: NodalValues, key: Key, keys: schema.Temperature, timeline: Timeline
) -> Heating:
    if keys.step is not None:
        raise (key / "step").error("is for a study with a `deck`. Remove it.", keys.step)
    if keys.initial is None and keys.model_fields_set - {"unit"}:
        raise (key / "initial").error("is missing. Give the temperature of the stress-free part.")
    given = ROOM_TEMPERATURE[keys.unit or "C"] if keys.initial is None else keys.initial
    initial = nodal.read(key / "initial", given)
    amplitudes = () if keys.times is None else frames_at(key, keys.times)
    if keys.mean is None:
        mean = np.tile(initial, (len(amplitudes), 1)) if amplitudes[1:] else initial
    else:
        unit = unit_on_mesh(keys, initial[nodal.mesh.used_nodes])
        nodal = replace(nodal, conventions=conventions(keys, unit)).near(initial, initial)
        mean = nodal.frames(key / "mean", keys.mean, np.array(keys.times) if keys.times else None)
    if keys.times is None:
        if keys.amplitude is None and keys.random is None and (mean == initial).all():
            return Heating(initial, mean, (RAMP,))  # nothing heats, so no step need end at time 1
        amplitudes = (timeline.amplitude(key / "amplitude", keys.amplitude),)
        if amplitudes[0](0) != 0:
            raise (key / "amplitude").error(
                "must be 0 at time 0, when the part is at its initial temperature.", keys.amplitude
            )
    else:
        if keys.amplitude is not None:
            raise (key / "amplitude").error("does not go with temperature.times. Keep one.")
        for index, hat in enumerate(amplitudes):
            timeline.use(key / "times" / index, hat)
    return Heating(initial, mean, amplitudes)


def check_ranges(key: Key, keys: schema.Temperature, problem: Problem, unit: str | None) -> None:
    """The temperatures that the study gives must lie where the materials have data."""
    mesh, unit = problem.mesh, unit or "C"
    if unit == "C" and keys.initial in _ROOM_IN_KELVIN:
        raise (key / "initial").error(
            'is room temperature in kelvin, but temperature.unit is "C". Set the unit to "K", '
            "or convert the study's temperatures.",
            keys.initial,
        )
    for index, material in enumerate(problem.materials):
        nodes = mesh.nodes_of_elements(np.flatnonzero(problem.element_material == index))
        low, high = max(material.coldest, ABSOLUTE_ZERO[unit]), material.hottest
        for name in ("initial", "mean"):
            if getattr(keys, name) is None:
                continue
            values = np.atleast_2d(getattr(problem.heating, name))[:, nodes]
            excess = np.maximum(low - values, values - high)
            if excess.max(initial=0) <= 1e-4:
                continue
            frame, node = np.unravel_index(excess.argmax(), excess.shape)
            value = values[frame, node]
            at = f" at node {mesh.node_ids[nodes[node]]}" if np.ptp(values) else ""
            limit = f"outside the table of material {material.name!r} ({low:g} to {high:g} {unit})"
            other = "kelvin" if unit == "C" else "Celsius"
            remedy = f"Is one of them in {other}? If not, extend the table."
            if value < ABSOLUTE_ZERO[unit]:
                limit, remedy = "below absolute zero", "Check temperature.unit."
            raise (key / name).error(f"is {value:g} {unit}{at}, {limit}. {remedy}")


def random_model(
    key: Key, keys: schema.Temperature, problem: Problem, unit: str | None
) -> RandomModel | None:
    if (random := keys.random) is None:
        return None
    key, mesh = key / "random", problem.mesh
    differences = replace(conventions(keys, unit), differences=True)
    std = NodalValues(mesh, problem.equations, differences).read(key / "std", random.std)
    if std[mesh.used_nodes].min() < 0 or not std[mesh.used_nodes].any():
        raise (key / "std").error("must be above 0 somewhere, and nowhere negative.", random.std)
    highest = np.inf if random.melting_point is None else random.melting_point
    if (hottest := problem.heating.mean[..., mesh.used_nodes].max()) >= highest:
        raise (key / "melting_point").error(
            f"is not above the mean temperature, which reaches {hottest:g}. Raise it.", highest
        )
    return RandomModel(
        std=std if isinstance(random.std, str) else float(random.std),
        correlation_length=random.correlation_length,
        modes=random.modes or AUTOMATIC,
        lowest=ABSOLUTE_ZERO[unit or "C"],
        highest=highest,
    )

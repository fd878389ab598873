"""The `[temperature]` of a study."""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats
from romnet.formats.deck.reading import Deck
from romnet.formats.deck.transient import hats
from romnet.formats.fields import holds_transient, open_fields
from romnet.formats.fields.conventions import Conventions, Usual
from romnet.formats.fields.frames import Frames
from romnet.formats.units import ABSOLUTE_ZERO, may_be_room_kelvin
from romnet.mechanics.curve import RAMP, Curve
from romnet.mechanics.mesh import Mesh
from romnet.mechanics.problem import Equations, Heating, Problem
from romnet.mechanics.random_fields import RandomModel
from romnet.study import schema
from romnet.study.history import Timeline
from romnet.study.keys import Key
from romnet.study.sampling import AUTOMATIC

ROOM_TEMPERATURE = {"C": 20.0, "K": 293.15, "F": 68.0}
_ROOM_IN_KELVIN = {round(273.15 + celsius, 2) for celsius in range(41)}


@dataclass(frozen=True)
class NodalValues:
    """Turns a number or the name of a file into a value at each node."""

    mesh: Mesh
    equations: tuple[Equations, ...]
    conventions: Conventions

    def near(self, initial: Floats, mean: Floats) -> "NodalValues":
        """The same, for files whose unit can be checked against these temperatures."""
        usual = Usual(initial[self.mesh.used_nodes], mean[..., self.mesh.used_nodes])
        return replace(self, conventions=replace(self.conventions, usual=usual))

    def read(self, key: Key, given: str | float, times: Floats | None = None) -> Floats:
        frames = Frames() if times is None else Frames(len(times), times)
        if not isinstance(given, str):
            return np.full((frames.count, len(self.mesh.xyz)), float(given)).squeeze()
        with key.blamed():
            fields = open_fields(
                key.path(given), self.mesh, frames, unit=self.conventions, equations=self.equations
            )
            if len(fields) == 1:
                return fields[0:1][0]
        raise key.error(
            f"holds {len(fields)} fields. Give a file with one, or add :last to its name.", given
        )

    def frames(self, key: Key, given: list[str | float], times: Floats | None) -> Floats:
        if len(given) == 1:
            return self.read(key, given[0], times)
        if len(given) != (frames := 1 if times is None else len(times)):
            raise key.error(f"has {len(given)} entries for {frames} times. Give one a time.", given)
        return np.array([self.read(key / index, item) for index, item in enumerate(given)])


def conventions(keys: schema.Temperature, unit: str | None) -> Conventions:
    return Conventions(
        unit=unit,
        source_unit=keys.source_unit,
        scale=keys.source_scale,
        shift=tuple(keys.source_shift),
    )


def unit_on_mesh(keys: schema.Temperature, initial: Floats) -> str | None:
    """Celsius by default, unless the initial temperature could be the room's in kelvin."""
    return keys.unit or (None if all(map(may_be_room_kelvin, initial)) else "C")


def unit_of_deck(key: Key, keys: schema.Temperature, shown: str | None) -> str | None:
    # Only Celsius is overruled in silence: a deck that starts at 20 may be cryogenic.
    if keys.unit and shown not in (None, "C", keys.unit):
        raise (key / "unit").error(
            f'disagrees with the deck, whose values are in {shown}. Write "{shown}". If it is '
            f"right, add *PHYSICAL CONSTANTS, ABSOLUTE ZERO={ABSOLUTE_ZERO[keys.unit]:g} to the "
            "deck.",
            keys.unit,
        )
    return keys.unit or shown


def frame_times(amplitudes: tuple[Curve, ...]) -> Floats:
    """Of a transient: the last time at which each frame has its whole weight."""
    return np.array([curve.x[curve.y == curve.y.max()][-1] for curve in amplitudes])


def with_frames(problem: Problem, amplitudes: tuple[Curve, ...]) -> Problem:
    """The problem with its own temperatures as the mean of a transient with these frames."""
    heating, times = problem.heating, frame_times(amplitudes)
    terms = [*zip(np.atleast_2d(heating.mean), heating.amplitudes, strict=True)]
    terms += [(frame.values, frame.amplitude) for frame in heating.fixed]
    rise = sum(np.outer(curve(times), values - heating.initial) for values, curve in terms)
    mean = heating.initial + rise
    return replace(
        problem, heating=Heating(heating.initial, mean[0] if len(mean) == 1 else mean, amplitudes)
    )


def heated_deck(nodal: NodalValues, key: Key, keys: schema.Temperature, deck: Deck) -> Problem:
    """The deck's problem, as a transient if the study has times or a transient mean."""
    problem = deck.problem
    amplitudes: tuple[Curve, ...] = ()
    if keys.times is not None:
        amplitudes = _hats(key, keys.times)
        if keys.times[-1] > (end := problem.times[-1]) * (1 + 1e-9):
            raise (key / "times").error(f"goes beyond the deck's end, {end:g}.", keys.times)
        added = [time for time in keys.times if abs(problem.times - time).min() > 1e-9 * end]
        problem = replace(problem, times=np.union1d(problem.times, added))
    elif deck.transient and keys.step is None and keys.mean is not None:
        with (key / "mean").blamed():
            first = keys.mean[0]
            if keys.mean[1:] or (
                isinstance(first, str) and holds_transient(key.path(first), problem.mesh)
            ):
                amplitudes = deck.transient
    problem = with_frames(problem, amplitudes) if amplitudes else problem
    if keys.mean is None:
        return problem
    heating, times = problem.heating, frame_times(amplitudes) if amplitudes else None
    if not keys.mean[1:]:
        nodal = nodal.near(heating.initial, heating.mean)
    mean = nodal.frames(key / "mean", keys.mean, times)
    return replace(problem, heating=replace(heating, mean=mean))


def _hats(key: Key, times: list[float]) -> tuple[Curve, ...]:
    if (np.diff(times) <= 0).any():
        raise (key / "times").error("must rise. List the time of each frame.", times)
    return hats([[time] for time in (0.0, *times)])


def build_heating(
    nodal: NodalValues, key: Key, keys: schema.Temperature, timeline: Timeline
) -> Heating:
    if keys.step is not None:
        raise (key / "step").error("is for a study with a `deck`. Remove it.", keys.step)
    if keys.initial is None and keys.model_fields_set - {"unit"}:
        raise (key / "initial").error("is missing. Give the temperature of the stress-free part.")
    given = ROOM_TEMPERATURE[keys.unit or "C"] if keys.initial is None else keys.initial
    initial = nodal.read(key / "initial", given)
    amplitudes = () if keys.times is None else _hats(key, keys.times)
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
            timeline.follow(key / "times" / index, hat)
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

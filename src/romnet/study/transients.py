"""The frames of a transient, and a deck's temperatures as one."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import Curve
from romnet.formats.deck.deck_reader import LoadedProblem
from romnet.formats.deck.steps.transient_frames import hat_functions
from romnet.formats.fields import holds_transient
from romnet.inputs.heating import Heating
from romnet.solid.problem import Problem
from romnet.study import schema
from romnet.study.keys import Key
from romnet.study.nodal import NodalValues


def frame_times(amplitudes: tuple[Curve, ...]) -> Floats:
    """For each frame of a transient, the last time at which its amplitude is at its peak."""
    return np.array([curve.x[curve.y == curve.y.max()][-1] for curve in amplitudes])


def with_frames(problem: Problem, amplitudes: tuple[Curve, ...]) -> Problem:
    """The problem with its own temperatures as the mean of a transient with these frames."""
    heating = problem.heating
    frames = np.array(list(heating.temperatures(heating.mean, frame_times(amplitudes))))
    mean = frames[0] if len(frames) == 1 else frames
    return replace(problem, heating=Heating(heating.initial, mean, amplitudes))


def heated_deck(
    nodal: NodalValues, key: Key, keys: schema.Temperature, deck: LoadedProblem
) -> Problem:
    """The deck's problem, as a transient if the study has times or a transient mean."""
    problem = deck.problem
    amplitudes: tuple[Curve, ...] = ()
    if keys.times is not None:
        amplitudes = frames_at(key, keys.times)
        if keys.times[-1] > (end := problem.times[-1]) * (1 + 1e-9):
            raise (key / "times").error(f"goes beyond the deck's end, {end:g}.", keys.times)
        added = [time for time in keys.times if abs(problem.times - time).min() > 1e-9 * end]
        problem = problem.on_steps(np.union1d(problem.times, added))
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


def frames_at(key: Key, times: list[float]) -> tuple[Curve, ...]:
    if (np.diff(times) <= 0).any():
        raise (key / "times").error("must rise. List the time of each frame.", times)
    return hat_functions([[time] for time in (0.0, *times)])

"""Amplitudes and the time grid."""

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import RAMP, Curve
from romnet.solid.problem import MOST_STEPS
from romnet.study import schema
from romnet.study.keys import Key, alternatives

# When romnet chooses the steps, it starts from _FIRST_STEPS in all, and at least two between
# corners of the amplitudes. With over _MANY_INTERVALS such intervals, each starts as one step.
_FIRST_STEPS, _MANY_INTERVALS = 4, 16


class Timeline:
    """Records the amplitudes in use, to make a time grid that holds all their corners."""

    def __init__(self, root: Key, keys: schema.StudyFile) -> None:
        self._root, self._time = root, keys.time
        self._named = {
            name: _cycled(root / "amplitudes" / name, history)
            for name, history in keys.amplitudes.items()
        }
        self._used: dict[Key, Curve] = {}
        allowed = ("points",) if keys.time.points else ("steps", "end")
        (root / "time").only(keys.time, allowed, "time.points")

    def amplitude(self, key: Key, given: str | list[list[float]] | None) -> Curve:
        if given is None:
            return self.use(key, RAMP)
        if not isinstance(given, str):
            return self.use(key, _curve(key, given))
        if given not in self._named:
            known = alternatives(given, self._named, "Defined there")
            raise key.error(f"is not under [amplitudes].{known}", given)
        return self.use(self._root / "amplitudes" / given, self._named[given])

    def use(self, key: Key, curve: Curve) -> Curve:
        self._used[key] = curve
        return curve

    @property
    def automatic(self) -> bool:
        """Whether the user left the steps to romnet."""
        return self._time.points is None and self._time.steps is None

    def times(self) -> Floats:
        for name in self._named:
            if (key := self._root / "amplitudes" / name) not in self._used:
                raise key.error("is used by nothing. Name it in an `amplitude` key, or remove it.")
        key, points = self._root / "time", self._time.points
        last = max((curve.x[-1] for curve in self._used.values()), default=0) or 1
        end = points[-1] if points else self._time.end or last
        corners = {place: _corners(curve, end) for place, curve in self._used.items()}
        if self.automatic:
            ends = np.unique(np.hstack([0, *corners.values(), end]))
            ends = ends[np.r_[True, np.diff(ends) > 1e-12 * ends[1:]]]
            count = len(ends) - 1
            if count > MOST_STEPS:
                raise key.error(f"would take over {MOST_STEPS:,} steps. Set time.steps.")
            parts = 1 if count > _MANY_INTERVALS else max(2, _FIRST_STEPS // count)
            return np.linspace(ends[:-1], ends[1:], parts + 1)[1:].T.ravel()
        if points is None:
            key, times = key / "steps", np.linspace(0, end, (self._time.steps or 0) + 1)
        else:
            key, times = key / "points", np.array(points if points[0] == 0 else [0, *points], float)
            if len(times) < 2 or (np.diff(times) <= 0).any():
                raise key.error("must rise from above 0. List the end of each step.", points)
        for place, turns in corners.items():
            nearest = times[np.rint(np.interp(turns, times, np.arange(len(times)))).astype(int)]
            for missed in turns[abs(nearest - turns) > 1e-6 * np.diff(times).min()]:
                ramp = " (by default a ramp from time 0 to 1)" if self._used[place] is RAMP else ""
                raise key.error(
                    f"steps over the time {missed:.12g}, a corner of {place.name}{ramp}. "
                    "End a step there, or leave out time.steps and time.points to have steps "
                    "at every corner.",
                    points or self._time.steps,
                )
        return times[1:]


def _corners(curve: Curve, end: float) -> Floats:
    slopes = np.r_[np.diff(curve.y) / np.diff(curve.x), 0]
    turns = curve.x[1:][~np.isclose(slopes[1:], slopes[:-1], rtol=1e-9, atol=0)]
    return turns[turns < end * (1 - 1e-12)]


def _curve(key: Key, points: list[list[float]]) -> Curve:
    """An amplitude whose first point is after time 0 rises to it from 0."""
    x, y = np.array(points if points[0][0] <= 0 else [[0, 0], *points], dtype=float).T
    if x[0] < 0 or (np.diff(x) <= 0).any():
        raise key.error("must be [time, factor] pairs, with times that rise from 0.", points)
    return Curve(x, y)


def _cycled(key: Key, history: schema.History) -> Curve:
    curve, start = _curve(key / "points", history.points), history.cycle_start
    if start not in curve.x[:-1] and (history.cycles > 1 or start):
        raise (key / "cycle_start").error("must be the time of a point before the last.", start)
    if history.cycles == 1:
        return curve
    if curve(start) != curve.y[-1]:
        raise (key / "points").error(
            f"ends at the factor {curve.y[-1]:g}, but its cycle starts at {curve(start):g}. "
            "Close the cycle, or set cycle_start."
        )
    cycle = curve.x > start
    if history.cycles * cycle.sum() > MOST_STEPS:
        raise (key / "cycles").error(
            f"needs over {MOST_STEPS:,} steps. Take fewer cycles.", history.cycles
        )
    shifts = (curve.x[-1] - start) * np.arange(1, history.cycles)[:, None]
    return Curve(
        np.r_[curve.x, (curve.x[cycle] + shifts).ravel()],
        np.r_[curve.y, np.tile(curve.y[cycle], history.cycles - 1)],
    )

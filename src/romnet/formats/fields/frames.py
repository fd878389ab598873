"""From the rows and times of a source to the fields and frames of a study."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.fields.source import Source, Times

_DIGITS = 1e-5  # files often give times to six digits


@dataclass(frozen=True, eq=False)
class Frames:
    """What one field of a study consists of."""

    count: int = 1
    times: Floats | None = None  # (count,) in a transient
    single: bool = False  # the study has a transient, but takes one field for its hottest step

    def fields_in(self, source: Source, last: bool) -> int:
        """How many fields the source gives. `last` asks for its last one only."""
        shape = source.shape
        if last and self.count > 1 and len(shape) == 2 and source.times is not None:
            raise InputError(
                f"its last time is one field, but the study takes a transient, at "
                f"{self.count} times. Leave out :last, and the file's times are used."
            )
        if self._weights(source, last) is not None:
            return 1 if last or len(shape) == 2 else shape[0]
        if self.single and is_transient(source, last):
            raise InputError(
                "it holds a transient, but single fields are taken here, as the model was trained "
                "on or the other files hold. Take its last time with FILE:last, or each time as "
                "a field with FILE:untimed; or train on transients."
            )
        if shape[1:-1] == (self.count,) or (len(shape) == 2 and self.count == 1):
            return 1 if last else shape[0]
        if len(shape) == 2 and (shape[0] == self.count or (last and shape[0] > self.count)):
            return 1
        at = "" if self.times is None else f", at {_some(self.times)}"
        raise InputError(
            f"the temperatures have shape {shape}, so {shape[-2]} times a field, but the study "
            f"takes {self.count}{at}. Give each field as one array or file with that many"
            + (", or one that states its times, as a .pvd does for .vtu files." if at else ".")
        )

    def read(self, source: Source, fields: Ints, last: bool) -> Floats:
        """(fields, frames, values)"""
        weights, rows = self._weights(source, last), fields
        if weights is not None:
            needed = np.flatnonzero(weights.any(axis=0))
            if len(source.shape) == 2:
                return weights[:, needed] @ source.read(needed)[None]
            rows = rows + (source.shape[0] - 1 if last else 0)
            return weights[:, needed] @ source.read(rows)[:, needed]
        if len(source.shape) == 2 and self.count > 1:
            rows = np.arange(self.count)
        values = source.read(rows + (source.shape[0] - len(rows) if last else 0))
        return np.asarray(values, dtype=float).reshape(len(fields), self.count, -1)

    def _weights(self, source: Source, last: bool) -> Floats | None:
        if self.times is None or source.times is None or not is_transient(source, last):
            return None
        return _interpolation(source.times, self.times)


def is_transient(source: Source, last: bool) -> bool:
    """Whether a field has several frames. `last` cuts a time series to one, but no 3-D array."""
    timed = source.times is not None and not last
    return source.shape[-2] > 1 and (len(source.shape) == 3 or timed)


def _some(times: Floats) -> str:
    return "the times " + ", ".join(f"{time:g}" for time in times[:8]) + "..." * (len(times) > 8)


def _interpolation(given: Times, wanted: Floats) -> Floats:
    """(wanted, given): the weights that are linear in time."""
    advice = "If its times mean nothing here, leave them unread with FILE:untimed."
    order = np.argsort(given.values)
    if not (np.diff(times := given.values[order]) > 0).all():
        raise InputError(f"it gives a time twice, or one that is no number. Correct it. {advice}")
    # The study's times are in seconds or in the file's own unit. These differ at least 60-fold,
    # so take the one in which the file's last time is nearer to the study's.
    if times[-1] > 0:
        times = times * min(1, given.seconds, key=lambda s: abs(np.log(s * times[-1] / wanted[-1])))
    if wanted[0] < times[0] * (1 - _DIGITS) or wanted[-1] > times[-1] * (1 + _DIGITS):
        raise InputError(
            f"its times run from {times[0]:g} to {times[-1]:g}, and do not cover the study's, "
            f"from {wanted[0]:g} to {wanted[-1]:g}. Give temperatures over that whole time. "
            + advice
        )
    position = np.interp(wanted, times, np.arange(len(times)))
    weights = np.zeros((len(wanted), len(times)))
    weights[:, order] = np.maximum(1 - abs(position[:, None] - np.arange(len(times))), 0)
    return weights

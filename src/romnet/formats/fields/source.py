"""What every kind of field file is read into."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.fields.labels import Label


@dataclass(frozen=True, eq=False)
class Times:
    values: Floats  # in the order of the file
    seconds: float = 1.0  # the seconds in their unit, where the file states one


@dataclass(frozen=True, eq=False)
class Source:
    shape: tuple[int, ...]  # (fields, values) or (fields, frames, values)
    read: Callable[[Ints], Floats]  # the fields with these increasing indices
    node_ids: Ints | None = None  # (values,)
    points: Floats | None = None  # (values, 3)
    solids: Callable[[], Mesh | None] = lambda: None  # the elements between `points`
    unit: str | None = None  # C, K, F or R, where the file says
    times: Times | None = None  # along the last axis but one, where the file says
    at_vertices: "Source | None" = None  # values on cells, extrapolated to the cells' vertices

    def __post_init__(self) -> None:
        if self.points is not None and not np.isfinite(self.points).all():
            raise InputError("a point has a coordinate that is not a number. Correct or remove it.")


def named_times(labels: Sequence[Label]) -> Times | None:
    """The times in the names, if each has one."""
    times = np.array([one.time for one in labels], dtype=float)
    if np.isnan(times).any():
        return None
    seconds = np.array([one.seconds for one in labels])
    return Times(times * seconds) if np.ptp(seconds) else Times(times, seconds[0])


def whole_numbers(numbers: Floats | Ints) -> Ints:
    if (odd := ~(np.abs(numbers) < 2**53) | (numbers != np.round(numbers))).any():
        raise InputError(f"{numbers[odd][0]} is no node number. Give whole numbers.")
    return numbers.astype(np.int64)


def check_resampled(valid: Floats, points: Floats | None) -> None:
    """ParaView writes 0 for every value where resampling found no source, and masks the point."""
    if len(missed := np.flatnonzero(valid == 0)):
        place = "" if points is None else f" at {tuple(points[missed[0]].round(6).tolist())}"
        raise InputError(
            f"vtkValidPointMask is 0 at {len(missed)} of its points, such as point {missed[0]} "
            f"(from 0){place}: resampling did not reach them, so they have no temperature. "
            "Resample with a larger tolerance, or give the source itself."
        )


def natural(name: str) -> list[tuple[str, int]]:
    """A sorting key that puts run2 before run10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name.lower())]

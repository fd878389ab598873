"""Temperatures in a table: a row for each node or point."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.fields.labels import (
    NODE,
    TIME,
    Kind,
    Label,
    check_title,
    choose,
    common_unit,
    label,
    named,
    only_named,
)
from romnet.formats.fields.source import Source, Times, check_resampled, named_times, whole_numbers
from romnet.formats.tables import Table, read_table

_UNHEADED = {1: "values", 2: "node values", 4: "x y z values", 5: "node x y z values"}
_AXES = [
    rf"{a}(coord|coordinate|location|position|pos)?(mm?)?|points{i}"
    rf"|(coords?|coordinates?|position|centroid|cellcenters?){a}"
    for i, a in enumerate("xyz")
]


class _Columns:
    """The named columns of a table. Node numbers, points, times and units are taken out in turn."""

    def __init__(self, table: Table) -> None:
        headings = list(table.headings)
        if not any(headings):
            if len(headings) not in _UNHEADED:
                raise InputError("the columns have no names. Add a header, such as node,T.")
            headings = _UNHEADED[len(headings)].split()
        self.table, self.left = table, dict[Label, int]()
        for index, heading in enumerate(headings):
            if (first := headings.index(heading)) == index and heading:
                self.left[label(heading)] = index
            elif heading and not np.array_equal(table.column(first), table.column(index)):
                raise InputError(f"several columns are named {heading!r}. Rename or remove one.")

    def take(self, pattern: str) -> Floats | None:
        found = only_named(pattern, self.left)
        return self.table.column(self.left.pop(found)) if found else None

    def take_points(self) -> Floats | None:
        """STAR-CCM+ adds X, Y and Z to any Position or Centroid that was exported."""
        plain = all(named(axis, self.left) for axis in "xyz")
        axes = [self.take(axis) for axis in ("xyz" if plain else _AXES)]
        found = [axis for axis in axes if axis is not None]
        return np.column_stack(found) if len(found) == 3 else None

    def take_times(self) -> Times | None:
        """A column `t` in lower case is the time, unless no other could be the temperature."""
        heat = [one for one in self.left if one.kind <= Kind.IN_DEGREES and one.name != "t"]
        small = [one for one in self.left if one.name == "t" and heat and not one.unit]
        found = [one for one in named(TIME, self.left) + small if one.time is None]
        if not found or self.left[found[0]] in self.table.faults:
            return None
        return Times(self.table.column(self.left.pop(found[0])), found[0].seconds)

    def take_units(self) -> list[str]:
        """The cells of a column `unit`, as notes."""
        found = [self.left.pop(one) for one in named("(temperature)?units?", self.left)]
        return [f"unit: {word}" for index in found for word in self.table.words.get(index, ())]


def open_table(path: Path, wanted: str | None, size: int) -> Source:
    table = read_table(path)
    columns = _Columns(table)
    numbers, points = columns.take(NODE), columns.take_points()
    ids = None if numbers is None else whole_numbers(numbers)
    if (valid := columns.take("vtkvalidpointmask")) is not None:
        check_resampled(valid, points)
    row_times, notes = columns.take_times(), [*table.notes, *columns.take_units()]
    if ids is None and points is None and len(table.names) > 1:
        raise InputError(
            f"no column says where the values are; the header has {', '.join(table.names[:10])}. "
            "Name one 'node', or three 'x', 'y' and 'z'."
        )
    chosen = choose(list(columns.left), wanted, "column", numbered=True)
    if wanted is None:
        check_title(chosen, notes)
    for one in chosen:
        if one.letter in ("c", "f", "k", "r") and not one.unit:
            raise InputError(
                f"the {one.letter} of the column {one.text!r} may be a unit or a label. Add the "
                f"unit in brackets, as in '{one.text} [C]'."
            )
    values = np.stack([table.column(columns.left[one]) for one in chosen])
    times = named_times(chosen)
    rows: Ints = np.arange(values.shape[1])
    if row_times is not None and np.ptp(row_times.values):
        places = np.column_stack([a for a in (ids, points) if a is not None]).astype(float)
        grid = _rows_by_time(row_times.values, places)
        rows, times = grid[0], replace(row_times, values=row_times.values[grid[:, 0]])
        values = values[0, grid] if len(chosen) == 1 else values[:, grid]
    elif points is not None:
        rows = _rows_once(points, values)
        values = values[:, rows]
    return Source(
        values.shape,
        values.__getitem__,
        None if ids is None else ids[rows],
        None if points is None else points[rows],
        unit=common_unit(chosen, notes),
        times=times,
    )


def _rows_by_time(times: Floats, places: Floats) -> Ints:
    """(times, places): the rows of a table that lists every place again for each time."""
    order = np.lexsort([*places.T[::-1], times])
    groups = np.split(order, np.flatnonzero(np.diff(times[order])) + 1)
    for rows in groups:
        if not np.array_equal(places[rows], places[groups[0]]):
            raise InputError(
                f"the time {times[rows[0]]:g} has other nodes or points than the time "
                f"{times[order[0]]:g}. List the same ones at every time."
            )
    return np.array(groups)[:, np.argsort(groups[0])]


def _rows_once(points: Floats, values: Floats) -> Ints:
    """The rows to keep. Exports by element repeat each point, with the same values each time."""
    if 2 * (distinct := len(np.unique(points, axis=0))) > len(points):
        return np.arange(len(points))
    rounded = values.T.round(3)
    rows = np.sort(np.unique(np.hstack([points, rounded]), axis=0, return_index=True)[1])
    if 2 * distinct <= len(rows):
        raise InputError(
            "most points are repeated, with other values. Add a column 'time', or give each run "
            "its own file or column."
        )
    return rows

"""A material's coefficients: numbers, or columns of its table against temperature."""

import re
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.formats.tables import Table, plain_name, read_table
from romnet.formats.units import ABSOLUTE_ZERO, temperature_unit, units_in_prose
from romnet.study import schema
from romnet.study.keys import Key, alternatives, listing

_STRESS_UNITS = {"n_mm2": "mpa", "n_mm²": "mpa", "n_m2": "pa", "n_m²": "pa"} | {
    unit: unit for unit in ("pa", "kpa", "mpa", "gpa", "psi", "ksi")
}
_SCALED_UNIT = re.compile(r"%|ppm|[µμ]|\bum\b|micro|10\W*[-\u2212⁻]|10\^|\de[-+]?\d", re.IGNORECASE)


@dataclass(frozen=True)
class Bounds:
    """The open interval of a coefficient's values, and what to do about one outside it."""

    low: float
    high: float
    remedy: str


ANY = Bounds(-np.inf, np.inf, "It must be finite.")
POSITIVE = Bounds(0, np.inf, "It must be above 0.")
NOT_NEGATIVE = Bounds(-np.finfo(float).tiny, np.inf, "It must be 0 or more.")


def temperature_column(table: Table, unit: str) -> int | None:
    """The column of temperatures, which must be in the study's unit."""
    for index, name in enumerate(table.names):
        if match := re.fullmatch(r"(?:t|temp|temperatures?|theta|θ)(?:_(.+))?", plain_name(name)):
            stated = temperature_unit(table.units[index] or match[1] or "")
            if match[1] and not table.units[index] and stated is None:
                continue
            noted = units_in_prose([table.headings[index]]) or units_in_prose(table.notes)
            stated = stated or (unit if unit in noted else min(noted, default=None))
            if stated not in (None, unit):
                raise InputError(
                    f"{table.path} gives its temperatures in {stated}, but the study's "
                    f'temperature.unit is "{unit}". Convert the column, or change the study.'
                )
            table.find(name)  # refuses a second column of this name
            values = table.column(index)
            if values.min() < ABSOLUTE_ZERO[unit]:
                raise InputError(
                    f"{table.path}, line {table.lines[values.argmin()]}: {values.min():g} {unit} "
                    "is below absolute zero. Check the study's temperature.unit."
                )
            if unit == "K" and stated is None and values.min() <= 100:
                raise InputError(
                    f"{table.path} starts at the temperature {values.min():g}, which looks like "
                    "Celsius in a study in kelvin. Convert it, or put [K] in the column's header."
                )
            return index
    return None


def rising(table: Table, rows: Ints, values: Floats, what: str) -> Ints:
    """`rows` in the order of their `values`, none of which may come twice."""
    rows = rows[np.argsort(values[rows], kind="stable")]
    for first in np.flatnonzero(np.diff(values[rows]) == 0):
        lines = table.lines[rows[first : first + 2]]
        raise InputError(
            f"{table.path}, lines {lines[0]} and {lines[1]}: the {what} {values[rows[first]]:g} "
            "is duplicated. Keep one row for it."
        )
    return rows


class Coefficients:
    """Makes the curves of one material, and keeps track of the columns and the range they use."""

    def __init__(self, key: Key, keys: schema.Material, unit: str) -> None:
        self.key, self.keys, self.unit = key, keys, unit
        self.ignored = {plain_name(column) for column in keys.unused_columns}
        self.coldest, self.hottest = -np.inf, np.inf
        self.table: Table | None = None
        self.used: set[int] = set()
        self._stress_unit: tuple[str, str] | None = None
        if keys.table is None:
            if keys.sheet is not None:
                raise (key / "sheet").error("has no workbook. Add the key `table`.", keys.sheet)
            return
        path = (key / "table").existing_file(keys.table)
        with (key / "table").blamed():
            table = self.table = read_table(path, keys.sheet)
            index = temperature_column(table, unit)
            if index is None:
                raise InputError(
                    f"{path} has no column 'temperature'. Its header has: "
                    f"{listing(filter(None, table.names))}. Name the column of temperatures so."
                )
            self.used.add(index)
            self._temperatures = table.column(index)
            rows = np.arange(len(table.lines))
            self._rows = rising(table, rows, self._temperatures, "temperature")

    def optional(self, name: str, bounds: Bounds) -> Curve | None:
        """The material's key `name` or, if it is not given, the table's column of that name."""
        value, table = getattr(self.keys, name), self.table
        if value is None and table and name not in self.ignored and table.find(name) is not None:
            value = name
        return None if value is None else self.curve(self.key / name, value, bounds)

    def unread(self, *, numeric: bool = False) -> list[str]:
        """The named columns that no coefficient has read; if `numeric`, only those with numbers."""
        if (table := self.table) is None:
            return []
        skipped = self.used
        if numeric:
            skipped = skipped | set(np.flatnonzero(np.isnan(table.values).all(axis=0)))
        return [name for index, name in enumerate(table.names) if name and index not in skipped]

    def narrow(self, temperatures: Floats) -> None:
        """Limit the material's range to that of these data. A single temperature limits nothing."""
        if len(temperatures) > 1:
            self.coldest = max(self.coldest, float(temperatures[0]))
            self.hottest = min(self.hottest, float(temperatures[-1]))

    def curve(self, key: Key, value: float | str, bounds: Bounds) -> Curve:
        if not isinstance(value, str):
            if not bounds.low < value < bounds.high:
                raise key.error(f"is out of range. {bounds.remedy}", value)
            return Curve.constant(value)
        table = self.table
        if table is None or (index := table.find(value)) is None:
            names = [name for name in table.names if name] if table else []
            remedy = "Write a number without quotes, or one of the columns"
            known = alternatives(value, names, remedy)
            raise key.error(f"is not a column of the material's table.{known}", value)
        self.used.add(index)
        with key.blamed():
            values = table.column(index, gaps=True)
            self.check_unit(table, index)
        rows = self._rows[~np.isnan(values[self._rows])]
        if len(rows) < min(2, len(self._rows)):
            raise key.error(f"has {len(rows)} numbers in {table.path}. Fill in the column.", value)
        for row in rows[(values[rows] <= bounds.low) | (values[rows] >= bounds.high)]:
            raise key.error(
                f"is {values[row]:g} at {self._temperatures[row]:g} {self.unit} ({table.path}, "
                f"line {table.lines[row]}). {bounds.remedy} Correct or remove that row."
            )
        self.narrow(self._temperatures[rows])
        return Curve(self._temperatures[rows], values[rows])

    def check_unit(self, table: Table, index: int) -> None:
        """romnet converts no units, so refuse a scaled unit, or two different units of stress."""
        name, written = table.names[index], table.units[index]
        if _SCALED_UNIT.search(written):
            raise InputError(
                f"{table.path}: column {name!r} is in {written!r}, and romnet applies no scale "
                "factor. Write the plain values (1.2e-5, not 12) and correct the header."
            )
        if stress := _STRESS_UNITS.get(plain_name(written)):
            self._stress_unit = self._stress_unit or (stress, f"{name!r} is in {written}")
            if stress != self._stress_unit[0]:
                raise InputError(
                    f"{table.path}: column {name!r} is in {written}, but {self._stress_unit[1]}. "
                    "romnet converts no units: give all stresses and moduli in one."
                )

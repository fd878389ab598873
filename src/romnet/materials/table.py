"""A material's coefficients as one flat array, and their values at 16 temperatures.

The array holds a header, the law's constants, and a row for each interval of temperature. A row
holds its first temperature, the thermal strain as a parabola, then each coefficient's value and
slope.
"""

import numpy as np

from romnet.arrays import Floats
from romnet.compute.lanes import Vector, at, inlined, some, where
from romnet.fem.curve import knots
from romnet.materials.material import Material

_FIRST_ROW, _ROW_SIZE, _END, CONSTANTS = range(4)  # the header
_THERMAL, _COEFFICIENTS = 1, 4  # in a row
_BEYOND = 100  # degrees; the outer rows extend without end, so any width serves

# The table, where the rows in use start and stop, the size of a row, and the 16 temperatures.
Lookup = tuple[Floats, int, int, int, Vector]


def tabulate(material: Material, second_order: bool) -> Floats:
    curves, constants = material.law.coefficients(), material.law.constants(second_order)
    bends = knots(*curves, material.expansion.curve if material.expansion else None)
    ends = np.r_[bends[0] - _BEYOND, bends, bends[-1] + _BEYOND]
    starts, widths = ends[:-1], np.diff(ends)
    first, middle, last = (material.thermal_strain(starts + s * widths) for s in (0, 0.5, 1))
    parabola = first, (4 * middle - 3 * first - last) / widths
    curvature = 2 * (first - 2 * middle + last) / widths**2
    pairs = [c for curve in curves for c in (curve(starts), np.diff(curve(ends)) / widths)]
    rows = np.column_stack([starts, *parabola, curvature, *pairs])
    top = CONSTANTS + len(constants)
    return np.r_[top, rows.shape[1], top + rows.size, constants, rows.ravel()]


@inlined
def look_up(table: Floats, T: Vector) -> Lookup:
    start, size, end = int(at(table, _FIRST_ROW)), int(at(table, _ROW_SIZE)), int(at(table, _END))
    while start + size < end and not some(at(table, start + size) > T):
        start += size
    stop = start + size
    while stop < end and some(T - at(table, stop) >= 0):
        stop += size
    return table, start, stop, size, T


@inlined
def constant(here: Lookup, k: int) -> float:
    return at(here[0], CONSTANTS + k)


@inlined
def _line(table: Floats, row: int, k: int, rise: Vector) -> Vector:
    return (
        at(table, row + _COEFFICIENTS + 2 * k) + at(table, row + _COEFFICIENTS + 2 * k + 1) * rise
    )


@inlined
def coefficient(here: Lookup, k: int) -> Vector:
    table, row, stop, size, T = here
    value = _line(table, row, k, T - at(table, row))
    while row + size < stop:
        row += size
        rise = T - at(table, row)
        value = where(rise >= 0, _line(table, row, k, rise), value)
    return value


@inlined
def _six_lines(table: Floats, row: int, rise: Vector) -> tuple[Vector, ...]:
    a = _line(table, row, 0, rise), _line(table, row, 1, rise), _line(table, row, 2, rise)
    b = _line(table, row, 3, rise), _line(table, row, 4, rise), _line(table, row, 5, rise)
    return a + b


@inlined
def first_six(here: Lookup) -> tuple[Vector, ...]:
    """Coefficients 0 to 5 in one pass over the rows, which is quicker than six."""
    table, row, stop, size, T = here
    a = _six_lines(table, row, T - at(table, row))
    while row + size < stop:
        row += size
        rise = T - at(table, row)
        b, inside = _six_lines(table, row, rise), rise >= 0
        low = where(inside, b[0], a[0]), where(inside, b[1], a[1]), where(inside, b[2], a[2])
        high = where(inside, b[3], a[3]), where(inside, b[4], a[4]), where(inside, b[5], a[5])
        a = low + high
    return a


@inlined
def _parabola(table: Floats, i: int, rise: Vector) -> Vector:
    return at(table, i) + (at(table, i + 1) + at(table, i + 2) * rise) * rise


@inlined
def thermal_strain(here: Lookup) -> Vector:
    table, row, stop, size, T = here
    value = _parabola(table, row + _THERMAL, T - at(table, row))
    while row + size < stop:
        row += size
        rise = T - at(table, row)
        value = where(rise >= 0, _parabola(table, row + _THERMAL, rise), value)
    return value

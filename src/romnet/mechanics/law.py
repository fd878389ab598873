"""A material packed into the flat array that the constitutive routine reads."""

import numpy as np

from romnet.arrays import Floats
from romnet.mechanics.curve import Curve
from romnet.mechanics.kernels import plasticity
from romnet.mechanics.material import HardeningTable, Material

_ZERO = Curve.constant(0.0)


def state_size(law: Floats) -> int:
    last_step = 2 * law[plasticity.CREEPS] * law[plasticity.SECOND_ORDER]
    return int(plasticity.KINEMATIC + 6 * law[plasticity.BACKSTRESSES] + last_step)


def thermal_strain(material: Material, temperature: Floats) -> Floats:
    """Up to a constant, which cancels against the strain at the initial temperature."""
    if (expansion := material.expansion) is None:
        return np.zeros_like(temperature)
    curve = expansion.curve
    if expansion.kind == "secant":
        return curve(temperature) * (temperature - expansion.datum)
    if expansion.kind == "elongation":
        return curve(temperature)
    row = np.maximum(np.searchsorted(curve.x, temperature) - 1, 0)
    whole_rows = np.r_[0, np.cumsum(np.diff(curve.x) * (curve.y[1:] + curve.y[:-1]) / 2)][row]
    return whole_rows + (curve.y[row] + curve(temperature)) / 2 * (temperature - curve.x[row])


def pack(material: Material, second_order: bool = False) -> Floats:
    """See `kernels.plasticity` for the layout."""
    voce, table, norton = material.voce, material.hardening_table, material.norton
    curves = [
        material.young_modulus,
        material.poisson_ratio,
        material.expansion.curve if material.expansion else _ZERO,
        material.yield_stress or _ZERO,
        material.linear_hardening or _ZERO,
        *((voce.saturation, voce.rate) if voce else (_ZERO, _ZERO)),
        Curve.through(table.temperatures, range(len(table.temperatures))) if table else _ZERO,
        *((norton.drag, norton.exponent) if norton else (_ZERO, _ZERO)),
        *(curve for term in material.backstresses for curve in (term.modulus, term.recall)),
    ]
    knots = np.unique(np.concatenate([[0.0]] + [curve.x for curve in curves if len(curve.x) > 1]))
    knots = np.r_[knots[0] - 100, knots, knots[-1] + 100]  # the outer rows extend without end
    widths = np.diff(knots)
    values = np.array([curve(knots) for curve in curves])
    thermal = plasticity.THERMAL // 2 - 1
    values[thermal] = thermal_strain(material, knots)
    slopes = np.diff(values) / widths
    halfway = (
        (thermal_strain(material, knots[:-1] + widths / 2) - values[thermal, :-1]) * 2 / widths
    )
    curvature = 2 * (slopes[thermal] - halfway) / widths
    slopes[thermal] -= curvature * widths
    pairs = np.stack([values[:, :-1].T, slopes.T], axis=-1).reshape(len(widths), -1)
    rows = np.column_stack([knots[:-1], curvature, pairs])
    strains, cells = _pack_table(table) if table else (np.empty(0), np.empty(0))
    header = [
        *rows.shape,
        len(material.backstresses),
        len(strains),
        material.yield_stress is not None,
        norton is not None,
        second_order,
    ]
    return np.concatenate([header, rows.ravel(), strains, cells.ravel()])


def _pack_table(table: HardeningTable) -> tuple[Floats, Floats]:
    """Strains padded to a power of two, and each cell's value and slope, with a spare last row."""
    count = len(table.strains)
    size = 1 << count.bit_length()
    cells = np.zeros((len(table.temperatures) + 1, size, 2))
    cells[:-1, :count, 0] = table.hardening
    cells[:-1, : count - 1, 1] = np.diff(table.hardening) / np.diff(table.strains)
    cells[-1] = cells[-2]
    return np.r_[table.strains, np.full(size - count, 1e30)], cells

"""Materials as the tables of a deck."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy  # which loads `optimize` only when it is used

from romnet.arrays import Bools, Floats
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import NOTE
from romnet.formats.deck.export.text import real, reals
from romnet.formats.deck.export.write_steps import Solver
from romnet.formats.deck.materials.hardening import MOST_BACKSTRESSES, flow_stress
from romnet.formats.deck.materials.material_cards import tabulated
from romnet.formats.deck.materials.property_tables import LINE
from romnet.formats.deck.steps.step_cards import clock_gains
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import Norton, VonMises
from romnet.solid.problem import Problem

LAST_STRAIN = 10.0  # tables are level beyond their end, so straight lines are drawn this far
VOCE_POINTS = 90  # within 1e-4 of the saturation; CalculiX keeps 200 points a curve


def material_lines(
    material: Material, name: str, creep_power: float, reach: tuple[float, float], solver: Solver
) -> Iterator[str]:
    """`reach` is the lowest and highest temperature of the problem."""
    law = _von_mises(material)
    yield f"*MATERIAL, NAME={name}"
    if material.failure_strain is not None:
        yield f"{NOTE} failure strain={real(material.failure_strain)}"
    factor = creep_factor(law.norton) if law.norton else None
    elastic = [law.young_modulus, law.poisson_ratio]
    yield "*ELASTIC"  # CalculiX samples the creep table at these temperatures only
    yield from _rows(elastic, _knots(*elastic, factor))
    if material.density:
        yield "*DENSITY"
        yield from _rows([material.density], material.density.x)
    if material.expansion:
        secant, datum = _secant(material.expansion, reach)
        yield f"*EXPANSION, ZERO={real(datum)}"
        yield from _rows([secant], secant.x)
    if law.yield_stress:
        yield from _plasticity(law, law.yield_stress)
    if law.norton and factor:
        yield f"*CREEP, LAW={'NORTON' if solver == 'calculix' else 'TIME'}"
        yield from _rows([factor, law.norton.exponent, Curve.constant(creep_power)], factor.x)


def _von_mises(material: Material) -> VonMises:
    if not isinstance(material.law, VonMises):
        raise InputError(
            f"A deck cannot hold the law of {material.name} ({', '.join(material.law.features)}). "
            "Solve this study with romnet."
        )
    return material.law


def creep_factor(norton: Norton) -> Curve:
    """The A of A s^n."""
    knots = _knots(norton.drag, norton.exponent)
    return tabulated(lambda t: norton.drag(t) ** -norton.exponent(t), knots, 1e-3)


def creep_timing(problem: Problem) -> tuple[Bools, float, bool]:
    """Which steps creep, the m of their clock's pace t^m, and whether that takes DIRECT."""
    if not any(material.law.creeps for material in problem.materials):
        return np.zeros(len(problem.times), dtype=bool), 0.0, False
    times = np.r_[0, problem.times]
    gains = np.diff(problem.creep_clock(times) if problem.creep_clock else times)
    creeps = gains > 0

    def misfit(power: float, direct: bool) -> float:
        ratios = clock_gains(times, power, direct)[creeps] / gains[creeps]
        return float(np.sum(np.log(ratios) ** 2))

    if misfit(0, True) < 1e-12:
        return creeps, 0.0, False
    for direct in (False, True):
        fit = scipy.optimize.minimize_scalar(
            partial(misfit, direct=direct), bounds=(-0.999, 5), options={"xatol": 1e-10}
        )
        if fit.fun < 1e-10:
            return creeps, round(float(fit.x), 7), direct
    raise InputError("A deck cannot express this creep clock: its pace must be a power of time.")


def misread(material: Material, solver: Solver, has_weight: bool) -> Iterator[str]:
    """What the solver would refuse, or read without complaint and solve as another problem."""
    name, law = material.name, _von_mises(material)
    if not law.yield_stress and (_hardens(law) or law.backstresses):
        yield f"A deck cannot harden {name} without a yield stress. Give it one."
    if solver == "abaqus":
        if law.norton and law.yield_stress:
            yield (
                f"Abaqus creeps by the whole stress, and {name} by the stress beyond yield. "
                "Remove the creep or the yield stress."
            )
        if (count := len(law.backstresses)) > MOST_BACKSTRESSES:
            yield f"{name} has {count} backstresses. Keep to Abaqus's {MOST_BACKSTRESSES}."
        return
    if law.backstresses:
        yield f"CalculiX 2.20 softens where {name} hardens kinematically. Remove the backstresses."
    if law.norton and creep_factor(law.norton).y.min() < 1e-20:
        yield (
            f"CalculiX raises a creep factor below 1e-20, as in {name}, to 1e-20. "
            "Use a longer unit of time or a larger one of stress."
        )
    if law.yield_stress and len(flow_strains(law)) > 200:
        yield f"CalculiX resamples the hardening of {name}. Keep to 198 strains."
    if has_weight and material.density and np.ptp(material.density.y):
        yield (
            f"CalculiX changes the mass of {name} as it heats. "
            "Give one density or one initial temperature."
        )


def _knots(*curves: Curve | None) -> Floats:
    varying = [curve.x for curve in curves if curve and len(curve.x) > 1]
    return np.unique(np.concatenate(varying)) if varying else np.zeros(1)


def _rows(curves: list[Curve], temperatures: Floats) -> Iterator[str]:
    for t in temperatures:
        row = [*(float(curve(t)) for curve in curves), t]
        yield from (reals(*row[at : at + LINE]) for at in range(0, len(row), LINE))


def _secant(expansion: Expansion, reach: tuple[float, float]) -> tuple[Curve, float]:
    """The secant coefficient and the temperature that it is measured from."""
    curve = expansion.curve
    if expansion.kind == "secant":
        return curve, expansion.datum
    x = np.union1d(curve.x, [reach[0], max(reach[1], reach[0] + 1)])
    y = curve(x)
    areas = np.r_[0, np.cumsum(np.diff(x) * (y[1:] + y[:-1]) / 2)]

    def secant(t: Floats) -> Floats:
        t = np.maximum(t, x[0] + 1e-6 * (x[1] - x[0]))  # its limit at the datum
        if expansion.kind == "elongation":
            return (curve(t) - y[0]) / (t - x[0])
        below = np.searchsorted(x, t) - 1
        return (areas[below] + (t - x[below]) * (y[below] + curve(t)) / 2) / (t - x[0])

    return tabulated(secant, x, 2e-5), float(x[0])


def _hardens(law: VonMises) -> bool:
    return bool(law.linear_hardening or law.voce or law.hardening_table)


def _plasticity(law: VonMises, start: Curve) -> Iterator[str]:
    if not law.backstresses:
        yield "*PLASTIC"
        yield from _flow_stress(law, start)
        return
    count = len(law.backstresses)
    curves = [start, *(c for one in law.backstresses for c in (one.modulus, one.recall))]
    yield f"*PLASTIC, HARDENING=COMBINED, DATA TYPE=PARAMETERS, NUMBER BACKSTRESSES={count}"
    yield from _rows(curves, _knots(*curves))
    if _hardens(law):
        yield "*CYCLIC HARDENING"
        yield from _flow_stress(law, start)


def flow_strains(law: VonMises) -> Floats:
    strains = [np.array([0.0, LAST_STRAIN])]
    if law.hardening_table:
        strains.append(law.hardening_table.strains)
    if law.voce and len(rates := law.voce.rate.y[law.voce.rate.y > 0]):
        even = -2 * np.log1p(-np.arange(VOCE_POINTS) / VOCE_POINTS)  # spreads the error evenly
        strains += [np.r_[even, 20] / rate for rate in (rates.min(), rates.max())]
    return np.unique(np.concatenate(strains))


def _flow_stress(law: VonMises, start: Curve) -> Iterator[str]:
    voce, table, slope = law.voce, law.hardening_table, law.linear_hardening
    column = Curve(table.temperatures, table.hardening[:, 0]) if table else None
    knots = _knots(start, slope, column, *((voce.saturation, voce.rate) if voce else ()))
    if voce and np.ptp(voce.rate.y):  # then the stress is not linear between temperatures
        knots = np.union1d(knots, tabulated(lambda t: voce.rate(t) ** 2, knots, 3e-4).x)
    strains = flow_strains(law)
    for t in knots:
        stress = flow_stress(law, t, strains)
        yield from (reals(*point, t) for point in zip(stress, strains, strict=True))

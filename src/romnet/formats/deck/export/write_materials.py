"""Materials as the tables of a deck."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy  # which loads `optimize` only when it is used

from romnet.arrays import Bools, Floats
from romnet.errors import InputError
from romnet.fem.curve import Curve, knots
from romnet.formats.deck.cards import NOTE
from romnet.formats.deck.export.text import real, reals, wrapped
from romnet.formats.deck.export.write_steps import Solver
from romnet.formats.deck.materials.hardening import MOST_BACKSTRESSES
from romnet.formats.deck.materials.property_tables import PER_LINE, tabulated
from romnet.formats.deck.steps.step_cards import clock_gains
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import Norton, VonMises
from romnet.solid.problem import Problem

LAST_STRAIN = 10.0  # tables are level beyond their end, so straight lines are drawn this far
VOCE_POINTS = 90  # within 1e-4 of the saturation; CalculiX keeps 200 points a curve


def material_lines(
    material: Material, name: str, creep_power: float, extremes: tuple[float, float], solver: Solver
) -> Iterator[str]:
    """`extremes` are the lowest and highest temperature of the problem."""
    law = _von_mises(material)
    yield f"*MATERIAL, NAME={name}"
    if material.failure_strain is not None:
        yield f"{NOTE} failure strain={real(material.failure_strain)}"
    factor = creep_factor(law.norton) if law.norton else None
    elastic = [law.young_modulus, law.poisson_ratio]
    # CalculiX samples the creep table only at the temperatures of *ELASTIC.
    yield from _table("*ELASTIC", elastic, knots(*elastic, factor))
    if material.density:
        yield from _table("*DENSITY", [material.density], material.density.x)
    if material.expansion:
        secant, datum = _secant(material.expansion, extremes)
        yield from _table(f"*EXPANSION, ZERO={real(datum)}", [secant], secant.x)
    if law.yield_stress:
        yield from _plasticity(law, law.yield_stress)
    if law.norton and factor:
        keyword = f"*CREEP, LAW={'NORTON' if solver == 'calculix' else 'TIME'}"
        curves = [factor, law.norton.exponent, Curve.constant(creep_power)]
        yield from _table(keyword, curves, factor.x)


def _von_mises(material: Material) -> VonMises:
    if not isinstance(material.law, VonMises):
        raise InputError(
            f"A deck cannot hold the law of {material.name} ({', '.join(material.law.features)}). "
            "Solve this study with romnet."
        )
    return material.law


def creep_factor(norton: Norton) -> Curve:
    """The A of A s^n."""
    drag, exponent = norton.drag, norton.exponent
    return tabulated(lambda t: drag(t) ** -exponent(t), knots(drag, exponent), 1e-3)


def creep_timing(problem: Problem) -> tuple[Bools, float, bool]:
    """Which steps creep, the m of the rate A s^n t^m, and whether t^m is taken as under DIRECT.

    m is fitted to the creep clock, since models of format 1 do not hold it.
    """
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


def export_faults(material: Material, solver: Solver, has_weight: bool) -> Iterator[str]:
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


def _table(keyword: str, curves: list[Curve], temperatures: Floats) -> Iterator[str]:
    yield keyword
    for t in temperatures:
        yield from wrapped([*(real(float(curve(t))) for curve in curves), real(t)], PER_LINE)


def _secant(expansion: Expansion, extremes: tuple[float, float]) -> tuple[Curve, float]:
    """The secant coefficient and the temperature that it is measured from."""
    curve = expansion.curve
    if expansion.kind == "secant":
        return curve, expansion.datum
    x = np.union1d(curve.x, [extremes[0], max(extremes[1], extremes[0] + 1)])
    strain = expansion
    if expansion.kind == "instantaneous":  # integrate from the datum, so that no digits cancel
        strain = replace(expansion, curve=Curve(x, curve(x)))

    def secant(t: Floats) -> Floats:
        t = np.maximum(t, x[0] + 1e-6 * (x[1] - x[0]))  # its limit at the datum
        return (strain(t) - strain(x[:1])) / (t - x[0])

    return tabulated(secant, x, 2e-5), float(x[0])


def _hardens(law: VonMises) -> bool:
    return bool(law.linear_hardening or law.voce or law.hardening_table)


def _plasticity(law: VonMises, start: Curve) -> Iterator[str]:
    if count := len(law.backstresses):
        curves = [start, *(c for one in law.backstresses for c in (one.modulus, one.recall))]
        keyword = f"*PLASTIC, HARDENING=COMBINED, DATA TYPE=PARAMETERS, NUMBER BACKSTRESSES={count}"
        yield from _table(keyword, curves, knots(*curves))
        if not _hardens(law):
            return
    yield "*CYCLIC HARDENING" if count else "*PLASTIC"
    voce, table, slope = law.voce, law.hardening_table, law.linear_hardening
    column = Curve(table.temperatures, table.hardening[:, 0]) if table else None
    temperatures = knots(start, slope, column, *((voce.saturation, voce.rate) if voce else ()))
    if voce and np.ptp(voce.rate.y):  # then the stress is not linear between temperatures
        temperatures = tabulated(lambda t: voce.rate(t) ** 2, temperatures, 3e-4).x
    strains = flow_strains(law)
    for t in temperatures:
        stress = law.flow_stress(t, strains)
        yield from (reals(*point, t) for point in zip(stress, strains, strict=True))


def flow_strains(law: VonMises) -> Floats:
    strains = [np.array([0.0, LAST_STRAIN])]
    if law.hardening_table:
        strains.append(law.hardening_table.strains)
    if law.voce and len(rates := law.voce.rate.y[law.voce.rate.y > 0]):
        even = -2 * np.log1p(-np.arange(VOCE_POINTS) / VOCE_POINTS)  # spreads the error evenly
        strains += [np.r_[even, 20] / rate for rate in (rates.min(), rates.max())]
    return np.unique(np.concatenate(strains))

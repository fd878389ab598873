"""*PLASTIC and *CYCLIC HARDENING.

Under HARDENING=COMBINED, CalculiX's table is the kinematic part alone. Abaqus's is the stress of
a test, both parts together, and Abaqus fits Chaboche's law to it.
"""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import Card
from romnet.formats.deck.materials.chaboche_fit import fit_backstresses
from romnet.formats.deck.materials.property_tables import columns, flow_curves, require, table
from romnet.materials.von_mises import Backstress, HardeningTable, Voce, VonMises

MOST_BACKSTRESSES = 10  # Abaqus's limit
# The largest misfit allowed, as a fraction of the table's largest stress. A worse fit depends on
# how the points are weighted, so Abaqus's own may differ.
_WORST_FIT = 0.02


def with_plasticity(
    law: VonMises, card: Card | None, cyclic: Card | None, for_abaqus: bool
) -> VonMises:
    kind = card and card.choice("HARDENING", "ISOTROPIC")
    if cyclic and kind != "COMBINED":
        raise cyclic.place.error("this needs *PLASTIC, HARDENING=COMBINED in its material.")
    if card is None:
        return law
    if kind != "COMBINED" and card.options.keys() & {"DATATYPE", "NUMBERBACKSTRESSES"}:
        raise card.place.error("DATA TYPE and NUMBER BACKSTRESSES need HARDENING=COMBINED.")
    if kind == "ISOTROPIC":
        return _isotropic(law, card)
    if cyclic:
        law = _isotropic(law, cyclic)
    count = card.place.whole(card.options.get("NUMBERBACKSTRESSES", "1"))
    if not 1 <= count <= MOST_BACKSTRESSES:
        raise card.place.error(f"NUMBER BACKSTRESSES is {count}. Give 1 to {MOST_BACKSTRESSES}.")
    if kind == "KINEMATIC" or not for_abaqus:
        start, backstresses = _straight_line(card)
    elif card.choice("DATATYPE") == "PARAMETERS":
        start, *rest = columns(card, 2 * count, 1 + 2 * count)
        require(card, [curve.y >= 0 for curve in rest], "C and gamma must not be negative")
        backstresses = tuple(map(Backstress, rest[::2], rest[1::2]))
    elif card.choice("DATATYPE") == "STABILIZED":
        start, backstresses = _stabilized(card, count)
    else:
        start, backstresses = _half_cycle(card, count, law)
    return replace(law, yield_stress=law.yield_stress or start, backstresses=backstresses)


def _isotropic(law: VonMises, card: Card) -> VonMises:
    if "PARAMETERS" in card.options:
        start, saturation, rate = columns(card, 3, 3)
        return replace(law, yield_stress=start, voce=Voce(saturation, rate))
    temperatures, curves = flow_curves(card)
    strains = np.unique(np.concatenate([[0.0], *(curve.x for curve in curves)]))
    stress = np.array([curve(strains) for curve in curves])
    hardening = stress - stress[:, :1]
    rows = HardeningTable(temperatures, strains, hardening) if hardening.any() else None
    start = Curve.through(temperatures, stress[:, 0])
    return replace(law, yield_stress=start, hardening_table=rows)


def _straight_line(card: Card) -> tuple[Curve, tuple[Backstress, ...]]:
    temperatures, curves = flow_curves(card)
    slopes = [np.diff(c.y) / np.diff(c.x) if len(c.x) > 1 else np.zeros(1) for c in curves]
    if any(c.x[0] > 0 for c in curves) or not all(np.allclose(s, s[0], 1e-4) for s in slopes):
        raise card.place.error(
            f"romnet lacks HARDENING={card.choice('HARDENING')} from a curved table, as CalculiX "
            "reads it. Give a straight line from zero strain, or Chaboche's law by "
            "HARDENING=COMBINED with DATA TYPE=PARAMETERS or, for a tensile curve, HALF CYCLE."
        )
    start = Curve.through(temperatures, [curve.y[0] for curve in curves])
    modulus = Curve.through(temperatures, [slope[0] for slope in slopes])
    return start, (Backstress(modulus, Curve.constant(0)),)


def _half_cycle(
    card: Card, count: int, isotropic: VonMises
) -> tuple[Curve, tuple[Backstress, ...]]:
    """A tensile curve. The backstress is its stress less the radius of the yield surface."""
    temperatures, curves = flow_curves(card)
    require(card, [curve.x[0] == 0 for curve in curves], "each curve must start at zero strain")
    start = Curve.through(temperatures, [curve.y[0] for curve in curves])
    isotropic = replace(isotropic, yield_stress=isotropic.yield_stress or start)
    fits = [
        _fit(card, curve, isotropic.flow_stress(temperature, curve.x), count, cycle=False)
        for temperature, curve in zip(temperatures, curves, strict=True)
    ]
    return start, _backstresses(temperatures, np.array(fits))


def _stabilized(card: Card, count: int) -> tuple[Curve, tuple[Backstress, ...]]:
    """The rising branch of a stable loop, whose two ends average to the radius.

    Several strain ranges give the mean of their parameters.
    """
    rows = table(card, 1, 3)
    temperatures, radii, fits = np.unique(rows[:, 3]), [], []
    for temperature in temperatures:
        own = rows[rows[:, 3] == temperature]
        loops = [Curve(*own[own[:, 2] == span, 1::-1].T) for span in np.unique(own[:, 2])]
        found = []
        for loop in loops:
            rising = np.r_[loop.x[0] == 0, len(loop.x) > 1, np.diff(loop.x) > 0]
            require(card, rising, "plastic strains must rise from 0 in each cycle")
            radius = np.full(len(loop.x), loop.y[[0, -1]].mean())
            require(card, radius > 0, "a cycle's first and last stress must add up to above 0")
            found.append((radius[0], _fit(card, loop, radius, count, cycle=True)))
        radii.append(np.mean([radius for radius, _ in found]))
        fits.append(np.mean([fit for _, fit in found], axis=0))
    return Curve.through(temperatures, radii), _backstresses(temperatures, np.array(fits))


def _fit(card: Card, test: Curve, radius: Floats, count: int, *, cycle: bool) -> Floats:
    parameters, misfits = fit_backstresses(test.x, test.y - radius, count, cycle=cycle)
    if abs(misfits[worst := abs(misfits).argmax()]) > _WORST_FIT * abs(test.y).max():
        raise card.place.error(
            f"Abaqus fits backstresses to this HARDENING=COMBINED table, and the best fit with "
            f"{count} misses its stress {test.y[worst]:g} by {abs(misfits[worst]):.3g}, so the law "
            "is in doubt. Give C and gamma by DATA TYPE=PARAMETERS; Abaqus prints its own in the "
            ".dat file."
        )
    return parameters


def _backstresses(temperatures: Floats, fits: Floats) -> tuple[Backstress, ...]:
    """From (temperatures, 2, backstresses). Where C is zero, gamma is that of the neighbours."""
    return tuple(
        Backstress(
            Curve(temperatures, moduli), Curve(temperatures[moduli > 0], recalls[moduli > 0])
        )
        for moduli, recalls in fits.T
        if moduli.any()
    )

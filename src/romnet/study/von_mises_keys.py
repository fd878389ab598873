"""The keys of the default law: elasticity, von Mises plasticity and Norton creep."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError, suggestion
from romnet.fem.curve import Curve, knots
from romnet.formats.tables import read_table
from romnet.materials.von_mises import Backstress, HardeningTable, Norton, Voce, VonMises
from romnet.study import schema
from romnet.study.coefficients import (
    ANY,
    NOT_NEGATIVE,
    POSITIVE,
    Bounds,
    Coefficients,
    rising,
    temperature_column,
)
from romnet.study.keys import Key

_STIFFNESS = replace(POSITIVE, remedy="It must be above 0: a solid needs stiffness.")
_POISSON = Bounds(-1, 0.5, "It must lie between -1 and 0.5 (about 0.3 for steel).")
_LAW_KEYS = {"voce": ("saturation", "rate"), "linear": ("modulus",)}


def build_von_mises(key: Key, keys: schema.Material, source: Coefficients) -> VonMises:
    young = source.optional("young_modulus", _STIFFNESS)
    poisson = source.optional("poisson_ratio", _POISSON)
    yield_stress = source.optional("yield_stress", NOT_NEGATIVE)
    if young is None or poisson is None:
        name = "young_modulus" if young is None else "poisson_ratio"
        raise (key / name).error(
            "is missing. Give a number, or the name of a column of the material's table."
            + suggestion(name, source.unread(numeric=True))
        )
    law = VonMises(young_modulus=young, poisson_ratio=poisson, yield_stress=yield_stress)
    for index, term in enumerate(keys.backstresses):
        place = key / "backstresses" / index
        curves = [source.curve(place / name, value, NOT_NEGATIVE) for name, value in term]
        law = replace(law, backstresses=(*law.backstresses, Backstress(*curves)))
    if keys.norton:
        curves = [source.curve(key / "norton" / n, value, POSITIVE) for n, value in keys.norton]
        law = replace(law, norton=Norton(*curves))
    for index, hardening in enumerate(keys.hardening):
        place = key / "hardening" / index if len(keys.hardening) > 1 else key / "hardening"
        if hardening.law in (earlier.law for earlier in keys.hardening[:index]):
            raise (place / "law").error("comes twice. Give each law once.", hardening.law)
        law = _hardened(place, hardening, law, source)
    return law


def _hardened(key: Key, keys: schema.Hardening, law: VonMises, source: Coefficients) -> VonMises:
    if keys.law == "tabulated":
        return _tabulated(key, keys, law, source)
    key.only(keys, ("law", *_LAW_KEYS[keys.law]), f'law = "{keys.law}"')

    def curve(name: str, bounds: Bounds) -> Curve:
        if (value := getattr(keys, name)) is None:
            raise (key / name).error(f"is missing. The {keys.law} law needs it.")
        return source.curve(key / name, value, bounds)

    if keys.law == "linear":
        return replace(law, linear_hardening=curve("modulus", NOT_NEGATIVE))
    return replace(law, voce=Voce(curve("saturation", ANY), curve("rate", NOT_NEGATIVE)))


def _tabulated(key: Key, keys: schema.Hardening, law: VonMises, source: Coefficients) -> VonMises:
    if keys.table is not None:
        key.only(keys, ("law", "table", "sheet"), "a hardening table in a file")
        temperatures, strains, stress = _flow_curves_in_file(key / "table", keys, source)
    else:
        key.only(keys, ("law", "plastic_strain", "stress"), 'law = "tabulated"')
        if not keys.stress or len(keys.stress) != len(keys.plastic_strain or ()):
            raise key.error("needs `table`, or lists `plastic_strain` and `stress` of one length.")
        strains = np.array(keys.plastic_strain)
        if strains[0] != 0 or (np.diff(strains) <= 0).any():
            raise (key / "plastic_strain").error("must rise from 0.", keys.plastic_strain)
        curves = [source.curve(key / "stress" / i, s, POSITIVE) for i, s in enumerate(keys.stress)]
        temperatures = knots(*curves)
        stress = np.stack([curve(temperatures) for curve in curves], axis=1)
    first = Curve(temperatures, stress[:, 0])
    if (given := law.yield_stress) is not None:
        shared = np.clip(knots(first, given), source.coldest, source.hottest)
        for at in shared[~np.isclose(first(shared), given(shared), rtol=1e-3, atol=0)]:
            raise key.error(
                f"starts from the stress {first(at):g}, but yield_stress is {given(at):g}"
                f"{f' at {at:g} {source.unit}' if len(shared) > 1 else ''}. The table holds the "
                "whole flow stress: make them agree, or leave yield_stress out."
            )
    table = HardeningTable(temperatures, strains, stress - stress[:, :1])
    return replace(law, yield_stress=first, hardening_table=table)


def _flow_curves_in_file(
    key: Key, keys: schema.Hardening, source: Coefficients
) -> tuple[Floats, Floats, Floats]:
    """Temperatures, strains, and the flow stress on their grid. Each curve has its own strains."""
    path = key.existing_file(keys.table or "")
    with key.blamed():
        table = read_table(path, keys.sheet)
        strain, stress = table.column("plastic_strain"), table.column("stress")
        for name in ("plastic_strain", "stress"):
            source.check_unit(table, table.find(name) or 0)
        column = temperature_column(table, source.unit)
        temperature = np.zeros(len(strain)) if column is None else table.column(column)
        temperatures, strains = np.unique(temperature), np.unique(strain)
        if len(temperatures) * len(strains) > 10**7:
            raise InputError(f"{path}: its temperatures times its strains pass 1e7. Thin it out.")
        curves = []
        for level in temperatures:
            rows = rising(table, np.flatnonzero(temperature == level), strain, "plastic strain")
            for row in rows[(stress[rows] <= 0) | (strain[rows[0]] != 0)]:
                raise InputError(
                    f"{path}, line {table.lines[row]} has the stress {stress[row]:g} at the "
                    f"plastic strain {strain[row]:g}. Start each curve at the strain 0 with the "
                    "yield stress, and keep it above 0."
                )
            curves.append(np.interp(strains, strain[rows], stress[rows]))
    source.narrow(temperatures)
    return temperatures, strains, np.array(curves)


def check_flow_stress(key: Key, law: VonMises) -> None:
    """Refuse coefficients that are each in range, but do not fit together."""
    hardens = law.voce or law.linear_hardening or law.backstresses
    limit = law.yield_stress
    if limit is None:
        if hardens and law.norton is None:
            raise (key / "yield_stress").error("is missing, and hardening needs it. Add it.")
        return
    if limit.y.min() == 0 and law.norton is None:
        raise (key / "yield_stress").error(
            f"is 0{f' at {limit.x[limit.y.argmin()]:g}' if len(limit.x) > 1 else ''}: the material "
            "would carry no stress. Give a value above 0, or none for an elastic material."
        )
    if (beyond := limit.y > 0.2 * law.young_modulus(limit.x)).any():
        raise (key / "yield_stress").error(
            f"is {limit.y[beyond][0]:g}, over a fifth of young_modulus and beyond small strains. "
            "Give both in the same unit (210 GPa is 210000 MPa)."
        )
    if (voce := law.voce) is not None:
        grid = np.hstack([limit.x, voce.saturation.x])
        if (lowest := (limit(grid) + voce.saturation(grid)).min()) < 0:
            raise (key / "hardening" / "saturation").error(
                f"softens the flow stress to {lowest:g}. Keep it above minus the yield stress."
            )

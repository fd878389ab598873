"""The `[materials]` of a study."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.fem.mesh import Mesh
from romnet.formats.tables import plain_name, read_table
from romnet.materials.law import LAWS, Law, law_named
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import Backstress, HardeningTable, Norton, Voce, VonMises
from romnet.study import schema, sets
from romnet.study.coefficients import (
    ANY,
    NOT_NEGATIVE,
    POSITIVE,
    Bounds,
    Coefficients,
    rising,
    temperature_column,
)
from romnet.study.keys import Key, listing, suggestion

_BOUNDS = {
    "young_modulus": replace(POSITIVE, remedy="It must be above 0: a solid needs stiffness."),
    "poisson_ratio": Bounds(-1, 0.5, "It must lie between -1 and 0.5 (about 0.3 for steel)."),
    "density": POSITIVE,
    "expansion": Bounds(-1e-2, 1e-2, "Write it as strain per degree, such as 1.2e-5 for steel."),
    "yield_stress": NOT_NEGATIVE,
}
_ELONGATION = Bounds(-0.5, 0.5, "Write it as a plain strain, such as 0.008, not in percent.")
_ANY_LAW = (
    *("law", "region", "table", "sheet", "unused_columns", "density", "failure_strain"),
    *("expansion", "expansion_kind", "expansion_datum"),
)
_LAW_KEYS = {"voce": ("saturation", "rate"), "linear": ("modulus",)}


def assign_regions(mesh: Mesh, key: Key, materials: dict[str, schema.Material]) -> Ints:
    """The material of each element."""
    if not materials:
        raise key.error("is missing. Add a table such as [materials.steel].")
    owner = np.full(len(mesh.element_ids), -1)
    for index, (name, keys) in enumerate(materials.items()):
        if keys.region is None and len(materials) > 1:
            raise (key / name / "region").error(
                "is missing. With several materials, each needs it."
            )
        region = sets.elements(mesh, key / name / "region", keys.region)
        if len(taken := region[owner[region] >= 0]):
            raise (key / name / "region").error(
                f"overlaps the region of {list(materials)[owner[taken[0]]]!r} in "
                f"{_elements(mesh, taken)}. Give each element one material.",
                keys.region,
            )
        owner[region] = index
    if len(bare := np.flatnonzero(owner < 0)):
        raise key.error(f"gives no material to {_elements(mesh, bare)}. Add them to a region.")
    return owner


def _elements(mesh: Mesh, indices: Ints) -> str:
    shares = {
        n: np.isin(rows, indices).mean() for n, rows in mesh.element_sets.items() if len(rows)
    }
    names = [repr(name) for name, share in shares.items() if share == max(shares.values()) > 0]
    inside = f" of the set {listing(names, 5)}" if names else ""
    return f"{len(indices)} elements{inside}, such as element {mesh.element_ids[indices[0]]}"


def build_material(
    key: Key, name: str, keys: schema.Material, unit: str, initial: Floats
) -> Material:
    """`initial` holds the initial temperatures of the material's nodes."""
    source = Coefficients(key, keys.table, keys.sheet, unit)
    ignored = {plain_name(column) for column in keys.unused_columns}
    curves: dict[str, Curve] = {}
    for coefficient, bounds in _BOUNDS.items():
        value = getattr(keys, coefficient)
        if keys.law and coefficient not in _ANY_LAW:
            continue
        if value is None and coefficient not in ignored and source.has(coefficient):
            value = coefficient
        if coefficient == "expansion" and keys.expansion_kind == "elongation":
            bounds = _ELONGATION
        if value is not None:
            curves[coefficient] = source.curve(key / coefficient, value, bounds)
    law = _other_law(key, keys, source) if keys.law else _von_mises(key, keys, curves, source)
    material = Material(
        name=name,
        law=law,
        density=curves.get("density"),
        expansion=_expansion(key, keys, curves.get("expansion"), initial),
    )
    for column in keys.unused_columns:
        if plain_name(column) not in map(plain_name, source.unread()):
            raise (key / "unused_columns").error(
                f"has {column!r}, which is no unread column of the table. Remove it."
                + suggestion(column, source.unread())
            )
    _check_unused(key, material, [n for n in source.unused() if plain_name(n) not in ignored])
    if isinstance(law, VonMises):
        _check_flow(key, law)
    return replace(material, coldest=source.coldest, hottest=source.hottest)


def _other_law(key: Key, keys: schema.Material, source: Coefficients) -> Law:
    """`law = { name = ..., coefficient = ... }`, with the coefficients that its class declares."""
    key.only(keys, _ANY_LAW, "a material with a `law`")
    given, key = dict(keys.law or {}), key / "law"
    others = [name for name in LAWS if name != "von_mises"]
    if (name := given.pop("name", None)) not in others:
        raise (key / "name").error(
            f"is not among the further laws ({listing(others) or 'there are none'}). For von "
            "Mises plasticity, leave out `law`.",
            name,
        )
    kind: Any = law_named(str(name))
    wanted = [field.name for field in fields(kind)]
    if set(given) != set(wanted):
        raise key.error(f"has {listing(given) or 'no coefficient'}. Give {listing(wanted)}.")
    bounds = {
        name: Bounds(low, high, f"It must lie between {low:g} and {high:g}.")
        for name, (low, high) in kind.bounds.items()
    }
    return kind(**{n: source.curve(key / n, given[n], bounds.get(n, POSITIVE)) for n in wanted})


def _von_mises(
    key: Key, keys: schema.Material, curves: dict[str, Curve], source: Coefficients
) -> VonMises:
    for name in "young_modulus", "poisson_ratio":
        if name not in curves:
            raise (key / name).error(
                "is missing. Give a number, or the name of a column of the material's table."
                + suggestion(name, source.unused())
            )
    law = VonMises(
        young_modulus=curves["young_modulus"],
        poisson_ratio=curves["poisson_ratio"],
        yield_stress=curves.get("yield_stress"),
        backstresses=tuple(
            Backstress(
                source.curve(key / "backstresses" / i / "modulus", term.modulus, NOT_NEGATIVE),
                source.curve(key / "backstresses" / i / "recall", term.recall, NOT_NEGATIVE),
            )
            for i, term in enumerate(keys.backstresses)
        ),
        norton=None
        if keys.norton is None
        else Norton(
            source.curve(key / "norton" / "drag", keys.norton.drag, POSITIVE),
            source.curve(key / "norton" / "exponent", keys.norton.exponent, POSITIVE),
        ),
    )
    for index, hardening in enumerate(keys.hardening):
        place = key / "hardening" / index if len(keys.hardening) > 1 else key / "hardening"
        if hardening.law in (earlier.law for earlier in keys.hardening[:index]):
            raise (place / "law").error("comes twice. Give each law once.", hardening.law)
        law = _hardened(place, hardening, law, source)
    return law


def _expansion(
    key: Key, keys: schema.Material, curve: Curve | None, initial: Floats
) -> Expansion | None:
    if curve is None:
        if keys.model_fields_set & {"expansion_kind", "expansion_datum"}:
            raise (key / "expansion").error("is missing. Give a number or a column.")
        return None
    kind, datum = keys.expansion_kind, keys.expansion_datum
    if kind != "secant" and datum is not None:
        raise (key / "expansion_datum").error(f"has no effect on {kind} data. Remove it.", datum)
    if kind == "elongation" and len(curve.x) == 1:
        raise (key / "expansion").error("is an elongation, which needs a column of the table.")
    if kind == "secant" and datum is None and np.ptp(initial) and np.ptp(curve.y):
        raise (key / "expansion_datum").error(
            "is missing. The initial temperature varies, so give the temperature from which "
            "the secant expansion was measured (often 20 C)."
        )
    return Expansion(kind, curve, float(initial[0]) if datum is None else datum)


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
        if (
            not keys.plastic_strain
            or not keys.stress
            or len(keys.stress) != len(keys.plastic_strain)
        ):
            raise key.error("needs `table`, or lists `plastic_strain` and `stress` of one length.")
        strains = np.array(keys.plastic_strain)
        if strains[0] != 0 or (np.diff(strains) <= 0).any():
            raise (key / "plastic_strain").error("must rise from 0.", keys.plastic_strain)
        curves = [source.curve(key / "stress" / i, s, POSITIVE) for i, s in enumerate(keys.stress)]
        temperatures = np.unique(np.hstack([c.x for c in curves if len(c.x) > 1] or [curves[0].x]))
        stress = np.stack([curve(temperatures) for curve in curves], axis=1)
    first = Curve(temperatures, stress[:, 0])
    if (given := law.yield_stress) is not None:
        grids = [curve.x for curve in (first, given) if len(curve.x) > 1] or [first.x]
        shared = np.clip(np.hstack(grids), source.coldest, source.hottest)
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


def _check_unused(key: Key, material: Material, unused: list[str]) -> None:
    """An unread column may be the yield stress or the expansion, under another name."""
    needed = {"yield_stress": material.law.yield_stress, "expansion": material.expansion}
    lacking = [name for name, found in needed.items() if found is None]
    if unused and lacking:
        raise key.error(
            f"has no {' or '.join(lacking)}, and nothing reads the column "
            f'{listing(map(repr, unused))} of its table. Write {lacking[0]} = "COLUMN", or list '
            "the column in unused_columns."
        )


def _check_flow(key: Key, law: VonMises) -> None:
    """What no single coefficient shows."""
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

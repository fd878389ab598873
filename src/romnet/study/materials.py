"""The `[materials]` of a study."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.tables import plain_name, read_table
from romnet.mechanics.curve import Curve
from romnet.mechanics.material import Backstress, Expansion, HardeningTable, Material, Norton, Voce
from romnet.mechanics.mesh import Mesh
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
        if value is None and coefficient not in ignored and source.has(coefficient):
            value = coefficient
        if coefficient == "expansion" and keys.expansion_kind == "elongation":
            bounds = _ELONGATION
        if value is not None:
            curves[coefficient] = source.curve(key / coefficient, value, bounds)
        elif coefficient in ("young_modulus", "poisson_ratio"):
            raise (key / coefficient).error(
                "is missing. Give a number, or the name of a column of the material's table."
                + suggestion(coefficient, source.unused())
            )
    material = Material(
        name=name,
        young_modulus=curves["young_modulus"],
        poisson_ratio=curves["poisson_ratio"],
        density=curves.get("density"),
        expansion=_expansion(key, keys, curves.get("expansion"), initial),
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
    for index, law in enumerate(keys.hardening):
        place = key / "hardening" / index if len(keys.hardening) > 1 else key / "hardening"
        if law.law in (earlier.law for earlier in keys.hardening[:index]):
            raise (place / "law").error("comes twice. Give each law once.", law.law)
        material = _hardened(place, law, material, source)
    for column in keys.unused_columns:
        if plain_name(column) not in map(plain_name, source.unread()):
            raise (key / "unused_columns").error(
                f"has {column!r}, which is no unread column of the table. Remove it."
                + suggestion(column, source.unread())
            )
    _check_whole(key, material, [n for n in source.unused() if plain_name(n) not in ignored])
    return replace(material, coldest=source.coldest, hottest=source.hottest)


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


def _hardened(
    key: Key, law: schema.Hardening, material: Material, source: Coefficients
) -> Material:
    if law.law == "tabulated":
        return _tabulated(key, law, material, source)
    key.only(law, ("law", *_LAW_KEYS[law.law]), f'law = "{law.law}"')

    def curve(name: str, bounds: Bounds) -> Curve:
        if (value := getattr(law, name)) is None:
            raise (key / name).error(f"is missing. The {law.law} law needs it.")
        return source.curve(key / name, value, bounds)

    if law.law == "linear":
        return replace(material, linear_hardening=curve("modulus", NOT_NEGATIVE))
    return replace(material, voce=Voce(curve("saturation", ANY), curve("rate", NOT_NEGATIVE)))


def _tabulated(
    key: Key, law: schema.Hardening, material: Material, source: Coefficients
) -> Material:
    if law.table is not None:
        key.only(law, ("law", "table", "sheet"), "a hardening table in a file")
        temperatures, strains, stress = _flow_curves_in_file(key / "table", law, source)
    else:
        key.only(law, ("law", "plastic_strain", "stress"), 'law = "tabulated"')
        if not law.plastic_strain or not law.stress or len(law.stress) != len(law.plastic_strain):
            raise key.error("needs `table`, or lists `plastic_strain` and `stress` of one length.")
        strains = np.array(law.plastic_strain)
        if strains[0] != 0 or (np.diff(strains) <= 0).any():
            raise (key / "plastic_strain").error("must rise from 0.", law.plastic_strain)
        curves = [source.curve(key / "stress" / i, s, POSITIVE) for i, s in enumerate(law.stress)]
        temperatures = np.unique(np.hstack([c.x for c in curves if len(c.x) > 1] or [curves[0].x]))
        stress = np.stack([curve(temperatures) for curve in curves], axis=1)
    first = Curve(temperatures, stress[:, 0])
    if (given := material.yield_stress) is not None:
        grids = [curve.x for curve in (first, given) if len(curve.x) > 1] or [first.x]
        shared = np.clip(np.hstack(grids), source.coldest, source.hottest)
        for at in shared[~np.isclose(first(shared), given(shared), rtol=1e-3, atol=0)]:
            raise key.error(
                f"starts from the stress {first(at):g}, but yield_stress is {given(at):g}"
                f"{f' at {at:g} {source.unit}' if len(shared) > 1 else ''}. The table holds the "
                "whole flow stress: make them agree, or leave yield_stress out."
            )
    table = HardeningTable(temperatures, strains, stress - stress[:, :1])
    return replace(material, yield_stress=first, hardening_table=table)


def _flow_curves_in_file(
    key: Key, law: schema.Hardening, source: Coefficients
) -> tuple[Floats, Floats, Floats]:
    """Temperatures, strains, and the flow stress on their grid. Each curve has its own strains."""
    path = key.existing_file(law.table or "")
    with key.blamed():
        table = read_table(path, law.sheet)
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


def _check_whole(key: Key, material: Material, unused: list[str]) -> None:
    """What no single coefficient shows."""
    lacking = [name for name in ("yield_stress", "expansion") if getattr(material, name) is None]
    if unused and lacking:
        raise key.error(
            f"has no {' or '.join(lacking)}, and nothing reads the column "
            f'{listing(map(repr, unused))} of its table. Write {lacking[0]} = "COLUMN", or list '
            "the column in unused_columns."
        )
    hardens = material.voce or material.linear_hardening or material.backstresses
    limit = material.yield_stress
    if limit is None:
        if hardens and material.norton is None:
            raise (key / "yield_stress").error("is missing, and hardening needs it. Add it.")
        return
    if limit.y.min() == 0 and material.norton is None:
        raise (key / "yield_stress").error(
            f"is 0{f' at {limit.x[limit.y.argmin()]:g}' if len(limit.x) > 1 else ''}: the material "
            "would carry no stress. Give a value above 0, or none for an elastic material."
        )
    if (beyond := limit.y > 0.2 * material.young_modulus(limit.x)).any():
        raise (key / "yield_stress").error(
            f"is {limit.y[beyond][0]:g}, over a fifth of young_modulus and beyond small strains. "
            "Give both in the same unit (210 GPa is 210000 MPa)."
        )
    if (voce := material.voce) is not None:
        grid = np.hstack([limit.x, voce.saturation.x])
        if (lowest := (limit(grid) + voce.saturation(grid)).min()) < 0:
            raise (key / "hardening" / "saturation").error(
                f"softens the flow stress to {lowest:g}. Keep it above minus the yield stress."
            )

"""One of a study's `[materials]`: its law, density and thermal expansion."""

from dataclasses import fields
from typing import Any

import numpy as np

from romnet.arrays import Floats
from romnet.errors import suggestion
from romnet.fem.curve import Curve
from romnet.formats.tables import plain_name
from romnet.materials.law import LAWS, Law, law_named
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import VonMises
from romnet.study import schema
from romnet.study.coefficients import POSITIVE, Bounds, Coefficients
from romnet.study.keys import Key, alternatives, listing
from romnet.study.von_mises_keys import build_von_mises, check_flow_stress

_EXPANSION = Bounds(-1e-2, 1e-2, "Write it as strain per degree, such as 1.2e-5 for steel.")
_ELONGATION = Bounds(-0.5, 0.5, "Write it as a plain strain, such as 0.008, not in percent.")
_ANY_LAW = (
    *("law", "region", "table", "sheet", "unused_columns", "density", "failure_strain"),
    *("expansion", "expansion_kind", "expansion_datum"),
)


def build_material(
    key: Key, name: str, keys: schema.Material, unit: str, initial: Floats
) -> Material:
    """`initial` holds the initial temperatures of the material's nodes."""
    source = Coefficients(key, keys, unit)
    density = source.optional("density", POSITIVE)
    bounds = _ELONGATION if keys.expansion_kind == "elongation" else _EXPANSION
    curve = source.optional("expansion", bounds)
    law = (build_von_mises if keys.law is None else _registered_law)(key, keys, source)
    expansion = _expansion(key, keys, curve, initial)
    _check_unread(key, keys, source, law, expansion)
    if isinstance(law, VonMises):
        check_flow_stress(key, law)
    return Material(
        name=name,
        law=law,
        expansion=expansion,
        density=density,
        coldest=source.coldest,
        hottest=source.hottest,
    )


def _registered_law(key: Key, keys: schema.Material, source: Coefficients) -> Law:
    """`law = { name = ..., coefficient = ... }`, with the coefficients that its class declares."""
    key.only(keys, _ANY_LAW, "`law`, which holds all the law's coefficients")
    given, key = dict(keys.law or {}), key / "law"
    name, others = given.pop("name", None), [name for name in LAWS if name != "von_mises"]
    if name not in others:
        fault = "is missing" if name is None else "is not one of the other laws"
        known = alternatives(str(name or ""), others, "The other laws are")
        raise (key / "name").error(f"{fault}.{known} For von Mises, leave out `law`.", name)
    kind: Any = law_named(str(name))
    wanted = [field.name for field in fields(kind)]
    if (extra := next((one for one in given if one not in wanted), None)) is not None:
        known = alternatives(extra, wanted, f"The coefficients of {name} are")
        raise (key / extra).error(f"is an unknown key.{known}", given[extra])
    curves = {}
    for coefficient in wanted:
        if coefficient not in given:
            raise (key / coefficient).error(
                f"is missing. The {name} law needs it: give a number, or the name of a column of "
                "the material's table."
            )
        low, high = kind.bounds.get(coefficient, (0, np.inf))
        rule = f"be above {low:g}" if high == np.inf else f"lie between {low:g} and {high:g}"
        bounds = Bounds(low, high, f"It must {rule}.")
        curves[coefficient] = source.curve(key / coefficient, given[coefficient], bounds)
    return kind(**curves)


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


def _check_unread(
    key: Key, keys: schema.Material, source: Coefficients, law: Law, expansion: Expansion | None
) -> None:
    """An unread column may be the yield stress or the expansion, under another name."""
    for column in keys.unused_columns:
        if plain_name(column) not in map(plain_name, source.unread()):
            raise (key / "unused_columns").error(
                f"has {column!r}, which is no unread column of the table. Remove it."
                + suggestion(column, source.unread())
            )
    unused = [n for n in source.unread(numeric=True) if plain_name(n) not in source.ignored]
    lacking = ["yield_stress"] if keys.law is None and law.yield_stress is None else []
    lacking += ["expansion"] if expansion is None else []
    if unused and lacking:
        raise key.error(
            f"has no {' or '.join(lacking)}, and nothing reads the column "
            f'{listing(map(repr, unused))} of its table. Write {lacking[0]} = "COLUMN", or list '
            "the column in unused_columns."
        )

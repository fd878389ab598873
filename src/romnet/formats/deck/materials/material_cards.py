"""The materials and sections of a deck."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.formats.deck.cards import Card, key
from romnet.formats.deck.materials.hardening import with_plasticity
from romnet.formats.deck.materials.property_tables import columns, require, tabulated
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.materials.material import Expansion, Material
from romnet.materials.von_mises import Norton, VonMises

_LAWS = ("ELASTIC", "PLASTIC", "CYCLICHARDENING", "CREEP", "EXPANSION", "DENSITY")
Laws = dict[str, Card]


def read_materials(model: ModelData) -> tuple[tuple[Material, ...], Ints, float]:
    """The materials in use, the one of each element, and the m of their creep, A s^n t^m."""
    defined = _gather(model)
    used: dict[str, int] = {}
    assigned = np.full(len(model.mesh.element_ids), -1)
    for scope, card in model.each("SOLIDSECTION"):
        if (name := key(card.required("MATERIAL"))) not in defined:
            known = [laws["MATERIAL"].options["NAME"] for laws in defined.values()]
            raise card.place.unknown("material", card.options["MATERIAL"], known)
        elements = model.elements.find(scope.name, card.required("ELSET"), card.place)
        assigned[elements] = used.setdefault(name, len(used))
    if len(bare := model.mesh.element_ids[assigned < 0]):
        raise InputError(
            f"{model.path}: {len(bare)} elements, such as {bare[0]}, have no material. "
            "Give them a *SOLID SECTION."
        )
    creeps = [defined[name]["CREEP"] for name in used if "CREEP" in defined[name]]
    materials = tuple(_material(defined[name], model.for_abaqus) for name in used)
    for name in used:
        _refuse_abaqus_creep(model, defined[name])
    power = float(creeps[0].numbers(2, 4)[0, 2]) if creeps else 0.0
    for card in creeps:
        if (card.numbers(2, 4)[:, 2] != power).any() or power <= -1:
            raise card.place.error(
                "romnet needs one time exponent m, above -1, for all temperatures and materials."
            )
    return materials, assigned, power


def _refuse_abaqus_creep(model: ModelData, laws: Laws) -> None:
    """romnet has CalculiX's creep law. Abaqus reads the same card as another law."""
    if not (card := laws.get("CREEP")):
        return
    law = card.choice("LAW", "STRAIN" if model.for_abaqus else "NORTON")
    exported = any("SHARE" in note.options for _, note in model.each("ROMNET"))
    if law != "NORTON" and "PLASTIC" in laws and not exported:  # 0.1.0 exported Norton as LAW=TIME
        raise card.place.error(
            "Abaqus creeps below the yield stress too, but with *PLASTIC romnet creeps only by "
            "the stress beyond it, as CalculiX does. Remove *PLASTIC, or write LAW=NORTON if "
            "that is what you mean."
        )
    if law == "STRAIN" and card.numbers(2, 4)[:, 2].any():
        raise card.place.error(
            "romnet lacks strain-hardening creep, Abaqus's default law, unless m is 0. "
            "For time hardening, A s^n t^m, write LAW=TIME."
        )


def _gather(model: ModelData) -> dict[str, Laws]:
    defined: dict[str, Laws] = {}
    laws: Laws | None = None
    for _, card in model.each("MATERIAL", "ROMNET", *_LAWS):
        if card.keyword == "MATERIAL":
            if key(name := card.required("NAME")) in defined:
                raise card.place.error(f"the material {name} is defined twice. Rename one.")
            laws = defined[key(name)] = {}
        elif "SHARE" in card.options:
            continue
        if laws is None or card.keyword in laws:
            raise card.place.error(f"*{card.title} needs a *MATERIAL of its own above it.")
        laws[card.keyword] = card
    return defined


def _material(laws: Laws, for_abaqus: bool) -> Material:
    name = laws["MATERIAL"].options["NAME"]
    if "ELASTIC" not in laws:
        raise laws["MATERIAL"].place.error(f"the material {name} has no *ELASTIC. Add one.")
    young, poisson = columns(laws["ELASTIC"], 1, 2)
    require(laws["ELASTIC"], young.y > 0, "Young's modulus must be above 0")
    inside = (poisson.y > -1) & (poisson.y < 0.5)
    require(laws["ELASTIC"], inside, "Poisson's ratio must lie between -1 and 0.5")
    law = VonMises(young_modulus=young, poisson_ratio=poisson)
    density = expansion = strain = None
    if card := laws.get("DENSITY"):
        (density,) = columns(card, 1, 1)
        require(card, density.y >= 0, "the density must not be negative")
    if card := laws.get("EXPANSION"):
        expansion = Expansion("secant", columns(card, 1, 1)[0], card.number("ZERO"))
    law = with_plasticity(law, laws.get("PLASTIC"), laws.get("CYCLICHARDENING"), for_abaqus)
    if card := laws.get("CREEP"):
        law = replace(law, norton=_norton(card))
    if card := laws.get("ROMNET"):
        strain = card.place.number(card.required("FAILURESTRAIN"))
        require(card, strain > 0, "the failure strain must be above 0")
    tables = young, law.yield_stress, expansion and expansion.curve, law.norton and law.norton.drag
    spans = [curve.x for curve in tables if curve and len(curve.x) > 1]
    return Material(
        name=name,
        law=law,
        expansion=expansion,
        density=density,
        failure_strain=strain,
        coldest=max((float(x[0]) for x in spans), default=-np.inf),
        hottest=min((float(x[-1]) for x in spans), default=np.inf),
    )


def _norton(card: Card) -> Norton:
    """A deck is linear in A and n, romnet in the drag A^(-1/n). Added temperatures bridge that."""
    factor, exponent, _ = columns(card, 2, 3)
    require(card, (factor.y > 0) & (exponent.y >= 1), "A must be above 0 and n at least 1")
    drag = tabulated(lambda t: factor(t) ** (-1 / exponent(t)), factor.x, 1e-3 / exponent.y.max())
    return Norton(drag, exponent)

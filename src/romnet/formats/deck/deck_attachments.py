"""The joints, supports, loads and masses of a deck that serves only as the mesh of a study."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.formats.attachments import ELEMENT_REMEDY, TIE_REMEDY, Attachments, Joint, bridging
from romnet.formats.deck.cards import Card, key, read_cards
from romnet.formats.deck.keywords import unsupported
from romnet.formats.deck.mesh.assembly import Scope
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.mesh.listings import other_elements, solid_kind
from romnet.formats.deck.mesh.tie_cards import close_gaps, read_tie
from romnet.formats.deck.steps.support_cards import read_directions, read_equation

_JOINTS = "TIE", "CONTACTPAIR", "EQUATION"
_REMEDIES = {
    keyword: remedy
    for keywords, remedy in {
        """mpc, rigid body, coupling, kinematic coupling, distributing coupling, embedded element,
        shell to solid coupling, fastener""": "Replace it by *EQUATION or *TIE cards, or by the "
        "study's own constraints, supports and loads",
        "contact": f"{TIE_REMEDY}, and delete this card",
        "pre-tension section": "Delete it, and shorten the bolt by its thermal expansion",
        "model change": "Delete it, and keep in the mesh only the elements that carry load",
        """foundation, spring, gap, gasket section, cohesive section, connector section, joint,
        shell section, shell general section, membrane section, beam section, beam general section,
        frame section, rebar, user element, matrix assemble,
        substructure property""": ELEMENT_REMEDY,
    }.items()
    for keyword in key(keywords).split(",")
}
_MASSES = "MASS", "NONSTRUCTURALMASS"
_LOADS = "CLOAD", "DLOAD", "DSLOAD"
_NO_STIFFNESS = "MASS", "ROTARYI", "DASHPOT", "HEATCAP", "SFM", "DCOUP"  # TYPE prefixes
_TEMPERATURE = "0", "11"  # the unknowns of a thermal deck's *BOUNDARY


def deck_attachments(path: Path) -> Attachments:
    cards, found = read_cards(path), Attachments()
    found.masses.extend(card.label for card in cards if card.keyword in _MASSES)
    found.loads.extend(dict.fromkeys(f"*{c.keyword}" for c in cards if c.keyword in _LOADS))
    found.joints.extend(
        Joint(card.label, remedy=_REMEDIES[card.keyword])
        for card in cards
        if card.keyword in _REMEDIES
    )
    others = [card for card in cards if card.keyword == "ELEMENT" and not solid_kind(card)]
    if not others and not any(c.keyword in (*_JOINTS, "BOUNDARY") for c in cards):
        return found
    close_gaps(model := ModelData(path, cards))
    for scope, card in model.each(*_JOINTS):
        sides = [] if card.keyword == "EQUATION" else _sides(model, scope, card)
        if card.keyword == "CONTACTPAIR":
            remedy = f"{TIE_REMEDY}; if they never touch, delete this card"
            found.joints.append(Joint(card.label, remedy=remedy, sides=sides))
        elif unknown := next(unsupported(card), None):
            remedy = "Remove that parameter, or write the joint in the study and delete this card"
            found.joints.append(Joint(f"{unknown[1]} at {card.place}", remedy=remedy, sides=sides))
        else:
            equations = partial(_equations, model, scope, card)
            found.joints.append(Joint(card.label, equations, sides=sides))
    found.joints.extend(_load_bearing_elements(model))
    for _, card in model.each("BOUNDARY"):
        for place, (target, *fields) in card.rows():
            if fields and fields[0] not in _TEMPERATURE:
                with suppress(InputError):  # the study's supports replace it anyway
                    nodes = model.nodes.find(model.scopes[-1].name, target, place)
                    name = card.label if target.isdecimal() else f"*BOUNDARY on {target}"
                    found.supports[name] = np.r_[found.supports.get(name, nodes[:0]), nodes]
    return found


def _equations(model: ModelData, scope: Scope, card: Card, held: Ints) -> list[Equations]:
    if card.keyword == "TIE":
        return list(read_tie(model, scope, card))
    return list(read_equation(model, scope, card, read_directions(model)))


def _sides(model: ModelData, scope: Scope, card: Card) -> list[tuple[Ints, Ints]]:
    """The nodes of each pair of surfaces; none if one is unknown, which the tie itself reports."""
    sides = []
    try:
        for place, fields in card.rows():
            first, second = (model.surface_nodes(scope.qualified(n), place) for n in fields[:2])
            sides.append((first, second))
    except ValueError:
        return []
    return sides


def _load_bearing_elements(model: ModelData) -> Iterator[Joint]:
    """Shells, beams and the like that carry load. Those that only mark faces or edges do not."""
    count = len(model.mesh.element_ids)
    for scope, card in model.each("SOLIDSECTION"):  # of trusses and plane elements
        with suppress(InputError):
            if (model.elements.find(scope.name, card.required("ELSET"), card.place) >= count).any():
                yield Joint(f"{card.label}, of elements that are no solids,", remedy=ELEMENT_REMEDY)
    cards, tables = [], []
    for scope, card in model.each("ELEMENT"):
        if not solid_kind(card) and not card.choice("TYPE").startswith(_NO_STIFFNESS):
            cards.append(card)
            tables.append(model.nodes.rows(scope.name, other_elements(card)[:, 1:]))
    if not sum(map(len, tables)):
        return
    width = max(table.shape[1] for table in tables)
    padded = [np.pad(t, ((0, 0), (0, width - t.shape[1])), constant_values=-1) for t in tables]
    joining = np.split(bridging(model.mesh, np.vstack(padded)), np.cumsum([len(t) for t in tables]))
    for card, own in zip(cards, joining, strict=False):
        if own.any():
            name = f"*ELEMENT, TYPE={card.choice('TYPE')} at {card.place}"
            yield Joint(name, remedy=ELEMENT_REMEDY)

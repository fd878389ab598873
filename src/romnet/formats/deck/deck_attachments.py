"""Sorts the cards that join, hold or load the solids of a deck which serves as a mesh."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.formats.attachments import (
    ELEMENT_REMEDY,
    TIE_REMEDY,
    Attachments,
    Joint,
    bridging,
)
from romnet.formats.deck.cards import Card, key, read_cards
from romnet.formats.deck.keywords import lacking
from romnet.formats.deck.mesh.assembly import TrainingRange
from romnet.formats.deck.mesh.deck_mesh import Model
from romnet.formats.deck.mesh.listings import other_elements, solid_kind
from romnet.formats.deck.mesh.tie_cards import close_gaps
from romnet.formats.deck.steps.support_cards import read_directions, read_equations

_HONOURED = "TIE", "EQUATION"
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
_NO_STIFFNESS = "MASS", "ROTARYI", "DASHPOT", "HEATCAP", "SFM", "DCOUP"  # types that start so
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
    if not others and not any(c.keyword in (*_HONOURED, "CONTACTPAIR", "BOUNDARY") for c in cards):
        return found
    close_gaps(model := Model(path, cards))
    for scope, card in model.each("TIE", "CONTACTPAIR", "EQUATION"):
        sides = [] if card.keyword == "EQUATION" else _sides(model, scope, card)
        if card.keyword in _HONOURED and (unknown := next(lacking([card]), None)):
            remedy = "Remove that parameter, or write the joint in the study and delete this card"
            found.joints.append(Joint(f"{unknown[1]} at {card.place}", remedy=remedy, sides=sides))
        elif card.keyword in _HONOURED:
            equations = partial(_equations, model, scope, card)
            found.joints.append(Joint(card.label, equations, sides=sides))
        else:
            remedy = f"{TIE_REMEDY}; if they never touch, delete this card"
            found.joints.append(Joint(card.label, remedy=remedy, sides=sides))
    found.joints.extend(_structural(model))
    for _, card in model.each("BOUNDARY"):
        for place, (target, *fields) in card.rows():
            if fields and fields[0] not in _TEMPERATURE:
                with suppress(InputError):  # a support that the study replaces need not be sound
                    nodes = model.nodes.find(model.scopes[-1].name, target, place)
                    name = card.label if target.isdecimal() else f"*BOUNDARY on {target}"
                    found.supports[name] = np.r_[found.supports.get(name, nodes[:0]), nodes]
    return found


def _equations(model: Model, scope: TrainingRange, card: Card, held: Ints) -> tuple[Equations, ...]:
    """Those of one card."""
    alone = copy.copy(model)
    alone.scopes = [
        replace(
            one,
            cards=[
                c for c in one.cards if c.keyword not in _HONOURED or (c is card and one is scope)
            ],
        )
        for one in model.scopes
    ]
    directions = read_directions(model) if card.keyword == "EQUATION" else np.empty((0, 3))
    return read_equations(alone, directions)


def _sides(model: Model, scope: TrainingRange, card: Card) -> list[tuple[Ints, Ints]]:
    """The nodes of each pair of surfaces; none if one is unknown, which the tie itself reports."""
    sides = []
    try:
        for place, fields in card.rows():
            first, second = (model.surface_nodes(scope.qualified(n), place) for n in fields[:2])
            sides.append((first, second))
    except ValueError:
        return []
    return sides


def _structural(model: Model) -> Iterator[Joint]:
    """Elements that are no solids and carry load. Meshers also write them to mark faces."""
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

"""Parts and their instances: the cards of each body, and coordinate systems."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads `spatial` only when it is used

from romnet.arrays import Floats
from romnet.formats.deck.cards import Card, Place, key

GLOBAL_SYSTEM: tuple[Floats, Floats] = np.zeros(3), np.eye(3)  # the origin and the axes


@dataclass(eq=False)
class Scope:
    """An instance or, with no name, the rest of the deck. It has its own numbers and names."""

    name: str
    cards: list[Card]
    shift: Floats
    rotation: Floats

    def qualified(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name

    def placed(self, xyz: Floats) -> Floats:
        return xyz @ self.rotation.T + self.shift


def split_scopes(cards: list[Card]) -> list[Scope]:
    """The instances in their order, then the rest."""
    parts: dict[str, list[Card]] = {}
    instances: dict[str, Scope] = {}
    rest = Scope("", [], *GLOBAL_SYSTEM)
    current, opened = rest.cards, None
    for card in cards:
        if card.keyword in ("PART", "INSTANCE"):
            if opened:
                break
            opened, name = card, card.required("NAME")
            if key(name) in (parts if card.keyword == "PART" else instances):
                raise card.place.error(f"the name {name} is taken. Choose another.")
            if card.keyword == "PART":
                current = parts[key(name)] = []
            elif (part := key(card.required("PART"))) in parts:
                current = list(parts[part])
                instances[key(name)] = Scope(name, current, *_placement(card))
            else:
                raise card.place.error(f"no *PART above is named {card.options['PART']}.")
        elif card.keyword in ("ENDPART", "ENDINSTANCE"):
            current, opened = rest.cards, None
        else:
            current.append(card)
    if opened:
        raise opened.place.error(f"*{opened.title} is not closed. Add *END {opened.keyword}.")
    if not instances:  # parts with no assembly, as some meshers write them and CalculiX reads them
        rest.cards[:0] = [card for part in parts.values() for card in part]
    return [*instances.values(), rest]


def _placement(card: Card) -> tuple[Floats, Floats]:
    """A translation, then a turn in degrees about the line through two points."""
    rows = card.numbers(1, 7)
    if len(rows) > 2 or rows[:1, 3:].any():
        raise card.place.error("*INSTANCE takes a line of 3 numbers, then one of 7.")
    shift = rows[0, :3] if len(rows) else np.zeros(3)
    if len(rows) < 2 or rows[1, 6] == 0:
        return shift, np.eye(3)
    start, axis = rows[1, :3], unit(rows[1, 3:6] - rows[1, :3], card.place)
    rotation = scipy.spatial.transform.Rotation.from_rotvec(axis * rows[1, 6], degrees=True)
    return rotation.as_matrix() @ (shift - start) + start, rotation.as_matrix()


def coordinate_system(card: Card) -> tuple[Floats, Floats]:
    """The origin and axes in which the nodes after a *SYSTEM are given."""
    rows = card.numbers(1, 6)
    origin = rows[0, :3] if len(rows) else np.zeros(3)
    if not len(rows) or len(next(card.rows())[1]) <= 3:
        return origin, np.eye(3)
    x = rows[0, 3:] - origin
    if len(rows) > 1:
        return origin, axes(x, rows[1, :3] - origin, card.place)
    return origin, axes(x * [1, 1, 0], np.cross([0, 0, 1], x), card.place)


def two_points(card: Card) -> Floats:
    if len(rows := card.numbers(4, 6)) != 1:
        raise card.place.error(f"*{card.title} takes one line with two points, 6 numbers.")
    return rows.reshape(2, 3)


def unit(vector: Floats, place: Place) -> Floats:
    if not (length := np.linalg.norm(vector)) > 0:
        raise place.error("these numbers give no direction. Check the points or the vector.")
    return vector / length


def axes(x: Floats, in_plane: Floats, place: Place) -> Floats:
    """Three unit vectors as rows: the first along `x`, the second towards `in_plane`."""
    x, z = unit(x, place), unit(np.cross(x, in_plane), place)
    return np.array([x, np.cross(z, x), z])

"""The data of *NODE and *ELEMENT cards."""

import re

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.fem.mesh import Integration
from romnet.formats.deck.cards import LARGEST_NUMBER, Card, key
from romnet.formats.deck.mesh.lookup import EMPTY

_KINDS = {4: "tet4", 10: "tet10", 8: "hex8", 20: "hex20", 6: "wedge6", 15: "wedge15"}
_SOLID = re.compile(r"(?:C|DC|DCC|AC|F)3D(\d+)([A-UW-Z]*)")
_OTHER_SOLID = re.compile(r"C3D|DC3D|SC[68]|CSS8|COH3D|GK3D")


def node_numbers(card: Card, table: Floats) -> Ints:
    ids = table[:, 0]
    if (bad := (ids % 1 != 0) | (ids < 0) | (ids > LARGEST_NUMBER)).any():
        raise card.place_of(int(bad.argmax())).error(
            f"{ids[bad][0]:g} is not a node number. Start the line with a whole number."
        )
    normal = np.linalg.norm(table[:, 4:], axis=1)
    if (bad := (normal != 0) & (abs(normal - 1) > 0.01)).any():
        raise card.place_of(int(bad.argmax())).error(
            "a node takes a number and 3 coordinates. Use decimal points, not decimal commas."
        )
    return ids.astype(np.int64)


def solid_kind(card: Card) -> tuple[str, Integration] | None:
    """None for shells, beams and the like, which are no part of the mesh."""
    name = key(card.required("TYPE"))
    if (match := _SOLID.fullmatch(name)) and (size := int(match[1])) in _KINDS:
        if size == 20 and not match[2].startswith("H"):  # C3D20H gets the rule that never locks
            return "hex20", "reduced" if match[2].startswith("R") else "full"
        return _KINDS[size], "default"
    if _OTHER_SOLID.match(name):
        raise card.place.error(
            f"romnet lacks the element {name}. Mesh with C3D4, C3D6, C3D8, C3D10, C3D15 or C3D20."
        )
    return None


def connectivity(card: Card, size: int) -> Ints:
    """(elements, 1 + size). An element may run over several lines, but starts on its own."""
    if (values := card.integers()) is None:
        lines = [[*map(place.whole, filter(None, fields)), -1] for place, fields in card.rows()]
        values = np.concatenate([EMPTY, *lines])
    (ends,) = np.nonzero(values < 0)
    ends = ends - np.arange(len(ends))  # how many numbers there are up to the end of each line
    ends = ends[np.diff(ends, prepend=0) > 0]
    wrong = (ends - 1) // (size + 1) != np.r_[0, ends][:-1] // (size + 1)
    wrong[-1:] |= ends[-1:] % (size + 1) != 0
    if wrong.any():
        raise card.place_of(int(wrong.argmax())).error(
            f"a {card.choice('TYPE')} element takes a number and {size} nodes. "
            "Check TYPE, this line and the one above."
        )
    return values[values >= 0].reshape(-1, size + 1)


def other_elements(card: Card) -> Ints:
    """(elements, 1 + most nodes), padded with -1. Elements that are not solids fit on a line."""
    rows = [[place.whole(word) for word in fields if word] for place, fields in card.rows()]
    width = max(map(len, rows), default=1)
    return np.array([row + [-1] * (width - len(row)) for row in rows], int).reshape(-1, width)


def made_unique(numbers: list[Ints], instances: list[int]) -> Ints:
    """If any number repeats, add to each its instance's index times the next power of ten."""
    ids = np.concatenate(numbers)
    if np.diff(np.sort(ids)).all():
        return ids
    return ids + np.repeat(instances, [len(part) for part in numbers]) * 10 ** len(str(ids.max()))

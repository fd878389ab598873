"""Nastran's rigid elements, MPCs and permanent constraints, as equations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.links import Links, Members
from romnet.formats.meshes.bulk import Bulk, Fields
from romnet.formats.meshes.nastran_grids import Grids

LINKS = "RBE2", "RBE1", "RBAR", "RBAR1", "RJOINT", "RTRPLT", "RROD", "RBE3", "MPC"
_ALL = range(6)


@dataclass(frozen=True, eq=False)
class Constraint:
    """One SPC or SPC1 card."""

    name: str  # of its node set
    ranges: Ints  # (ranges, 2) the first and last numbers of its points
    components: bytes
    moves: bool  # whether it imposes a value other than 0

    @property
    def holds_displacement(self) -> bool:
        return bool(set(self.components) & set(b"123"))


def constraints(bulk: Bulk) -> Iterator[Constraint]:
    """Those that the case control selects, or all if it selects none."""
    selected = bulk.members("SPC", bulk.selected("SPC"))
    for card in ("SPC1", "SPC"):
        for fields in bulk.cards(card):
            number = bulk.integer(fields[0], card)
            if selected and number not in selected:
                continue
            if card == "SPC1":
                yield Constraint(f"SPC1_{number}", bulk.ranges(fields[2:], card), fields[1], False)
                continue
            for triple in (fields[1:4], fields[4:7]):
                if len(triple) == 3 and triple[0]:
                    ranges, value = bulk.ranges(triple[:1], card), bulk.reals(triple[2:], card)
                    yield Constraint(f"SPC_{number}", ranges, triple[1], bool(value.item()))


def link_equations(bulk: Bulk, grids: Grids, name: str, held: Ints) -> Equations:
    """`held` are the nodes that the study holds, where the file's SPCs of rotations still apply."""
    reader = _Reader(bulk, grids)
    for card in LINKS:
        for fields in bulk.cards(card):
            reader.read(card, np.append(fields, [b""] * 8))
    reader.hold(held)
    return reader.links.equations(name)


class _Reader:
    def __init__(self, bulk: Bulk, grids: Grids) -> None:
        self._bulk, self._grids, self._card, self._label = bulk, grids, "", ""
        self.links = Links(grids.xyz, grids.axes)
        self._rows = dict(zip(grids.ids.tolist(), range(len(grids.ids)), strict=True))
        self._scalars: dict[int, int] = {}  # the spare node of each scalar point in use
        listed = [bulk.ranges(fields, "SPOINT") for fields in bulk.cards("SPOINT")]
        self._spoints = np.vstack([np.empty((0, 2), int), *listed])
        self._selections = bulk.selected("MPC")
        self._sets = bulk.members("MPC", self._selections)

    def read(self, card: str, fields: Fields) -> None:
        self._card, self._label = card, f"{card} {fields[0].decode()}"
        if card == "MPC":
            self._mpc(fields)
        elif card == "RBE3":
            self._rbe3(fields)
        elif card == "RROD":
            self._refuse_expansion(fields[5:6])
            self.links.rod(*map(self._node, fields[1:3]))
        else:
            members, alpha = self._rigid(card, fields)
            if np.ptp(self._grids.xyz[[node for node, _ in members]], axis=0).any():
                self._refuse_expansion(alpha)
            self.links.rigid(members)

    def hold(self, held: Ints) -> None:
        """Add permanent constraints, and the SPCs a study cannot state: rotations and SPOINTs."""
        grids, linked = self._grids, {row for row in self.links.nodes if row < len(self._rows)}
        self._card = self._label = "GRID"
        for components in np.unique(grids.held):
            own = np.flatnonzero(grids.held == components).tolist()
            for component in self._components(components):
                for row in own if component < 3 else linked.intersection(own):
                    self.links.equation([(row, component, 1.0)])
        cards = list(constraints(self._bulk))
        rows_of = [set(grids.numbering.within(card.ranges).tolist()) & linked for card in cards]
        moved = [rows for c, rows in zip(cards, rows_of, strict=True) if c.holds_displacement]
        released = set().union(*moved) - set(held.tolist())
        for card, rows in zip(cards, rows_of, strict=True):
            self._label = card.name.replace("_", " ")
            turns = [c for c in self._components(card.components) if c >= 3]
            terms = [(row, component) for row in rows - released for component in turns]
            terms += [(node, 0) for n, node in self._scalars.items() if _among(n, card.ranges)]
            if terms and card.moves:
                raise self._error(
                    "imposes a rotation or a scalar point's value, which romnet lacks. Delete it, "
                    "and impose displacements by a [[boundary]]"
                )
            for node, component in terms:
                self.links.equation([(node, component, 1.0)])

    def _rigid(self, card: str, fields: Fields) -> tuple[Members, Fields]:
        """The grids with the components that the element joins, and its ALPHA."""
        if card in ("RBE2", "RBE1"):
            words = fields[1:][fields[1:] != b""]
            end = next((i for i, word in enumerate(words) if b"." in word), len(words))
            words, alpha = words[:end], words[end : end + 1]
            if card == "RBE1":
                words = words[~np.isin(words, [b"UM", b"ALPHA"])]
                if not len(words) or len(words) % 2:
                    raise self._error("needs pairs of a grid and its components. Correct it")
                pairs = words.reshape(-1, 2)
                return [(self._node(g), self._components(c)) for g, c in pairs], alpha
            components, members = self._components(fields[2]), [(self._node(fields[1]), _ALL)]
            ranges = self._bulk.ranges(words[2:], card)
            for first in ranges[:, 0]:
                self._node(b"%d" % first)
            rows = dict.fromkeys(self._grids.numbering.within(ranges).tolist())
            return [*members, *((row, components) for row in rows)], alpha
        if card in ("RBAR1", "RJOINT"):
            first, second = map(self._node, fields[1:3])
            return [(first, _ALL), (second, self._components(fields[3]) or _ALL)], fields[4:5]
        # RBAR and RTRPLT: grids, their independent components, and their dependent ones.
        count, start = (2, 5) if card == "RBAR" else (3, 8)
        nodes = list(map(self._node, fields[1 : 1 + count]))
        free = list(map(self._components, fields[1 + count : 1 + 2 * count]))
        tied = list(map(self._components, fields[start : start + count]))
        free[0] = free[0] if any(free) else list(_ALL)
        joined = [sorted({*a, *b}) if any(tied) else _ALL for a, b in zip(free, tied, strict=True)]
        order = sorted(range(count), key=lambda index: -len(free[index]))
        return [(nodes[i], joined[i]) for i in order], fields[start + count :][:1]

    def _rbe3(self, fields: Fields) -> None:
        words = fields[4:][fields[4:] != b""]
        if len(at := np.flatnonzero(words == b"ALPHA")):
            self._refuse_expansion(words[at[0] + 1 :][:1])
        # UM only says which components Nastran solves the same equations for.
        words = words[~np.logical_or.accumulate(np.strings.isalpha(words))]
        starts = np.union1d(0, np.flatnonzero(np.strings.find(words, b".") >= 0)).astype(int)
        members, weights = [], []
        for group in np.split(words, starts[1:]):
            if len(group) < 3 or (weight := self._bulk.reals(group[:1], "RBE3").item()) < 0:
                raise self._error("needs a positive weight, components and grids. Correct it")
            if max(components := self._components(group[1]), default=3) >= 3:
                raise self._error(
                    f"averages the components {group[1].decode()}, but the grids of solids have "
                    "no rotations. Write 123 there"
                )
            members += [(self._node(word), components) for word in group[2:]]
            weights += [weight] * len(group[2:])
        self.links.average(self._node(fields[2]), self._components(fields[3]), members, weights)

    def _mpc(self, fields: Fields) -> None:
        if len(self._selections) > 1:
            numbers = " and ".join(map(str, sorted(self._selections)))
            raise self._error(f"may not apply: subcases select MPC = {numbers}. Keep one of them")
        if self._sets and self._bulk.integer(fields[0], "MPC") not in self._sets:
            return
        terms = []
        lines = fields[: len(fields) // 8 * 8].reshape(-1, 8)  # two terms a line
        for point, component, factor in lines[:, 1:7].reshape(-1, 3):
            if not point:
                continue
            number = self._bulk.integer(point, "MPC")
            value = self._bulk.reals(np.array([factor]), "MPC").item()
            if _among(number, self._spoints):
                if number not in self._scalars:
                    self._scalars[number] = self.links.spare_node()
                terms.append((self._scalars[number], 0, value))
            elif len(components := self._components(component)) == 1:
                terms.append((self._node(point), components[0], value))
            else:
                raise self._error(f"needs one component of grid {number}, from 1 to 6. Give it")
        self.links.equation(terms)

    def _node(self, field: bytes) -> int:
        number = self._bulk.integer(field, self._card)
        if number not in self._rows:
            raise self._error(f"uses grid {number}, which is never defined. Add its GRID card")
        return self._rows[number]

    def _components(self, field: bytes) -> list[int]:
        if field.strip(b"0123456"):
            raise self._error(f"has the components {field.decode()!r}. Write digits from 1 to 6")
        return [index for index in _ALL if b"%d" % (index + 1) in field]

    def _refuse_expansion(self, alpha: Fields) -> None:
        if self._bulk.reals(alpha, self._card).any():
            raise self._error(
                f"expands with temperature (ALPHA = {alpha[0].decode()}), and romnet's links are "
                "rigid. Mesh the link with solids, or blank ALPHA if it may stay cold"
            )

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self._bulk.path}: {self._label} {fault}.")


def _among(number: int, ranges: Ints) -> bool:
    return bool(((ranges[:, 0] <= number) & (number <= ranges[:, 1])).any())

"""*CLOAD, *DLOAD and *DSLOAD."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Gravity, Load, NodalForce, Pressure, Rotation
from romnet.fem.curve import RAMP
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.mesh.assembly import unit
from romnet.formats.deck.mesh.deck_mesh import ModelData
from romnet.formats.deck.mesh.lookup import EMPTY
from romnet.formats.deck.steps.step_cards import Step
from romnet.formats.deck.steps.step_values import Entries, gather, summed


def read_loads(
    model: ModelData, steps: list[Step], directions: Floats, has_mass: Bools
) -> tuple[Load, ...]:
    # CalculiX takes *DSLOAD as *DLOAD. In Abaqus, OP=NEW on one leaves the other as it is.
    groups = [("DLOAD",), ("DSLOAD",)] if model.for_abaqus else [("DLOAD", "DSLOAD")]
    loads = [one for group in groups for one in _Distributed(model, has_mass).loads(steps, group)]
    _refuse_double_spin(steps, [load for load in loads if isinstance(load, Rotation)])
    return (*_forces(model, steps, directions), *loads)


def _refuse_double_spin(steps: list[Step], spins: list[Rotation]) -> None:
    """Two centrifugal loads on one element do not add up in CalculiX: one of them wins."""
    ends = [step.times[-1] for step in steps]
    for one, other in combinations(spins, 2):
        together = (one.amplitude(ends) * other.amplitude(ends)).any()
        if together and np.isin(one.elements, other.elements).any():
            raise InputError(
                f"{one.name} and {other.name} spin the same elements. Use one set and one axis "
                "for both, or remove the first with OP=NEW."
            )


def _forces(model: ModelData, steps: list[Step], directions: Floats) -> Iterator[NodalForce]:
    def read(card: Card) -> tuple[Ints, Floats]:
        nodes, values = model.nodes.targets(model.scopes[-1], card, 2, 2)
        if not np.isin(values[:, 0], (1, 2, 3)).all():
            raise card.place.error("*CLOAD on solids takes a node, a direction 1 to 3 and a force.")
        return 3 * nodes + values[:, 0].astype(int) - 1, values[:, 1]

    entries = gather(steps, ("CLOAD",), read)
    for slots, term in summed(steps, entries):
        nodes, which = np.unique(slots // 3, return_inverse=True)
        vectors = np.zeros((len(nodes), 3))
        np.add.at(vectors, which, directions[slots] * term.values[:, None])
        yield NodalForce(next(iter(entries)).label, nodes, vectors, term.amplitude)


class _Distributed:
    """Distributed loads. A face's slot is 6 element + side; body loads count down from -1."""

    def __init__(self, model: ModelData, has_mass: Bools) -> None:
        self.model, self.has_mass = model, has_mass
        self.slots: dict[tuple[object, ...], int] = {}
        self.bodies: list[Gravity | Rotation] = []  # of unit size

    def loads(self, steps: list[Step], keywords: tuple[str, ...]) -> Iterator[Load]:
        entries = gather(steps, keywords, self._read)
        if self.model.for_abaqus:
            self._refuse_second_gravity(steps, entries)

        def part(keep: int | None) -> Entries:
            chosen = {c: s >= 0 if keep is None else s == keep for c, (s, _) in entries.items()}
            return {c: (s[chosen[c]], values[chosen[c]]) for c, (s, values) in entries.items()}

        for slots, term in summed(steps, part(None)):
            faces = np.column_stack(np.divmod(slots, 6))
            yield Pressure(next(iter(entries)).label, faces, term.values, term.amplitude)
        for index, body in enumerate(self.bodies):
            for _, term in summed(steps, part(-1 - index)):
                size, curve = float(term.values[0]), term.amplitude
                if isinstance(body, Gravity):
                    yield replace(body, acceleration=size * body.acceleration, amplitude=curve)
                else:
                    yield replace(body, speed_squared=size, amplitude=curve)

    def _refuse_second_gravity(self, steps: list[Step], entries: Entries) -> None:
        """CalculiX keeps a gravity for each set and direction, Abaqus a load for each type."""
        acting: set[Gravity] = set()
        for step in steps:
            cards = [card for card in step.cards if card in entries]
            slots = np.concatenate([EMPTY, *(entries[card][0] for card in cards)])
            bodies = [self.bodies[-1 - slot] for slot in slots[slots < 0]]
            own = {body for body in bodies if isinstance(body, Gravity)}
            if cards and cards[0].choice("OP") == "NEW":
                acting = set()
            for old, new in product(acting - own, own - acting):
                if np.isin(old.elements, new.elements).any():
                    raise InputError(
                        f"{new.name} may replace the gravity of {old.name}, or add to it. "
                        "Write OP=NEW in the later step, and list all of its *DLOADs."
                    )
            acting |= own

    def _read(self, card: Card) -> tuple[Ints, Floats]:
        model, slots, values = self.model, [EMPTY], [0.0]
        for place, fields in card.rows():
            if len(fields) < 3:
                raise place.error(f"*{card.title} takes a set, a type of load and its size.")
            target, kind, numbers = fields[0], key(fields[1]), fields[2:]
            if kind in ("GRAV", "CENTRIF"):
                size, *rest = card.padded(place, numbers, 2, 4 if kind == "GRAV" else 7)
                slots.append(np.array([self._body(card, place, target, np.array(rest))]))
            else:
                (size,) = card.padded(place, numbers, 1, 1)
                if kind == "P":
                    faces = model.faces(target, place)
                else:
                    elements = model.elements.needed(model.scopes[-1], target, place)
                    faces = model.sides(elements, kind, place)
                slots.append(6 * faces[:, 0] + faces[:, 1])
            values.append(size)
        return np.concatenate(slots), np.repeat(values, [len(own) for own in slots])

    def _body(self, card: Card, place: Place, target: str, numbers: Floats) -> int:
        """A body load replaces an earlier one on the same set, in the same direction or axis."""
        direction = unit(numbers[-3:], place)
        nearest = numbers[:3] - direction * (numbers[:3] @ direction)  # to the origin, on the axis
        name = (key(target), len(numbers), *direction.round(9), *nearest.round(9))
        if name not in self.slots:
            elements: Ints = np.arange(len(self.has_mass))
            if target:
                elements = self.model.elements.needed(self.model.scopes[-1], target, place)
            if not self.has_mass[elements].all():
                raise place.error("this load needs a *DENSITY in each material that it acts on.")
            label = f"*{card.title} at {place}"
            self.bodies.append(
                Gravity(label, elements, direction, RAMP)
                if len(numbers) == 3
                else Rotation(label, elements, numbers[:3], direction, 1.0, RAMP)
            )
            self.slots[name] = -len(self.bodies)
        return self.slots[name]

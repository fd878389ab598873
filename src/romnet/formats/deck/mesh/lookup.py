"""From the numbers and set names in a deck to rows of the mesh."""

import difflib
import warnings
from collections.abc import Iterable

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.mesh.assembly import TrainingRange

MISSING = -1
NONE: Ints = np.empty(0, dtype=np.int64)


class Register:
    """The nodes or the elements of a deck: their numbers in each scope, and their sets."""

    def __init__(self, noun: str) -> None:
        self.noun = noun
        self.written: dict[str, str] = {}  # set names as first written, by key
        self._sets: dict[str, list[Ints]] = {}
        self._numbers: dict[str, tuple[Ints, Ints]] = {}  # by scope: sorted numbers, their rows

    def enter(
        self, scope: TrainingRange, cards: list[Card], ids: list[Ints], rows: list[Ints]
    ) -> None:
        numbers = np.concatenate([NONE, *ids])
        order = np.argsort(numbers, kind="stable")
        if len(again := order[1:][np.diff(numbers[order]) == 0]):
            card = cards[np.searchsorted(np.cumsum([len(i) for i in ids]), again[0], "right")]
            raise card.place.error(
                f"{self.noun} {numbers[again[0]]} is defined twice. Remove or renumber one."
            )
        self._numbers[key(scope.name)] = numbers[order], np.concatenate([NONE, *rows])[order]

    def rows(self, scope: str, ids: Ints) -> Ints:
        numbers, rows = self._numbers[key(scope)]
        if not len(numbers):
            return np.full(ids.shape, MISSING)
        if numbers[-1] - numbers[0] == len(numbers) - 1:  # no gaps, so no search
            at = ids - numbers[0]
        else:
            at = np.searchsorted(numbers, ids)
        at = at.clip(0, len(numbers) - 1)
        return np.where(numbers[at] == ids, rows[at], MISSING)

    def add(self, name: str, rows: Ints) -> None:
        self.written.setdefault(key(name), name)
        self._sets.setdefault(key(name), []).append(rows)

    def members(self, name: str) -> Ints:
        parts = self._sets[key(name)]
        rows = np.sort(np.concatenate(parts))
        parts[:] = [rows[np.diff(rows, prepend=MISSING) > 0]]
        return parts[0]

    def find(self, scope: str, word: str, place: Place) -> Ints:
        """The rows that a number or a set name stands for; `instance.` may come before either."""
        name = f"{scope}.{word}" if scope else word
        if key(name) in self._sets:
            return self.members(name)
        owner, _, number = name.rpartition(".")
        if number.isdecimal() and key(owner) in self._numbers:
            rows = self.rows(owner, np.array([place.whole(number)]))
            if rows[0] == MISSING:
                raise place.error(f"{self.noun} {name} is not defined. Check the number.")
            return rows
        raise unknown(place, f"{self.noun} set", name, self.written.values())

    def target(self, scope: str, word: str, place: Place) -> Ints:
        """`find` for a data line, where a number goes before a set that is named like it."""
        if word.isdecimal():
            rows = self.rows(scope, np.array([place.whole(word)]))
            if rows[0] != MISSING:
                return rows
        return self.find(scope, word, place)

    def targets(
        self, scope: TrainingRange, card: Card, fewest: int, most: int
    ) -> tuple[Ints, Floats]:
        """For lines of a number or set, then values: the rows named, and the values of each."""
        if (table := card.plain(1 + fewest, 1 + most)) is not None:
            ids = table[:, 0].clip(-1, 2**62).astype(np.int64)
            rows = self.rows(scope.name, ids)
            if (ids == table[:, 0]).all() and (rows != MISSING).all():
                return rows, table[:, 1:]
        found, values = [NONE], [[0.0] * most]
        for place, (word, *fields) in card.rows():
            found.append(self.needed(scope, word, place))
            values.append(card.padded(place, fields, fewest, most))
        return np.concatenate(found), np.repeat(values, [len(rows) for rows in found], axis=0)

    def needed(self, scope: TrainingRange, word: str, place: Place) -> Ints:
        """`target`, where an empty set would make a card do nothing."""
        if not len(rows := self.target(scope.name, word, place)):
            raise place.error(f"the {self.noun} set {word} is empty. Fill it or remove this line.")
        return rows

    def listed(self, scope: TrainingRange, card: Card) -> Ints:
        """The members of a *NSET or *ELSET."""
        owner = card.options.get("INSTANCE", scope.name)
        if key(owner) not in self._numbers:
            raise unknown(card.place, "instance", owner, self._numbers)
        found = [NONE]
        if "GENERATE" in card.options:
            numbers, rows = self._numbers[key(owner)]
            for place, fields in card.rows():
                first, last, stride, *extra = [*map(place.whole, fields), 1, 1]
                if len(fields) < 2 or len(extra) > 2 or last < first or stride == 0:
                    raise place.error("GENERATE takes a first number, a last one and a step.")
                span = slice(*np.searchsorted(numbers, [first, last + 1]))
                found.append(rows[span][(numbers[span] - first) % stride == 0])
            return np.concatenate(found)
        if (ids := card.integers()) is None:
            plain = []
            for place, fields in card.rows():
                plain += [place.whole(word) for word in fields if word.isdecimal()]
                found += [self.find(owner, w, place) for w in fields if w and not w.isdecimal()]
            ids = np.array(plain, dtype=np.int64)
        ids = ids[ids > 0]
        rows = self.rows(owner, ids)
        if len(absent := ids[rows == MISSING]):  # CalculiX warns and goes on too
            message = f"{card.place}: left out {len(absent)} undefined {self.noun}s"
            warnings.warn(f"{message}, such as {absent[0]}.", stacklevel=1)
        return np.concatenate([*found, rows[rows != MISSING]])


def unknown(place: Place, noun: str, name: str, known: Iterable[str]) -> Exception:
    close = difflib.get_close_matches(name[:80], list(known), n=1)
    advice = f"Did you mean {close[0]}?" if close else "Define it, or check the name."
    return place.error(f"no {noun} is named {name[:80]!r}. {advice}")

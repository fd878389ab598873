"""From the numbers and set names in a deck to rows of the mesh."""

import warnings

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.mesh.assembly import Scope

MISSING = -1
EMPTY: Ints = np.empty(0, dtype=np.int64)


class Numbering:
    """The nodes or the elements of a deck: their numbers in each scope, and their sets."""

    def __init__(self, noun: str, set_keyword: str) -> None:
        self.noun, self._set_keyword = noun, set_keyword
        self.written: dict[str, str] = {}  # set names as first written, by key
        self._sets: dict[str, list[Ints]] = {}
        self._numbers: dict[str, tuple[Ints, Ints]] = {}  # by scope: sorted numbers, their rows

    def enter(self, scope: Scope, cards: dict[Card, tuple[Ints, Ints]]) -> None:
        """A scope's *NODE or *ELEMENT cards, each with its numbers and their rows in the mesh."""
        numbers, rows = np.hstack([(EMPTY, EMPTY), *cards.values()])
        order = np.argsort(numbers, kind="stable")
        if len(again := order[1:][np.diff(numbers[order]) == 0]):
            card = next(card for card, (_, own) in cards.items() if rows[again[0]] in own)
            raise card.place.error(
                f"{self.noun} {numbers[again[0]]} is defined twice. Remove or renumber one."
            )
        self._numbers[key(scope.name)] = numbers[order], rows[order]
        for card, (_, own) in cards.items():
            if name := card.options.get(self._set_keyword):
                self.add(scope.qualified(name), own)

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
        raise place.unknown(f"{self.noun} set", name, self.written.values())

    def target(self, scope: str, word: str, place: Place) -> Ints:
        """As `find`, for a data line: there, 7 means node or element 7 before a set named 7."""
        if word.isdecimal():
            rows = self.rows(scope, np.array([place.whole(word)]))
            if rows[0] != MISSING:
                return rows
        return self.find(scope, word, place)

    def targets(self, scope: Scope, card: Card, fewest: int, most: int) -> tuple[Ints, Floats]:
        """For lines of a number or set, then values: the rows named, and the values of each."""
        if (table := card.regular_table(1 + fewest, 1 + most)) is not None:
            ids = table[:, 0].clip(-1, 2**62).astype(np.int64)
            rows = self.rows(scope.name, ids)
            if (ids == table[:, 0]).all() and (rows != MISSING).all():
                return rows, table[:, 1:]
        found, values = [EMPTY], [[0.0] * most]
        for place, (word, *fields) in card.rows():
            found.append(self.needed(scope, word, place))
            values.append(card.padded(place, fields, fewest, most))
        return np.concatenate(found), np.repeat(values, [len(rows) for rows in found], axis=0)

    def needed(self, scope: Scope, word: str, place: Place) -> Ints:
        """As `target`, but refuses an empty set, with which the card would do nothing."""
        if not len(rows := self.target(scope.name, word, place)):
            raise place.error(f"the {self.noun} set {word} is empty. Fill it or remove this line.")
        return rows

    def listed(self, scope: Scope, card: Card) -> Ints:
        """The members of a *NSET or *ELSET."""
        owner = card.options.get("INSTANCE", scope.name)
        if key(owner) not in self._numbers:
            raise card.place.unknown("instance", owner, self._numbers)
        found = [EMPTY]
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

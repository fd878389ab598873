"""How values change from step to step, as a short sum of vectors times functions of time.

A slot is one thing that takes a value: an unknown of a node, a face, a body load.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.conditions import Scaled
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import Card
from romnet.formats.deck.mesh.lookup import EMPTY
from romnet.formats.deck.steps.step_cards import Amplitude, Step, all_times

Entries = Mapping[Card, tuple[Ints, Floats]]  # the slots that each card names, and their values
Term = tuple[Floats, Floats]  # a value for each slot, and their factor at each time of a step


@dataclass(frozen=True, eq=False)
class StepValues:
    """The values during one step."""

    step: Step
    terms: list[Term]
    given: Bools  # the slots that hold a value from a card
    ramped: bool  # no slot follows an amplitude

    def at(self, increment: int) -> Floats:
        return np.sum([values * factors[increment] for values, factors in self.terms], axis=0)


def follow(steps: list[Step], entries: Entries, rest: Floats, *, add: bool) -> Iterator[StepValues]:
    """Apply the slots and values of each card by CalculiX's rules.

    A value stays until a later step replaces it, or OP=NEW on a step's first card returns all to
    `rest`. Within a step, values for one slot are summed if `add`; otherwise the last one counts.
    """
    now = target = rest
    driver = np.zeros(len(rest), dtype=int)  # index into `amplitudes`; 0 for none
    given = np.zeros(len(rest), dtype=bool)
    amplitudes: dict[int, Amplitude] = {}
    for step in steps:
        cards = [card for card in step.cards if card in entries]
        target, given = target.copy(), given.copy()
        fresh = np.zeros(len(rest), dtype=bool)
        first = next((card for card in cards if card not in step.early), None)
        for card in cards:
            if card is first and card.choice("OP") == "NEW":
                target[:], driver[:], given[:] = rest, 0, False
            slots, values = entries[card]
            index = 0
            if amplitude := step.amplitudes.get(card):
                alike = (i for i, other in amplitudes.items() if _same(amplitude, other))
                index = next(alike, len(amplitudes) + 1)
                amplitudes[index] = amplitude
            if add:
                if (driver[slots][fresh[slots]] != index).any():
                    raise card.place.error(
                        "this load has another amplitude than one above it in the same place and "
                        "step. Merge the two."
                    )
                target[slots[~fresh[slots]]] = 0
                np.add.at(target, slots, values)
            else:
                target[slots] = values
            driver[slots], given[slots], fresh[slots] = index, True, True
        plain = driver == 0
        terms = [(now * plain, 1 - step.ramp), (target * plain, step.ramp)]
        active = np.unique(driver[~plain]).tolist()
        terms += [(target * (driver == i), amplitudes[i].curve(step.times)) for i in active]
        yield (during := StepValues(step, terms, given, not active))
        now = during.at(-1)
        ended = np.isin(driver, [i for i in active if not amplitudes[i].total_time])
        target[ended], driver[ended] = now[ended], 0


def _same(one: Amplitude, other: Amplitude) -> bool:
    return one.total_time == other.total_time and np.array_equal(
        [one.curve.x, one.curve.y], [other.curve.x, other.curve.y]
    )


def separated(steps: list[Step], terms: Iterable[list[Term]], noise: float = 0) -> list[Scaled]:
    """The terms of all steps as the fewest products of a vector and a function of time.

    A pivoted QR factorisation picks independent vectors. Products below `noise` are dropped.
    """
    times = all_times(steps)
    factors: dict[bytes, Floats] = {}
    for step, own in zip(steps, terms, strict=True):
        for values, samples in own:
            if values.any():
                name = (values + 0.0).tobytes()  # adding zero turns -0.0 into 0.0
                factors.setdefault(name, np.zeros(len(times)))[1:][step.span] += samples
    factors = {name: samples for name, samples in factors.items() if abs(samples).max() > 1e-12}
    if not factors:
        return []
    vectors = np.array([np.frombuffer(name) for name in factors])
    triangle, order = scipy.linalg.qr(vectors[:, vectors.any(axis=0)].T, mode="r", pivoting=True)
    rank = int((abs(triangle.diagonal()) > 1e-11 * abs(triangle[0, 0])).sum())
    weights = scipy.linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank])
    curves = weights @ np.array(list(factors.values()))[order]
    return [
        Scaled(values, Curve.through(times, curve))
        for values, curve in zip(vectors[order], curves, strict=False)
        if abs(values).max() * abs(curve).max() > noise
    ]


def gather(
    steps: list[Step], keywords: tuple[str, ...], read: Callable[[Card], tuple[Ints, Floats]]
) -> Entries:
    return {card: read(card) for step in steps for card in step.cards if card.keyword in keywords}


def follow_from_zero(
    steps: list[Step], entries: Entries, *, add: bool
) -> tuple[Ints, Iterator[StepValues]]:
    """The slots that any card names, and `follow` on those alone."""
    slots = np.unique(np.concatenate([EMPTY, *(own for own, _ in entries.values())]))
    packed = {card: (np.searchsorted(slots, own), v) for card, (own, v) in entries.items()}
    return slots, follow(steps, packed, np.zeros(len(slots)), add=add)


def summed(steps: list[Step], entries: Entries) -> Iterator[tuple[Ints, Scaled]]:
    """Loads, which start from zero and add up: for each term of their sum, its slots and values."""
    slots, history = follow_from_zero(steps, entries, add=True)
    for term in separated(steps, (values.terms for values in history)):
        yield slots[term.values != 0], Scaled(term.values[term.values != 0], term.amplitude)

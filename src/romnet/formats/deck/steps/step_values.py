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
from romnet.formats.deck.steps.step_cards import Amplitude, Step

Term = tuple[Floats, Floats]  # a value a slot, and its factor at each time of a step


@dataclass(frozen=True, eq=False)
class Passage:
    """The values during one step."""

    step: Step
    terms: list[Term]
    given: Bools  # the slots that hold a value from a card
    ramped: bool  # no amplitude is at work

    def at(self, increment: int) -> Floats:
        return np.sum([values * factors[increment] for values, factors in self.terms], axis=0)


def follow(
    steps: list[Step], entries: Mapping[Card, tuple[Ints, Floats]], rest: Floats, *, add: bool
) -> Iterator[Passage]:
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
        passage = Passage(step, terms, given, not active)
        yield passage
        now = passage.at(-1)
        ended = np.isin(driver, [i for i in active if not amplitudes[i].lasting])
        target[ended], driver[ended] = now[ended], 0


def _same(one: Amplitude, other: Amplitude) -> bool:
    return one.lasting == other.lasting and np.array_equal(
        [one.curve.x, one.curve.y], [other.curve.x, other.curve.y]
    )


def condensed(steps: list[Step], terms: Iterable[list[Term]], noise: float = 0) -> list[Scaled]:
    """The fewest of the steps' vectors that give the same sums. Sums below `noise` are dropped."""
    times = np.concatenate([[0.0], *(step.times for step in steps)])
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
) -> dict[Card, tuple[Ints, Floats]]:
    return {card: read(card) for step in steps for card in step.cards if card.keyword in keywords}


def summed(
    steps: list[Step], entries: dict[Card, tuple[Ints, Floats]]
) -> Iterator[tuple[Ints, Scaled]]:
    """Loads that start from nothing and add up: the slots of each term, and the term."""
    slots = np.unique(np.concatenate([np.empty(0, int), *(own for own, _ in entries.values())]))
    packed = {card: (np.searchsorted(slots, own), v) for card, (own, v) in entries.items()}
    passages = follow(steps, packed, np.zeros(len(slots)), add=True)
    for term in condensed(steps, (passage.terms for passage in passages)):
        yield slots[term.values != 0], Scaled(term.values[term.values != 0], term.amplitude)

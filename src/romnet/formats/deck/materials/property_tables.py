"""The tables of a material's cards, as curves against temperature or strain."""

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.fem.curve import Curve
from romnet.formats.deck.cards import Card

LINE = 8  # Abaqus starts a new line after so many values


def demand(card: Card, holds: Bools, rule: str) -> None:
    if not holds.all():
        raise card.place.error(f"in this *{card.title}, {rule}. Correct the table.")


def table(card: Card, fewest: int, count: int) -> Floats:
    """Rows of `count` values and a temperature, coldest first."""
    if count < LINE:
        rows = card.numbers(fewest, count + 1)
    else:
        values, width = card.numbers(1, LINE).ravel(), LINE * (count // LINE + 1)
        rule = f"a row takes {count} values and a temperature, {LINE} to a line"
        demand(card, np.array(len(values) % width == 0), rule)
        rows, surplus = np.hsplit(values.reshape(-1, width), [count + 1])
        demand(card, surplus == 0, rule)
    demand(card, np.array(len(rows) > 0), "a line of data is needed")
    return rows[np.argsort(rows[:, -1], kind="stable")]


def columns(card: Card, fewest: int, count: int) -> list[Curve]:
    *values, temperatures = table(card, fewest, count).T
    if len(again := temperatures[1:][np.diff(temperatures) == 0]):
        raise card.place.error(f"*{card.title} lists the temperature {again[0]:g} twice. Keep one.")
    return [Curve.through(temperatures, column) for column in values]


def flow_curves(card: Card) -> tuple[Floats, list[Curve]]:
    """Temperatures, and for each the stress against the plastic strain."""
    rows = table(card, 1, 2)
    temperatures, starts = np.unique(rows[:, 2], return_index=True)
    curves = [Curve.through(part[:, 1], part[:, 0]) for part in np.split(rows, starts[1:])]
    for curve in curves:
        rule = "plastic strains must rise from 0 at each temperature"
        demand(card, np.r_[curve.x[0] >= 0, np.diff(curve.x) > 0], rule)
        demand(card, curve.y >= 0, "stresses must not be negative")
    return temperatures, curves

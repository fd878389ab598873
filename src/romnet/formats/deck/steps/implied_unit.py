"""A deck states no unit of temperature, but its values often show one."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from romnet.errors import InputError
from romnet.formats.deck.cards import Card
from romnet.formats.units import ABSOLUTE_ZERO, may_be_room_kelvin, room_unit, units_in_prose

_TEMPERATURE_COLUMN = {"ELASTIC": 2, "EXPANSION": 1, "DENSITY": 1}
_SAMPLE = 1000  # lines of initial temperatures
_UNIFORM = 15.0  # initial temperatures that differ by more are not room temperature


def deck_unit(cards: list[Card]) -> str | None:
    """C, K or F, if something in the deck shows that unit and nothing suggests another."""
    shown: set[str | None] = set()
    suggested: set[str | None] = set()
    for card in cards:
        with suppress(InputError):  # the reader of that card reports the fault
            for value in _room_temperatures(card):
                shown.add(room_unit(value))
                suggested.add("K" if may_be_room_kelvin(value) else None)
            if card.keyword == "PHYSICALCONSTANTS" and card.options.get("ABSOLUTEZERO"):
                zero = card.number("ABSOLUTEZERO")
                shown |= {unit for unit in "CKF" if abs(zero - ABSOLUTE_ZERO[unit]) < 1}
        if card.keyword == "HEADING":
            lines = [text for _, text in card.chunks]
            shown |= units_in_prose(lines) & set("CKF")
            shown |= set(re.findall(r"Unit system: \w+_S_([CF])\b", " ".join(lines)))  # PrePoMax
    units = (shown | suggested) - {None}
    return units.pop() if len(units) == 1 and units <= shown else None


def _room_temperatures(card: Card) -> Iterator[float]:
    """Values that are usually room temperature: the initial one, and where the tables start."""
    number = card.place.number
    if card.keyword == "INITIALCONDITIONS" and card.choice("TYPE") == "TEMPERATURE":
        values = [number(row[1]) for _, row in islice(card.rows(), _SAMPLE) if row[1:]]
        if values and max(values) - min(values) < _UNIFORM:
            yield min(values)
    elif card.keyword in _TEMPERATURE_COLUMN and card.choice("TYPE", "ISO").startswith("ISO"):
        column = _TEMPERATURE_COLUMN[card.keyword]
        values = [number(row[column]) for _, row in card.rows() if row[column:]]
        if len(values) > 1:
            yield min(values)
        if "ZERO" in card.options:
            yield card.number("ZERO")

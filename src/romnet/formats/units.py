"""Units of temperature: how people spell them, and how they convert."""

import re
import unicodedata
from collections.abc import Iterable

from romnet.arrays import Floats

ABSOLUTE_ZERO = {"C": -273.15, "K": 0.0, "F": -459.67, "R": 0.0}
_KELVINS_A_DEGREE = {"C": 1.0, "K": 1.0, "F": 5 / 9, "R": 5 / 9}

_WORDS = "kelvins?|celsius|celcius|centigrade|fahrenheit|rankine"
_SPELLING = re.compile(rf"(?:deg(?:rees?)?|grad|o)?({_WORDS}|[ckfr])(?:deg)?")
# U+FFFD is what is left of a degree sign that was not saved as UTF-8.
_IN_PROSE = re.compile(
    rf"(?:[°º˚\ufffd] ?|(?<![a-z])deg(?:rees?)?[ ._]*)([ckfr])(?![a-z])|(?<![a-z])({_WORDS})\b"
    r"(?-i:(?! [A-Z][a-z]))",  # but not a name, as in `Kelvin Smith`
    re.IGNORECASE,
)
# A bare letter is a unit only in these places. Elsewhere it names a case, a revision or a drive.
_LETTER = re.compile(
    r"(?:[(\[{] *|\b(?i:in) +|[,/] *(?=.\W*$)|(?i:units?)(?:\b|_)(?:[\W_]*(?:\w{1,6}[\W_]+){0,8}?)"
    r"|(?:(?i:temp[a-zé]*|values)|\bT)[\s=:/_,;-]+)"
    r"(?<!rev )(?<!case )([CKF])(?![\w']|-[a-z]{3}|:[\\/]|\. ?[A-Z][a-z])"
)
_ABOUT_UNITS = re.compile(r"(?i:temp|unit|values)|\bT\b")
# `20 °C` is one temperature, and `1/K` or `W/(m K)` another quantity. Neither is a field's unit.
_NO_STATEMENT = re.compile(
    rf"(?<![\w.])\d+(\.\d*)? ?([°º˚\ufffd] ?|deg\w* ?)?({_WORDS}|[ckf])\b"
    r"|(?<![a-z])(\d|[wj]|mw|mm|m|kg)\d? ?/ ?(\([^)]*\)|[^\s,;]+( [°\ufffd]?[ck]\b)?)|\bper \S+",
    re.IGNORECASE,
)


def temperature_unit(text: str) -> str | None:
    """C, K, F or R, if the whole text is that unit: `K`, `°C`, `degF`, `Kelvin`."""
    text = unicodedata.normalize("NFKC", text).lower()
    match = None if re.search(r"[\d/]", text) else _SPELLING.fullmatch(re.sub("[^a-z]", "", text))
    return match[1][0].upper() if match else None


def units_in_prose(lines: Iterable[str]) -> set[str]:
    """The units that titles or notes state, as in `Temperatures in °C` or `Unit: K`."""
    found = set()
    for line in lines:
        line = _NO_STATEMENT.sub("", unicodedata.normalize("NFKC", line[:500]))
        words = [short or long for short, long in _IN_PROSE.findall(line)]
        if _ABOUT_UNITS.search(line) or re.fullmatch(r"\W*(in )?[CKF]\W*", line):
            words += _LETTER.findall(line)
        found |= {word[0].upper() for word in words}
    return found


def converted(values: Floats, unit: str, wanted: str, *, differences: bool = False) -> Floats:
    if unit == wanted:
        return values
    ratio = _KELVINS_A_DEGREE[unit] / _KELVINS_A_DEGREE[wanted]
    if differences:
        return ratio * values
    return ratio * (values - ABSOLUTE_ZERO[unit]) + ABSOLUTE_ZERO[wanted]


def room_unit(temperature: float) -> str | None:
    """The unit in which this is room temperature. A round 300 could as well be a hot part in C."""
    if 15 <= temperature <= 30:
        return "C"
    return "K" if may_be_room_kelvin(temperature) and temperature % 10 else None


def may_be_room_kelvin(temperature: float) -> bool:
    return 273 <= temperature <= 304

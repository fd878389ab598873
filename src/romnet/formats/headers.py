"""The top of a table: its titles, the names and units of its columns, and its first numbers."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from romnet.errors import InputError
from romnet.formats.numerals import is_number
from romnet.formats.units import temperature_unit

Row = tuple[int, list[str]]  # a line number and its cells

_MARKS = ("#", "%", "//")
_COMMENT = re.compile(r"%|//|#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
SAMPLE_COLUMNS = 50  # only the first columns are examined to find the layout of a table
_NAME_AND_UNIT = re.compile(r"(.*?)(?:[(\[{](.*)[)\]}]|(?: in | / |, )(.+))")
_UNIT = re.compile(r"[(\[].*[)\]]|[kmg]?pa|[km]si|[cm]?m|[-%s]|\S+/\S+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Header:
    """A column with no heading has the name ""."""

    names: tuple[str, ...]  # as written, less the unit
    units: tuple[str, ...]  # as written, or ""
    headings: tuple[str, ...]  # in full, with the unit from a row of units in brackets
    notes: tuple[str, ...]  # the titles above the header; a `Table` adds the notes below it


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def read_header(path: Path, rows: list[Row]) -> tuple[Header, int]:
    """The header among the first `rows` of a table, and the index of the first row of numbers."""
    numeric = [[is_number(cell) for cell in row[:SAMPLE_COLUMNS] if cell] for _, row in rows]
    commented = [is_comment(row[0]) for _, row in rows]
    plain = [i for i, flags in enumerate(numeric) if any(flags) and not commented[i]]
    if not plain:
        raise InputError(
            f"{path} has no row of numbers near its top. Give it a header, and the numbers below."
        )
    # A row is `wide` if it has as many cells as the data have, or at least two. Titles have one.
    usual = min(2, np.median([len(numeric[i]) for i in plain]))
    wide = [len(flags) >= usual for flags in numeric]
    data = [i for i in plain if wide[i]]
    # A title may hold a number too: then a row of words, the header, still follows it.
    words = [i for i, flags in enumerate(numeric) if wide[i] and not any(flags) and i < data[-1]]
    leading = [i for i in data if numeric[i][0] and (all(numeric[i]) or not words or i > words[0])]
    below_words = [i for i in data if words and i > words[0] and not commented[words[0]]]
    start = min(leading[:1] + below_words[:1] or data[1:2] or data)
    width = len(rows[start][1])
    while words and start - 1 > words[0] and start - 1 in plain and all(numeric[start - 1]):
        start -= 1  # a first row with empty cells
    above = {}  # the rows above the numbers that may hold names or units, by index
    for index, (_, row) in enumerate(rows[:start]):
        if row[0] in _MARKS and len(row) > width:
            row = row[1:]
        if commented[index] and (len(row) < width or any(numeric[index])):
            continue
        if wide[index] or _is_unit(row[-1]):
            above[index] = row
    below: list[str] = []
    if len(above) > 1 and _are_units(above[max(above)]):
        below = [cell.strip("()[]") for cell in above.pop(max(above))]
    cells = above[max(above)] if above else [""] * width
    written = [" ".join(cell[:200].lstrip("#%/ ").split()) for cell in cells]
    below = (below + [""] * len(cells))[: len(cells)]
    named = [_name_and_unit(heading) for heading in written]
    units = tuple(inline or unit for (_, inline), unit in zip(named, below, strict=True))
    full = (f"{h} [{unit}]" if h and unit else h for h, unit in zip(written, below, strict=True))
    # Every other row above the numbers is a title, unless it belongs to a row of units.
    at = max(above, default=-1)
    titles = (" ".join(rows[i][1]) for i in range(start) if i < at or (i > at and not any(below)))
    return Header(tuple(name for name, _ in named), units, tuple(full), tuple(titles)), start


def _is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell) or temperature_unit(cell))


def _are_units(row: list[str]) -> bool:
    return 2 * sum(map(_is_unit, row)) >= sum(map(bool, row))


def _name_and_unit(heading: str) -> tuple[str, str]:
    match = _NAME_AND_UNIT.fullmatch(heading)
    return (match[1].strip(), match[2] or match[3] or "") if match and match[1] else (heading, "")

"""Numbers as spreadsheets write them, with either decimal mark and with grouped thousands."""

import re
from collections.abc import Iterable

# Spaces and apostrophes only ever group thousands.
_SPACED = re.compile(r"(?<=\d)[ '\u2019\u00a0\u202f](?=\d{3}(?!\d))")
_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
# A typeset minus, Fortran's exponent, and the full-width characters of East Asian keyboards.
_SPELLINGS = str.maketrans("\u2212dD", "-ee") | {0xFEE0 + ord(c): ord(c) for c in "+,-.0123456789"}


def number(cell: str, mark: str) -> float | None:
    """The value of `cell` if `mark` is the decimal mark, or None if it then is no number."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    other = "," if mark == "." else "."
    cell = _SPACED.sub("", cell).translate(_SPELLINGS)
    if other in cell and not _GROUPED[mark].fullmatch(cell):
        return None
    cell = cell.replace(other, "").replace(mark, ".")
    return float(cell) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def decimal_mark(cells: Iterable[str], usual: str) -> str | None:
    """The decimal mark of the cells, or None if they use both or it cannot be told.

    `usual` is the mark that goes with the file's separator. It is taken if every number could be
    read either way, as 1.234 can, and the other mark is absent.
    """
    shown: set[str] = set()
    marked: set[str] = set()
    for cell in {cell for cell in cells if "." in cell or "," in cell}:
        readings = [mark for mark in ".," if number(cell, mark) is not None]
        if len(readings) == 1:
            shown.add(readings[0])
        elif readings:
            marked.update(mark for mark in ".," if mark in cell)
    if shown:
        return shown.pop() if len(shown) == 1 else None
    return usual if marked <= {usual} else None

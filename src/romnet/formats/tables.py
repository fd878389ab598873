"""Tables of numbers in CSV or xlsx, as people save them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.numerals import decimal_mark, is_number, number

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 5_000_000
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 100, 50  # these tell the separator and where the numbers start
_NAME_AND_UNIT = re.compile(r"(.*?)(?:[(\[{](.*)[)\]}]|(?: in | / |, )(.+))")
_UNIT = re.compile(r"[(\[].*[)\]]|\W*(deg\w* ?)?[ckf]|[kmg]?pa|[km]si|[-%]|\S+/\S+", re.IGNORECASE)

Row = tuple[int, list[str]]  # a line number and its cells


def plain_name(name: str) -> str:
    """The form in which names are compared: "Young's Modulus" is young_modulus."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"['\u2019]s\b", "", name.casefold())))


@dataclass(frozen=True, eq=False)
class Table:
    """Rows are in the order of the file. A column with no heading has the name ""."""

    path: Path
    names: tuple[str, ...]  # as written, less the unit
    units: tuple[str, ...]  # as written, or ""
    lines: Ints  # (rows,) the line of each row, from 1
    values: Floats  # (rows, columns), NaN where a cell is empty or no number
    faults: dict[int, str] = field(default_factory=dict)  # why a column is not numbers

    def find(self, name: str) -> int | None:
        """The column of this name, in any letter case."""
        found = [i for i, ours in enumerate(self.names) if plain_name(ours) == plain_name(name)]
        if len(found) > 1:
            raise InputError(
                f"{self.path}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{name!r}. Rename or remove one."
            )
        return found[0] if found else None

    def column(self, name: str | int, *, gaps: bool = False) -> Floats:
        """The numbers of a column, by name or index. With `gaps`, empty cells are NaN."""
        index = self.find(name) if isinstance(name, str) else name
        if index is None:
            raise InputError(
                f"{self.path} has no column {name!r}. Its header has: "
                f"{', '.join(filter(None, self.names[:20])) or 'nothing'}. Name a column so."
            )
        if index in self.faults:
            raise InputError(self.faults[index])
        values = self.values[:, index]
        if not gaps and (empty := np.isnan(values)).any():
            place = _place(self.path, self.lines[empty.argmax()], self.names, index)
            raise InputError(f"{place} is empty. Fill in the number, or remove the row.")
        return values


def read_table(path: Path, sheet: str | None = None) -> Table:
    """Read a text table, or one sheet of a workbook (needed only if several hold data)."""
    path = Path(path)
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            rows = _sheet_rows(path, sheet)
            start, names, units = _header(path, rows[:_SAMPLE_ROWS])
            return _parse(path, names, units, rows[start:], ".")
        if sheet is not None:
            raise InputError(f"{path} has no sheet {sheet!r}: only xlsx files have sheets.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes. Split it into several files.")
        return _read_text(path, path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the path.") from error
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from error


def _read_text(path: Path, text: str) -> Table:
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.")
    lines = text.split("\n")
    top = list(islice((line for line in lines if line.strip(" \t,;")), _SAMPLE_ROWS))
    separator = max("\t;|, ", key=lambda choice: _fitness(top, choice))
    sample = list(islice(_rows(lines, separator), _SAMPLE_ROWS))
    start, names, units = _header(path, sample)
    first = sample[start][0]
    usual = "," if separator == ";" else "."
    body = lines[first - 1 :]
    mark = decimal_mark([c for _, row in sample[start:] for c in row[:_SAMPLE_COLUMNS]], usual)
    bare = ["" if line.startswith("#") else line.rstrip(separator + " ") for line in body]
    while bare and not re.search(r"\d", bare[-1]):  # notes under the table
        bare.pop()
    values = _clean_numbers(bare, separator, mark) if mark and bare else None
    (filled,) = np.nonzero([bool(line) for line in bare])
    if values is None or values.shape != (len(filled), len(names)):
        return _parse(path, names, units, list(_rows(body, separator, first)), usual)
    return Table(path, names, units, first + filled, values)


def _clean_numbers(body: list[str], separator: str, mark: str) -> Floats | None:
    """The quick way, for a body that holds nothing but plain numbers."""
    if mark == ",":
        if separator == "," or any("." in line for line in body):
            return None
        body = [line.replace(",", ".") for line in body]
    try:
        delimiter = separator.strip(" ") or None
        values = np.loadtxt(body, delimiter=delimiter, comments=None, quotechar='"', ndmin=2)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _rows(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    """The rows that hold anything, less their empty cells at the end."""
    if separator == " ":
        lines = (re.sub(r" (?=[(\[])", "\u00a0", " ".join(line.split())) for line in lines)
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    for row in reader:
        if cells := _trimmed(row):
            yield line, cells
        line = first + reader.line_num


def _trimmed(row: Iterable[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _fitness(lines: list[str], separator: str) -> float:
    """The share of numbers among the cells, summed over the lines that `separator` divides."""
    total = 0.0
    for line in lines:
        parts = line[:2000].split(separator.strip(" ") or None)[:_SAMPLE_COLUMNS]
        cells = [cell for part in parts if (cell := part.strip(' "'))]
        if len(parts) > 1 and cells:
            total += sum(map(is_number, cells)) / len(cells)
    return total / 2 if separator == " " else total  # spaces also pad and group thousands


def _header(path: Path, rows: list[Row]) -> tuple[int, tuple[str, ...], tuple[str, ...]]:
    """Which row the numbers start on, and the names and units above it."""
    numeric = [[is_number(cell) for cell in row[:_SAMPLE_COLUMNS] if cell] for _, row in rows]
    widths = [len(flags) for flags in numeric if any(flags)]
    if not widths:
        raise InputError(
            f"{path} has no row of numbers in its first {_SAMPLE_ROWS} rows. "
            "Give it a header, and the numbers below."
        )
    wide = [len(flags) >= min(2, np.median(widths)) for flags in numeric]
    data = [i for i, flags in enumerate(numeric) if any(flags) and wide[i]]
    # A title may hold a number too: then a row of words, the header, still follows it.
    words = [i for i, flags in enumerate(numeric) if wide[i] and not any(flags) and i < data[-1]]
    leading = [i for i in data if numeric[i][0] and (all(numeric[i]) or not words or i > words[0])]
    below_words = [i for i in data if words and i > words[0]]
    start = min(leading[:1] + below_words[:1] or data[1:2] or data)
    above = [rows[i][1] for i in range(start) if wide[i] or _UNIT.fullmatch(rows[i][1][-1])]
    above = [
        row[1:] if row[0] in ("#", "%") and len(row) > len(rows[start][1]) else row for row in above
    ]
    units: list[str] = []
    if len(above) > 1 and _are_units(above[-1]):
        units = [cell.strip("()[]") for cell in above.pop()]
    headings = above[-1] if above else [""] * len(rows[start][1])
    units += [""] * (len(headings) - len(units))
    named = [_name_and_unit(heading) for heading in headings]
    return (
        start,
        tuple(name for name, _ in named),
        tuple(inline or below for (_, inline), below in zip(named, units, strict=False)),
    )


def _are_units(row: list[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) >= sum(map(bool, row))


def _name_and_unit(heading: str) -> tuple[str, str]:
    heading = " ".join(heading[:200].lstrip("#% ").split())
    match = _NAME_AND_UNIT.fullmatch(heading)
    return (match[1].strip(), match[2] or match[3] or "") if match and match[1] else (heading, "")


def _parse(
    path: Path, names: tuple[str, ...], units: tuple[str, ...], rows: list[Row], usual: str
) -> Table:
    """Cell by cell, keeping the first fault of each column for whoever asks for that column."""
    rows = [row for row in rows if not row[1][0].startswith("#")] or rows
    while len(rows) > 1 and not any(map(is_number, rows[-1][1])):  # notes under the table
        rows.pop()
    if len(rows) * len(names) > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells. Split it into several files.")
    mark = decimal_mark((cell for _, row in rows for cell in row), usual)
    values = np.full((len(rows), len(names)), np.nan)
    faults: dict[int, str] = {}
    for index, (line, row) in enumerate(rows):
        if any(map(is_number, row[len(names) :])):
            raise InputError(
                f"{path}, line {line} has {len(row)} cells, but the header has {len(names)}. Name "
                "every column; with decimal commas, separate the columns by semicolons."
            )
        for column, cell in enumerate(row[: len(names)]):
            found = {number(cell, choice) for choice in mark or ".,"} - {None}
            if len(found) == 1 and math.isfinite(value := found.pop() or 0.0):
                values[index, column] = value
            elif cell and column not in faults:
                faults[column] = f"{_place(path, line, names, column)}: {_why(cell, len(found))}"
    return Table(path, names, units, np.array([line for line, _ in rows]), values, faults)


def _why(cell: str, readings: int) -> str:
    if readings > 1:
        return (
            f"{cell!r} is ambiguous: its mark could start decimals or group thousands. "
            "Save the file with one decimal mark and no thousands separator."
        )
    return f"{cell[:40]!r} is not a finite number. Write the number alone, its unit in the header."


def _place(path: Path, line: int, names: tuple[str, ...], column: int) -> str:
    return f"{path}, line {line}, column {repr(names[column]) if names[column] else column + 1}"


def _sheet_rows(path: Path, sheet: str | None) -> list[Row]:
    import openpyxl

    sheets: dict[str, list[Row]] = {}
    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            for page in book.worksheets:
                if sheet is None or page.title.casefold() == sheet.casefold():
                    page.reset_dimensions()  # the stated size is often wrong
                    sheets[page.title] = list(_page_rows(path, page.iter_rows(values_only=True)))
        except InputError:
            raise
        except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
            raise InputError(f"{path} is not a valid workbook ({error}). Save it again.") from error
    filled = [rows for rows in sheets.values() if any(is_number(c) for _, r in rows for c in r)]
    if len(filled) != 1:
        found = f"{len(filled)} sheets of numbers" if sheet is None else f"no data in {sheet!r}"
        raise InputError(
            f"{path} has {found}. Its sheets are: {', '.join(book.sheetnames)}. "
            "Keep one sheet, or name it with the material's key `sheet`."
        )
    return filled[0]


def _page_rows(path: Path, rows: Iterable[tuple[object, ...]]) -> Iterator[Row]:
    count = 0
    for line, row in enumerate(rows, 1):
        if (count := count + 1 + len(row)) > MAX_SHEET_CELLS:
            raise InputError(f"{path} has over {MAX_SHEET_CELLS:,} cells a sheet. Save it as CSV.")
        # A stored number is never ambiguous, and its exponent says so.
        texts = [f"{v:.17e}" if isinstance(v, float) else "" if v is None else str(v) for v in row]
        if cells := _trimmed(texts):
            yield line, cells

"""Tables of numbers in CSV or xlsx, as people save them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.headers import SAMPLE_COLUMNS, Header, Row, is_comment, read_header
from romnet.formats.numerals import decimal_mark, is_number, number
from romnet.formats.read_errors import reading
from romnet.formats.table_sections import data_lines

MAX_BYTES = 2_000_000_000
MAX_CELLS = 100_000_000
MAX_SHEET_CELLS = 5_000_000
_SAMPLE_ROWS = 100  # only the first rows are examined to find the separator and the header
# Spaces that divide no columns: before and inside brackets, and in COMSOL's `T @ t=1, p=2`.
_JOINING = re.compile(r" (?=[(\[@])|(?<=@) | (?=[^(\[]*[)\]])|(?<=\d[,;]) (?=\w+=)")
# COMSOL's `@ 1: P=10 W, h=5`, up to the next expression.
_PARAMETERS = re.compile(r"@ [^@]*?(?= \S+(?: \([^)@]*\))? @|$)")


def plain_name(name: str) -> str:
    """The form in which names are compared: "Young's Modulus" is young_modulus."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"['\u2019]s\b", "", name.casefold())))


@dataclass(frozen=True, eq=False)
class Table(Header):
    """Rows are in the order of the file."""

    path: Path
    lines: Ints  # (rows,) the line of each row, from 1
    values: Floats  # (rows, columns), NaN where a cell is empty or no number
    faults: dict[int, str] = field(default_factory=dict)  # why a column is not numbers
    words: dict[int, set[str]] = field(default_factory=dict)  # the first few texts of a column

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
    with reading(path):
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            rows = _sheet_rows(path, sheet)
            header, start = read_header(path, rows[:_SAMPLE_ROWS])
            table = _parse(path, header, rows[start:], ".")
            return _with_notes(table, (" ".join(r) for at, r in rows if at > table.lines[-1]))
        if sheet is not None:
            raise InputError(f"{path} has no sheet {sheet!r}: only xlsx files have sheets.")
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES:,} bytes. Split it into several files.")
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx.")
        try:
            table = _read_text(path, lines := data_lines(path, text.split("\n")))
        except csv.Error as error:
            raise InputError(f"{path} is not valid CSV ({error}). Check its quotes.") from error
        return _with_notes(table, lines[table.lines[-1] :])


def _with_notes(table: Table, below: Iterable[str]) -> Table:
    return replace(table, notes=(*table.notes, *islice(filter(None, below), _SAMPLE_ROWS)))


def _read_text(path: Path, lines: list[str]) -> Table:
    filled_lines = (line for line in lines if line.strip(" \t,;") and not is_comment(line))
    top = list(islice(filled_lines, _SAMPLE_ROWS))
    separator = max("\t;|, ", key=lambda choice: _fitness(top, choice))
    sample = list(islice(_rows(lines, separator), _SAMPLE_ROWS))
    header, start = read_header(path, sample)
    first = sample[start][0]
    usual = "," if separator == ";" else "."
    body = lines[first - 1 :]
    mark = decimal_mark([c for _, row in sample[start:] for c in row[:SAMPLE_COLUMNS]], usual)
    bare = ["" if is_comment(line) else line.rstrip(separator + " ") for line in body]
    while bare and not re.search(r"\d", bare[-1]):  # notes under the table
        bare.pop()
    values = _clean_numbers(bare, separator, mark) if mark and bare else None
    (filled,) = np.nonzero([bool(line) for line in bare])
    if values is None or values.shape != (len(filled), len(header.names)):
        return _parse(path, header, list(_rows(body, separator, first)), usual)
    return Table(**vars(header), path=path, lines=first + filled, values=values)


def _clean_numbers(body: list[str], separator: str, mark: str) -> Floats | None:
    """The values if every cell is a plain number, which NumPy reads quickly; otherwise None."""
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
        lines = map(_headings_joined, lines)
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    for row in reader:
        if cells := _trimmed(row):
            yield line, cells
        line = first + reader.line_num


def _headings_joined(line: str) -> str:
    """The line with no-break spaces inside each heading, and one plain space between columns."""
    line = " ".join(line.split())
    if line.startswith("%"):
        line = _PARAMETERS.sub(lambda match: match[0].replace(" ", "\u00a0"), line)
    return _JOINING.sub("\u00a0", line)


def _trimmed(row: Iterable[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _fitness(lines: list[str], separator: str) -> float:
    """The share of numbers among the cells, summed over the lines that `separator` divides."""
    total = 0.0
    for line in lines:
        parts = line[:2000].split(separator.strip(" ") or None)[:SAMPLE_COLUMNS]
        cells = [cell for part in parts if (cell := part.strip(' "'))]
        if len(parts) > 1 and cells:
            total += sum(map(is_number, cells)) / len(cells)
    return total / 2 if separator == " " else total  # spaces also pad and group thousands


def _parse(path: Path, header: Header, rows: list[Row], usual: str) -> Table:
    """Read cell by cell. A cell that is no number raises an error only when its column is used."""
    names = header.names
    rows = [row for row in rows if not is_comment(row[1][0])] or rows
    while len(rows) > 1 and not any(map(is_number, rows[-1][1])):  # notes under the table
        rows.pop()
    if len(rows) * len(names) > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells. Split it into several files.")
    mark = decimal_mark((cell for _, row in rows for cell in row), usual)
    values = np.full((len(rows), len(names)), np.nan)
    faults: dict[int, str] = {}
    words: dict[int, set[str]] = {}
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
            elif cell and len(words.setdefault(column, set())) < 10:
                words[column].add(cell)
                place = _place(path, line, names, column)
                faults.setdefault(column, f"{place}: {_why(cell, len(found))}")
    lines = np.array([line for line, _ in rows])
    return Table(**vars(header), path=path, lines=lines, values=values, faults=faults, words=words)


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
        # The exponent keeps a stored 1.234 from being taken for 1234 with a thousands mark.
        texts = [f"{v:.17e}" if isinstance(v, float) else "" if v is None else str(v) for v in row]
        if cells := _trimmed(texts):
            yield line, cells

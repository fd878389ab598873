"""A deck as a list of cards: a keyword line and its data, with every *INCLUDE followed."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError, suggestion

MOST_INCLUDES = 10_000
DEEPEST_INCLUDE = 50
LARGEST_NUMBER = 2**31 - 1
WITH_INPUT = {"NODE", "ELEMENT", "AMPLITUDE", "EQUATION", "INITIALCONDITIONS", "TEMPERATURE"}
NOTE = "** romnet:"  # other programs read this as a comment, romnet as a keyword
_NO_DIGITS = str.maketrans("", "", "0123456789, \t\n")
_BARE_EXPONENT = re.compile(r"(?<=[0-9.])(?=[-+][0-9]+$)")
_COMMENTS = re.compile(r"(?:[^\S\n]*(?:\*\*.*)?\n)*")  # and empty lines
# A data line of these keywords may hold only names, and so look like parameters. It continues the
# keyword line only if it holds these flags alone.
_FLAGS = {
    "NSET": {"GENERATE", "INTERNAL", "UNSORTED"},
    "ELSET": {"GENERATE", "INTERNAL", "UNSORTED"},
    "SURFACE": {"INTERNAL"},
    "TIE": {"CYCLICSYMMETRY", "MULTISTAGE", "NOROTATION", "NOTHICKNESS"},
    "BOUNDARY": {"FIXED", "SUBMODEL", "USER"},
}


def key(name: str) -> str:
    """Letter case and blanks mean nothing in a deck."""
    return "".join(name.split()).upper()


@dataclass(frozen=True, slots=True)
class Place:
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    def unknown(self, noun: str, name: str, known: Iterable[str]) -> InputError:
        advice = suggestion(name, known) or " Define it, or check the name."
        return self.error(f"no {noun} is named {name[:80]!r}.{advice}")

    def number(self, text: str) -> float:
        """A real as Fortran reads it: an empty field is zero, and 1D3 and 1+3 are 1E3."""
        try:
            value = float(_BARE_EXPONENT.sub("E", text.upper().replace("D", "E")) or 0)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(
                f"{text[:40]!r} is not a number. Use decimal points, and commas between values."
            )
        return value

    def whole(self, text: str) -> int:
        value = self.number(text)
        if not text or value != int(value) or not 0 <= value <= LARGEST_NUMBER:
            raise self.error(f"{text[:40]!r} must be a whole number from 0 to {LARGEST_NUMBER}.")
        return int(value)


@dataclass(eq=False)
class Card:
    place: Place
    title: str  # the keyword as written
    options: dict[str, str]  # by `key`; values as written
    chunks: list[tuple[Place, str]] = field(default_factory=list)  # runs of data lines

    def __post_init__(self) -> None:
        self.keyword = key(self.title)

    @property
    def label(self) -> str:
        return f"*{self.title} at {self.place}"

    def choice(self, option: str, default: str = "") -> str:
        return key(self.options.get(option, default))

    def required(self, option: str) -> str:
        if not self.options.get(option):
            raise self.place.error(f"*{self.title} needs {option}=... Add it.")
        return self.options[option]

    def number(self, option: str) -> float:
        """Zero if the option is absent."""
        return self.place.number(self.options.get(option, ""))

    def rows(self) -> Iterator[tuple[Place, list[str]]]:
        """The fields of each data line, less the empty ones at its end."""
        for start, text in self.chunks:
            for offset, line in enumerate(text.split("\n")):
                if line := line.rstrip(", \t"):
                    fields = [word.strip().strip('"') for word in line.split(",")]
                    yield Place(start.path, start.line + offset), fields

    def place_of(self, row: int) -> Place:
        return next((place for i, (place, _) in enumerate(self.rows()) if i == row), self.place)

    def numbers(self, fewest: int, most: int) -> Floats:
        """(rows, most), with zeros where a row is short."""
        if (table := self.regular_table(fewest, most)) is not None:
            return table
        rows = [self.padded(place, fields, fewest, most) for place, fields in self.rows()]
        return np.array(rows).reshape(-1, most)

    def padded(self, place: Place, fields: list[str], fewest: int, most: int) -> list[float]:
        values = [place.number(word) for word in fields]
        if not fewest <= len(values) <= most:
            wanted = f"{fewest} to {most}" if fewest < most else most
            raise place.error(
                f"*{self.title} takes {wanted} numbers here, not {len(values)}. "
                "Use decimal points, and commas between values."
            )
        return values + [0.0] * (most - len(values))

    def regular_table(self, fewest: int, most: int) -> Floats | None:
        """As `numbers` but much faster, or None unless the data is a regular table."""
        if not self.chunks:
            return None
        try:
            table = np.loadtxt(io.StringIO(self._text()), delimiter=",", comments=None, ndmin=2)
        except ValueError:
            return None
        if not fewest <= table.shape[1] <= most or not np.isfinite(table).all():
            return None
        return np.hstack([table, np.zeros((len(table), most - table.shape[1]))])

    def integers(self) -> Ints | None:
        """All the data, with -1 after each line, or None unless it is all whole numbers."""
        text = self._text()
        if text.translate(_NO_DIGITS):
            return None
        words = f"{text}\n".replace(",", " ").replace("\n", " -1 ")
        values = np.fromstring(words, dtype=np.int64, sep=" ")
        return values if values.max() <= LARGEST_NUMBER else None

    def _text(self) -> str:
        return "\n".join(text for _, text in self.chunks)


def read_cards(path: Path) -> list[Card]:
    cards: list[Card] = []
    includes = 0

    def follow(card: Card, chain: tuple[Path, ...]) -> None:
        nonlocal includes
        includes += 1
        name = card.required("INPUT").replace("\\", "/")
        tried = [path.parent / name, card.place.path.parent / name]
        # Unlike Path.is_file, this does not raise for a name too long or a forbidden folder.
        if (found := next(filter(os.path.isfile, tried), None)) is None:
            raise card.place.error(f"there is no file {tried[0]}. Check the name and its case.")
        if found.resolve() in chain:
            raise card.place.error(f"{name} includes itself. Remove this *INCLUDE loop.")
        if includes > MOST_INCLUDES or len(chain) > DEEPEST_INCLUDE:
            raise card.place.error(
                f"a deck may include {MOST_INCLUDES} files, {DEEPEST_INCLUDE} deep. Merge some."
            )
        scan(found, (*chain, found.resolve()))

    def scan(file: Path, chain: tuple[Path, ...]) -> None:
        for place, text, is_keyword in _pieces(file):
            if not is_keyword:
                if cards:  # text above the first keyword is a title
                    cards[-1].chunks.append((place, text))
            elif (card := _card(place, text)).keyword == "INCLUDE":
                follow(card, chain)
            else:
                cards.append(card)
                if card.keyword in WITH_INPUT and "INPUT" in card.options:
                    follow(card, chain)

    scan(path, (path.resolve(),))
    return cards


def _pieces(path: Path) -> Iterator[tuple[Place, str, bool]]:
    """Keyword lines (True) and runs of data lines (False), without the comments."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace") + "\n"
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Check the name.") from error
    if "\0" in text:
        raise InputError(f"{path} is binary or UTF-16. Save the deck as UTF-8 text.")
    done, line, end = 0, 1, 0
    while (star := text.find("*", end)) >= 0:
        start, end = text.rfind("\n", 0, star) + 1, text.find("\n", star) + 1
        if text[start:star].strip():
            continue
        if data := text[done:start].rstrip():
            yield Place(path, line), data, False
        line += text.count("\n", done, start)
        if text.startswith(NOTE, star):
            yield Place(path, line), f"romnet,{text[star + len(NOTE) : end]}", True
        elif not text.startswith("**", star):
            whole, end = _keyword_line(text, star + 1, end)
            yield Place(path, line), whole, True
        line += text.count("\n", start, end)
        done = end
    if data := text[done:].rstrip():
        yield Place(path, line), data, False


def _keyword_line(text: str, start: int, end: int) -> tuple[str, int]:
    """A keyword line joined with its continuation lines, and where the last of them ends."""
    parts = [text[start:end]]
    keyword = key(parts[0].partition(",")[0])
    while parts[-1].rstrip().endswith(",") and (comments := _COMMENTS.match(text, end)):
        following = text[comments.end() : text.find("\n", comments.end()) + 1]
        if not _holds_parameters(keyword, following):
            break
        parts.append(following)
        end = comments.end() + len(following)
    return "".join(parts), end


def _holds_parameters(keyword: str, line: str) -> bool:
    """A comma at the end of a keyword line may also be a stray one, with data below it."""
    words = [_option(word) for word in line.split(",") if word.strip()]
    if not words or words[0].startswith("*"):
        return False
    if "=" in line:
        return True
    if keyword in _FLAGS:
        return _FLAGS[keyword].issuperset(words)
    return all(word[0].isalpha() for word in words)


def _card(place: Place, line: str) -> Card:
    parts = line.split('"')  # every other part is quoted, and its commas are text
    parts[::2] = [part.replace(",", "\0") for part in parts[::2]]
    title, *words = "".join(parts).split("\0")
    pairs = (word.partition("=") for word in words if word.strip())
    return Card(place, title.strip(), {_option(name): value.strip() for name, _, value in pairs})


def _option(name: str) -> str:
    """A parameter's name. Of Abaqus's abbreviations, only the common GEN is spelt out."""
    name = key(name)
    return "GENERATE" if len(name) > 2 and "GENERATE".startswith(name) else name

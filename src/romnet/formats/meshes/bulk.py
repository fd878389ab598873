"""The syntax of Nastran bulk data: free, small and large fields, continuations and includes."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError

Fields = NDArray[np.bytes_]

_INCLUDE = re.compile(r"""\n[ \t]*INCLUDE\b[ \t,]*(?:'([^']*)'|"([^"]*)"|(\S+))""", re.IGNORECASE)
_BEGIN = re.compile(r"\n[ \t]*BEGIN[ \t]+BULK[^\n]*", re.IGNORECASE)
_DEEPEST_INCLUDE = 50
_WIDEST_FIELD = 40


class Bulk:
    """The cards of a file. A card's fields count from 0, after its name, through continuations."""

    def __init__(self, path: Path) -> None:
        self.path = path
        text = _BEGIN.split(_expanded(path, (), set()), maxsplit=1)[-1]
        data = text.encode("ascii", "replace").upper().partition(b"\nENDDATA")[0]
        if extra := re.search(rb"\nBEGIN\b.*", data):
            raise InputError(
                f"{path} holds several meshes ({extra[0].decode().strip()}), and romnet needs one. "
                "Export the part alone."
            )
        self._lines = np.array([line for line in data.splitlines() if line.strip()], dtype=object)
        heads = np.char.partition(np.array([*self._lines, b""], dtype="S8"), b",")[:-1, 0]
        heads = np.strings.strip(heads)
        self._large = np.strings.find(heads, b"*") >= 0
        initials = heads.astype("S1")
        if (initials == b"=").any():
            raise InputError(
                f"{path} uses replication (lines that start with =). Write the cards out, for "
                "example by Nastran's ECHO=PUNCH."
            )
        (self._starts,) = np.nonzero(np.strings.isalpha(initials))
        self._lengths = np.diff(self._starts, append=len(heads))
        self.names = np.strings.rstrip(heads[self._starts], b"* ")

    def table(self, name: str, width: int) -> Fields:
        """The first fields of every card of a name, (cards, width)."""
        fields, starts, ends = self._fields(name)
        places = starts[:, None] + np.arange(width)
        return np.append(fields, b"")[np.where(places < ends[:, None], places, -1)]

    def cards(self, name: str) -> Iterator[Fields]:
        fields, starts, ends = self._fields(name)
        return (fields[start:end] for start, end in zip(starts, ends, strict=True))

    def _fields(self, name: str) -> tuple[Fields, Ints, Ints]:
        """The fields of all cards of a name in one row, and where each card starts and ends."""
        chosen = self.names == name.encode()
        lengths = self._lengths[chosen]
        first = np.cumsum(lengths) - lengths
        rows = np.repeat(self._starts[chosen] - first, lengths) + np.arange(lengths.sum())
        lines, large = self._lines[rows], self._large[rows]
        commas = np.array([line.count(b",") for line in lines], dtype=int)
        free, counts = commas > 0, np.where(large, 4, 8)
        tokens, counts[free] = self._free_fields(lines[free], commas[free], counts[free], name)

        fields = np.zeros(counts.sum(), dtype=f"S{max(tokens.itemsize, 16 if large.any() else 8)}")
        fields[np.repeat(free, counts)] = tokens
        for fixed, size in ((~free & ~large, 8), (~free & large, 16)):
            columns = lines[fixed].astype("S72").view("S8").reshape(-1, 9)[:, 1:]
            fields[np.repeat(fixed, counts)] = columns.ravel().view(f"S{size}")
        bounds = np.r_[0, np.cumsum(counts)]
        return np.strings.strip(fields), bounds[first], bounds[first + lengths]

    def _free_fields(
        self, lines: NDArray[Any], commas: Ints, counts: Ints, name: str
    ) -> tuple[Fields, Ints]:
        """The fields of lines with commas, padded to multiples of `counts`, and how many each has.

        A single field beyond `counts` is a continuation mark, unless it is a number.
        """
        words = b",".join(lines).replace(b" ", b"").split(b",")
        if (widest := max(map(len, words))) > _WIDEST_FIELD:
            raise InputError(f"{self.path}: a {name} card has a field of {widest} characters.")
        tokens, last = np.array([*words, b""], dtype=f"S{widest + 1}"), np.cumsum(commas + 1) - 1
        kept = commas - ((commas == counts + 1) & ~np.strings.isdigit(tokens[last]))
        padded = kept + -kept % counts
        line = np.repeat(np.arange(len(lines)), padded)
        place = np.arange(len(line)) - (np.cumsum(padded) - padded)[line]
        return tokens[np.where(place < kept[line], (last - commas + 1)[line] + place, -1)], padded

    def ranges(self, fields: Fields, name: str) -> Ints:
        """A list such as `1 4 THRU 9` as the first and last number of each range, (ranges, 2)."""
        fields = fields[(fields != b"") & (fields != b"SKIN")]
        through = fields == b"THRU"
        if through[:1].any() or through[-1:].any():
            raise InputError(f"{self.path}: a {name} card lacks a number beside THRU. Add it.")
        numbers = self.integers(np.where(through, b"", fields), name)
        (at,) = np.nonzero(through)
        singles = np.c_[numbers, numbers][~through]
        return np.vstack([singles, np.c_[numbers[at - 1], numbers[at + 1]]])

    @cached_property
    def _case_control(self) -> str:
        head, *bulk = _BEGIN.split(_uncommented(self.path), maxsplit=1)
        return head.upper() if bulk else ""

    def selects(self, command: str) -> list[str]:
        """What the case control sets a command such as MPC to, in any of its subcases."""
        return re.findall(rf"\n *{command} *= *(\w+)", self._case_control)

    def selected(self, command: str) -> set[int]:
        return {int(word) for word in self.selects(command) if word.isdecimal()}

    def members(self, name: str, numbers: set[int]) -> set[int]:
        """These SPC or MPC sets, and those that their SPCADD or MPCADD cards combine."""
        card = f"{name}ADD"
        unions = (self.integers(fields, card).tolist() for fields in self.cards(card))
        return numbers.union(*(union for union in unions if union[0] in numbers))

    def integers(self, fields: Fields, name: str) -> Ints:
        """A blank field is 0."""
        values = np.zeros(fields.shape, dtype=np.int64)
        filled = fields != b""
        values[filled] = self._converted(fields[filled], fields[filled], np.int64, name)
        return values

    def integer(self, field: bytes, name: str) -> int:
        return self.integers(np.array([field]), name).item()

    def reals(self, fields: Fields, name: str) -> Floats:
        """With the short exponents of `1.5-3` and the `D` of double precision."""
        text = b"\n" + b"\n".join(np.where(fields == b"", b"0", fields).ravel().tolist())
        # Put E before every sign, then take it away after another E and at the start of a number.
        text = text.replace(b"D", b"E").replace(b"-", b"E-").replace(b"+", b"E+")
        text = text.replace(b"EE", b"E").replace(b"\nE", b"\n")
        spelt = np.array(text.split(b"\n")[1 : fields.size + 1], dtype=bytes)
        return self._converted(spelt, fields.ravel(), float, name).reshape(fields.shape)

    def _converted(self, spelt: Fields, written: Fields, dtype: Any, name: str) -> NDArray[Any]:
        try:
            return spelt.astype(dtype)
        except (ValueError, OverflowError):
            if len(spelt) > 1:  # bisect to find the first field that is no number
                for half in zip(*(np.array_split(a, 2) for a in (spelt, written)), strict=True):
                    self._converted(half[0], half[1], dtype, name)
            raise InputError(
                f"{self.path}: a {name} card has {written[0].decode()!r} where a number belongs. "
                "Keep each value within its 8 or 16 columns, or separate all by commas."
            ) from None


def _uncommented(path: Path) -> str:
    text = re.sub(r"\$.*", "", "\n" + path.read_text("utf-8-sig", errors="replace"))
    return re.sub(r"\n(#|//).*", "", text).expandtabs(8)  # OptiStruct's comments


def _expanded(path: Path, parents: tuple[Path, ...], seen: set[Path]) -> str:
    """The text without comments, and with each included file in its place, once."""
    if (real := path.resolve()) in parents or len(parents) > _DEEPEST_INCLUDE:
        raise InputError(f"{parents[-1]}: INCLUDE of {path.name} forms a loop. Remove it.")
    if real in seen:
        return ""
    seen.add(real)
    text = _uncommented(path)
    text = text[begin.start() :] if (begin := _BEGIN.search(text)) else text

    def included(found: re.Match[str]) -> str:
        name = re.sub(r"\s*\n\s*", "", "".join(found.groups(""))).strip().replace("\\", "/")
        for folder in (path.parent, *(top.parent for top in parents[:1])):
            if (folder / name).is_file():
                return _expanded(folder / name, (*parents, real), seen) + "\n"
        raise InputError(f"{path}: the included file {name!r} is missing. Put it in {path.parent}.")

    return _INCLUDE.sub(included, text)

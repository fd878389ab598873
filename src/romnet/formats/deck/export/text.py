"""Numbers and names as a deck can hold them."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats


def real(value: float) -> str:
    """CalculiX reads the first 20 characters of a number and silently drops the rest."""
    text = repr(float(value))
    return text if len(text) <= 20 else f"{value:.12e}"


def reals(*values: float) -> str:
    return ", ".join(map(real, values))


def wrapped(words: list[str], per_line: int) -> Iterator[str]:
    return (", ".join(words[at : at + per_line]) for at in range(0, len(words), per_line))


def listing(numbers: ArrayLike) -> Iterator[str]:
    """Lines of at most 16 entries, the most that either program reads."""
    return wrapped(np.asarray(numbers).astype(str).tolist(), 16)


def valued(heads: Iterable[object], values: Floats) -> list[str]:
    """Data lines that each end in one value."""
    return [f"{head}, {real(value)}" for head, value in zip(heads, values.tolist(), strict=True)]


class Names:
    """Hands out names that are plain, distinct in any letter case, and never read as keywords."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = {name.upper() for name in reserved}

    def __call__(self, wanted: str) -> str:
        stem = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:60]
        name = stem = stem if stem[:1].isalpha() else f"S_{stem}"
        count = 1
        while name.upper() in self._taken:
            name = f"{stem}_{(count := count + 1)}"
        self._taken.add(name.upper())
        return name

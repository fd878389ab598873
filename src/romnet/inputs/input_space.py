"""A case is one value of each named block of inputs. The method sees it as one array."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method.examples import Inputs

_TOGETHER = (
    64  # cases are always drawn in whole groups, so that the stretch asked for changes no bit
)


class InputBlock(Protocol):
    """Numbers of one unit, such as a field or one parameter. Training gives each block the same
    variance, whatever its unit."""

    @property
    def nominal(self) -> Floats:
        """The value that is used when none is given. It has the block's shape."""

    def check(self, value: Floats, name: str) -> None:
        """Raise `InputError`, starting with `name`, for a value that cannot be solved."""

    def clipped(self, values: Floats) -> Floats:
        """The nearest values that pass the check, for those that romnet makes up itself."""

    def effective(self, values: Floats) -> Floats:
        """(cases, numbers): the part of the values that bears on a solve."""

    @property
    def dimension(self) -> int:
        """How many independent standard normal numbers make a random value."""

    def sample(self, normals: Floats, rows: slice, out: Floats) -> None:
        """Fill `out` with the values for some `rows` of `normals`, (cases, dimension)."""


@dataclass(frozen=True, eq=False)
class InputSpace:
    """A case holds the blocks' numbers one after another. A lone block keeps its own shape."""

    blocks: Mapping[str, InputBlock]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(block.nominal.size for block in self.blocks.values())

    def split(self, cases: Floats) -> dict[str, Floats]:
        """Each block's values, (cases, *its shape)."""
        parts = np.split(cases.reshape(len(cases), -1), np.cumsum(self.sizes[:-1], dtype=int), 1)
        pairs = zip(self.blocks.items(), parts, strict=True)
        return {name: part.reshape(-1, *block.nominal.shape) for (name, block), part in pairs}

    def join(self, parts: Mapping[str, Floats]) -> Floats:
        """Cases from some blocks' values. The other blocks are nominal."""
        count = max(map(len, parts.values()), default=1)
        values = [
            parts[name] if name in parts else np.repeat(block.nominal[None], count, axis=0)
            for name, block in self.blocks.items()
        ]
        return values[0] if len(values) == 1 else np.hstack([v.reshape(count, -1) for v in values])

    @property
    def nominal(self) -> Floats:
        return self.join({})[0]

    def check(self, case: Floats, name: str) -> None:
        for key, (value,) in self.split(case[None]).items():
            self.blocks[key].check(value, name)

    def clipped(self, cases: Floats) -> Floats:
        return self.join({k: self.blocks[k].clipped(v) for k, v in self.split(cases).items()})

    def scaled(self, cases: Floats) -> list[Floats]:
        """Each block's effective values over its scale, the largest of its nominal value."""
        pairs = zip(self.blocks.values(), self.split(cases).values(), strict=True)
        return [block.effective(part) / (abs(block.nominal).max() or 1) for block, part in pairs]

    def draw(self, start: int, count: int, seed: int, stream: str) -> Floats:
        """Cases `start` to `start + count` of an endless series. Streams share no case."""
        parts = {k: np.empty((count, *b.nominal.shape), np.float32) for k, b in self.blocks.items()}
        ends = np.cumsum([block.dimension for block in self.blocks.values()])
        for first in range(start - start % _TOGETHER, start + count, _TOGETHER):
            key = hashlib.sha256(f"{stream} {seed} {first}".encode()).digest()
            random = np.random.default_rng(int.from_bytes(key))
            normals = np.hsplit(
                random.standard_normal((_TOGETHER, ends[-1]), np.float32), ends[:-1]
            )
            rows = slice(max(start - first, 0), min(start + count - first, _TOGETHER))
            place = slice(first + rows.start - start, first + rows.stop - start)
            for (name, block), own in zip(self.blocks.items(), normals, strict=True):
                block.sample(own, rows, parts[name][place])
        return self.join(parts)


@dataclass(frozen=True, eq=False)
class Sources:
    """`Inputs` from a source for each of some blocks. Row i of one goes with row i of another."""

    space: InputSpace
    sources: Mapping[str, Inputs]

    def __len__(self) -> int:
        return min(map(len, self.sources.values()))

    def __getitem__(self, indices: Ints) -> Floats:
        return self.space.join({name: source[indices] for name, source in self.sources.items()})

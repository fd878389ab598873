"""A case is one value of each named block of inputs. The method sees it as one array."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method.examples import Inputs


class InputBlock(Protocol):
    """Its scale beside other blocks is measured in training: each gets the same variance."""

    @property
    def nominal(self) -> Floats:
        """The value that is used when none is given. It has the block's shape."""

    def check(self, value: Floats, name: str) -> None:
        """Raise `InputError`, starting with `name`, for a value that cannot be solved."""

    def clipped(self, values: Floats) -> Floats:
        """The nearest values that pass the check, for those that romnet makes up itself."""

    def felt(self, values: Floats) -> Floats:
        """(cases, numbers): the part of the values that bears on a solve."""

    def draw(self, start: int, count: int, seed: int, stream: str) -> Floats:
        """A stretch of an endless series. Streams share no value, whatever their seeds."""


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

    def felt(self, cases: Floats) -> Floats:
        return np.hstack([self.blocks[k].felt(v) for k, v in self.split(cases).items()])

    def draw(self, start: int, count: int, seed: int, stream: str) -> Floats:
        return self.join({k: b.draw(start, count, seed, stream) for k, b in self.blocks.items()})


@dataclass(frozen=True, eq=False)
class Sources:
    """`Inputs` from a source for each of some blocks. Row i of one goes with row i of another."""

    space: InputSpace
    sources: Mapping[str, Inputs]

    def __len__(self) -> int:
        return min(map(len, self.sources.values()))

    def __getitem__(self, indices: Ints) -> Floats:
        return self.space.join({name: source[indices] for name, source in self.sources.items()})

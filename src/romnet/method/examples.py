"""Collections of inputs that are read or drawn only when asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints

_GAP = 16  # drawing this many unwanted inputs is cheaper than another call


class Inputs(Protocol):
    """A NumPy array is one."""

    def __len__(self) -> int: ...

    def __getitem__(self, indices: Ints, /) -> Floats: ...


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches(inputs: Inputs | Ints, size: int) -> Iterator[NDArray[Any]]:
    return (inputs[np.r_[part]] for part in slices(len(inputs), size))


def even_parts(rows: NDArray[Any], most: int) -> list[NDArray[Any]]:
    """As few parts as hold at most so many rows each, all of about one size."""
    return np.array_split(rows, -(-len(rows) // most)) if len(rows) else []


@dataclass(frozen=True, eq=False)
class Drawn:
    """The start of an endless series; `draw(start, count)` gives any stretch of it."""

    draw: Callable[[int, int], Floats]
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, indices: Ints) -> Floats:
        distinct, order = np.unique(indices, return_inverse=True)
        runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > _GAP) + 1)
        parts = [self.draw(int(r[0]), int(r[-1] - r[0]) + 1) for r in runs]
        if len(parts) == 1 and len(parts[0]) == len(indices) and (distinct == indices).all():
            return parts[0]
        return np.concatenate([p[r - r[0]] for p, r in zip(parts, runs, strict=True)])[order]


@dataclass(frozen=True, eq=False)
class Subset:
    whole: Inputs
    indices: Ints

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, indices: Ints) -> Floats:
        return self.whole[self.indices[indices]]


@dataclass(frozen=True, eq=False)
class Joined:
    first: Inputs
    second: Inputs

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __getitem__(self, indices: Ints) -> Floats:
        later = indices >= len(self.first)
        if not later.any():
            return self.first[indices]
        second = self.second[indices[later] - len(self.first)]
        if later.all():
            return second
        both = np.concatenate([self.first[indices[~later]], second])
        return both[np.argsort(np.argsort(later, kind="stable"))]


@dataclass(frozen=True, eq=False)
class Examples:
    """What training learns from. The pool is split 64 / 16 / 20 in its order, as in the paper."""

    pool: Inputs
    generated: Inputs | None = None  # more for the networks to train on
    held_out: Inputs | None = None  # for the final validation, in place of the pool's test inputs
    narrow: bool = False  # the pool imitates a few real inputs, and new ones will vary more
    solved: int = 0  # the pool starts with this many inputs whose full solves came with them

    def _part(self, start: float, stop: float) -> Ints:
        return np.arange(round(start * len(self.pool)), round(stop * len(self.pool)))

    @property
    def training(self) -> Ints:
        return self._part(0, 0.64)

    @property
    def validation(self) -> Ints:
        return self._part(0.64, 0.8)

    @property
    def test(self) -> Ints:
        return self._part(0.8, 1)

    @property
    def all(self) -> Inputs:
        """The pool, then the generated inputs."""
        return Joined(self.pool, self.generated) if self.generated is not None else self.pool

    @property
    def learning(self) -> Ints:
        """The rows of `all` that networks train on."""
        return np.r_[self.training, len(self.pool) : len(self.all)]

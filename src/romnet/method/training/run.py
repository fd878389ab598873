"""What every stage of a training run works with: the physics, the examples and the store."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from romnet.arrays import Floats
from romnet.compute.workers import Threads, Workers
from romnet.method.examples import Examples
from romnet.method.progress import Progress, silent
from romnet.method.protocol import Outputs, Physics, Solution
from romnet.method.settings import Training

Value = TypeVar("Value")
Guess = Callable[[int], Floats | None]  # an approximate trajectory of the input in some row

# More would steady the mean error that sizes the models, at a full solve each.
SIZING_INPUTS = 40


class Store(Protocol):
    """Keeps results by name, for one physics. A dictionary is one."""

    def __contains__(self, name: str, /) -> bool: ...

    def __getitem__(self, name: str, /) -> Any: ...

    def __setitem__(self, name: str, value: Any, /) -> None: ...


def digest(*parts: object) -> str:
    """A name for arrays and for things whose `repr` says all about them."""
    total = hashlib.sha256()
    for part in parts:
        array = isinstance(part, np.ndarray)
        total.update(np.ascontiguousarray(part, np.float32).data if array else repr(part).encode())
    return total.hexdigest()[:20]


def _solve(physics: Physics, job: tuple[Floats, Floats | None]) -> Solution:
    return physics.solve(*job)


def stacked(each: list[Outputs]) -> Outputs:
    return {name: np.array([one[name] for one in each]) for name in each[0]}


@dataclass(eq=False)
class Run:
    physics: Physics
    examples: Examples
    settings: Training
    store: Store = field(default_factory=dict[str, Any])
    workers: Workers = field(default_factory=Threads)
    progress: Progress = silent
    key: str = ""  # names the examples and the error measure, where the store outlives them
    seconds: dict[str, float] = field(default_factory=dict)  # by stage, stored ones as they took
    solved: set[str] = field(default_factory=set)  # the full solves that were used

    @cached_property
    def sizing_inputs(self) -> Floats:
        """On which models are measured, and never fitted. As many are left for the calibration."""
        rows = self.examples.validation
        return self.examples.pool[rows[: min(SIZING_INPUTS, len(rows) // 2)]]

    def stage(self, name: str, needs: object, compute: Callable[[], Value]) -> tuple[Value, str]:
        """The stored result for what a stage `needs`, or a new one; and the key it has."""
        key = f"{name.replace(' ', '-')}-{digest(needs)}"
        if key in self.store:
            value, seconds, solved = self.store[key]
        else:
            before, self.solved, start = self.solved, set(), time.perf_counter()
            value = compute()
            seconds, solved, self.solved = time.perf_counter() - start, tuple(self.solved), before
            self.store[key] = value, seconds, solved
        self.seconds[name] = self.seconds.get(name, 0) + seconds
        self.solved.update(solved)
        return value, key

    def map(
        self, name: str, work: Callable[..., Value], shared: Any, jobs: Iterable, sizes: list[int]
    ) -> Iterator[Value]:
        """`work(shared, job)` on the workers, showing progress. `sizes` are the inputs of each."""
        with self.progress(name, sum(sizes)) as advance:
            found = self.workers.map(work, shared, jobs, len(sizes))
            for size, value in zip(sizes, found, strict=True):
                yield value
                advance(size)

    def solutions(
        self, inputs: Floats, name: str = "Full solves", guess: Guess = lambda _: None
    ) -> Iterator[Solution]:
        """Full solves, read back one at a time. Each is stored as it ends, and never repeated."""
        keys = [f"solve-{digest(value)}" for value in inputs]
        if missing := {key: row for row, key in enumerate(keys) if key not in self.store}:
            jobs = ((inputs[row], guess(row)) for row in missing.values())
            found = self.map(name, _solve, self.physics, jobs, [1] * len(missing))
            for key, solution in zip(missing, found, strict=True):
                self.store[key] = solution
        self.solved.update(keys)
        return (self.store[key] for key in keys)

    def truth(self, inputs: Floats, *how: Any) -> Outputs:
        """The outputs of `solutions`."""
        return stacked([solution.outputs for solution in self.solutions(inputs, *how)])

    def trajectories(self, inputs: Floats, *how: Any) -> Floats:
        """Those of `solutions`, (inputs, steps, unknowns)."""
        return np.array([solution.trajectory for solution in self.solutions(inputs, *how)])

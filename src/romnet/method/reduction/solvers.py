"""Reduced solves and recovery for any number of inputs, spread over the threads."""

import threading
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute import threads
from romnet.method.examples import even_parts, slices
from romnet.method.protocol import LANES, Outputs, Physics
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSolver, ReducedSpace

BATCH = 256  # inputs solved at once: fewer make slower products, and more take more memory
_JOBS = 4  # that fewer inputs make. Not one a thread: an answer depends a little on its batch.


class Solvers:
    """The models of one space, each made ready when it is first needed."""

    def __init__(self, physics: Physics, space: ReducedSpace) -> None:
        self.physics, self.space = physics, space
        self._ready: dict[ReducedModel, ReducedSolver] = {}
        self._lock = threading.Lock()

    def __getitem__(self, model: ReducedModel) -> ReducedSolver:
        with self._lock:
            if model not in self._ready:
                self._ready[model] = ReducedSolver(self.physics, self.space, model)
            return self._ready[model]

    def __reduce__(self) -> tuple[Any, ...]:
        return Solvers, (self.physics, self.space)

    def solve(self, model: ReducedModel, inputs: Floats, offset: Floats | None = None) -> "Solves":
        return self.solve_each((model,), np.zeros(len(inputs), int), inputs, offset)

    def solve_each(
        self, models: tuple[ReducedModel, ...], choice: Ints, inputs: Floats, offset: Floats | None
    ) -> "Solves":
        """Each input by the model chosen for it."""
        jobs, size = [], int(np.clip(len(inputs) // _JOBS, 2 * LANES, BATCH))
        for model in dict.fromkeys(models):
            its = np.flatnonzero(np.array([other is model for other in models])[choice])
            jobs += [(model, rows) for rows in even_parts(its, size)]
        jobs.sort(key=lambda job: -len(job[1]))

        def solve(job: tuple[ReducedModel, Ints]) -> tuple[Ints, Floats, Bools]:
            model, rows = job
            return rows, *self[model].solve(inputs[rows], None if offset is None else offset[rows])

        coordinates = np.zeros((len(inputs), self.space.steps, len(self.space.modes)), np.float32)
        converged = np.zeros(len(inputs), bool)
        for rows, found, done in threads.stream(solve, jobs, len(jobs)):
            coordinates[rows, :, : found.shape[2]], converged[rows] = found, done
        return Solves(self, inputs, coordinates, converged)

    def recover(self, inputs: Floats, coordinates: Floats) -> tuple[Outputs, Floats]:
        """The outputs and error indicators of any number of inputs."""

        def recover(part: slice) -> tuple[slice, Outputs, Floats]:
            return part, *self.physics.recover(
                inputs[part], self.space.trajectories(coordinates[part])
            )

        outputs: Outputs = {}
        parts, indicators = slices(len(inputs), LANES), []
        for part, found, indicator in threads.stream(recover, parts, len(parts)):
            indicators.append(indicator)
            for name, values in found.items():
                if name not in outputs:
                    outputs[name] = np.empty((len(inputs), *values.shape[1:]), values.dtype)
                outputs[name][part] = values
        return outputs, np.concatenate(indicators, dtype=float)


@dataclass(frozen=True, eq=False)
class Solves:
    """The reduced solutions of some inputs, a row each."""

    solvers: Solvers
    inputs: Floats
    coordinates: Floats  # (inputs, steps, modes)
    converged: Bools

    def take(self, rows: Ints | slice) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if k != "solvers"})

    def guess(self, row: int | np.intp) -> Floats | None:
        """A trajectory, (steps, unknowns), from which to start the full solve of one input."""
        return self.solvers.space.expand(self.coordinates[row]) if self.converged[row] else None

    def improved(self, model: ReducedModel) -> Self:
        """Solved again by a larger model, which starts from the solutions that converged."""
        new = self.solvers.solve(
            model, self.inputs, self.coordinates * self.converged[:, None, None]
        )
        return replace(self, coordinates=new.coordinates, converged=new.converged)

    def recover(self) -> tuple[Outputs, Floats]:
        return self.solvers.recover(self.inputs, self.coordinates)

    def errors(self, truth: Outputs) -> Floats:
        """One an input. A solve that failed counts as wholly wrong."""
        errors = self.solvers.physics.errors(self.recover()[0], truth)["error"]
        return np.where(self.converged, errors, np.fmax(errors, 1))


def rows_of(outputs: Outputs, rows: Ints | list[int] | None) -> Outputs:
    """Some rows of a batch's outputs. With `np.newaxis`, one input's outputs as a batch."""
    return {name: values[rows] for name, values in outputs.items()}

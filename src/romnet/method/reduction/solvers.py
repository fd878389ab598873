"""Reduced solves and recovery for any number of inputs, spread over the threads."""

import threading
from typing import Any

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute import threads
from romnet.method.protocol import LANES, Outputs, Physics
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSolver, ReducedSpace

BATCH = 256  # inputs that a reduced model solves at once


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

    def solve(
        self, models: tuple[ReducedModel, ...], choice: Ints, inputs: Floats, offset: Floats | None
    ) -> tuple[Floats, Bools]:
        """Each input by the model chosen for it: coordinates, and whether it converged."""
        # Not by the number of threads: an answer depends a little on its batch.
        jobs, size = [], int(np.clip(len(inputs) // 4, 2 * LANES, BATCH))
        for model in dict.fromkeys(models):
            rows = np.flatnonzero(np.array([other is model for other in models])[choice])
            jobs += [(model, part) for part in np.array_split(rows, -(-len(rows) // size) or 1)]
        jobs = sorted((job for job in jobs if len(job[1])), key=lambda job: -len(job[1]))

        def solve(job: tuple[ReducedModel, Ints]) -> tuple[Floats, Bools]:
            model, rows = job
            return self[model].solve(inputs[rows], None if offset is None else offset[rows])

        coordinates = np.zeros((len(inputs), self.space.steps, len(self.space.modes)), np.float32)
        converged = np.zeros(len(inputs), bool)
        for (_, rows), (found, done) in zip(
            jobs, threads.stream(solve, jobs, len(jobs)), strict=True
        ):
            coordinates[rows, :, : found.shape[2]], converged[rows] = found, done
        return coordinates, converged

    def improve(
        self, model: ReducedModel, inputs: Floats, coordinates: Floats, converged: Bools
    ) -> tuple[Floats, Bools]:
        """Solve again with a larger model, from the answers that converged."""
        start = coordinates * converged[:, None, None]
        return self.solve((model,), np.zeros(len(inputs), int), inputs, start)

    def recover(self, inputs: Floats, coordinates: Floats) -> tuple[Outputs, Floats]:
        """The outputs and error indicators of any number of inputs."""
        parts = [slice(start, start + LANES) for start in range(0, len(inputs), LANES)]

        def recover(part: slice) -> tuple[Outputs, Floats]:
            return self.physics.recover(inputs[part], self.space.trajectories(coordinates[part]))

        outputs: Outputs = {}
        indicators = []
        for part, (found, indicator) in zip(
            parts, threads.stream(recover, parts, len(parts)), strict=True
        ):
            indicators.append(indicator)
            for name, values in found.items():
                if name not in outputs:
                    outputs[name] = np.empty((len(inputs), *values.shape[1:]), values.dtype)
                outputs[name][part] = values
        return outputs, np.concatenate(indicators, dtype=float)

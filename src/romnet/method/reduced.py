"""Hyper-reduced models, and their solver for a batch of inputs.

A trajectory is kept as coordinates (inputs, steps, modes) in the master `Space`. A model corrects
an offset trajectory within its own directions of that space, until the reduced equations hold.
"""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.method.products import COLUMNS, TallMatrix
from romnet.method.protocol import Physics, Trajectories
from romnet.method.stepping import dots, march

_EVALUATIONS = 150
_MEMORY = 10
_TREND = 0.7  # of the last step's correction, expected again in the next


@dataclass(frozen=True, eq=False)
class Space:
    """u(step) = centre(step) + coordinates . modes. The centre lifts what is imposed."""

    vectors: Floats  # (steps + modes, unknowns): the centres, then the modes
    steps: int
    sizes: Floats  # (steps,) the largest norm of a solution so far

    @property
    def modes(self) -> Floats:
        return self.vectors[self.steps :]

    def trajectories(self, coordinates: Floats) -> Trajectories:
        """Of a few inputs. Here and in `expand`, coordinates may cover the leading modes only."""

        def at(steps: slice) -> Floats:
            part = coordinates[:, steps].transpose(2, 1, 0)
            centres = np.eye(self.steps, dtype=np.float32)[:, steps, None]
            factors = np.concatenate([np.repeat(centres, part.shape[2], axis=2), part])
            unknowns = self.vectors[: len(factors)].T @ factors.reshape(len(factors), -1)
            return unknowns.reshape(-1, *part.shape[1:])

        return at

    def expand(self, coordinates: Floats) -> Floats:
        """One input's (steps, modes) to (steps, unknowns)."""
        return self.vectors[: self.steps] + coordinates @ self.modes[: coordinates.shape[1]]

    def project(self, physics: Physics, trajectories: Floats) -> Floats:
        """(inputs, steps, unknowns) to coordinates."""
        rows = (trajectories - self.vectors[: self.steps]).reshape(-1, self.vectors.shape[1])
        return (physics.inner(rows) @ self.modes.T).reshape(len(trajectories), self.steps, -1)

    def leading(self, modes: int) -> "Space":
        return Space(self.vectors[: self.steps + modes], self.steps, self.sizes)


def _whole_tiles(count: int) -> int:
    """Products work best on whole tiles; a small batch is not worth filling."""
    return count if count <= COLUMNS // 4 else count - count % -COLUMNS


def strains_of(physics: Physics, vectors: Floats, points: Ints) -> Floats:
    """(points, components, vectors)"""
    operator = physics.strain_operator(points).astype(np.float32)
    used = np.unique(operator.indices)
    strains = operator[:, used] @ np.ascontiguousarray(np.take(vectors, used, axis=1).T)
    return strains.reshape(len(points), -1, len(vectors))


@dataclass(frozen=True, eq=False)
class ReducedModel:
    directions: Floats | None  # (modes of the space, own modes); None for its leading modes
    points: Ints
    weights: Floats
    defect: Floats  # (steps, own modes): the mean of the exact residual less the cubature's sum
    compliance: Floats  # (steps, own modes, own modes): the inverse of a typical tangent
    tolerance: float  # of compliance . residual, over the size of the solution

    @property
    def size(self) -> int:
        return self.defect.shape[1]


class ReducedSolver:
    """A model made ready to solve. Its solves cost nothing that grows with the mesh."""

    def __init__(self, physics: Physics, space: Space, model: ReducedModel) -> None:
        self.physics, self.model = physics, model
        self.space = space = space.leading(model.size) if model.directions is None else space
        strains = strains_of(physics, space.vectors, model.points)
        self.shape = strains.shape[:2]
        strains = strains.reshape(-1, len(space.vectors))
        self.centres, modes = strains[:, : space.steps].T.copy(), strains[:, space.steps :]
        self.modes = self.trial = TallMatrix(modes)
        if model.directions is not None:
            self.trial = TallMatrix(modes @ model.directions)
        self.weights = np.repeat(model.weights, self.shape[1]).astype(np.float32)
        self.material = physics.material(model.points)
        self.evaluations = 0  # residuals of one input, so far

    def solve(self, inputs: Floats, offset: Floats | None = None) -> tuple[Floats, Bools]:
        """Coordinates (inputs, steps, modes of the space), and whether each input converged."""
        count, steps, directions = len(inputs), self.space.steps, self.model.directions
        filled = np.minimum(np.arange(_whole_tiles(count)), count - 1)
        if offset is not None:
            offset = np.ascontiguousarray(offset[filled, :, : self.modes.size].transpose(1, 2, 0))
        system = _Batch(self, inputs if len(filled) == count else inputs[filled], offset)
        found = np.zeros((steps, self.model.size, len(filled)), np.float32)
        with np.errstate(all="ignore"):  # a column that diverges is reported, not warned about
            for step, (_, x, alive) in enumerate(march(system, found[0], steps, _EVALUATIONS, 0)):
                found[step], converged = np.nan_to_num(x, posinf=0, neginf=0), alive[:count]
        coordinates = found if directions is None else directions @ found
        if offset is not None:
            coordinates += offset
        return np.ascontiguousarray(coordinates[..., :count].transpose(2, 0, 1)), converged


class _Batch:
    """An `Equilibrium`, steered by limited-memory BFGS from the stored compliance."""

    def __init__(self, solver: ReducedSolver, inputs: Floats, offset: Floats | None) -> None:
        self._solver, self._model, self._offset = solver, solver.model, offset
        self._history = solver.material.start(inputs)
        self._before: Floats = np.zeros((solver.model.size, len(inputs)), np.float32)

    def begin(self, start: float, end: float, x: Floats) -> Floats:
        solver, self._step = self._solver, int(start)
        self._whole = solver.centres[self._step][:, None]
        if self._offset is not None:
            self._whole = solver.modes.times(self._offset[self._step], self._whole)
        self._base, self._state = self._whole, self._history
        self._pairs: list[tuple[Floats, ...]] = []
        self._last: tuple[Floats, ...] = ()
        trend, self._before = x - self._before, x
        return x + _TREND * trend

    def _strain(self, x: Floats, base: Floats) -> Floats:
        return self._solver.trial.times(x, base).reshape(*self._solver.shape, -1)

    def residual(self, x: Floats) -> tuple[Floats, Bools]:
        solver, model, step = self._solver, self._model, self._step
        solver.evaluations += x.shape[1]
        stress = solver.material.stress(step, self._strain(x, self._base), self._state)
        residual = solver.trial.transposed_times(solver.weights, stress.reshape(-1, x.shape[1]))
        residual += model.defect[step][:, None]
        error = np.linalg.norm(model.compliance[step] @ residual, axis=0)
        return residual, error <= model.tolerance * solver.space.sizes[step]

    def narrow(self, going: Bools) -> Ints | None:
        count = _whole_tiles(int(going.sum()))
        if count > 0.8 * len(going):
            return None
        kept = np.argsort(~going, kind="stable")[:count]

        def cut(*arrays: Floats) -> tuple[Floats, ...]:
            return tuple(
                np.take(a, kept, axis=-1) if a.shape[-1] == len(going) else a for a in arrays
            )

        self._base, self._state = cut(self._base, self._state)
        self._pairs, self._last = [cut(*pair) for pair in self._pairs], cut(*self._last)
        return kept

    def direction(self, x: Floats, residual: Floats, wanted: Bools) -> Floats:
        if self._last:
            s: Floats = x - self._last[0]
            y: Floats = residual - self._last[1]
            curvature = dots(s, y)
            inverse = np.where(wanted & (curvature > 0), 1 / curvature, 0)
            self._pairs = [*self._pairs[1 - _MEMORY :], (s, y, inverse)]
            self._last = (
                np.where(wanted, x, self._last[0]),
                np.where(wanted, residual, self._last[1]),
            )
        else:
            self._last = x, residual
        direction: Floats = np.negative(residual)
        shares = []
        for s, y, inverse in reversed(self._pairs):
            shares.append(inverse * dots(s, direction))
            direction = direction - shares[-1] * y
        direction = self._model.compliance[self._step] @ direction
        for s, y, inverse in self._pairs:
            direction = direction + (shares.pop() - inverse * dots(y, direction)) * s
        return direction

    def commit(self, x: Floats) -> None:
        strain = self._strain(x, self._whole)
        self._history = self._solver.material.advance(self._step, strain, self._history)

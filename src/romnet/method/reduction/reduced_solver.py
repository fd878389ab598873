"""Hyper-reduced models, and their solver for a batch of inputs.

A trajectory is kept as coordinates q, (inputs, steps, modes), on the POD modes V of a space:
u = centre + V^T q. A model corrects an offset within its own directions D, q = offset + D x, until
the Galerkin projection of the residual vanishes. With the points and weights of its empirical
cubature, and E = B V^T D the strains of its own modes there, that is at each step

    sum over points of weight * E^T stress(B u) + mean_residual = D^T V (factors . forces).
"""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute.products import PlainMatrix, incremental_products, product, take_columns
from romnet.method.protocol import LANES, Physics, Trajectories, loading_of
from romnet.method.reduction.reduced_loading import ReducedLoading
from romnet.method.stepping import dots, march

_EVALUATIONS = 150  # of the residual in one step, after which an input counts as not converged
_MEMORY = 10  # the pairs of changes in x and in the residual that limited-memory BFGS keeps
_TREND = 0.7  # of the last step's correction, expected again in the next
_NARROW = 0.82  # of a batch: once no more than this is unconverged, the rest is dropped
_DRIFT = 0.6  # of the tolerance: what rounded products may add to an accepted solution
# A mean of tangents at different rotations is too stiff in bending, so that its compliance
# understates the error: by up to this factor on a cantilever twelve times as long as it is deep.
_TOO_STIFF = 10


@dataclass(frozen=True, eq=False)
class ReducedSpace:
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
            unknowns = product(self.vectors[: len(factors)], factors.reshape(len(factors), -1))
            return unknowns.reshape(-1, *part.shape[1:])

        return at

    def expand(self, coordinates: Floats) -> Floats:
        """One input's (steps, modes) to (steps, unknowns)."""
        return self.vectors[: self.steps] + coordinates @ self.modes[: coordinates.shape[1]]

    def project(self, physics: Physics, trajectories: Floats) -> Floats:
        """(inputs, steps, unknowns) to coordinates."""
        rows = (trajectories - self.vectors[: self.steps]).reshape(-1, self.vectors.shape[1])
        return (physics.inner(rows) @ self.modes.T).reshape(len(trajectories), self.steps, -1)

    def leading(self, modes: int) -> "ReducedSpace":
        return ReducedSpace(self.vectors[: self.steps + modes], self.steps, self.sizes)


def _whole_lanes(count: int) -> int:
    """A batch is one input, or fills the lanes."""
    return count if count == 1 else count - count % -LANES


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
    mean_residual: Floats  # (steps, own modes): what the cubature's sum lacks, on average
    compliance: Floats  # (steps, own modes, own modes): the inverse of a typical, supported tangent
    tolerance: float  # of compliance . residual, over the size of the solution

    @property
    def size(self) -> int:
        return self.mean_residual.shape[1]


class ReducedSolver:
    """A model made ready to solve. Its solves cost nothing that grows with the mesh."""

    def __init__(self, physics: Physics, space: ReducedSpace, model: ReducedModel) -> None:
        self.physics, self.model = physics, model
        self.space = space = space.leading(model.size) if model.directions is None else space
        strains = strains_of(physics, space.vectors, model.points)
        self.shape = strains.shape[:2]
        strains = strains.reshape(-1, len(space.vectors))
        self.vectors = np.ascontiguousarray(strains.T)
        modes = strains[:, space.steps :]
        self.trial = modes.copy() if model.directions is None else modes @ model.directions
        self.weights = np.repeat(model.weights, self.shape[1]).astype(np.float32)
        self.to_strain, self.to_residual = incremental_products(self.trial, self.weights)
        self.tolerance = model.tolerance
        if getattr(physics, "large_rotations", False):
            # Rotations dwarf the strain of a slender part, which rounded products would lose.
            self.to_strain = PlainMatrix(self.trial.T, np.ones(model.size, np.float32))
            self.to_residual = PlainMatrix(self.trial, self.weights)
            self.tolerance /= _TOO_STIFF
        self.material = physics.material(model.points)
        self.compliance, self.loading = model.compliance.astype(np.float32, copy=False), None
        if loading := loading_of(physics):
            self.loading = ReducedLoading(loading, space.vectors, space.steps, model.directions)
            self.loading.cut(model.compliance)
        self.evaluations = 0  # residuals of one input, so far

    def solve(self, inputs: Floats, offset: Floats | None = None) -> tuple[Floats, Bools]:
        """Coordinates (inputs, steps, modes of the space), and whether each input converged."""
        count, steps, directions = len(inputs), self.space.steps, self.model.directions
        filled = np.minimum(np.arange(_whole_lanes(count)), count - 1)
        if offset is not None:
            offset = offset[filled, :, : len(self.space.modes)].transpose(1, 2, 0).copy()
        system = _Batch(self, inputs if len(filled) == count else inputs[filled], offset)
        found = np.zeros((steps, self.model.size, len(filled)), np.float32)
        with np.errstate(all="ignore"):  # a column that diverges is reported, not warned about
            for step, (_, x, alive) in enumerate(march(system, found[0], steps, _EVALUATIONS, 0)):
                found[step], converged = np.nan_to_num(x, posinf=0, neginf=0), alive[:count]
        coordinates = found if directions is None else directions @ found
        if offset is not None:
            coordinates += offset
        return np.ascontiguousarray(coordinates[..., :count].transpose(2, 0, 1)), converged


@dataclass(eq=False)
class _Evaluation:
    """A strain and a residual, with the coordinates and the stress that each is of."""

    x: Floats
    strain: Floats
    stress: Floats
    residual: Floats
    anchor: Floats  # the coordinates of the last exact evaluation


class _Batch:
    """An `Equilibrium`, steered by limited-memory BFGS from the stored compliance.

    A step starts with an exact evaluation. Later ones only add what has changed, so that the error
    of rounded products is a small share of a small change.
    """

    def __init__(self, solver: ReducedSolver, inputs: Floats, offset: Floats | None) -> None:
        self._solver, self._model, self._offset = solver, solver.model, offset
        self._history = solver.material.start(inputs)
        self._factors = solver.loading.factors(inputs) if solver.loading else np.empty(0)
        self._before: Floats = np.zeros((solver.model.size, len(inputs)), np.float32)

    def begin(self, start: float, end: float, x: Floats) -> Floats:
        solver, self._step = self._solver, int(start)
        self._allowed = solver.tolerance * solver.space.sizes[self._step]
        self._whole = np.zeros((len(solver.vectors), x.shape[1]), np.float32)
        self._whole[self._step] = 1
        if self._offset is not None:
            self._whole[solver.space.steps :] = self._offset[self._step]
        self._base, self._state = self._whole, self._history
        self._now: _Evaluation | None = None
        self._widest: _Evaluation | None = None
        self._pairs: list[tuple[Floats, ...]] = []
        self._last: tuple[Floats, ...] = ()
        trend, self._before = x - self._before, x
        x = x + _TREND * trend
        if loading := solver.loading:
            self._load = loading.forces @ (factors := self._factors[self._step])
            if loading.rows:
                gaps = loading.gaps(self._step, self._whole[solver.space.steps :], factors)
                x = loading.free(self._step, x, gaps)
        return x

    def _strain(self, x: Floats, base: Floats) -> Floats:
        solver, directions, factors = self._solver, self._model.directions, base.copy()
        factors[solver.space.steps :] += x if directions is None else directions @ x
        return product(solver.vectors, factors)

    def _stress(self, strain: Floats) -> Floats:
        solver = self._solver
        stress = solver.material.stress(self._step, strain.reshape(*solver.shape, -1), self._state)
        return np.ascontiguousarray(stress, np.float32).reshape(strain.shape)

    def _far(self, x: Floats, known: _Evaluation) -> Bools:
        drift = self._solver.to_strain.drift * np.linalg.norm(x - known.anchor, axis=0)
        return drift > _DRIFT * self._allowed

    def _exact(self, x: Floats) -> _Evaluation:
        stress = self._stress(strain := self._strain(x, self._base))
        residual = product(self._solver.trial, self._solver.weights[:, None] * stress)
        residual += self._model.mean_residual[self._step][:, None]
        if self._solver.loading:
            residual -= self._load
        return _Evaluation(x.copy(), strain, stress.copy(), residual, x)

    def _small(self, residual: Floats) -> Bools:
        error = self._solver.compliance[self._step] @ residual
        return np.linalg.norm(error, axis=0) <= self._allowed

    def _free(self, vectors: Floats) -> Floats:
        """Without what the supports hold. Reactions would magnify the rounding of BFGS's pairs."""
        loading = self._solver.loading
        return loading.free(self._step, vectors) if loading and loading.rows else vectors

    def residual(self, x: Floats) -> tuple[Floats, Bools]:
        solver = self._solver
        solver.evaluations += x.shape[1]
        if now := self._now:
            solver.to_strain.follow(x, now.x, now.strain)
            solver.to_residual.follow(self._stress(now.strain), now.stress, now.residual)
        else:
            now = self._exact(x)
        if ((done := self._small(now.residual)) & self._far(x, now)).any():
            drifted, now = now.residual, self._exact(x)
            done = self._small(now.residual)
            # The jump is not the equations' curvature.
            self._last = self._last[0], self._last[1] + now.residual - drifted
        self._now = now
        if x.shape[1] == self._whole.shape[1]:
            self._widest = now
        return self._free(now.residual.copy()), done

    def narrow(self, going: Bools) -> Ints | None:
        count = _whole_lanes(int(going.sum()))
        if count > _NARROW * len(going):
            return None
        kept = np.argsort(~going, kind="stable")[:count]

        def cut(*arrays: Floats) -> tuple[Floats, ...]:
            return tuple(take_columns(array, kept) for array in arrays)

        self._base, self._state = cut(self._base, self._state)
        if self._solver.loading:
            (self._load,) = cut(self._load)
        self._pairs, self._last = [cut(*pair) for pair in self._pairs], cut(*self._last)
        self._now = _Evaluation(*cut(*vars(self._now).values()))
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
        direction = self._solver.compliance[self._step] @ direction
        for s, y, inverse in self._pairs:
            direction = direction + (shares.pop() - inverse * dots(y, direction)) * s
        return self._free(direction)

    def commit(self, x: Floats) -> None:
        solver, known = self._solver, self._widest
        if known and not self._far(x, known).any():
            for _ in range(2):  # the second takes up what rounding left
                solver.to_strain.follow(x, known.x, known.strain)
            strain = known.strain
        else:
            strain = self._strain(x, self._whole)
        strain = strain.reshape(*solver.shape, -1)
        self._history = solver.material.advance(self._step, strain, self._history)

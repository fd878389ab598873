"""From a basis and some trajectories to a hyper-reduced model."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.method.protocol import LANES, Physics
from romnet.method.reduction import empirical_cubature
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace, strains_of

_FITTED_INPUTS = 64
_FEW_STEPS = 4
_SNAPSHOTS = 1000  # more are mixed down to this many
_POINTS_PER_MODE = 7
_CANDIDATES_PER_POINT = 6
_NUDGE = 3e-3  # of a step's strain, for tangents by differences


@dataclass(frozen=True, eq=False)
class Candidates:
    """The points among which a cubature chooses, with the strain of each vector of a space."""

    points: Ints
    strains: Floats  # (points, components, vectors)
    weights: Floats  # with which they integrate, as a random sample does

    @classmethod
    def draw(
        cls, physics: Physics, space: ReducedSpace, count: int, rng: np.random.Generator
    ) -> "Candidates":
        """Points where the modes strain most are the likeliest."""
        volumes = physics.weights
        points, chance = np.arange(len(volumes)), np.ones(len(volumes))
        if count < len(volumes):
            mixtures = rng.standard_normal((LANES, len(space.modes)), np.float32) @ space.modes
            parts = np.array_split(points, 1 + len(points) // 20_000)
            energy = np.hstack(
                [(strains_of(physics, mixtures, p) ** 2).sum(axis=(1, 2)) for p in parts]
            )
            merit = volumes * np.sqrt(energy + 0.01 * np.average(energy, weights=volumes))
            keys = rng.random(len(points)) / merit  # priority sampling
            order = np.argsort(keys)
            points, chance = np.sort(order[:count]), np.minimum(1, merit * keys[order[count]])
        return cls(points, strains_of(physics, space.vectors, points), (volumes / chance)[points])


def _history(
    physics: Physics,
    points: Ints,
    strains: Floats,
    inputs: Floats,
    coordinates: Floats,
    tangents: bool,
) -> Floats:
    """Stresses (points, components, steps, inputs), or mean tangents (steps, points, c, c)."""
    steps, (count, components, _) = coordinates.shape[1], strains.shape
    material, found = physics.material(points), []
    before: Floats = np.zeros(1, np.float32)
    state = material.start(inputs)
    flat = strains.reshape(count * components, -1)
    for step in range(steps):
        strain = flat[:, steps:] @ coordinates[:, step].T + flat[:, step, None]
        strain = strain.reshape(count, components, -1)
        if tangents:
            nudge = (
                _NUDGE * max(float(np.std(strain - before)), 0.03 * float(np.std(strain))) or 1e-9
            )
            shifts = nudge * np.eye(components, dtype=np.float32)[:, :, None]
            nudged = [material.stress(step, strain + shift, state).mean(axis=2) for shift in shifts]
        stress = material.stress(step, strain, state)
        found.append(
            (np.stack(nudged, axis=2) - stress.mean(axis=2)[..., None]) / nudge
            if tangents
            else stress
        )
        state, before = material.advance(step, strain, state), strain
    return np.stack(found, axis=0 if tangents else 2)


def _compliances(tangents: Floats, modes: Floats, weights: Floats) -> Floats:
    found = []
    for tangent in tangents:
        values, vectors = np.linalg.eigh(tangent + tangent.swapaxes(1, 2))
        values = np.maximum(values, 1e-5 * values.max()) * weights[:, None] / 2
        roots = (vectors * np.sqrt(values)[:, None]).swapaxes(1, 2).astype(np.float32)
        factor = (roots @ modes).reshape(-1, modes.shape[2])
        stiffness = (factor.T @ factor).astype(float)
        stiffness[np.diag_indices(len(stiffness))] *= 1 + 1e-6
        found.append(np.linalg.inv(stiffness))
    return np.array(found, np.float32)


def exact_residuals(
    physics: Physics, space: ReducedSpace, inputs: Floats, coordinates: Floats
) -> Floats:
    """The whole mesh's residual against each mode of the space, (modes, steps, inputs)."""

    def project(start: int) -> Floats:
        part = slice(start, start + LANES)
        return space.modes @ physics.residuals(inputs[part], space.trajectories(coordinates[part]))

    starts = range(0, len(inputs), LANES)
    return np.concatenate(list(threads.stream(project, starts, len(starts))), axis=2).swapaxes(0, 1)


def fitted_inputs(steps: int) -> int:
    """With few steps, more inputs make up the stress snapshots that a cubature needs."""
    return _FITTED_INPUTS * max(1, _FEW_STEPS // steps)


def points_for(modes: int) -> int:
    """Enough to add little to the error of the basis."""
    return _POINTS_PER_MODE * modes + 100


@dataclass(frozen=True, eq=False)
class Builder:
    physics: Physics
    space: ReducedSpace
    candidates: Candidates
    tolerance: float  # of the reduced solves
    seed: int

    @classmethod
    def on(
        cls, physics: Physics, space: ReducedSpace, tolerance: float, seed: int, size: int = 0
    ) -> "Builder":
        """For models of about `size` modes, or of all."""
        count = max(_CANDIDATES_PER_POINT * points_for(size or len(space.modes)), 8000)
        candidates = Candidates.draw(physics, space, count, np.random.default_rng(seed))
        return cls(physics, space, candidates, tolerance, seed)

    def build(self, directions: Floats | None, inputs: Floats, coordinates: Floats) -> ReducedModel:
        """A model on all the modes or on some directions, fitted on some inputs' trajectories."""
        physics, space, candidates = self.physics, self.space, self.candidates
        inputs, coordinates = (a[: fitted_inputs(space.steps)] for a in (inputs, coordinates))
        if space.steps < _FEW_STEPS:
            # Weights of zero would fit snapshots in equilibrium best, so move them off it.
            coordinates = coordinates + 0.1 * (np.roll(coordinates, 1, axis=0) - coordinates)
        modes = candidates.strains.reshape(-1, len(space.vectors))[:, space.steps :]
        modes = modes.copy() if directions is None else modes @ directions
        modes = modes.reshape(*candidates.strains.shape[:2], -1)
        exact = exact_residuals(physics, space, inputs, coordinates)
        if directions is not None:
            exact = np.tensordot(directions, exact, (0, 0))
        stresses = _history(
            physics, candidates.points, candidates.strains, inputs, coordinates, False
        )
        # The mean of each step is integrated exactly; the points fit the rest.
        mean_stress, mean_exact = stresses.mean(axis=3), exact.mean(axis=2)
        stresses -= mean_stress[..., None]
        chosen, weights = self._choose(modes, stresses, exact - mean_exact[..., None])
        points, modes, few = candidates.points[chosen], modes[chosen], slice(2 * LANES)
        mean_residual = mean_exact - empirical_cubature.integrate(
            modes, mean_stress[chosen], weights
        )
        tangents = _history(
            physics, points, candidates.strains[chosen], inputs[few], coordinates[few], True
        )
        compliance = _compliances(tangents, modes, weights)
        return ReducedModel(
            directions, points, weights, mean_residual.T.copy(), compliance, self.tolerance
        )

    def _choose(self, modes: Floats, stresses: Floats, target: Floats) -> tuple[Ints, Floats]:
        count, everything = (
            points_for(modes.shape[2]),
            (np.arange(len(modes)), self.candidates.weights),
        )
        if count > 0.7 * len(modes):
            return everything
        rng = np.random.default_rng(self.seed)
        stresses, target = stresses.reshape(*modes.shape[:2], -1), target.reshape(len(target), -1)
        if target.shape[1] > _SNAPSHOTS:
            mixing = rng.standard_normal((target.shape[1], _SNAPSHOTS), np.float32)
            stresses, target = np.tensordot(stresses, mixing, 1), target @ mixing
        chosen, weights = empirical_cubature.fit(modes, stresses, target, count, rng)
        # Where stresses hardly vary the fit has too little to go on, and a sample is safer.
        return (
            (chosen, weights) if len(chosen) * modes.shape[1] >= 4 * modes.shape[2] else everything
        )

"""From a basis and some trajectories to a hyper-reduced model.

Empirical cubature fits how the internal forces differ from their mean at each step. The mean is
integrated on the whole mesh, and the forces of a `Loading` are projected exactly.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.method.protocol import LANES, POINTS_AT_ONCE, Physics, Points, loading_of
from romnet.method.reduction import empirical_cubature
from romnet.method.reduction.reduced_loading import ReducedLoading, with_motions
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace, strains_of

_FITTED_INPUTS = 64  # whose trajectories give the cubature its stress snapshots
_TANGENT_INPUTS = 2 * LANES  # a mean tangent only steers the iterations, so these are enough
_FEW_STEPS = 4  # with fewer steps, those inputs give too few snapshots
_OFF_BALANCE = (
    0.1  # of their scatter: how far snapshots are moved, where they would show too little
)
_SNAPSHOTS = 1000  # more are mixed down to this many, which bounds the cost of a fit
_POINTS_PER_MODE, _SPARE_POINTS = 7, 100  # enough to add little to the error of the basis
_CANDIDATES_PER_POINT, _FEWEST_CANDIDATES = 6, 8000  # more give a better choice, at more cost
_QUIET = 0.01  # of the mean strain energy, added to each point's so that any can be drawn
_WORTH_FITTING = 0.7  # of the candidates: a cubature that keeps more saves too little
_STRESSES_PER_MODE = 4  # with fewer components in all, a cubature's stiffness may be singular
_NUDGE = 3e-3  # of a step's change of strain, for tangents by differences
_LEAST_CHANGE = 0.03  # of the strain: counts as that change in a dwell, to stay above rounding
_SOFTEST = 1e-5  # of the largest modulus: the least that counts at a point, so that none is zero
_RIDGE = 1e-6  # of the diagonal: keeps a stiffness summed in single precision invertible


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
        """By priority sampling. Points where the modes strain most are the likeliest."""
        volumes = physics.weights
        points, chance = np.arange(len(volumes)), np.ones(len(volumes))
        if count < len(volumes):
            mixtures = rng.standard_normal((LANES, len(space.modes)), np.float32) @ space.modes
            parts = np.array_split(points, 1 + len(points) // POINTS_AT_ONCE)
            energy = np.hstack(
                [(strains_of(physics, mixtures, p) ** 2).sum(axis=(1, 2)) for p in parts]
            )
            merit = volumes * np.sqrt(energy + _QUIET * np.average(energy, weights=volumes))
            keys = rng.random(len(points)) / merit
            order = np.argsort(keys)
            points, chance = np.sort(order[:count]), np.minimum(1, merit * keys[order[count]])
        return cls(points, strains_of(physics, space.vectors, points), (volumes / chance)[points])


def _history(
    material: Points, strains: Floats, inputs: Floats, coordinates: Floats
) -> Iterator[tuple[int, Floats, Floats]]:
    """Each step, with its strain (points, components, inputs) and the state that it starts from."""
    steps, state = coordinates.shape[1], material.start(inputs)
    flat = strains.reshape(-1, strains.shape[2])
    for step in range(steps):
        strain = flat[:, steps:] @ coordinates[:, step].T + flat[:, step, None]
        yield step, (strain := strain.reshape(*strains.shape[:2], -1)), state
        state = material.advance(step, strain, state)


def _mean_tangents(
    material: Points, strains: Floats, inputs: Floats, coordinates: Floats
) -> Iterator[Floats]:
    """d stress / d strain at each step, (points, components, components), as a mean over inputs."""
    before: Floats = np.zeros(1, np.float32)
    for step, strain, state in _history(material, strains, inputs, coordinates):
        change = max(float(np.std(strain - before)), _LEAST_CHANGE * float(np.std(strain)))
        nudge, before = _NUDGE * change or 1e-9, strain  # at rest, any small nudge serves
        shifts = nudge * np.eye(strain.shape[1], dtype=np.float32)[:, :, None]
        nudged = [material.stress(step, strain + shift, state).mean(axis=2) for shift in shifts]
        stress = material.stress(step, strain, state).mean(axis=2)
        yield (np.stack(nudged, axis=2) - stress[..., None]) / nudge


def _stiffness(tangent: Floats, modes: Floats, weights: Floats) -> Floats:
    """H = sum of w E^T T E, with E the strains of the modes and T the tangent's positive part."""
    values, vectors = np.linalg.eigh(tangent + tangent.swapaxes(1, 2))
    values = np.maximum(values, _SOFTEST * values.max()) * weights[:, None] / 2
    roots = (vectors * np.sqrt(values)[:, None]).swapaxes(1, 2).astype(np.float32)
    factor = (roots @ modes).reshape(-1, modes.shape[2])
    stiffness = (factor.T @ factor).astype(float)
    stiffness[np.diag_indices(len(stiffness))] *= 1 + _RIDGE
    return stiffness


def _perturbed(coordinates: Floats, rng: np.random.Generator) -> Floats:
    """KnownTrajectories moved along every mode, by the root of its share in their scatter.

    Those of a few load factors span too little for a cubature to learn each mode's stiffness.
    """
    scatter = coordinates.std(axis=0)
    shares = scatter / (scatter.sum(axis=1, keepdims=True) + np.finfo(np.float32).tiny)
    sizes = _OFF_BALANCE * np.sqrt(shares) * np.linalg.norm(scatter, axis=1, keepdims=True)
    return coordinates + sizes * rng.standard_normal(coordinates.shape, np.float32)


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
    return _POINTS_PER_MODE * modes + _SPARE_POINTS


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
        count = max(
            _CANDIDATES_PER_POINT * points_for(size or len(space.modes)), _FEWEST_CANDIDATES
        )
        candidates = Candidates.draw(physics, space, count, np.random.default_rng(seed))
        return cls(physics, space, candidates, tolerance, seed)

    def build(self, directions: Floats | None, inputs: Floats, coordinates: Floats) -> ReducedModel:
        """A model on all the modes or on some directions, fitted on some inputs' trajectories."""
        physics, space, candidates = self.physics, self.space, self.candidates
        inputs, coordinates = (a[: fitted_inputs(space.steps)] for a in (inputs, coordinates))
        given, loading, solutions = loading_of(physics), None, coordinates
        if given:
            if given.supports and directions is not None:
                directions = with_motions(given, space.modes, directions)
            loading = ReducedLoading(given, space.vectors, space.steps, directions)
            coordinates = _perturbed(coordinates, np.random.default_rng(self.seed))
        elif space.steps < _FEW_STEPS:
            # Weights of zero would fit snapshots in equilibrium best, so move them off it.
            coordinates = coordinates + _OFF_BALANCE * (np.roll(coordinates, 1, 0) - coordinates)
        modes = candidates.strains.reshape(-1, len(space.vectors))[:, space.steps :]
        modes = modes.copy() if directions is None else modes @ directions
        modes = modes.reshape(*candidates.strains.shape[:2], -1)

        def residuals(coordinates: Floats) -> Floats:
            exact = exact_residuals(physics, space, inputs, coordinates)
            return exact if directions is None else np.tensordot(directions, exact, (0, 0))

        exact = residuals(coordinates)
        if loading:
            exact += (loading.forces @ (factors := loading.factors(inputs))).swapaxes(0, 1)
        material = physics.material(candidates.points)
        history = _history(material, candidates.strains, inputs, coordinates)
        stresses = np.stack([material.stress(*each) for each in history], axis=2)
        mean_stress, mean_exact = stresses.mean(axis=3), exact.mean(axis=2)
        stresses -= mean_stress[..., None]
        chosen, weights = self._choose(modes, stresses, exact - mean_exact[..., None])
        points, modes, few = candidates.points[chosen], modes[chosen], slice(_TANGENT_INPUTS)
        lacking = mean_exact - empirical_cubature.integrate(modes, mean_stress[chosen], weights)
        tangents = _mean_tangents(
            physics.material(points), candidates.strains[chosen], inputs[few], coordinates[few]
        )
        stiffnesses = (_stiffness(tangent, modes, weights) for tangent in tangents)
        if loading and loading.rows:
            left, found = residuals(solutions), []
            for step, stiffness in enumerate(stiffnesses):
                gaps = loading.gaps(step, solutions[:, step].T, factors[step])
                found.append(loading.compliance(step, stiffness, left[:, step], gaps))
            compliance = np.array(found)
        else:
            compliance = np.array([np.linalg.inv(h) for h in stiffnesses], np.float32)
        return ReducedModel(
            directions, points, weights, lacking.T.copy(), compliance, self.tolerance
        )

    def _choose(self, modes: Floats, stresses: Floats, target: Floats) -> tuple[Ints, Floats]:
        candidates, components, size = modes.shape
        count, everything = points_for(size), (np.arange(candidates), self.candidates.weights)
        if count > _WORTH_FITTING * candidates:
            return everything
        rng = np.random.default_rng(self.seed)
        stresses, target = stresses.reshape(candidates, components, -1), target.reshape(size, -1)
        if target.shape[1] > _SNAPSHOTS:
            mixing = rng.standard_normal((target.shape[1], _SNAPSHOTS), np.float32)
            stresses, target = np.tensordot(stresses, mixing, 1), target @ mixing
        chosen, weights = empirical_cubature.fit(modes, stresses, target, count, rng)
        # Where stresses hardly vary the fit has too little to go on, and a sample is safer.
        enough = len(chosen) * components >= _STRESSES_PER_MODE * size
        return (chosen, weights) if enough else everything

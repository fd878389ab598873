"""The local models: the smallest that meet the target, or those of the paper's recipe.

A local model seeks the master's coordinates as a = offset + x D^T. With R, (inputs x steps, master
modes), the increments of what the offset misses, and C = R^T R / inputs, the directions D,
(master modes, m), of a cluster of n members are the m leading eigenvectors of

    s C(members) + (1 - s) C(all inputs),    s = n / (n + m).

A few members cannot show all the directions that they need, so the others lend theirs. But s = 1 if
that fits held-out members better. All clusters have one size m. Errors add in squares, and the
search for m takes error(m)^2 - error(master)^2 to fall as 1 / m^2.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method.clustering import Clustering
from romnet.method.net import Selector
from romnet.method.pod import Pod, principal_axes
from romnet.method.predictor import solve_locally
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.enrichment import MOST_MODES, ROUNDING, increments
from romnet.method.training.hyper_reduction import Builder, fitted_inputs
from romnet.method.training.master import Master
from romnet.method.training.offset import KnownTrajectories
from romnet.method.training.run import Run

_WORTHWHILE = 0.85  # of the master's modes: a larger local model gains too little
_FEWEST_MODES = 12  # fewer save no time, and leave no margin for an input in the wrong cluster
_TYPICAL = 0.75  # of the largest size: the one for which the cubature's candidates are drawn
_LOOSENESS = 1.6  # of solves from an offset, which leave less error at the same residual
_HELD_OUT = slice(None, None, 4)  # the members that choose s
_NOISE, _PAPER_NOISE = 1e-5, 1e-3  # of the first singular value: weaker directions are dropped
# The target allows for a mean error with this relative standard error. Where some inputs barely
# yield it is larger, and so many times the excess is added to the mean.
_USUAL_DOUBT, _DOUBT_WEIGHT = 0.05, 1.5
# Each size that is tried builds every local model, so the search takes large steps and ends early.
_ACCEPTED = 1.03  # of the target: so small a miss is within the noise of the sizing inputs
_STEP = 0.5, 2  # of the size: the law for the error is not trusted further
_STEP_UP = 1.08  # of a size that failed, at least: a smaller step would be lost in that noise
# Of the best size so far. It stands once the next to try, or one that failed, is this near to it.
_NEAR_BEST, _NEAR_FAILED = 0.85, 0.7


@dataclass(frozen=True, eq=False)
class Dictionary:
    models: tuple[ReducedModel, ...] | None  # None if the master itself serves every cluster
    error: float  # on the sizing inputs
    operations: float  # for one input: two products an evaluation, each multiplying and adding
    extra_modes: Floats | None = None  # that the paper's recipe appends to the master's space


def _measured(
    run: Run, space: ReducedSpace, selector: Selector, *models: ReducedModel
) -> Dictionary:
    solvers, inputs = Solvers(run.physics, space), run.sizing_inputs
    errors = solve_locally(solvers, selector, models, inputs).errors(run.truth(inputs))
    operations = sum(4 * solvers[m].evaluations * solvers[m].trial.size for m in models)
    doubt = max(0, errors.std() / len(errors) ** 0.5 - _USUAL_DOUBT * errors.mean())
    error = float(errors.mean() + _DOUBT_WEIGHT * doubt)
    return Dictionary(models, error, operations / len(inputs))


def _covariance(missed: Floats) -> Floats:
    steps = increments(missed)
    return steps.T @ steps / max(len(missed), 1)


def _directions(missed: Floats, pooled: Floats, size: int) -> Floats:
    """D, from what the offset misses of a cluster's members, and C(all inputs)."""

    def axes(of: Floats, s: float) -> Floats:
        return principal_axes(s * _covariance(of) + (1 - s) * pooled, size, _NOISE)[1].T

    held, rest = increments(missed[_HELD_OUT]), np.delete(missed, _HELD_OUT, axis=0)
    s = max(
        len(missed) / (len(missed) + size), 1, key=lambda s: np.linalg.norm(held @ axes(rest, s))
    )
    return np.ascontiguousarray(axes(missed, s), np.float32)


def _smallest(
    build: Callable[[int], Dictionary], size: int, largest: int, floor: float, target: float
) -> tuple[Dictionary | None, int]:
    """The smallest models found to meet the target, if any, and the size to try next.

    The search starts at `size`. `floor` is the master's error, which no local model gets below.
    """
    best, failed, passed = None, 0, 0
    while 2 <= size <= largest:
        found = build(size)
        if found.error <= _ACCEPTED * target:
            best, passed = found, size
        else:
            failed = size
        step = (max(found.error**2 - floor**2, 0) / (target**2 - floor**2)) ** 0.5
        size = int(np.ceil(size * np.clip(step, *_STEP)))
        size = max(size, _FEWEST_MODES, int(_STEP_UP * failed) + 1)
        if best and (size > _NEAR_BEST * passed or failed > _NEAR_FAILED * passed):
            return best, min(size, passed) if failed else size
    return best, size


def train_dictionary(
    run: Run,
    master: Master,
    selector: Selector,
    clustering: Clustering,
    known: KnownTrajectories,
    target: float,
) -> Dictionary:
    measured, seed = partial(_measured, run, master.space, selector), run.settings.seed
    # On a narrow pool, local models would be sized on inputs easier than the real ones.
    if run.examples.narrow or master.error >= target:
        return replace(measured(master.model), models=None)
    largest = int(_WORTHWHILE * master.model.size)
    tolerance = master.model.tolerance * (_LOOSENESS if selector.offset else 1)
    builder = Builder.on(run.physics, master.space, tolerance, seed, int(_TYPICAL * largest))
    everyone = np.random.default_rng(seed).permutation(len(known.rows))
    pooled = _covariance(known.missed[everyone])

    def build(groups: list[Ints], size: int) -> Dictionary:
        models = []
        with run.progress(f"Local models of {size} modes", len(groups)) as advance:
            for members in groups:
                D = _directions(known.missed[members], pooled, size)
                # The cubature is fitted on the nearest trajectories that the model can reach.
                rows = np.r_[members, everyone][: fitted_inputs(master.space.steps)]
                nearest = (
                    known.coordinates[rows] - known.missed[rows] + known.missed[rows] @ D @ D.T
                )
                models.append(builder.build(D, run.examples.pool[known.rows[rows]], nearest))
                advance()
        return measured(*models)

    # One model for all the clusters is quick to build, and tells the size within a little.
    search = partial(_smallest, largest=largest, floor=master.error, target=target)
    found, size = search(partial(build, [everyone]), master.model.size // 2)
    if (count := len(clustering.medoids)) > 1:
        labels = clustering.labels[known.rows[everyone]]
        groups = [everyone[labels == label] for label in range(count)]
        found, _ = search(partial(build, groups), min(size, largest))
    return found or replace(measured(master.model), models=None)


def extended(space: ReducedSpace, modes: Floats | None) -> ReducedSpace:
    return space if modes is None else replace(space, vectors=np.vstack([space.vectors, modes]))


def paper_dictionary(
    run: Run, master: Master, selector: Selector, clustering: Clustering
) -> Dictionary:
    """Each basis is the POD of the full solves at a medoid and further members of its cluster."""
    physics, space, training = run.physics, master.space, run.examples.training
    outside, groups = Pod.empty(space.vectors.shape[1]), []  # what the master's modes lack
    for label, medoid in enumerate(clustering.medoids):
        members = training[(clustering.labels[training] == label) & (training != medoid)]
        inputs = run.examples.pool[np.r_[medoid, members[: run.settings.solves_per_cluster - 1]]]
        found = run.trajectories(inputs, f"Full solves in cluster {label}")
        rest = found - space.vectors[: space.steps] - space.project(physics, found) @ space.modes
        floor = ROUNDING * space.sizes.max()
        outside = outside.updated(increments(rest), physics.inner, MOST_MODES, floor)
        groups.append(inputs)
    space, models = extended(space, outside.modes), []
    builder = Builder.on(physics, space, master.model.tolerance, run.settings.seed)
    for inputs in groups:
        coordinates = space.project(physics, run.trajectories(inputs))
        steps = increments(coordinates)
        D = principal_axes(steps.T @ steps, master.model.size, _PAPER_NOISE)[1].T
        # So few solves cannot fit a cubature alone: other inputs vary the stresses.
        others = run.examples.pool[training[: max(0, fitted_inputs(space.steps) - len(inputs))]]
        paths = coordinates[np.arange(len(inputs) + len(others)) % len(inputs)]
        models.append(builder.build(D.astype(np.float32, "C"), np.r_[inputs, others], paths))
    return replace(_measured(run, space, selector, *models), extra_modes=outside.modes)

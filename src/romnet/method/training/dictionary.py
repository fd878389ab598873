"""The local models: the smallest that meet the target, or those of the paper's recipe."""

from dataclasses import dataclass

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
from romnet.method.training.offset import Trajectories
from romnet.method.training.run import Run
from romnet.method.training.sizing import Check, sizing_inputs

_WORTHWHILE = 0.85  # of the master's modes: a larger local model gains too little
_FEWEST_MODES = 12  # fewer save no time, and leave no margin for an input in the wrong cluster
_USUAL_DOUBT = 0.05  # the standard error of a mean error, over that mean, that the target allows


@dataclass(frozen=True, eq=False)
class Dictionary:
    models: tuple[ReducedModel, ...] | None  # None if the master itself serves every cluster
    error: float
    operations: float  # for one input, as measured
    extra_modes: Floats | None = None  # that the paper's recipe appends to the master's space


def _measure(
    run: Run, solvers: Solvers, selector: Selector, models: tuple[ReducedModel, ...]
) -> tuple[float, float]:
    """The mean error on the sizing inputs, and the operations that each took."""
    inputs = sizing_inputs(run)
    check = Check(inputs, run.truth(inputs, "Full solves to check"))
    solvers = Solvers(solvers.physics, solvers.space)
    local = solve_locally(solvers, selector, models, inputs)
    operations = sum(4 * solvers[m].evaluations * solvers[m].trial.size for m in set(models))
    errors = check.errors(solvers, local.coordinates, local.converged)
    # Where some inputs barely yield, errors scatter, and their mean is less sure than the target
    # allows for.
    doubt = max(0, errors.std() / len(errors) ** 0.5 - _USUAL_DOUBT * errors.mean())
    return float(errors.mean() + 1.5 * doubt), operations / len(inputs)


def train_dictionary(
    run: Run,
    master: Master,
    selector: Selector,
    known: Trajectories,
    missed: Floats,
    labels: Ints,
    clusters: int,
    target: float,
) -> Dictionary:
    """`missed` is what the offset leaves of the known trajectories, and `labels` their clusters."""
    solvers = Solvers(run.physics, master.space)
    # On a narrow pool, local models would be sized on inputs easier than the real ones.
    if run.examples.narrow or master.error >= target:
        return Dictionary(None, *_measure(run, solvers, selector, (master.model,)))
    largest = int(_WORTHWHILE * master.model.size)
    # Solves that start from an offset leave less error at the same residual.
    tolerance = master.model.tolerance * (1.6 if selector.offset else 1)
    builder = Builder.on(run.physics, master.space, tolerance, run.settings.seed, 3 * largest // 4)
    everyone = np.random.default_rng(run.settings.seed).permutation(len(labels))

    def covariance(rows: Ints) -> Floats:
        steps = increments(missed[rows])
        return steps.T @ steps / max(len(rows), 1)

    pooled = covariance(everyone)

    def leading(rows: Ints, share: float, size: int) -> Floats:
        return principal_axes(share * covariance(rows) + (1 - share) * pooled, size, 1e-5)[1]

    def local(members: Ints, size: int) -> ReducedModel:
        # A few members cannot show all the directions that they need, so the others lend theirs.
        share = len(members) / (len(members) + size)
        # Unless members that are held out show that those only crowd out their own.
        held, rest = increments(missed[members[::4]]), np.delete(members, slice(None, None, 4))
        share = max(share, 1.0, key=lambda s: np.linalg.norm(held @ leading(rest, s, size).T))
        directions = np.ascontiguousarray(leading(members, share, size).T, np.float32)
        rows = np.r_[members, everyone][: fitted_inputs(master.space.steps)]
        reachable = (
            known.coordinates[rows] - missed[rows] + missed[rows] @ directions @ directions.T
        )
        return builder.build(directions, run.examples.pool[known.rows[rows]], reachable)

    def attempt(groups: list[Ints], size: int) -> Dictionary:
        with run.progress(f"Local models of {size} modes", len(groups)) as advance:
            models = []
            for members in groups:
                models.append(local(members, size))
                advance()
        return Dictionary(tuple(models), *_measure(run, solvers, selector, tuple(models)))

    def needed(size: int, error: float) -> int:
        """Errors add in squares, and what a local model adds to the master's falls as 1 / size."""
        ratio = max(error**2 - master.error**2, 0) / (target**2 - master.error**2)
        return max(_FEWEST_MODES, int(np.ceil(size * np.clip(ratio**0.5, 0.5, 2))))

    def smallest(groups: list[Ints], size: int) -> tuple[Dictionary | None, int]:
        """The smallest models found to meet the target, if any, and the size to try next."""
        best, failed, passed = None, 0, 0
        while 2 <= size <= largest:
            found = attempt(groups, size)
            if found.error <= 1.03 * target:
                best, passed = found, size
            else:
                failed = size
            size = max(needed(size, found.error), int(1.08 * failed) + 1)
            if best and (size > 0.85 * passed or failed > 0.7 * passed):
                return best, min(size, passed) if failed else size
        return best, size

    # One model for all the clusters is quick to build, and tells the size within a little.
    found, size = smallest([everyone], master.model.size // 2)
    if clusters > 1:  # they may do with far fewer modes, where the solution moves with the input
        groups = [everyone[labels[everyone] == label] for label in range(clusters)]
        found, _ = smallest(groups, min(size, largest))
    return found or Dictionary(None, *_measure(run, solvers, selector, (master.model,)))


def extended(space: ReducedSpace, modes: Floats | None) -> ReducedSpace:
    return (
        space
        if modes is None
        else ReducedSpace(np.vstack([space.vectors, modes]), space.steps, space.sizes)
    )


def paper_dictionary(
    run: Run, master: Master, selector: Selector, clustering: Clustering
) -> Dictionary:
    """Each basis is the POD of the full solves at a medoid and further members of its cluster."""
    physics, space, count = run.physics, master.space, run.settings.solves_per_cluster
    centres, training, groups = space.vectors[: space.steps], run.examples.training, []
    for label, medoid in enumerate(clustering.medoids):
        members = training[(clustering.labels[training] == label) & (training != medoid)]
        inputs = run.examples.pool[np.r_[medoid, members[: count - 1]]]
        found = np.array(
            [s.trajectory for s in run.solutions(inputs, f"Full solves in cluster {label}")]
        )
        groups.append((inputs, found))
    outside = Pod.empty(centres.shape[1])
    for _, found in groups:
        rest = found - centres - space.project(physics, found) @ space.modes
        outside = outside.updated(
            increments(rest), physics.inner, MOST_MODES, ROUNDING * space.sizes.max()
        )
    space = extended(space, outside.modes)
    builder = Builder.on(physics, space, master.model.tolerance, run.settings.seed)
    models = []
    for inputs, found in groups:
        coordinates = space.project(physics, found)
        steps = increments(coordinates)
        axes = principal_axes(steps.T @ steps, master.model.size, 1e-3)[1]
        # So few solves cannot fit a cubature alone: other members' inputs vary the stresses.
        others = run.examples.pool[training[: max(0, fitted_inputs(space.steps) - len(inputs))]]
        paths = coordinates[np.arange(len(inputs) + len(others)) % len(inputs)]
        models.append(
            builder.build(
                np.ascontiguousarray(axes.T, np.float32), np.concatenate([inputs, others]), paths
            )
        )
    error, operations = _measure(run, Solvers(physics, space), selector, tuple(models))
    return Dictionary(tuple(models), error, operations, outside.modes)

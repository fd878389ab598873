"""The local models: the smallest that meet the target, or those of the paper's recipe."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method.clustering import Clustering
from romnet.method.pod import Pod, principal_axes
from romnet.method.predictor import choose
from romnet.method.reduced import ReducedModel, Space
from romnet.method.romnet import Selector
from romnet.method.solvers import Solvers
from romnet.method.training.building import FITTED_INPUTS, Builder
from romnet.method.training.checking import Check, sizing_inputs
from romnet.method.training.enrichment import MOST_MODES, increments
from romnet.method.training.master import Master
from romnet.method.training.offset import Trajectories
from romnet.method.training.run import Run

_WORTHWHILE = 0.85  # of the master's modes: a larger local model gains too little
_FEWEST_MODES = 8  # fewer save no time
_USUAL_DOUBT = 0.08  # the standard error of a mean error, over that mean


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
    features, membership = choose(run.physics, selector, inputs)
    offset = selector.offset(features) if selector.offset else None
    solvers = Solvers(solvers.physics, solvers.space)
    answers = solvers.solve(models, membership.argmax(axis=1) % len(models), inputs, offset)
    operations = sum(4 * solvers[m].evaluations * solvers[m].trial.matrix.size for m in set(models))
    errors = check.errors(solvers, *answers)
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
    if run.examples.narrow:  # local models would be sized on inputs easier than the real ones
        return Dictionary(None, *_measure(run, solvers, selector, (master.model,)))
    builder = Builder.on(run.physics, master.space, master.model.tolerance, run.settings.seed)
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
        rows = np.r_[members, everyone][:FITTED_INPUTS]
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
        """From the rule that the error beyond the master's falls about as 1 / size ** 1.5."""
        ratio = max(error - master.error, 1e-9) / max(target - master.error, 1e-9)
        return max(_FEWEST_MODES, int(np.ceil(size * np.clip(ratio ** (1 / 1.5), 0.4, 2))))

    # One model for all the clusters is quick to build, and tells the size within a little.
    size, largest = max(2, master.model.size // 3), _WORTHWHILE * master.model.size
    groups = [everyone[labels[everyone] == label] for label in range(clusters)]
    for _ in range(3 if master.error < target else 0):
        before, size = size, needed(size, attempt([everyone], size).error)
        if size > largest or 0.8 < size / before < 1.25:
            break
    if clusters > 1:  # they may do with far fewer modes, where the solution moves with the input
        size = max(2, min(size, int(largest)))
    while master.error < target and size <= largest:
        if (found := attempt(groups, size)).error <= 1.02 * target:
            while needed(size, found.error) < 0.7 * size:
                size = int(0.7 * size)
                if (smaller := attempt(groups, size)).error > 1.02 * target:
                    break
                found = smaller
            return found
        size = max(needed(size, found.error), int(1.12 * size) + 1)
    return Dictionary(None, *_measure(run, solvers, selector, (master.model,)))


def extended(space: Space, modes: Floats | None) -> Space:
    return (
        space
        if modes is None
        else Space(np.vstack([space.vectors, modes]), space.steps, space.sizes)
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
            increments(rest), physics.inner, MOST_MODES, 3e-5 * space.sizes.max()
        )
    space = extended(space, outside.modes)
    builder = Builder.on(physics, space, master.model.tolerance, run.settings.seed)
    models = []
    for inputs, found in groups:
        coordinates = space.project(physics, found)
        steps = increments(coordinates)
        axes = principal_axes(steps.T @ steps, master.model.size, 1e-3)[1]
        # So few solves cannot fit a cubature alone: other members' inputs vary the stresses.
        others = (
            run.examples.pool[training[: max(0, FITTED_INPUTS - len(inputs))]]
            if count < FITTED_INPUTS
            else inputs[:0]
        )
        paths = coordinates[np.arange(len(inputs) + len(others)) % len(inputs)]
        models.append(
            builder.build(
                np.ascontiguousarray(axes.T, np.float32), np.concatenate([inputs, others]), paths
            )
        )
    error, operations = _measure(run, Solvers(physics, space), selector, tuple(models))
    return Dictionary(tuple(models), error, operations, outside.modes)

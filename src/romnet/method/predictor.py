"""The online phase: networks, local model, recovery, estimate and, if needed, a costlier solve."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, cast

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute import threads
from romnet.errors import InputError, SolveError
from romnet.method import simplified
from romnet.method.examples import Inputs, Subset, batches
from romnet.method.net import Calibration, RomNet, Selector, TrainingRange
from romnet.method.protocol import LANES, Checking, Outputs, Physics, finite_errors, images
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import BATCH, Solvers

LOCAL, MASTER, FULL = range(3)
TRUSTED = 2  # an estimate up to this many times the tolerance passes
_WORST = 3  # tolerances: an answer is checked unless its error is below this for sure,
_SURE = 1.5  # that is, by so many times the scatter of the calibration
_BEYOND_DOUBT = 2  # times the limit: such an estimate fails without a check
_INPUT_BYTES = 200e6  # held at once,
_OUTPUT_BYTES = 300e6  # and the same for outputs


@dataclass(frozen=True, eq=False)
class Answers:
    outputs: Outputs
    cluster: Ints
    membership: Floats
    estimated_error: Floats  # infinite for a reduced solve that did not converge
    level: Ints  # LOCAL, MASTER or FULL


@dataclass(frozen=True, eq=False)
class LocalSolves:
    features: Floats
    membership: Floats
    cluster: Ints
    coordinates: Floats
    converged: Bools

    def take(self, rows: Ints | slice) -> "LocalSolves":
        return LocalSolves(*(array[rows] for array in vars(self).values()))


def choose(physics: Physics, selector: Selector, inputs: Floats) -> tuple[Floats, Floats]:
    """The features of each input, and the probability of each cluster."""
    features = selector.features(inputs)
    seen = images(physics, inputs) if selector.sees_images else features
    return features, selector.classifier.probabilities(seen)


def solve_locally(
    solvers: Solvers,
    selector: Selector,
    models: tuple[ReducedModel, ...],
    inputs: Floats,
    distances: Callable[[Floats, Floats], Floats] | None = None,
) -> LocalSolves:
    """By the model of each input's cluster, or by the only one.

    `distances` to the medoids, from the inputs and their features, overrule the classifier.
    """
    with threads.single_blas():  # whose idle threads would spin in the way of ours
        features, membership = choose(solvers.physics, selector, inputs)
        offset = selector.offset(features) if selector.offset else None
    cluster = (-distances(inputs, features) if distances else membership).argmax(axis=1)
    answers = solvers.solve(models, cluster % len(models), inputs, offset)
    return LocalSolves(features, membership, cluster, *answers)


def probing(physics: Physics, training_range: TrainingRange | None) -> Physics:
    return cast(Checking, physics).with_probes(training_range.probes) if training_range else physics


def caution(scores: Floats) -> Floats:
    """A factor on the estimate of inputs far from those of training, where nothing checks them.

    There the error moves into soft modes, which show little in the residual. `scores` are the
    features in standard deviations, so that the root of an ordinary input's mean square is near 1.
    """
    distance = np.sqrt((scores**2).mean(axis=1))
    ordinary = max(1.5, 1 + 2 / scores.shape[1] ** 0.5)
    return np.clip((distance / ordinary) ** 0.75, 1, 2.5)


def _estimate(calibration: Calibration, indicator: Floats, converged: Bools) -> Floats:
    estimate = calibration(indicator)
    return np.where(converged & np.isfinite(estimate), estimate, np.inf)


def _single_precision(inputs: Inputs, size: int) -> Iterator[Floats]:
    """Batches, read a few inputs at a time, since those may come in double precision."""
    for start in range(0, len(inputs), size):
        part = Subset(inputs, np.arange(start, min(start + size, len(inputs))))
        yield np.concatenate([few.astype(np.float32, copy=False) for few in batches(part, 64)])


class Predictor:
    def __init__(self, physics: Physics, net: RomNet) -> None:
        self.physics, self.net = probing(physics, net.training_range), net
        self.solvers = Solvers(self.physics, net.space)
        self._has_master = any(model is not net.master for model in net.dictionary)

    def prepare(self) -> None:
        """Do now what the first predictions would have to, so that it is not timed with them."""
        mean = self.net.selector.features.mean
        for model in self.net.dictionary:
            self.solvers[model]
        next(self.predict(mean.reshape(1, *self.net.selector.features.shape), fallback=False))

    def predict(
        self,
        inputs: Inputs,
        selector: Literal["network", "true"] = "network",
        fallback: bool = True,
    ) -> Iterator[Answers]:
        """Answers for consecutive stretches of the inputs, in bounded memory."""
        if selector not in ("network", "true"):
            raise InputError(f"The selector is 'network' or 'true', not {selector!r}.")
        net, done = self.net, 0
        size = 4 * (net.selector.features.mean.size + net.space.steps * len(net.space.modes))
        held = LANES * int(np.clip(_INPUT_BYTES / (LANES * size), 1, 128))
        size = 12 * net.space.vectors.shape[1]
        recovered = LANES * int(np.clip(_OUTPUT_BYTES / (LANES * size), 2, 32))
        distances = self.true_distances if selector == "true" else None
        for batch in _single_precision(inputs, held):
            local = solve_locally(self.solvers, net.selector, net.dictionary, batch, distances)
            for start in range(0, len(batch), recovered):
                rows = slice(start, start + recovered)
                yield self._answers(batch[rows], local.take(rows), fallback, done + start)
            done += len(batch)

    def true_distances(self, inputs: Floats, features: Floats) -> Floats:
        """From each input to each medoid, by a simplified simulation: the true classifier."""
        simplified_model = self.net.simplified_model

        def distances(part: slice) -> Floats:
            coordinates: Floats = np.empty(0)
            if simplified_model.route == "coarse_model":
                coordinates = simplified.trajectories(
                    self.solvers[simplified_model.coarse_model], inputs[part]
                )
            found = simplified.snapshots(
                self.physics, simplified_model, inputs[part], features[part], coordinates
            )
            return self.net.clustering.distances_of(found)

        size = BATCH if simplified_model.route == "coarse_model" else 1
        parts = [slice(start, start + size) for start in range(0, len(inputs), size)]
        return np.concatenate(list(threads.stream(distances, parts, len(parts))))

    def _check(self, value: Floats, coordinates: Floats, outputs: Outputs) -> float:
        """The error of one answer against its correction on the whole mesh."""
        try:
            truth = cast(Checking, self.physics).corrected(
                value, self.net.space.expand(coordinates)
            )
        except SolveError:
            return np.inf
        ours, theirs = ({k: v[None] for k, v in side.items()} for side in (outputs, truth))
        return finite_errors(self.physics, ours, theirs)["error"][0]

    def _judged(
        self, inputs: Floats, solves: LocalSolves, calibration: Calibration, limit: float
    ) -> tuple[Outputs, Floats]:
        """The outputs of some solves, and their estimated errors."""
        net, features = self.net, self.net.selector.features
        outputs, indicator = self.solvers.recover(inputs, solves.coordinates)
        estimate = _estimate(calibration, indicator, solves.converged)
        if not net.training_range:
            return outputs, estimate * caution(solves.features / features.deviations)
        unusual = np.any(
            features.distances(inputs, solves.features) > net.training_range.farthest, axis=1
        )
        unusual |= np.isinf(estimate)
        unsure = calibration.bound(indicator, _SURE) > _WORST * net.tolerance
        undecided = solves.converged & ((estimate <= _BEYOND_DOUBT * limit) | np.isinf(estimate))

        rows = np.flatnonzero(unsure & ~unusual & undecided)
        if len(rows) and calibration is net.local_calibration and self._has_master:
            # For an ordinary input the master is a cheaper witness. The errors add in squares.
            _, better, its_error = self._by_master(inputs[rows], solves.take(rows), limit)
            gap = finite_errors(self.physics, {k: v[rows] for k, v in outputs.items()}, better)
            estimate[rows], unsure[rows] = np.hypot(gap["error"], its_error), False

        def check(row: np.intp) -> float:
            ours = {name: values[row] for name, values in outputs.items()}
            return self._check(inputs[row], solves.coordinates[row], ours)

        rows = np.flatnonzero((unusual | unsure) & undecided)
        estimate[rows] = list(threads.stream(check, rows, len(rows)))
        return outputs, estimate

    def _by_master(
        self, inputs: Floats, local: LocalSolves, limit: float
    ) -> tuple[LocalSolves, Outputs, Floats]:
        net = self.net
        found = self.solvers.improve(net.master, inputs, local.coordinates, local.converged)
        solves = replace(local, coordinates=found[0], converged=found[1])
        return solves, *self._judged(inputs, solves, net.master_calibration, limit)

    def _answers(self, inputs: Floats, local: LocalSolves, fallback: bool, first: int) -> Answers:
        """With `fallback`, doubtful answers become the master's, and then the full solver's."""
        net, coordinates, converged = self.net, local.coordinates, local.converged
        level, limit = np.full(len(inputs), LOCAL), TRUSTED * net.tolerance if fallback else np.inf
        outputs, estimate = self._judged(inputs, local, net.local_calibration, limit)

        # Where the estimate is far off, the master is not enough better to be worth a try.
        gain = net.local_calibration.scale / net.master_calibration.scale
        hopeful = (estimate < 2 * gain * limit) | ~converged
        rows = np.flatnonzero((estimate > limit) & hopeful)
        if len(rows) and self._has_master:
            better, found, estimate[rows] = self._by_master(inputs[rows], local.take(rows), limit)
            coordinates[rows], converged[rows] = better.coordinates, better.converged
            level[rows] = MASTER
            for name, values in found.items():
                outputs[name][rows] = values

        def in_full(row: np.intp) -> Outputs:
            guess = net.space.expand(coordinates[row]) if converged[row] else None
            try:
                return self.physics.solve(inputs[row], guess).outputs
            except SolveError as error:
                raise SolveError(f"Input {first + row} (from 0), solved in full: {error}") from None

        rows = np.flatnonzero(estimate > limit)
        for row, found in zip(rows, threads.stream(in_full, rows, len(rows)), strict=True):
            estimate[row], level[row] = 0, FULL
            for name in outputs:
                outputs[name][row] = found[name]
        return Answers(outputs, local.cluster, local.membership, estimate, level)

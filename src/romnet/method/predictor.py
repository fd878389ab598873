"""The online phase: networks, local model, recovery, estimate and, if needed, a costlier solve."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.errors import InputError, SolveError
from romnet.method import simplified
from romnet.method.examples import Inputs, Subset, batches, slices
from romnet.method.net import Calibration, RomNet, Selector, TrainingRange
from romnet.method.protocol import LANES, Checking, Outputs, Physics, finite_errors, images
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import BATCH, Solvers, Solves, rows_of

LOCAL, MASTER, FULL = range(3)
Selection = Literal["network", "true"]  # who chooses the local model
TRUSTED = 2  # tolerances: an estimate up to this limit passes, since the tolerance is only a mean
# An estimate is checked unless the error is under `_WORST` tolerances by `_SURE` deviations of the
# calibration. Stricter values check many ordinary inputs, and looser ones let large errors pass.
_WORST, _SURE = 3, 1.5
_ESTIMATE_SPREAD = 2  # estimates are good to about this factor: one so far over a limit is over it
_INPUT_BYTES, _OUTPUT_BYTES = 200e6, 300e6  # held at once,
_INPUT_GROUPS, _OUTPUT_GROUPS = (1, 128), (2, 32)  # within so many groups of `LANES` inputs
_READ_AT_ONCE = 64  # inputs, which may come in double precision
# See `_extrapolation_factor`. Its power is under 1 and it has a ceiling, because the indicator also
# grows with the distance: more would send good answers to the full solver.
_ORDINARY_DISTANCE, _FACTOR_POWER, _LARGEST_FACTOR = 1.5, 0.75, 2.5


@dataclass(frozen=True, eq=False)
class Answers:
    outputs: Outputs
    cluster: Ints
    membership: Floats
    estimated_error: Floats  # infinite for a reduced solve that did not converge
    level: Ints  # LOCAL, MASTER or FULL

    @classmethod
    def joined(cls, stretches: Iterable["Answers"]) -> "Answers":
        outputs, *others = zip(*(vars(part).values() for part in stretches), strict=True)
        whole = {name: np.concatenate([part[name] for part in outputs]) for name in outputs[0]}
        return cls(whole, *map(np.concatenate, others))


def warned(stretches: Iterable[Answers]) -> Iterator[Answers]:
    """The same answers, with a warning of those that a user must not trust."""
    start = 0
    for answers in stretches:
        if len(failed := start + np.flatnonzero(np.isinf(answers.estimated_error))):
            warnings.warn(
                f"The reduced solve of input {failed[0]} (from 0) did not converge ({len(failed)} "
                "in its batch). Such answers have an infinite estimated error; allow fallback.",
                stacklevel=3,
            )
        start += len(answers.level)
        yield answers


@dataclass(frozen=True, eq=False)
class LocalSolves(Solves):
    features: Floats
    membership: Floats
    cluster: Ints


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
    """By the model of each input's cluster, or by the only one, from the offset.

    `distances` to the medoids, from the inputs and their features, overrule the classifier.
    """
    with threads.single_blas():  # whose idle threads would spin in the way of ours
        features, membership = choose(solvers.physics, selector, inputs)
        offset = selector.offset(features) if selector.offset else None
    cluster = (-distances(inputs, features) if distances else membership).argmax(axis=1)
    solves = solvers.solve_each(models, cluster % len(models), inputs, offset)
    return LocalSolves(**vars(solves), features=features, membership=membership, cluster=cluster)


def probing(physics: Physics, training_range: TrainingRange | None) -> Physics:
    return cast(Checking, physics).with_probes(training_range.probes) if training_range else physics


def _extrapolation_factor(scores: Floats) -> Floats:
    """A factor on the estimate of inputs far from those of training, where nothing checks them.

    There the error moves into soft modes, which show little in the residual. `scores` are the n
    features in standard deviations: their root mean square is near 1, and rarely 1 + 2 / sqrt(n).
    """
    distance = np.sqrt((scores**2).mean(axis=1))
    ordinary = max(_ORDINARY_DISTANCE, 1 + 2 / scores.shape[1] ** 0.5)
    return np.clip((distance / ordinary) ** _FACTOR_POWER, 1, _LARGEST_FACTOR)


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
        selector: Selection = "network",
        fallback: bool = True,
    ) -> Iterator[Answers]:
        """Answers for consecutive stretches of the inputs, in bounded memory."""
        if selector not in ("network", "true"):
            raise InputError(f"The selector is 'network' or 'true', not {selector!r}.")
        net, distances = self.net, self.true_distances if selector == "true" else None
        limit = TRUSTED * net.tolerance if fallback else np.inf
        # In bytes. The outputs of an input are taken to be three times its unknowns.
        size = 4 * (net.selector.features.mean.size + net.space.steps * len(net.space.modes))
        held = LANES * int(np.clip(_INPUT_BYTES / (LANES * size), *_INPUT_GROUPS))
        size = 4 * 3 * net.space.vectors.shape[1]
        recovered = LANES * int(np.clip(_OUTPUT_BYTES / (LANES * size), *_OUTPUT_GROUPS))
        for stretch in slices(len(inputs), held):
            read = batches(Subset(inputs, np.r_[stretch]), _READ_AT_ONCE)
            batch = np.concatenate([few.astype(np.float32, copy=False) for few in read])
            local = solve_locally(self.solvers, net.selector, net.dictionary, batch, distances)
            for rows in slices(len(batch), recovered):
                yield self._answers(local.take(rows), limit, stretch.start + rows.start)

    def true_distances(self, inputs: Floats, features: Floats) -> Floats:
        """From each input to each medoid, by a simplified simulation: the true classifier."""
        model = self.net.simplified_model

        def distances(part: slice) -> Floats:
            found = simplified.snapshots(self.solvers, model, inputs[part], features[part])
            return self.net.clustering.distances_of(found)

        parts = slices(len(inputs), BATCH if model.route == "coarse_model" else 1)
        return np.concatenate(list(threads.stream(distances, parts, len(parts))))

    def _answers(self, local: LocalSolves, limit: float, first: int) -> Answers:
        """Where the estimate is over the limit, the master answers, and then the full solver."""
        net, level = self.net, np.full(len(local.inputs), LOCAL)
        outputs, estimate = self._estimated(local, net.local_calibration, limit)

        # The master divides an error by about `gain`, so it is not tried where that cannot do.
        gain = net.local_calibration.scale / net.master_calibration.scale
        hopeful = (estimate < _ESTIMATE_SPREAD * gain * limit) | ~local.converged
        rows = np.flatnonzero((estimate > limit) & hopeful)
        if len(rows) and self._has_master:
            better = local.take(rows).improved(net.master)
            found, estimate[rows] = self._estimated(better, net.master_calibration, limit)
            local.coordinates[rows], local.converged[rows] = better.coordinates, better.converged
            level[rows] = MASTER
            for name in outputs:
                outputs[name][rows] = found[name]

        def in_full(row: np.intp) -> Outputs:
            try:
                return self.physics.solve(local.inputs[row], local.guess(row)).outputs
            except SolveError as error:
                raise SolveError(f"Input {first + row} (from 0), solved in full: {error}") from None

        rows = np.flatnonzero(estimate > limit)
        for row, found in zip(rows, threads.stream(in_full, rows, len(rows)), strict=True):
            estimate[row], level[row] = 0, FULL
            for name in outputs:
                outputs[name][row] = found[name]
        return Answers(outputs, local.cluster, local.membership, estimate, level)

    def _estimated(
        self, solves: LocalSolves, calibration: Calibration, limit: float
    ) -> tuple[Outputs, Floats]:
        """The outputs of some solves, and their estimated errors.

        The estimate is the calibrated indicator, unless the input is unusual or the indicator
        large. Then it is the difference from a better answer: the master's, or a correction.
        """
        net, features = self.net, self.net.selector.features
        outputs, indicator = solves.recover()
        estimate = calibration(indicator)
        estimate[~(solves.converged & np.isfinite(estimate))] = np.inf
        if not net.training_range:
            return outputs, estimate * _extrapolation_factor(solves.features / features.deviations)

        outside = features.distances(solves.inputs, solves.features) > net.training_range.farthest
        unusual = outside.any(axis=1) | np.isinf(estimate)
        large = calibration.bound(indicator, _SURE) > _WORST * net.tolerance
        rejected = np.isfinite(estimate) & (estimate > _ESTIMATE_SPREAD * limit)
        doubted = (unusual | large) & solves.converged & ~rejected

        # For an ordinary input the master costs less than a correction. The errors add in squares.
        rows = np.flatnonzero(doubted & ~unusual)
        if len(rows) and calibration is net.local_calibration and self._has_master:
            better = solves.take(rows).improved(net.master)
            found, its_error = self._estimated(better, net.master_calibration, limit)
            gap = finite_errors(self.physics, rows_of(outputs, rows), found)["error"]
            estimate[rows], doubted[rows] = np.hypot(gap, its_error), False
        rows = np.flatnonzero(doubted)
        check = partial(self._check, solves, outputs)
        estimate[rows] = list(threads.stream(check, rows, len(rows)))
        return outputs, estimate

    def _check(self, solves: Solves, outputs: Outputs, row: int) -> float:
        """The error of one answer against its correction on the whole mesh."""
        guess = self.net.space.expand(solves.coordinates[row])
        try:
            truth = cast(Checking, self.physics).corrected(solves.inputs[row], guess)
        except SolveError:
            return np.inf
        ours, theirs = rows_of(outputs, [row]), rows_of(truth, np.newaxis)
        return finite_errors(self.physics, ours, theirs)["error"][0]

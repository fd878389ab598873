"""The online phase: networks, local model, recovery, estimate and, if needed, a costlier solve."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from romnet import threads
from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError, SolveError
from romnet.method import subspaces
from romnet.method.features import Components
from romnet.method.inputs import Inputs, Subset, batches
from romnet.method.protocol import LANES, Outputs, Physics, images
from romnet.method.romnet import Calibration, RomNet, Selector
from romnet.method.solvers import BATCH, Solvers

LOCAL, MASTER, FULL = range(3)
TRUSTED = 2  # an estimate up to this many times the tolerance passes
_INPUT_BYTES = 200e6  # held at once,
_OUTPUT_BYTES = 300e6  # and the same for outputs


@dataclass(frozen=True, eq=False)
class Answers:
    outputs: Outputs
    cluster: Ints
    membership: Floats
    estimated_error: Floats  # infinite for a reduced solve that did not converge
    level: Ints  # LOCAL, MASTER or FULL


def choose(physics: Physics, selector: Selector, inputs: Floats) -> tuple[Floats, Floats]:
    """The features of each input, and the probability of each cluster."""
    features = selector.features(inputs)
    seen = images(physics, inputs) if selector.sees_images else features
    return features, selector.classifier.probabilities(seen)


def caution(features: Components, inputs: Floats) -> Floats:
    """A factor on the estimate of inputs far from those of training.

    There the error moves into soft modes, which show little in the residual. The distance is in
    standard deviations, as a mean over the components, so that an ordinary input lies near 1.
    """
    distance = np.sqrt(((features(inputs) / features.deviations) ** 2).mean(axis=1))
    ordinary = max(1.5, 1 + 2 / len(features.deviations) ** 0.5)
    return np.clip((distance / ordinary) ** 0.75, 1, 2.5)


def _single_precision(inputs: Inputs, size: int) -> Iterator[Floats]:
    """Batches, read a few inputs at a time, since those may come in double precision."""
    for start in range(0, len(inputs), size):
        part = Subset(inputs, np.arange(start, min(start + size, len(inputs))))
        yield np.concatenate([few.astype(np.float32, copy=False) for few in batches(part, 64)])


class Predictor:
    def __init__(self, physics: Physics, net: RomNet) -> None:
        self.physics, self.net = physics, net
        self.solvers = Solvers(physics, net.space)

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
        for batch in _single_precision(inputs, held):
            features, membership = choose(self.physics, net.selector, batch)
            cluster = membership.argmax(axis=1)
            if selector == "true":
                cluster = self.true_distances(batch, features).argmin(axis=1)
            offset = net.selector.offset(features) if net.selector.offset else None
            coordinates, converged = self.solvers.solve(net.dictionary, cluster, batch, offset)
            for start in range(0, len(batch), recovered):
                part = slice(start, start + recovered)
                answer = self._judged(
                    batch[part], coordinates[part], converged[part], net.local_calibration
                )
                level = np.full(len(answer[1]), LOCAL)
                if fallback:
                    self._fall_back(
                        batch[part], coordinates[part], converged[part], *answer, level, done
                    )
                done += len(level)
                yield Answers(answer[0], cluster[part], membership[part], answer[1], level)

    def true_distances(self, inputs: Floats, features: Floats) -> Floats:
        """From each input to each medoid, by a simplified simulation: the true classifier."""
        labeller = self.net.labeller

        def distances(part: slice) -> Floats:
            coordinates: Floats = np.empty(0)
            if labeller.route == "scout":
                coordinates = subspaces.trajectories(self.solvers[labeller.scout], inputs[part])
            found = subspaces.snapshots(
                self.physics, labeller, inputs[part], features[part], coordinates
            )
            return self.net.clustering.distances_of(found)

        size = BATCH if labeller.route == "scout" else 1
        parts = [slice(start, start + size) for start in range(0, len(inputs), size)]
        return np.concatenate(list(threads.stream(distances, parts, len(parts))))

    def _judged(
        self, inputs: Floats, coordinates: Floats, converged: Bools, calibration: Calibration
    ) -> tuple[Outputs, Floats]:
        outputs, indicator = self.solvers.recover(inputs, coordinates)
        estimate = calibration(indicator) * caution(self.net.selector.features, inputs)
        return outputs, np.where(converged & np.isfinite(estimate), estimate, np.inf)

    def _fall_back(
        self,
        inputs: Floats,
        coordinates: Floats,
        converged: Bools,
        outputs: Outputs,
        estimate: Floats,
        level: Ints,
        first: int,
    ) -> None:
        """Replace doubtful answers in place: by the master's, then by the full solver's."""
        net, limit = self.net, TRUSTED * self.net.tolerance
        # Where the estimate is far off, the master is not enough better to be worth a try.
        gain = net.local_calibration.scale / net.master_calibration.scale
        hopeful = (estimate < 2 * gain * limit) | ~converged
        rows = np.flatnonzero((estimate > limit) & hopeful)
        if len(rows) and any(model is not net.master for model in net.dictionary):
            start = coordinates[rows] * converged[rows, None, None]
            coordinates[rows], converged[rows] = self.solvers.solve(
                (net.master,), 0 * rows, inputs[rows], start
            )
            found, estimate[rows] = self._judged(
                inputs[rows], coordinates[rows], converged[rows], net.master_calibration
            )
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

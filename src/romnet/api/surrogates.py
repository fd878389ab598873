"""ROM-nets of any physics, on arrays of inputs. See docs/physics.md."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from romnet.api.interrupts import interruptible
from romnet.api.progress_bars import shown
from romnet.arrays import Floats, PathLike
from romnet.compute.processes import WorkerSource, as_workers
from romnet.errors import InputError, ToleranceError
from romnet.method import protocol_check, training
from romnet.method.examples import Examples, Subset
from romnet.method.net import RomNet
from romnet.method.predictor import Answers, Predictor, Selection, warned
from romnet.method.protocol import Physics
from romnet.method.settings import Training
from romnet.method.training.run import digest
from romnet.storage.model_file import read_model, write_model
from romnet.storage.work_folder import SolvesOnDisk, WorkFolder, work_or_scratch

_FEWEST = 50  # inputs to train on
_OF_STUDIES = {"fields", "generated_fields", "quantity"}  # settings that only a study can use
_SAME_ESTIMATE = 0.2  # relative: an estimate rests on a residual, which rounding moves most


@dataclass(frozen=True, eq=False, repr=False)
class Surrogate:
    """A physics with its trained ROM-net."""

    physics: Physics
    net: RomNet
    record: training.Record

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.physics, self.net)

    def stream(
        self,
        inputs: ArrayLike,
        *,
        selector: Selection = "network",
        fallback: bool = True,
    ) -> Iterator[Answers]:
        """Answers for consecutive stretches of the inputs, in bounded memory."""
        inputs, shape = _as_inputs(inputs, 1), self.net.selector.features.shape
        if inputs.shape[1:] != shape:
            raise InputError(
                f"The inputs have shape {inputs.shape}. Give a batch of inputs of shape {shape}, "
                "as in training; `value[None]` is a batch of one."
            )
        _check_each(self.physics, inputs)
        yield from warned(self._predictor.predict(inputs, selector, fallback))

    @interruptible
    def predict(self, inputs: ArrayLike, **options: Any) -> Answers:
        """All the answers of `stream`, joined."""
        return Answers.joined(self.stream(inputs, **options))

    @interruptible
    def save(self, path: PathLike) -> None:
        """Write all but the physics, which is code."""
        points = len(self.physics.weights)
        write_model(Path(path), {"net": self.net, "record": self.record, "points": points})


@interruptible
def check_physics(physics: Physics, inputs: ArrayLike) -> None:
    """Raise `InputError` with a list of what the physics gets wrong on three of the inputs."""
    protocol_check.check_physics(physics, _as_inputs(inputs, protocol_check.INPUTS))


@interruptible
def train_surrogate(
    physics: Physics,
    inputs: ArrayLike,
    settings: Training | None = None,
    *,
    work: PathLike | None = None,
    workers: WorkerSource = None,
    progress: bool = False,
) -> Surrogate:
    """Check the physics, and train on (inputs, ...). The folder `work` keeps the full solves.

    Raises `ToleranceError`, which holds the surrogate, if unseen inputs miss the tolerance.
    """
    settings, inputs = settings or Training.model_validate({}), _as_inputs(inputs, _FEWEST)
    if unused := sorted(_OF_STUDIES & settings.model_fields_set):
        warnings.warn(
            f"Training on given inputs has no use for {' or '.join(unused)}.", stacklevel=2
        )
    pool = Subset(inputs, np.random.default_rng(settings.seed).permutation(len(inputs)))
    check_physics(physics, inputs)
    _check_each(physics, inputs)
    with as_workers(workers) as team, work_or_scratch(work) as folder:
        first = physics.solve(inputs[0])  # code has no fingerprint, so its answer stands for it
        name = digest(first.trajectory, list(first.outputs), *first.outputs.values())
        store = SolvesOnDisk(WorkFolder(folder / name))
        run = training.Run(physics, Examples(pool), settings, store, team, shown(progress))
        surrogate = Surrogate(physics, *training.train(run))
    if (error := surrogate.record.validation.mean_error) > settings.tolerance:
        raise ToleranceError(
            f"Training reached a mean error of {error:.2%} on unseen inputs, not the tolerance of "
            f"{settings.tolerance:.2%}. Give more inputs, or raise max_full_solves or the "
            "tolerance. The surrogate is this exception's `model`.",
            surrogate,
        )
    return surrogate


@interruptible
def load_surrogate(path: PathLike, physics: Physics) -> Surrogate:
    """Read what `Surrogate.save` wrote, and see that it still answers as it did in training."""
    if "study" in (parts := read_model(Path(path))):
        raise InputError(f"{path} is the model of a study. Open it with romnet.load.")
    net, record, points = parts["net"], parts["record"], parts["points"]
    surrogate, known = Surrogate(physics, net, record), record.validation
    other = f"{path} was trained with another physics"
    remedy = "Give the physics as it was then, or train again."
    then = net.space.steps, points, net.space.vectors.shape[1]
    now = physics.steps, len(physics.weights), physics.strain_operator(np.zeros(1, int)).shape[1]
    if then != now:
        raise InputError(
            f"{other}: its steps, points and unknowns were {then}, not {now}. {remedy}"
        )
    found, slack = surrogate.predict(known.sample_inputs, fallback=False), net.tolerance / 2
    estimates = known.estimated_error[known.samples]
    if not (
        found.outputs.keys() == known.sample_predictions.keys()
        and (physics.errors(found.outputs, known.sample_predictions)["error"] < slack).all()
        and np.allclose(found.estimated_error, estimates, _SAME_ESTIMATE, slack)
    ):
        raise InputError(f"{other}: the answers that it keeps come out differently now. {remedy}")
    return surrogate


def _as_inputs(inputs: ArrayLike, fewest: int) -> Floats:
    try:
        array = np.asarray(inputs, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The inputs must be numbers, all in one shape: {error}") from None
    if array.ndim < 2 or len(array) < fewest or not array.size:
        raise InputError(
            f"The inputs have shape {array.shape}. Give at least {fewest} along the first axis, "
            "each an array."
        )
    for row, value in enumerate(array):
        if not np.isfinite(value).all():
            raise InputError(f"input {row} holds NaN or infinite values. Repair it.")
    return array


def _check_each(physics: Physics, inputs: Floats) -> None:
    for row, value in enumerate(inputs):
        physics.check(value, f"input {row}")

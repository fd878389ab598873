"""The last stage: the finished ROM-net against full solves of inputs that nothing else has seen."""

import time

import numpy as np

from romnet.compute import threads
from romnet.method.examples import Subset
from romnet.method.net import RomNet
from romnet.method.predictor import Answers, Predictor
from romnet.method.protocol import finite_errors
from romnet.method.reduction.solvers import rows_of
from romnet.method.training.record import Validation
from romnet.method.training.run import Run

_INPUTS = 32  # at a full solve each; with fewer, chance would decide if the tolerance is met
_TIMED_PREDICTIONS = 512  # enough for batches of an ordinary size


def time_full_solve(run: Run) -> float:
    """Seconds for one input, with all cores busy."""
    inputs, start = run.examples.pool[run.examples.test[: threads.available()]], time.perf_counter()
    count = sum(1 for _ in threads.stream(run.physics.solve, inputs, len(inputs)))
    return (time.perf_counter() - start) / count


def validate(run: Run, net: RomNet, attempt: int, full_seconds: float) -> Validation:
    """Each attempt takes other inputs, if there are any: the one before it has steered training."""
    examples, predictor = run.examples, Predictor(run.physics, net)
    unseen = (
        Subset(examples.pool, examples.test) if examples.held_out is None else examples.held_out
    )
    inputs = unseen[np.roll(np.arange(len(unseen)), -attempt * _INPUTS)[:_INPUTS]]
    truth = run.truth(inputs, "Full solves to validate")

    answers = Answers.joined(predictor.predict(inputs, fallback=False))
    errors = finite_errors(run.physics, answers.outputs, truth)
    batch = examples.pool[examples.test[:_TIMED_PREDICTIONS]]
    start = time.perf_counter()
    count = sum(len(part.cluster) for part in predictor.predict(batch, fallback=False))
    samples = np.argsort(errors["error"])[np.unique([0, len(inputs) // 2, len(inputs) - 1])]
    return Validation(
        errors=errors,
        estimated_error=answers.estimated_error,
        cluster=answers.cluster,
        full_seconds=full_seconds,
        prediction_seconds=(time.perf_counter() - start) / count,
        samples=samples,
        sample_inputs=inputs[samples],
        sample_truth=rows_of(truth, samples),
        sample_predictions=rows_of(answers.outputs, samples),
    )

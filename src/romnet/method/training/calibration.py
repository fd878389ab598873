"""From the physics' indicator to an estimated error, fitted on full solves of their own."""

import numpy as np
import scipy  # which loads `optimize` only when it is used

from romnet.arrays import Floats
from romnet.errors import InputError, SolveError
from romnet.method.features import PrincipalComponents
from romnet.method.net import Calibration, Selector, TrainingRange
from romnet.method.predictor import solve_locally
from romnet.method.protocol import Checking
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.run import Run
from romnet.method.training.sizing import SIZING_INPUTS, guesses, sizing_inputs

_ORDINARY, _EXAGGERATED = 24, 16
RESERVED = SIZING_INPUTS + _ORDINARY + _EXAGGERATED  # validation inputs that nothing is fitted on
_FLATTEST, _STEEPEST = 0.5, 1.5  # powers of the indicator
_EQUALITY = 1.0  # the weight of equal shares: about that of ten more inputs
_RANGE_INPUTS = 500
# Beyond so many deviations an input is unusual. A check costs as much as a few dozen predictions,
# so no more than a few ordinary inputs in a thousand should be.
_ORDINARY_DEVIATIONS = 4.5


def _inputs(run: Run, selector: Selector) -> tuple[Floats, Floats]:
    """Ordinary inputs, and others pushed away from the mean, so that large errors are seen too.

    Where unusual inputs are checked, only ordinary ones matter, and the sizing inputs serve too.
    """
    validation = run.examples.validation
    if isinstance(run.physics, Checking):
        inputs = run.examples.pool[validation[: SIZING_INPUTS + _ORDINARY]]
        return inputs, inputs[:0]
    rows = validation[min(SIZING_INPUTS, len(validation) // 2) :][: _ORDINARY + _EXAGGERATED]
    inputs, count = (
        run.examples.pool[rows],
        max(1, len(rows) * _ORDINARY // (_ORDINARY + _EXAGGERATED)),
    )
    mean, pushed = selector.features.mean.reshape(inputs.shape[1:]), []
    for value, factor in zip(inputs[count:], np.linspace(1.4, 2.2, len(rows) - count), strict=True):
        try:
            run.physics.check(value := (mean + factor * (value - mean)).astype(np.float32), "")
            pushed.append(value)
        except InputError:
            continue
    return inputs[:count], np.reshape(pushed, (-1, *mean.shape))


def _shares(indicators: Floats, errors: Floats) -> Floats:
    """Of each indicator in the blend, by least squares on the logarithms, drawn towards equal."""
    count = indicators.shape[1]
    matrix = np.vstack([indicators - indicators.mean(axis=0), _EQUALITY * np.eye(count)])
    wanted = np.r_[errors - errors.mean(), np.full(count, _EQUALITY / count)]
    weights = scipy.optimize.nnls(matrix, wanted)[0]
    return weights / weights.sum() if weights.any() else np.full(count, 1 / count)


def _fit(indicator: Floats, error: Floats, ordinary: int, checked: bool) -> Calibration:
    """Right on average for ordinary inputs, and growing as the exaggerated ones show."""
    logs, y = np.log(indicator), np.log(np.maximum(error, 1e-9))
    x = logs @ (shares := _shares(logs, y))
    x0, y0 = x[:ordinary].mean(), y[:ordinary].mean()
    slope = (x - x0) @ (y - y0) / ((x - x0) @ (x - x0) + 1e-12)
    # The indicator's own noise flattens the slope, which only checks of large errors can afford.
    power = float(np.clip(slope, _FLATTEST if checked else 1, _STEEPEST))
    # Too low an estimate does more harm, so lean high by a standard error: few inputs leave doubt.
    scatter = np.std((y - min(power, 1) * x)[:ordinary])
    scale = np.exp(y0 + scatter**2 / 2 + scatter / max(ordinary - 1, 1) ** 0.5)
    typical = np.exp(logs[:ordinary].mean(axis=0))
    return Calibration(float(scale), typical, power, float(scatter), shares)


def find_training_range(run: Run, features: PrincipalComponents) -> TrainingRange | None:
    if not isinstance(run.physics, Checking):
        return None
    inputs = sizing_inputs(run)
    solutions = list(run.solutions(inputs, "Full solves to check"))
    with run.progress("Probes of the error", None):
        probes = run.physics.build_probes(inputs, solutions)
    others = run.examples.pool[run.examples.validation[:_RANGE_INPUTS]]
    distances = features.distances(others, features(others))
    return TrainingRange(
        probes, distances.mean(axis=0) + _ORDINARY_DEVIATIONS * distances.std(axis=0)
    )


def calibrate(
    run: Run,
    solvers: Solvers,
    selector: Selector,
    models: tuple[ReducedModel, ...],
    master: ReducedModel,
) -> tuple[Calibration, Calibration]:
    """Of the local models, and of the master."""
    checked = isinstance(run.physics, Checking)
    ordinary, pushed = _inputs(run, selector)
    inputs = np.concatenate([ordinary, pushed]).astype(np.float32)
    local = solve_locally(solvers, selector, models, inputs)
    best = solvers.improve(master, inputs, local.coordinates, local.converged)
    try:
        truth = run.truth(inputs, "Full solves to calibrate", guesses(solvers, *best))
    except SolveError:  # an exaggerated input may be more than the part can bear
        inputs = inputs[: len(ordinary)]
        truth = run.truth(inputs, "Full solves to calibrate", guesses(solvers, *best))
    fitted = []
    for coordinates, converged in (local.coordinates, local.converged), best:
        outputs, indicator = solvers.recover(inputs, coordinates[: len(inputs)])
        error = run.physics.errors(outputs, truth)["error"]
        indicator = indicator.reshape(len(inputs), -1)
        usable = converged[: len(inputs)] & np.isfinite(indicator.sum(axis=1) * error)
        if not (count := int(usable[: len(ordinary)].sum())):
            raise SolveError(
                "No reduced solve converged on the inputs kept for calibration. Use more time "
                "steps, or a load further from collapse."
            )
        fitted.append(_fit(indicator[usable], error[usable], count, checked))
    return fitted[0], fitted[1]

"""From the physics' indicators to an estimated error, fitted on full solves of their own.

With I, (inputs, indicators), and the errors e, (inputs,), the fit is on the logarithms:

    log e = log scale + power (x - mean x),    x = log(I) . shares,

where the mean is over ordinary inputs. The shares are non-negative least squares, drawn towards
equal ones, and add up to 1. With s the scatter of log e about the line, over n ordinary inputs,
log scale = mean log e + s^2 / 2 + s / sqrt(n - 1). The second term makes the mean of a log-normal
error right. The third leans high by a standard error, since too low an estimate does more harm.
"""

from contextlib import suppress

import numpy as np
import scipy  # which loads `optimize` only when it is used

from romnet.arrays import Floats
from romnet.errors import InputError, SolveError
from romnet.method.features import PrincipalComponents
from romnet.method.net import Calibration, Selector, TrainingRange
from romnet.method.predictor import solve_locally
from romnet.method.protocol import Checking
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import Solvers, Solves
from romnet.method.training.run import SIZING_INPUTS, Run

_ORDINARY, _EXAGGERATED = 24, 16  # inputs, at a full solve each
RESERVED = SIZING_INPUTS + _ORDINARY + _EXAGGERATED  # validation inputs that nothing is fitted on
_EXAGGERATION = 1.4, 2.2  # of a deviation from the mean: less shows no slope; more risks collapse
# Of the power. The indicator's own noise flattens the slope, which underestimates large errors, so
# a physics that cannot check those gets at least 1. A steeper one rejects good answers.
_FLATTEST, _STEEPEST = 0.5, 1.5
_EQUALITY = 1.0  # the weight of equal shares: about that of ten more inputs
_RANGE_INPUTS = 500  # whose distances from the mean say what is ordinary
# Beyond so many deviations an input is unusual. A check costs as much as a few dozen predictions,
# so no more than a few ordinary inputs in a thousand should be.
_ORDINARY_DEVIATIONS = 4.5


def _inputs(run: Run, selector: Selector) -> tuple[Floats, int]:
    """So many ordinary inputs, then exaggerated ones, so that large errors are seen too.

    Where unusual inputs are checked, only ordinary ones matter, and the sizing inputs serve too.
    """
    pool, validation = run.examples.pool, run.examples.validation
    if isinstance(run.physics, Checking):
        inputs = pool[validation[: SIZING_INPUTS + _ORDINARY]]
        return inputs.astype(np.float32), len(inputs)
    inputs = pool[validation[len(run.sizing_inputs) :][: _ORDINARY + _EXAGGERATED]]
    count = max(1, len(inputs) * _ORDINARY // (_ORDINARY + _EXAGGERATED))
    mean, kept = selector.features.mean.reshape(inputs.shape[1:]), list(inputs[:count])
    factors = np.linspace(*_EXAGGERATION, len(inputs) - count)
    for value, factor in zip(inputs[count:], factors, strict=True):
        with suppress(InputError):
            run.physics.check(value := (mean + factor * (value - mean)).astype(np.float32), "")
            kept.append(value)
    return np.array(kept, np.float32), count


def _shares(indicators: Floats, errors: Floats) -> Floats:
    count = indicators.shape[1]
    matrix = np.vstack([indicators - indicators.mean(axis=0), _EQUALITY * np.eye(count)])
    wanted = np.r_[errors - errors.mean(), np.full(count, _EQUALITY / count)]
    weights = scipy.optimize.nnls(matrix, wanted)[0]
    return weights / weights.sum() if weights.any() else np.full(count, 1 / count)


def _fit(indicator: Floats, error: Floats, ordinary: int, flattest: float) -> Calibration:
    """Right on average for ordinary inputs, and growing as the exaggerated ones show."""
    logs, y = np.log(indicator), np.log(np.maximum(error, 1e-9))
    x = logs @ (shares := _shares(logs, y))
    x0, y0 = x[:ordinary].mean(), y[:ordinary].mean()
    slope = (x - x0) @ (y - y0) / ((x - x0) @ (x - x0) + 1e-12)
    power = float(np.clip(slope, flattest, _STEEPEST))
    scatter = np.std((y - min(power, 1) * x)[:ordinary])
    scale = np.exp(y0 + scatter**2 / 2 + scatter / max(ordinary - 1, 1) ** 0.5)
    typical = np.exp(logs[:ordinary].mean(axis=0))
    return Calibration(float(scale), typical, power, float(scatter), shares)


def find_training_range(run: Run, features: PrincipalComponents) -> TrainingRange | None:
    if not isinstance(run.physics, Checking):
        return None
    solutions = list(run.solutions(run.sizing_inputs))
    with run.progress("Probes of the error", None):
        probes = run.physics.build_probes(run.sizing_inputs, solutions)
    others = run.examples.pool[run.examples.validation[:_RANGE_INPUTS]]
    distances = features.distances(others, features(others))
    farthest = distances.mean(axis=0) + _ORDINARY_DEVIATIONS * distances.std(axis=0)
    return TrainingRange(probes, farthest)


def calibrate(
    run: Run,
    solvers: Solvers,
    selector: Selector,
    models: tuple[ReducedModel, ...],
    master: ReducedModel,
) -> tuple[Calibration, Calibration]:
    """Of the local models, and of the master as predictions use it: from the local answer."""
    inputs, ordinary = _inputs(run, selector)
    local = solve_locally(solvers, selector, models, inputs)
    best, flattest = local.improved(master), _FLATTEST if isinstance(run.physics, Checking) else 1
    try:
        truth = run.truth(inputs, "Full solves to calibrate", best.guess)
    except SolveError:  # an exaggerated input may be more than the part can bear
        local, best = local.take(slice(ordinary)), best.take(slice(ordinary))
        truth = run.truth(best.inputs, "Full solves to calibrate", best.guess)

    def fitted(solves: Solves) -> Calibration:
        outputs, indicator = solves.recover()
        error = run.physics.errors(outputs, truth)["error"]
        indicator = indicator.reshape(len(error), -1)
        usable = solves.converged & np.isfinite(indicator.sum(axis=1) * error)
        if not (count := int(usable[:ordinary].sum())):
            raise SolveError(
                "No reduced solve converged on the inputs kept for calibration. Use more time "
                "steps, or a load further from collapse."
            )
        return _fit(indicator[usable], error[usable], count, flattest)

    return fitted(local), fitted(best)

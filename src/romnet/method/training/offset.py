"""The offset: a predicted trajectory, so that local models need only span what it misses.

A network learns the principal components of the coarse model's trajectories, which are known for
every input. A ridge regression on the master's, which are few and costly, then finds the weights

    W = argmin |X W - Y|^2 + lambda n |W|^2.

X, (n, regressors), holds 1, the features and the network's outputs, each scaled to a mean square
of 1. Y is (n, steps x master modes). With X = U S V^T and h = S^2 / (S^2 + lambda n), the residual
of row i, had it been left out of the fit, is (Y - U h U^T Y)_i / (1 - (U h U^T)_ii). These
leave-one-out residuals choose lambda, and show the local models what a new input will need.
"""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method import simplified
from romnet.method.examples import batches
from romnet.method.features import PrincipalComponents
from romnet.method.net import Offset, regressors
from romnet.method.networks import Split, fit_regression
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.calibration import RESERVED
from romnet.method.training.enrichment import increments
from romnet.method.training.labelling import Simulations, epochs_for
from romnet.method.training.master import Master
from romnet.method.training.run import Run

# Of the master: a cluster needs more than it has directions, and each costs a solve of the largest
# model. The most are eight whole batches.
_FEWEST_TRAJECTORIES, _TRAJECTORIES_PER_MODE, _MOST_TRAJECTORIES, _BATCH = 200, 8, 1792, 224
_NETWORK_OUTPUTS = 96  # each is one more regressor for those few trajectories to fit
_AT_ONCE = 2000  # coarse trajectories, for the memory; the first so many give the components
_RIDGES = np.logspace(-6, 0, 7)  # lambda


@dataclass(frozen=True, eq=False)
class KnownTrajectories:
    rows: Ints  # of the pool
    coordinates: Floats  # the master's, (rows, steps, modes)
    residuals: Floats | None = None  # of the offset, if there is one

    @property
    def missed(self) -> Floats:
        return self.coordinates if self.residuals is None else self.residuals


def _solve(shared: tuple[Solvers, ReducedModel], job: tuple[Floats, Floats]) -> Floats:
    (solvers, model), (inputs, coarse) = shared, job
    start = np.pad(coarse, ((0, 0), (0, 0), (0, model.size - coarse.shape[2])))
    return simplified.trajectories(solvers[model], inputs, start)


def master_trajectories(run: Run, master: Master, simulations: Simulations) -> KnownTrajectories:
    """Validation inputs come first: the network has not trained on them."""
    examples, coarse = run.examples, simulations.coordinates
    count = _FEWEST_TRAJECTORIES + _TRAJECTORIES_PER_MODE * master.model.size
    rows = np.r_[examples.validation[RESERVED:], examples.training[::-1]]
    rows = np.sort(rows[: min(count, _MOST_TRAJECTORIES)])
    if master.model.size == master.coarse_model.size:
        return KnownTrajectories(rows, coarse[rows])
    parts, shared = list(batches(rows, _BATCH)), (Solvers(run.physics, master.space), master.model)
    jobs = ((examples.pool[part], coarse[part]) for part in parts)
    found = run.map("Master's trajectories", _solve, shared, jobs, [len(part) for part in parts])
    return KnownTrajectories(rows, np.concatenate(list(found)))


def _ridge_regression(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """W for the unscaled `x`, and the leave-one-out residuals. What is large stays in float32."""
    scales = np.sqrt((x**2).mean(axis=0)) + 1e-30
    U, S, Vt = np.linalg.svd(x / scales, full_matrices=False)
    projected = U.T.astype(np.float32) @ y

    def left_out(ridge: float) -> Floats:
        h = S**2 / (S**2 + ridge * len(x))
        leverage = (U**2 @ h)[:, None]
        return (y - (U * h).astype(np.float32) @ projected) / (1 - leverage).astype(np.float32)

    ridge = min(_RIDGES, key=lambda ridge: float(np.linalg.norm(left_out(ridge))))
    weights = (Vt.T * S / (S**2 + ridge * len(x)) / scales[:, None]) @ projected
    return weights.astype(np.float32), left_out(ridge)


def train_offset(
    run: Run, simulations: Simulations, known: KnownTrajectories
) -> tuple[Offset, Floats]:
    """The offset, and its leave-one-out residual for each known trajectory."""
    rows, validation, x = run.examples.learning, run.examples.validation, simulations.features

    def steps(coordinates: Floats) -> Floats:
        return increments(coordinates).reshape(len(coordinates), -1)

    coarse = simulations.coordinates
    components = PrincipalComponents.fit(steps(coarse[rows[:_AT_ONCE]]), _NETWORK_OUTPUTS)
    y = np.concatenate([components(steps(part)) for part in batches(coarse, _AT_ONCE)])
    data, epochs = Split(x[rows], y[rows], x[validation], y[validation]), epochs_for(len(rows))
    with run.progress("Trajectory network", epochs) as advance:
        network = fit_regression(data, epochs=epochs, seed=run.settings.seed, advance=advance)

    shape, x = known.coordinates.shape, regressors(network, x[known.rows]).astype(float)
    weights, residuals = _ridge_regression(x, known.coordinates.reshape(len(x), -1))
    return Offset(network, weights.reshape(-1, *shape[1:])), residuals.reshape(shape)

"""The network that predicts a trajectory, and the master's trajectories that it is fitted to."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method import simplified
from romnet.method.examples import Subset, batches
from romnet.method.features import PrincipalComponents
from romnet.method.net import Offset, regressors
from romnet.method.networks import fit_regression
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.calibration import RESERVED
from romnet.method.training.enrichment import increments
from romnet.method.training.labelling import Simulations, epochs_for
from romnet.method.training.master import Master
from romnet.method.training.run import Run

_BATCH = 224
_MOST_TRAJECTORIES = 1792
_NETWORK_OUTPUTS = 96


@dataclass(frozen=True, eq=False)
class Trajectories:
    rows: Ints  # of the pool
    coordinates: Floats  # the master's


def _solve(shared: tuple[Solvers, ReducedModel], job: tuple[Floats, Floats]) -> Floats:
    (solvers, model), (inputs, coarse) = shared, job
    start = np.pad(coarse, ((0, 0), (0, 0), (0, model.size - coarse.shape[2])))
    return simplified.trajectories(solvers[model], inputs, start)


def master_trajectories(run: Run, master: Master, simulations: Simulations) -> Trajectories:
    """Validation inputs come first: the network has not trained on them."""
    examples = run.examples
    rows = np.r_[examples.validation[RESERVED:], examples.training[::-1]]
    rows = np.sort(rows[: min(_MOST_TRAJECTORIES, 8 * master.model.size + 200)])
    coarse, parts = simulations.coordinates[rows], []
    if master.model.size == master.coarse_model.size:
        return Trajectories(rows, coarse)
    jobs = zip(batches(Subset(examples.pool, rows), _BATCH), batches(coarse, _BATCH), strict=True)
    shared = Solvers(run.physics, master.space), master.model
    with run.progress("Master's trajectories", len(rows)) as advance:
        for part in run.workers.map(_solve, shared, jobs, -(-len(rows) // _BATCH)):
            parts.append(part)
            advance(len(part))
    return Trajectories(rows, np.concatenate(parts))


def train_offset(run: Run, simulations: Simulations, known: Trajectories) -> tuple[Offset, Floats]:
    """The offset, and what it would miss of each known trajectory if it had been left out."""
    rows, validation = run.examples.learning, run.examples.validation

    def steps(coordinates: Floats) -> Floats:
        return increments(coordinates).reshape(len(coordinates), -1)

    components = PrincipalComponents.fit(
        steps(simulations.coordinates[rows[:2000]]), _NETWORK_OUTPUTS
    )
    scores = np.concatenate(
        [components(steps(part)) for part in batches(simulations.coordinates, 2000)]
    )
    data = [array[part] for part in (rows, validation) for array in (simulations.features, scores)]
    epochs = epochs_for(len(rows))
    with run.progress("Trajectory network", epochs) as advance:
        network = fit_regression(*data, epochs=epochs, seed=run.settings.seed, advance=advance)

    x = regressors(network, simulations.features[known.rows]).astype(float)
    y = known.coordinates.reshape(len(x), -1)
    scales = np.sqrt((x**2).mean(axis=0)) + 1e-30
    left, values, right = np.linalg.svd(x / scales, full_matrices=False)
    projected = left.T.astype(np.float32) @ y

    def left_out(ridge: float) -> Floats:
        shares = values**2 / (values**2 + ridge * len(x))
        leverage = (left**2 @ shares)[:, None]
        return (y - (left * shares).astype(np.float32) @ projected) / (1 - leverage).astype(
            np.float32
        )

    ridge = min(np.logspace(-6, 0, 7), key=lambda ridge: float(np.linalg.norm(left_out(ridge))))
    weights = (right.T * values / (values**2 + ridge * len(x)) / scales[:, None]) @ projected
    shape = known.coordinates.shape
    return Offset(network, weights.astype(np.float32).reshape(-1, *shape[1:])), left_out(
        ridge
    ).reshape(shape)

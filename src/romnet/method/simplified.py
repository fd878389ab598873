"""Simplified simulations: the snapshots by which inputs are compared."""

import warnings

import numpy as np

from romnet.arrays import Floats
from romnet.errors import SolveError
from romnet.method.clustering.diagnostics import INPUT_COMPONENTS
from romnet.method.net import SimplifiedModel
from romnet.method.reduction.reduced_solver import ReducedSolver
from romnet.method.reduction.solvers import Solvers


def trajectories(solver: ReducedSolver, inputs: Floats, offset: Floats | None = None) -> Floats:
    """Converged coordinates for every input, by the full solver where the model fails."""
    coordinates, converged = solver.solve(inputs, offset)
    for row in np.flatnonzero(~converged):
        try:
            solution = solver.physics.solve(inputs[row])
        except SolveError as error:  # a rare draw past collapse must not end the training
            warnings.warn(f"An input has no solution, and counts as typical. {error}", stacklevel=2)
            coordinates[row] = 0
            continue
        projected = solver.space.project(solver.physics, solution.trajectory[None])[0]
        coordinates[row] = projected[:, : coordinates.shape[2]]
    return coordinates


def snapshots(
    solvers: Solvers,
    model: SimplifiedModel,
    inputs: Floats,
    features: Floats,
    coarse: Floats | None = None,
) -> Floats:
    """(inputs, kept, coordinates). `coarse` is the coarse model's solutions, if they are known."""
    kept, frame, physics = list(model.kept), model.frame, solvers.physics
    if model.route == "input":
        return features[:, None, :INPUT_COMPONENTS]
    if model.route == "physics":
        return np.array([physics.simplified(value) @ frame.T for value in inputs])
    if coarse is None:
        coarse = trajectories(solvers[model.coarse_model], inputs)
    return frame[kept] + coarse[:, kept] @ frame[physics.steps :]

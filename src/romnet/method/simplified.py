"""Simplified simulations: the snapshots by which inputs are compared."""

import warnings

import numpy as np

from romnet.arrays import Floats
from romnet.errors import SolveError
from romnet.method.net import SimplifiedModel
from romnet.method.protocol import Physics
from romnet.method.reduction.reduced_solver import ReducedSolver

INPUT_COMPONENTS = 30  # of the paper's baseline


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
    physics: Physics,
    simplified_model: SimplifiedModel,
    inputs: Floats,
    features: Floats,
    coordinates: Floats,
) -> Floats:
    """(inputs, kept, coordinates). `coordinates` are the coarse model's."""
    kept, frame = list(simplified_model.kept), simplified_model.frame
    if simplified_model.route == "input":
        return features[:, None, :INPUT_COMPONENTS]
    if simplified_model.route == "physics":
        return np.array([physics.simplified(value) @ frame.T for value in inputs])
    return frame[kept] + coordinates[:, kept] @ frame[physics.steps :]

"""Errors against full solves: how training sizes its models."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.method.protocol import Outputs
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.run import Guess, Run

SIZING_INPUTS = 40


def sizing_inputs(run: Run) -> Floats:
    """Never a snapshot. The rest of the validation inputs is left for the calibration."""
    validation = run.examples.validation
    return run.examples.pool[validation[: min(SIZING_INPUTS, len(validation) // 2)]]


def solve_all(solvers: Solvers, model: ReducedModel, inputs: Floats) -> tuple[Floats, Bools]:
    return solvers.solve((model,), np.zeros(len(inputs), int), inputs, None)


def guesses(solvers: Solvers, coordinates: Floats, converged: Bools) -> Guess:
    return lambda row: solvers.space.expand(coordinates[row]) if converged[row] else None


@dataclass(frozen=True, eq=False)
class Check:
    inputs: Floats
    truth: Outputs

    def error(self, solvers: Solvers, coordinates: Floats, converged: Bools | bool = True) -> float:
        return float(self.errors(solvers, coordinates, converged).mean())

    def errors(self, solvers: Solvers, coordinates: Floats, converged: Bools | bool) -> Floats:
        """One an input. A solve that failed counts as wholly wrong."""
        outputs, _ = solvers.recover(self.inputs, coordinates)
        errors = solvers.physics.errors(outputs, self.truth)["error"]
        return np.where(converged, errors, np.fmax(errors, 1))

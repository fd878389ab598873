"""The master model: full solves are added where it errs most, until unseen inputs meet a target.

Building a large model is costly, so each round builds only a coarse one. Its indicator
picks the next inputs and its answers start their full solves. The error that a large model would
have is foretold from the projection error, which the Galerkin solve amplifies by a steady factor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.enrichment import Enrichment
from romnet.method.training.run import Run, stacked
from romnet.method.training.sizing import Check, guesses, sizing_inputs, solve_all

_COARSE_MODES = 128
_AMPLIFICATION = 1.2, 2.5  # the range believed of a coarse model's; a large model's is measured
# Modes that the solves at hand offer are kept down to this share of the target: what the master
# does not use of the tolerance lets the local models, which cost more, be much smaller.
_SPARE = 0.8
_RATE = 0.6  # errors fall about as the number of full solves to this power


@dataclass(frozen=True, eq=False)
class Master:
    space: ReducedSpace
    model: ReducedModel
    coarse_model: ReducedModel
    error: float
    snapshots: Ints  # the inputs whose full solves span the space


def _projection_error(state: Enrichment, check: Check, exact: Floats) -> Callable[[int], float]:
    """Of the `exact` trajectories, for any number of leading modes."""
    wide = Solvers(state.physics, state.space(state.useful_modes))
    projected = wide.space.project(state.physics, exact)
    return cache(lambda modes: check.error(wide, projected[:, :, :modes]))


def train_master(run: Run, target: float) -> Master:
    state, inputs = Enrichment(run, target), sizing_inputs(run)
    most = min(run.settings.max_full_solves, len(run.examples.training))
    measured_factor, before = None, np.inf
    while True:
        solvers, coarse_model = state.build(min(_COARSE_MODES, state.useful_modes))
        answers = solve_all(solvers, coarse_model, inputs)
        solutions = list(run.solutions(inputs, "Full solves to check", guesses(solvers, *answers)))
        check = Check(inputs, stacked([solution.outputs for solution in solutions]))
        projection = _projection_error(state, check, np.array([s.trajectory for s in solutions]))
        widest = min(state.useful_modes, len(state.pod.modes))

        if not (factor := measured_factor):
            factor = check.error(solvers, *answers) / projection(coarse_model.size)
            if factor > _AMPLIFICATION[1]:
                # Where expansion dwarfs the plastic strain, loose solves pass for a poor basis.
                state.tighten(solvers, coarse_model, inputs[:16])
                coarse_model = replace(coarse_model, tolerance=state.tolerance)
                factor = check.error(
                    solvers, *solve_all(solvers, coarse_model, inputs)
                ) / projection(coarse_model.size)
            factor = float(np.clip(factor * (widest / coarse_model.size) ** 0.06, *_AMPLIFICATION))
        stalled = len(state.chosen) > 100 and projection(widest) > 0.97 * before
        last, size = stalled or len(state.chosen) >= most, 0
        while size < widest and (factor * projection(widest) <= target or last):
            smallest, size = max(8, size), widest
            while 0.9 * size > smallest and factor * projection(int(0.9 * size)) <= _SPARE * target:
                size = int(0.9 * size)
            state.tighten(solvers, coarse_model, inputs[:16])
            large, model = state.build(size)
            error = check.error(large, *solve_all(large, model, inputs))
            if error <= 1.05 * target or (last and size == widest):
                coarse_model = (
                    model
                    if size <= coarse_model.size
                    else replace(coarse_model, tolerance=2 * state.tolerance)
                )
                return Master(large.space, model, coarse_model, error, state.chosen)
            factor = measured_factor = error / projection(size)

        before = projection(widest)
        growth = np.clip((factor * before / (0.97 * target)) ** (1 / _RATE), 1.2, 2.5)
        count = min(int(np.ceil((growth - 1) * len(state.chosen))), most - len(state.chosen))
        state.add(count, solvers, coarse_model)

"""The master model, by greedy enrichment: full solves are added until unseen inputs meet a target.

A large model is costly to build, so each round builds only a coarse model, on the leading modes.
The mean error that a model of m modes would have on the sizing inputs is foretold as

    e(m) = A p(m),

where p(m) is the error of the outputs when their full solves are projected on m modes, and A is the
Galerkin solve's amplification. It comes from the coarse model until a large one has been measured.
A large model is built once e(all the modes) meets the target. Until then, since e falls as N^-r
with the number N of full solves, a round multiplies N by (e / target)^(1 / r).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from romnet.arrays import Ints
from romnet.method.protocol import Outputs
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import Solvers, Solves
from romnet.method.training.enrichment import Enrichment
from romnet.method.training.run import Run

_COARSE_MODES = 128  # more slow every simplified simulation; fewer give poorer labels and guesses
_COARSE_LOOSENESS = 2  # of its solves over the master's: they only rank, label and start others
# A is kept in this range, and taken to grow as this power of the number of modes. Too low an A
# builds large models that miss the target; too high a one buys full solves that are not needed.
_AMPLIFICATION, _AMPLIFICATION_POWER = (1.2, 2.5), 0.06
_RATE = 0.6  # r
_TARGET = 0.97  # of the target: a round that aimed at the target itself would often fall just short
_GROWTH = 1.2, 2.5  # of N in a round: less does not repay a coarse model; more overshoots
_ACCEPTED = 1.05  # of the target: a mean over the sizing inputs is itself uncertain by this much
# Enrichment gives up when a round leaves this share of p, but not before so many full solves:
# until then one poor round may be chance.
_STALLED, _STALLED_AFTER = 0.97, 100
# Modes that the solves at hand offer are kept down to this share of the target: what the master
# does not use of the tolerance lets the local models, which cost more, be much smaller.
_SPARE = 0.8
_SHRINK, _FEWEST_MODES = 0.9, 8  # the steps and the end of that search; a step costs a recovery


@dataclass(frozen=True, eq=False)
class Master:
    space: ReducedSpace
    model: ReducedModel
    coarse_model: ReducedModel
    error: float
    snapshots: Ints  # the inputs whose full solves span the space


def _projection_error(run: Run, space: ReducedSpace, truth: Outputs) -> Callable[[int], float]:
    """p(m)"""
    solvers, inputs = Solvers(run.physics, space), run.sizing_inputs
    exact, done = space.project(run.physics, run.trajectories(inputs)), np.ones(len(inputs), bool)
    return cache(lambda m: Solves(solvers, inputs, exact[..., :m], done).errors(truth).mean())


def _fewest_modes(p: Callable[[int], float], allowed: float, above: int, size: int) -> int:
    """Going down from `size`, the last m with p(m) <= allowed."""
    while _SHRINK * size > max(above, _FEWEST_MODES) and p(int(_SHRINK * size)) <= allowed:
        size = int(_SHRINK * size)
    return size


def train_master(run: Run, target: float) -> Master:
    basis, inputs = Enrichment(run, target), run.sizing_inputs
    most_solves = min(run.settings.max_full_solves, len(run.examples.training))
    measured, before = 0.0, np.inf  # A of the last large model, and p of the last round
    while True:
        solvers, coarse = basis.build(min(_COARSE_MODES, basis.useful_modes))
        solves = solvers.solve(coarse, inputs)
        truth = run.truth(inputs, "Full solves to check", solves.guess)
        p = _projection_error(run, basis.space(basis.useful_modes), truth)
        widest, solved = min(basis.useful_modes, len(basis.pod.modes)), len(basis.chosen)

        if not (A := measured):
            A = solves.errors(truth).mean() / p(coarse.size)
            if _AMPLIFICATION[1] < A:
                # Where expansion dwarfs the plastic strain, the fault may be loose solves.
                coarse = replace(coarse, tolerance=basis.tighten(solvers, coarse))
                A = solvers.solve(coarse, inputs).errors(truth).mean() / p(coarse.size)
            A = np.clip(A * (widest / coarse.size) ** _AMPLIFICATION_POWER, *_AMPLIFICATION)

        last = solved >= most_solves or (solved > _STALLED_AFTER and p(widest) > _STALLED * before)
        size = 0
        while size < widest and (A * p(widest) <= target or last):
            size = _fewest_modes(p, _SPARE * target / A, size, widest)
            loose = replace(coarse, tolerance=_COARSE_LOOSENESS * basis.tighten(solvers, coarse))
            large, model = basis.build(size)
            error = float(large.solve(model, inputs).errors(truth).mean())
            if error <= _ACCEPTED * target or (last and size == widest):
                coarse = loose if size > coarse.size else model
                return Master(large.space, model, coarse, error, basis.chosen)
            A = measured = error / p(size)

        before = p(widest)
        growth = np.clip((A * before / (_TARGET * target)) ** (1 / _RATE), *_GROWTH)
        basis.add(min(int(np.ceil((growth - 1) * solved)), most_solves - solved), solvers, coarse)

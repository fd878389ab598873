"""The steps that the user left open, split until the results have converged in time.

Each round solves on a grid and on that grid halved. If they differ too much, the next grid is
denser where the difference arose, so that each step adds about the same error.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.errors import SolveError
from romnet.quantities.request import Request
from romnet.quantities.results import von_mises
from romnet.solid.full.passing_yield import PassingYield
from romnet.solid.full.solver import FullSolver, Step
from romnet.solid.problem import MOST_STEPS, Problem
from romnet.solid.structure import Structure

# A grid is kept with some margin for the estimate, and a new one aims lower still, so that other
# fields pass on it too.
_GUARANTEED, _ACCEPTED, _TARGET = 0.01, 0.007, 0.005
_ROUNDS = 30
# What a step may become in one round. The next round shows where within it the error lies.
_FEWEST_PARTS, _MOST_PARTS = 0.5, 6
_DAMPING = 0.8  # errors often fall faster than first order foretells, and steps would be wasted
# Halving shows nothing of flow that passes within one half of a step. A first half with less than
# this share of the flow to be expected marks such a step.
_UNSEEN = 0.15
_MOST_FLOW, _MOST_MISSED = 0.25, 0.002  # of all the flow: what may start, or die out, unseen
# Plastic strains below these shares of the elastic strain are lost in the solver's tolerance: near
# a yield stress, and under pure creep.
_YIELD_FLOOR, _CREEP_FLOOR = 0.05, 1e-4
_STRESS_FLOOR = 1e-5  # of a strain of displacement over size: free expansion leaves that
_UNLOADED = 0.05  # of the largest stress or displacement: less is measured against this


def refined(solver: FullSolver, problem: Problem, case: Floats, request: Request) -> Problem:
    """With its open steps split as the case needs. `solver` is of the same part, on any steps."""
    given = times = np.r_[0, problem.times]
    for attempt in range(_ROUNDS):
        coarse = problem.on_steps(times[1:])
        halves = 1 + np.asarray(coarse.open_steps, int)
        fine = problem.on_steps(_spread(times, halves, times)[1:])
        error, shares, hidden = _compare(
            solver.retimed(coarse), solver.retimed(fine), case, request
        )
        if error <= _ACCEPTED and not hidden.any():
            return coarse
        # Second-order creep makes a fixed step depend on the length of the step before it.
        shares[:-1] += shares[1:] * (halves[1:] == 1)
        # A step in k parts keeps 1 / k of its error, so the fewest steps have k ~ sqrt(error).
        roots = np.sqrt(error * shares * (halves > 1))
        fewest = _FEWEST_PARTS if attempt < _ROUNDS // 3 else 1  # merging may go round in circles
        parts = np.clip((roots * roots.sum() / _TARGET) ** _DAMPING, fewest, _MOST_PARTS)
        parts = np.where(halves > 1, np.maximum(parts, 3 * hidden), 1)
        if parts.sum() > MOST_STEPS:
            break
        times = _spread(times, parts, given)
    if error <= _GUARANTEED:
        return coarse
    raise SolveError(
        f"The results do not converge in time: with {len(coarse.times)} steps they are still "
        f"{error:.1%} off. Look for a load near collapse or a material that softens, or fix the "
        "steps yourself, by time.steps in a study or DIRECT in a deck."
    )


def _spread(times: Floats, parts: Floats, kept: Floats) -> Floats:
    """A grid with about so many `parts` in each step of `times`, and with the times `kept`."""
    counts = np.r_[0, np.cumsum(parts)]
    marks = np.interp(kept, times, counts)
    inner = [np.linspace(a, b, max(1, int(b - a + 0.8)) + 1)[1:-1] for a, b in pairwise(marks)]
    return np.union1d(kept, np.interp(np.concatenate(inner), counts, times))


def _results(step: Step, request: Request) -> list[Floats]:
    """Plastic strain, stress, displacement and quantities over time, with a row a point or node."""
    strain, kept = step.plastic_strain()[:, None], step.body.quantities()
    further = [kept[one.name].reshape(len(strain), -1) for one in request.over_time]
    return [strain, step.stress(), step.nodal_displacement(), *further]


def _peak(values: Floats) -> float:
    return (von_mises(values) if values.shape[1] == 6 else np.linalg.norm(values, axis=1)).max()


def _compare(
    coarse: FullSolver, fine: FullSolver, case: Floats, request: Request
) -> tuple[float, Floats, Bools]:
    """The error on the coarse grid, the share that arises in each step, and steps that hide theirs.

    The error is the worst of the fields' errors and of their peaks' errors, at the end of any step.
    It is twice the difference, as for a method of first order.
    """
    followed = request if request.over_time else None
    structure, finer = coarse.structure, fine.steps(case, request=followed)
    volumes = structure.geometry.point_weight / structure.geometry.point_weight.sum()

    def norms(values: Sequence[Floats]) -> Floats:
        strain, stress, displacement, *further = ((value**2).sum(axis=1) for value in values)
        return np.sqrt(
            [
                volumes @ strain,
                volumes @ stress,
                displacement.mean(),
                *(volumes @ f for f in further),
            ]
        )

    def advanced() -> list[Floats]:
        results = _results(next(finer), request)
        passing.add(results[1], results[0][:, 0])
        return results

    passing, opens = PassingYield(fine.structure, case), np.asarray(structure.given.open_steps)
    sizes, gaps, growths, flows = [], [], [], []
    before, flowed = [np.zeros(1)] * (3 + len(request.over_time)), 0.0
    for step, opened in zip(coarse.steps(case, request=followed), opens, strict=True):
        halfway = volumes @ advanced()[0][:, 0] if opened else None
        ours, theirs = _results(step, request), advanced()
        gap = [a - b for a, b in zip(ours, theirs, strict=True)]
        peaks = np.array([list(map(_peak, side)) for side in (ours, theirs)])
        sizes.append([norms(theirs), peaks[1]])
        gaps.append([norms(gap), abs(peaks[0] - peaks[1])])
        growths.append(norms([a - b for a, b in zip(gap, before, strict=True)]))
        total = volumes @ theirs[0][:, 0]
        middle = total if halfway is None else halfway
        flows.append([middle - flowed, total - middle])
        before, flowed = gap, total
    scales = _scales(structure, np.array(sizes), request)
    errors = np.array(gaps) / scales
    levels = errors.max(axis=1) / (errors.max() or 1)
    # A step is to blame as far as the gap changes in it, and is large at its end.
    shares = (np.array(growths) / scales[:, 0] * (levels + 0.1 * levels.max(axis=0)) ** 2).sum(
        axis=1
    )
    flows_count = sizes[-1][1][0] >= scales[-1, 1, 0]
    hidden = _hiding(structure, *np.transpose(flows)) & flows_count
    hidden |= opens & passing.steps()[np.cumsum(1 + opens) - [[1], [2]]].any(axis=0)
    return 2 * float(errors.max()), shares / (shares.sum() or 1), hidden


def _hiding(structure: Structure, early: Floats, late: Floats) -> Bools:
    """The steps whose error halving cannot show, from the plastic flow in each of their halves."""
    materials, whole = structure.given.materials, early + late
    hiding = np.zeros(len(whole), bool)
    if any(material.law.yield_stress for material in materials):  # much flow that starts late
        hiding |= (whole > _MOST_FLOW * whole.sum()) & (early < _UNSEEN * whole)
    if any(material.law.creeps for material in materials):  # creep that dies out early
        durations = np.diff(structure.clock)
        expected = late[:-1] * durations[1:] / np.where(durations[:-1] > 0, durations[:-1], np.inf)
        hiding[1:] |= (expected > _MOST_MISSED * whole.sum()) & (early[1:] < _UNSEEN * expected)
    return hiding & np.asarray(structure.given.open_steps)


def _scales(structure: Structure, sizes: Floats, request: Request) -> Floats:
    """What differences are measured against, like `sizes` (steps, norm or peak, result).

    At the last step that is its own values, and at the others the largest of any step.
    """
    materials = structure.given.materials
    modulus = max(material.law.young_modulus.y.max() for material in materials)
    share = (
        _YIELD_FLOOR if any(material.law.yield_stress for material in materials) else _CREEP_FLOOR
    )
    length = np.ptp(structure.given.mesh.xyz, axis=0).max()
    largest = sizes.max(axis=0)
    largest[:, 1] += _STRESS_FLOOR * modulus * largest[:, 2] / length
    floors = _UNLOADED * largest + 1e-300
    for column, quantity in enumerate(request.over_time, 3):
        if quantity.yardstick == quantity.name:  # a stress, which may be nil all over the part
            floors[:, column] = np.maximum(floors[:, column], floors[:, 1])
    floors[:, 0] = share * largest[:, 1] / modulus + 1e-300
    return np.maximum([*[largest] * (len(sizes) - 1), sizes[-1]], floors)

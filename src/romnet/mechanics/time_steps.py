"""The steps that the user left open, split until the results have converged in time.

Each round solves on the grid and on the grid halved. If they differ too much, the steps in which
the difference arose are split, so that each step adds about the same error.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import SolveError
from romnet.mechanics.full import FullSolver, Step
from romnet.mechanics.problem import MOST_STEPS, Problem
from romnet.mechanics.results import von_mises
from romnet.mechanics.structure import Structure

# Errors are twice the difference from the halved grid, as for a method of first order. The promise
# is 1 %: a grid that passes is kept, and a new one aims lower, so that other fields pass on it too.
_PASSES, _AIM = 0.008, 0.006
_MOST_PARTS = 6  # of a step in one round: the next round shows where within it the error lies
_ROUNDS = 30
# Plastic strains below these shares of the elastic strain are lost in the solver's tolerance: near
# a yield stress, and under pure creep.
_YIELD_FLOOR, _CREEP_FLOOR = 0.05, 1e-4
_UNLOADED = 0.05  # of the largest stress or displacement: less is measured against this


def refined(solver: FullSolver, fields: Iterable[Floats], second_order: bool = True) -> FullSolver:
    """A solver whose steps serve each of the fields in turn, and are no longer open."""
    problem = solver.structure.given
    if problem.open_steps is None:
        return solver
    creeps = np.diff(solver.structure.clock) > 0
    second_order &= problem.open_steps[creeps].all() and any(m.norton for m in problem.materials)
    problem = replace(problem, second_order_creep=bool(second_order))
    solver = solver.retimed(problem)
    if any(material.yield_stress or material.norton for material in problem.materials):
        for field in fields:
            problem = _converged(solver, problem, field)
    return solver.retimed(replace(problem, open_steps=None))


def _split(problem: Problem, parts: Ints) -> Problem:
    steps = zip(pairwise(np.r_[0, problem.times]), parts, strict=True)
    times = np.concatenate([np.linspace(*ends, count + 1)[1:] for ends, count in steps])
    return replace(problem, times=times, open_steps=np.repeat(problem.open_steps, parts))  # type: ignore[arg-type]


def _converged(solver: FullSolver, problem: Problem, field: Floats) -> Problem:
    for _ in range(_ROUNDS):
        halves = 1 + np.asarray(problem.open_steps, int)
        solvers = solver.retimed(problem), solver.retimed(_split(problem, halves))
        error, shares = _compare(*solvers, halves, field)
        if error <= _PASSES:
            return problem
        # A step in k parts keeps 1 / k of its error. The fewest steps have k ~ sqrt(error).
        roots = np.sqrt(error * shares * (halves > 1))
        for scale in np.geomspace(0.1, 100, 200) * roots.sum() / _AIM:
            parts = np.clip(np.ceil(scale * roots - 0.3), 1, _MOST_PARTS).astype(int)
            if (roots**2 / parts).sum() <= max(_AIM, 1.5 * error / _MOST_PARTS) < (roots**2).sum():
                break
        if parts.max() == 1 or parts.sum() > MOST_STEPS:
            break
        problem = _split(problem, parts)
    raise SolveError(
        f"The results do not converge in time: with {len(problem.times)} steps they are still "
        f"{error:.1%} off. Look for a load near collapse or a material that softens, or fix the "
        "steps yourself, by time.steps in a study or DIRECT in a deck."
    )


def _state(step: Step) -> list[Floats]:
    """Plastic strain, stress and displacement, each with a row a point or node."""
    outputs = step.outputs()
    return [outputs["plastic_strain"][:, None], outputs["stress"], outputs["displacement"]]


def _compare(
    coarse: FullSolver, fine: FullSolver, halves: Ints, field: Floats
) -> tuple[float, Floats]:
    """The error on the coarse grid, and the share of it that arises in each step.

    It is the worst of the fields' errors and of their peaks' errors, at the end of any step. The
    last step is measured against its own values, and the others against the largest at any time.
    """
    structure, finer = coarse.structure, fine.steps(field)
    volumes = structure.geometry.point_weight / structure.geometry.point_weight.sum()

    def peak(values: Floats) -> float:
        sizes = von_mises(values) if values.shape[1] == 6 else np.linalg.norm(values, axis=1)
        return float(sizes.max())

    def norms(values: list[Floats]) -> list[float]:
        strain, stress, displacement = ((value**2).sum(axis=1) for value in values)
        return [volumes @ strain, volumes @ stress, displacement.mean()]

    sizes, gaps, growths, before = [], [], [], [np.zeros(1)] * 3
    for step, count in zip(coarse.steps(field), halves, strict=True):
        ours, theirs = _state(step), _state([next(finer) for _ in range(count)][-1])
        gap = [a - b for a, b in zip(ours, theirs, strict=True)]
        peaks = np.array([list(map(peak, side)) for side in (ours, theirs)])
        sizes.append([np.sqrt(norms(theirs)), peaks[1]])
        gaps.append([np.sqrt(norms(gap)), abs(peaks[0] - peaks[1])])
        growths.append(np.sqrt(norms([a - b for a, b in zip(gap, before, strict=True)])))
        before = gap
    scales = np.tile(np.max(sizes, axis=0), (len(sizes), 1, 1))
    scales[-1] = np.maximum(sizes[-1], _UNLOADED * scales[-1])
    scales[..., 0] = np.maximum(scales[..., 0], _strain_floor(structure) * scales[0, :, 1])
    # Free expansion leaves stresses that are only rounding.
    scales[..., 1] = np.maximum(scales[..., 1], _stress_floor(structure) * scales[0, :, 2]) + 1e-300
    errors = np.array(gaps) / (scales + 1e-300)
    worst = errors.max(axis=1)
    added = np.array(growths) / (scales[-1, 0] + 1e-300)
    # A gap that later steps close again, as in relaxation, is the fault of the steps that open it.
    shares = (added * (np.diff(worst, axis=0, prepend=0) >= 0)) @ worst.max(axis=0) ** 2
    return 2 * float(errors.max()), shares / (shares.sum() or 1)


def _strain_floor(structure: Structure) -> float:
    """The least plastic strain that counts, over the stress."""
    materials = structure.given.materials
    share = _YIELD_FLOOR if any(material.yield_stress for material in materials) else _CREEP_FLOOR
    return share / max(material.young_modulus.y.max() for material in materials)


def _stress_floor(structure: Structure) -> float:
    """The least stress that counts, over the displacement."""
    softest = min(material.young_modulus.y.max() for material in structure.given.materials)
    return 1e-5 * softest / np.ptp(structure.geometry.point_xyz, axis=0).max(initial=1e-300)

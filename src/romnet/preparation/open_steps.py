"""Choosing the time steps that a study leaves open, before anything is solved or exported."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from romnet.arrays import Floats
from romnet.compute.threads import single_blas
from romnet.errors import SolveError
from romnet.inputs.input_space import InputSpace
from romnet.method.examples import batches
from romnet.method.progress import Progress, silent
from romnet.preparation.cases import Cases
from romnet.solid.full.time_steps import refined
from romnet.solid.problem import Problem
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.study import Study

_for_the_mean: WeakKeyDictionary[Problem, dict[object, Problem]] = WeakKeyDictionary()


def for_backward_euler(study: Study) -> Study:
    """As CalculiX and Abaqus integrate. Steps chosen for a better method are opened again."""
    problem = study.problem
    opened, matters = problem.open_steps, any(m.law.has_second_order for m in problem.materials)
    if opened is None and problem.second_order and matters:
        opened = np.ones(len(problem.times), bool)
    at_ends = opened is not None and bool(problem.creep_power)
    if not (problem.second_order or at_ends):
        return study
    problem = replace(problem, second_order=False, open_steps=opened, pace_at_ends=at_ends)
    return replace(study, problem=problem)


def with_steps(
    study: Study, physics: Thermoplasticity, fields: Cases | None, progress: Progress = silent
) -> Study:
    """With steps that serve the study's mean field, and the one of `fields` farthest from it."""
    given = problem = study.problem
    if given.open_steps is None:
        return study

    def serving(problem: Problem, field: Floats, name: str) -> Problem:
        try:
            return refined(physics.solver, problem, field, physics.request)
        except SolveError as error:
            raise SolveError(f"{name}: {error}") from None

    # Even in an elastic part, a peak over time depends on the steps.
    if given.awaits_refinement or (given.open_steps.any() and physics.request.over_time):
        known, key = _for_the_mean.setdefault(given, {}), tuple(physics.request.over_time)
        with progress("Time steps", None), single_blas():
            if key not in known:
                # Where other fields are given, it is no fault that the mean has no solution.
                with nullcontext() if fields is None else suppress(SolveError):
                    known[key] = serving(given, physics.inputs.nominal, study.name)
            problem = known.get(key, given)
            if fields is not None:
                row = _farthest(fields, physics.inputs)
                problem = serving(problem, fields[np.array([row])][0], fields.names[row])
    return replace(study, problem=problem.with_steps_fixed())


def _farthest(cases: Cases, space: InputSpace) -> int:
    gaps = (space.scaled(batch - space.nominal) for batch in batches(cases, 64))
    return int(np.hstack([sum((b**2).mean(axis=1) for b in blocks) for blocks in gaps]).argmax())

"""Choosing the time steps that a study leaves open, before anything is solved or exported."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from romnet.api.fields import Named
from romnet.api.progress import shown
from romnet.errors import SolveError
from romnet.mechanics.full import FullSolver
from romnet.mechanics.problem import Problem
from romnet.mechanics.structure import Structure
from romnet.mechanics.time_steps import refined
from romnet.method.inputs import batches
from romnet.study import Study

_for_the_mean: WeakKeyDictionary[Problem, Problem] = WeakKeyDictionary()


def for_backward_euler(study: Study) -> Study:
    """As CalculiX and Abaqus integrate creep. Fixed steps of a trained model cannot make up."""
    problem = study.problem
    opened = np.ones(len(problem.times), bool) if problem.open_steps is None else problem.open_steps
    if not problem.second_order:
        return study
    return replace(study, problem=replace(problem, second_order=False, open_steps=opened))


def with_steps(study: Study, fields: Named | None, progress: bool = False) -> Study:
    """With steps that serve the study's mean field, and the one of `fields` farthest from it."""
    problem = study.problem
    if problem.open_steps is None:
        return study
    solver, mean = FullSolver(Structure(problem)), problem.heating.mean
    with shown(progress and problem.inelastic)("Time steps", None):
        name = study.name
        try:
            if problem not in _for_the_mean:
                _for_the_mean[problem] = replace(refined(solver, problem, mean))
        except SolveError as error:
            if fields is None:  # otherwise nobody has asked for the mean
                raise SolveError(f"{name}: {error}") from None
        problem = _for_the_mean.get(problem, problem)
        if fields is not None:
            used = problem.mesh.used_nodes
            gaps = [
                np.linalg.norm((batch - mean)[..., used].reshape(len(batch), -1), axis=1)
                for batch in batches(fields, 64)
            ]
            row = np.concatenate(gaps).argmax()
            try:
                problem = refined(solver, problem, fields[row[None]][0])
            except SolveError as error:
                raise SolveError(f"{fields.names[row]}: {error}") from None
    return replace(study, problem=replace(problem, open_steps=None))

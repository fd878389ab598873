"""How the time steps of a problem are grouped into the *STEPs of a deck, and what those output."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.formats.deck.export.text import real, wrapped
from romnet.solid.problem import Problem

Solver = Literal["calculix", "abaqus"]


def step_spans(problem: Problem, creeps: Bools, direct: bool) -> list[slice]:
    """The time steps of each *STEP.

    A *STEP goes on while all loads keep their rates, since the solver then extrapolates from one
    increment to the next and seldom has to cut one. It ends before an increment longer than its
    first, which the solver would split. CalculiX solves an elastic *STEP in one increment.
    """
    heating, sizes = problem.heating, np.diff(problem.times, prepend=0)
    scaled = [*heating.fixed, *(motion for one in problem.supports for motion in one.motions)]
    curves = [*heating.amplitudes, *(item.amplitude for item in scaled)]
    curves += [load.amplitude for load in problem.loads]
    rates = np.diff([curve(problem.times) for curve in curves], prepend=0) / sizes
    bends = (abs(np.diff(rates)) > 1e-9 * abs(rates).max(axis=1, keepdims=True)).any(axis=0)
    bends |= (creeps[1:] != creeps[:-1]) | (direct & creeps[1:]) | (not problem.inelastic)
    starts = [0]
    for index in range(1, len(sizes)):
        if bends[index - 1] or sizes[index] > (1 + 1e-9) * sizes[starts[-1]]:
            starts.append(index)
    return list(map(slice, starts, [*starts[1:], len(sizes)]))


def time_point_lines(name: str, times: Floats) -> Iterator[str]:
    if len(times) > 1:
        yield f"*TIME POINTS, NAME={name}"
        yield from wrapped(list(map(real, times)), 4)


def output_lines(name: str, times: Floats, inelastic: bool, solver: Solver) -> Iterator[str]:
    """The output requests, which the two programs spell differently."""
    last = "FREQUENCY=99999"  # the last increment of a step is written whatever this is
    each = f"TIME POINTS={name}" if len(times) > 1 else last
    printed = each if solver == "calculix" else last
    yield from (f"*NODE PRINT, NSET=NALL, GLOBAL=YES, {printed}", "U")
    if inelastic:
        yield from (f"*EL PRINT, ELSET=EALL, {printed}", "PEEQ")
    if solver == "calculix":
        yield from (f"*NODE FILE, GLOBAL=YES, {each}", "U, NT")
    else:
        yield from (f"*OUTPUT, FIELD, {each}", "*NODE OUTPUT", "U", "*ELEMENT OUTPUT", "S, PEEQ")

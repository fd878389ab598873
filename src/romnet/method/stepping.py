"""The load-stepping loop of full and reduced solvers: descent with a line search and step cutting.

It works on a batch: unknowns are (size, batch), and each column goes its own way. Time is counted
in steps of the grid, so that 2.5 is the middle of the third step.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from romnet.arrays import Bools, Floats, Ints

_ENOUGH = 0.5  # a line search ends once the slope has fallen to this share of its first value
_MOST_TRIALS = 6  # of a line search, which then takes the point that it has reached
_SHORTENED = 0.1, 0.9  # of its length: the bounds of the next trial, so that a secant cannot stall


class Equilibrium(Protocol):
    """Equations residual(x) = 0 at the end of each step. Their tangent is positive."""

    def begin(self, start: float, end: float, x: Floats) -> Floats:
        """Set up a step from the committed solution `x`; return a first guess."""

    def residual(self, x: Floats) -> tuple[Floats, Bools]:
        """The residual, and for each column whether it is small enough."""

    def direction(self, x: Floats, residual: Floats, wanted: Bools) -> Floats:
        """A direction of descent for the `wanted` columns, from the last residual evaluated."""

    def narrow(self, going: Bools) -> Ints | None:
        """Go on with fewer columns for the rest of the step, and say which; None keeps them all."""

    def commit(self, x: Floats) -> None:
        """Accept the solution of a step."""


def dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->j", a, b)


def equilibrate(system: Equilibrium, x: Floats, evaluations: int) -> tuple[Floats, Bools]:
    """Solve one step from the guess `x`. Returns the solution and which columns converged.

    The line search looks at the slope, direction . residual, and so needs no energy.
    """
    residual, done = system.residual(x)
    solution, converged, columns = x.copy(), done.copy(), np.arange(x.shape[1])
    origin, direction = x, np.zeros_like(x)
    length, first_slope, trials = (np.zeros(x.shape[1], x.dtype) for _ in range(3))
    for _ in range(evaluations):
        slope = dots(direction, residual)
        going = ~done & np.isfinite(slope)
        if not going.any():
            break
        if (kept := system.narrow(going)) is not None:
            x, residual, origin, direction = (
                a.take(kept, axis=1) for a in (x, residual, origin, direction)
            )
            length, first_slope, trials = length[kept], first_slope[kept], trials[kept]
            slope, going, columns = slope[kept], going[kept], columns[kept]
        overshot = going & (slope > -_ENOUGH * first_slope) & (trials < _MOST_TRIALS)
        if (fresh := going & ~overshot).any():
            direction = np.where(fresh, system.direction(x, residual, fresh), direction)
            origin = np.where(fresh, x, origin)
            first_slope = np.where(fresh, dots(direction, residual), first_slope)
        shorter = np.clip(first_slope / np.where(overshot, first_slope - slope, 1), *_SHORTENED)
        length = np.where(overshot, length * shorter, np.where(fresh, 1, length))
        trials = np.where(fresh, 0, trials + 1)
        x = origin + length * direction
        residual, done = system.residual(x)
        solution[:, columns], converged[columns] = x, done
    return solution, converged


def march(
    system: Equilibrium, x: Floats, steps: int, evaluations: int, cuts: int
) -> Iterator[tuple[float, Floats, Bools]]:
    """Yield the time reached, the solution and what has converged so far, after each step.

    A step that fails is halved, up to `cuts` times. The march ends early if every column fails.
    """
    time, size, alive = 0.0, 1.0, np.ones(x.shape[1], bool)
    for step in range(1, steps + 1):
        while time < step:
            end = min(time + size, step)
            try:
                trial, done = equilibrate(system, system.begin(time, end, x), evaluations)
            except np.linalg.LinAlgError:
                trial, done = x, np.zeros_like(alive)
            if not done[alive].all() and end - time > 0.5**cuts:
                size = (end - time) / 2
                continue
            alive = alive & done
            if not alive.any():
                yield time, x, alive
                return
            system.commit(x := trial)
            time, size = end, min(2 * size, 1.0)
        yield time, x, alive

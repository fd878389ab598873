"""The full solver."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romnet.arrays import Floats
from romnet.errors import SolveError
from romnet.fem.conditions import Scaled, Support
from romnet.fem.corners import from_corners
from romnet.fem.curve import Curve
from romnet.materials.point import ACCUMULATED, BULK, STRESS
from romnet.method.stepping import march
from romnet.quantities.request import Request
from romnet.solid.full.newton import TIGHT_TOLERANCE, TOLERANCE, Body, Newton
from romnet.solid.full.stiffness import Stiffness
from romnet.solid.problem import Problem
from romnet.solid.structure import Structure, between

_EVALUATIONS = 60
_CUTS = 8


@dataclass(frozen=True, eq=False)
class Step:
    """A converged step. Read what you need before the solver moves on."""

    structure: Structure
    body: Body
    displacement: Floats  # (unknowns,) hidden nodes too
    internal: Floats

    def plastic_strain(self) -> Floats:
        return self.structure.geometry.at_points([s[:, :, ACCUMULATED] for s in self.body.state])

    def stress(self) -> Floats:
        return self.structure.geometry.at_points(
            [r[:, :, STRESS:BULK] for r in self.body.responses]
        )

    def nodal_displacement(self) -> Floats:
        """(user's nodes, 3)"""
        return self.displacement.reshape(-1, 3)[: len(self.structure.given.mesh.xyz)]

    def reaction(self) -> Floats:
        """(user's nodes, 3): the force that supports and equations exert on the part."""
        count, mesh = len(self.structure.given.mesh.xyz), self.structure.problem.mesh
        reaction = (self.internal - self.body.external).reshape(-1, 3)[: len(mesh.xyz)]
        if len(reaction) > count:
            hidden = from_corners(mesh)[count:, :count]
            return reaction[:count] + hidden.T @ reaction[count:]
        return reaction


History = Mapping[str, Callable[[Step], Floats]]
NO_HISTORY: History = {}
EVERY_STEP: History = {
    "step_displacement": Step.nodal_displacement,
    "step_reaction": Step.reaction,
    "step_stress": Step.stress,
    "step_plastic_strain": Step.plastic_strain,
}


@dataclass(frozen=True, eq=False)
class FullSolver:
    structure: Structure

    @cached_property
    def stiffness(self) -> Stiffness:
        return Stiffness(self.structure)

    def retimed(self, problem: Problem) -> "FullSolver":
        """For the same problem on other steps, sharing the work that does not depend on them."""
        other = FullSolver(Structure(problem))
        vars(other)["stiffness"] = self.stiffness
        vars(other.structure).update(geometry=self.structure.geometry, forces=self.structure.forces)
        return other

    def steps(
        self,
        case: Floats,
        guess: Floats | None = None,
        tolerance: float | None = None,
        reduction: float = 0.0,
        request: Request | None = None,
    ) -> Iterator[Step]:
        """Solve step by step. A `guess` of the displacements, (steps, unknowns), saves work."""
        structure, stiffness = self.structure, self.stiffness
        tolerance = tolerance or (TIGHT_TOLERANCE if stiffness.top.bandwidth else TOLERANCE)
        body = Body(structure, case, request)
        newton = Newton(structure, stiffness, body, tolerance, guess, reduction)
        rest = np.zeros((stiffness.expansion.shape[1], 1))
        for time, x, alive in march(newton, rest, len(structure.times) - 1, _EVALUATIONS, _CUTS):
            if not alive.all():
                raise SolveError(_failure(structure, time, newton.relative_residual, tolerance))
            body.accumulate(int(time))
            yield Step(structure, body, newton.displacement(x), newton.internal)


def outputs_of(steps: Iterator[Step], history: History = NO_HISTORY) -> dict[str, Floats]:
    """The last displacement, what the request keeps, and each step's value of the `history`."""
    found: dict[str, list[Floats]] = {name: [] for name in history}
    for step in steps:
        for name, read in history.items():
            found[name].append(read(step))
    whole = {name: np.array(values) for name, values in found.items()}
    return {"displacement": step.nodal_displacement(), **step.body.quantities(), **whole}


def completed(structure: Structure, case: Floats, trajectory: Floats) -> Floats:
    """(steps, unknowns) with the incompatible modes, from the displacements of the nodes alone."""
    problem = structure.problem
    if structure.geometry.size == len(problem.mesh.xyz):
        return trajectory
    nodes, moves = problem.mesh.used_nodes, trajectory.reshape(len(trajectory), -1, 3)
    hats = [Curve(structure.times, hat) for hat in np.eye(len(structure.times))[1:]]
    supports = tuple(
        Support(
            "the given displacements",
            nodes,
            np.tile(direction, (len(nodes), 1)),
            tuple(map(Scaled, moves[:, nodes] @ direction, hats)),
        )
        for direction in np.eye(3)
    )
    held = FullSolver(Structure(replace(problem, supports=supports, equations=(), loads=())))
    modes = [step.displacement[problem.mesh.xyz.size :] for step in held.steps(case)]
    return np.hstack([trajectory, modes], dtype=np.float32)


def _failure(structure: Structure, time: float, residual: float, tolerance: float) -> str:
    cause = (
        "The load has probably reached the collapse load at this temperature: lower it, or give "
        "the material its hardening."
        if time > 0 and structure.problem.loads
        else "Look for a load far beyond collapse, a material that softens, or a mechanism such "
        "as a single row of reduced-integration elements."
    )
    return (
        f"No equilibrium beyond time {between(structure.times, time):.6g} of "
        f"{structure.times[-1]:g} (step {int(time) + 1}), even in steps {2**_CUTS} times smaller: "
        f"the residual is {residual:.1e} and must reach {max(tolerance, TOLERANCE):.0e}. {cause}"
    )

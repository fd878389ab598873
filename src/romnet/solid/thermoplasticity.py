"""Thermo-plasticity as a `Physics` of the method."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned
from romnet.errors import InputError, SolveError
from romnet.fem.linear.blocks import Blocks, symmetric_products
from romnet.fem.mapping.voxels import grid_operator
from romnet.inputs.input_space import InputSpace
from romnet.method.protocol import Outputs, Solution, Trajectories
from romnet.method.settings import Simplified, Training
from romnet.quantities.quantity import USUAL, Quantity, check_quantity, quantity_named
from romnet.quantities.request import Request
from romnet.quantities.results import Results
from romnet.solid import finishing
from romnet.solid.finishing import DamageLaw
from romnet.solid.full.solver import EVERY_STEP, NO_HISTORY, FullSolver, outputs_of
from romnet.solid.problem import Problem
from romnet.solid.reduced.probes import Probes, build_probes
from romnet.solid.reduced.recovery import Recovery
from romnet.solid.reduced.sampled_points import SampledPoints, strain_operator
from romnet.solid.structure import Structure

_ELASTIC_SHARE = 1e-3  # of the first step's load: the simplified solve's first, elastic step
_CORRECTION = 0.3  # what a correction leaves of a step's residual: one Newton iteration, as a rule


class Thermoplasticity:
    """Its outputs are the last `displacement`, and what the `request` keeps at each point."""

    def __init__(
        self,
        problem: Problem,
        simplification: Simplified | None = None,
        request: Request | None = None,
        probes: Probes | None = None,
    ) -> None:
        self.problem, self.request, self.probes = problem, request or Request(), probes
        self.simplification = simplification or Simplified()
        self.structure = Structure(problem)
        self.solver = FullSolver(self.structure)

    @classmethod
    def for_training(cls, problem: Problem, settings: Training) -> Self:
        return cls(problem, settings.simplified, Request(settings.quantity))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.simplification, self.request, self.probes)

    @property
    def inputs(self) -> InputSpace:
        return self.structure.inputs

    @property
    def input_blocks(self) -> tuple[int, ...]:
        return self.inputs.sizes

    @cached_property
    def quantity(self) -> Quantity:
        """The one whose error is measured."""
        wanted = quantity_named(self.request.trained or "damage")
        if wanted.is_defined(self.problem.materials):
            return wanted
        if self.request.trained:
            raise InputError(
                f"training.quantity is {wanted.name!r}, which these materials do not define (the "
                "damage needs a failure_strain). Complete them, or choose another quantity."
            )
        return quantity_named("plastic_strain")

    def prepare(self) -> None:
        """Raise `InputError` now for a problem that cannot be solved, whatever the field."""
        _ = self.solver.stiffness, self.structure.forces, self.quantity

    def on_steps_of(self, problem: Problem) -> Self:
        """For the same problem on other steps."""
        other = type(self)(problem, self.simplification, self.request)
        other.solver = self.solver.retimed(problem)
        other.structure = other.solver.structure
        return other

    def with_results(self, more: Iterable[str] | str, damage_law: DamageLaw | None = None) -> Self:
        """With further quantities among its results, and with what a user's damage law needs."""
        names = [more] if isinstance(more, str) else list(more)
        for name in names:
            check_quantity(name, "results")
        further, stress = frozenset(names) - {*USUAL, self.request.trained}, damage_law is not None
        return self._with(request=replace(self.request, more=further, stress=stress))

    def with_probes(self, probes: Probes) -> Self:
        return self._with(probes=probes)

    def _with(self, **changes: object) -> Self:
        other = copy.copy(self)
        other.__dict__ = self.__dict__ | changes
        return other

    def build_probes(self, inputs: Floats, solutions: Sequence[Solution]) -> Probes:
        return build_probes(self.solver, self.quantity, inputs, solutions)

    @property
    def steps(self) -> int:
        return len(self.problem.times)

    @property
    def weights(self) -> Floats:
        return self.structure.geometry.point_weight

    def check(self, value: Floats, name: str) -> None:
        self.inputs.check(value, name)

    def solve(self, value: Floats, guess: Floats | None = None) -> Solution:
        return self._solution(value, guess, 0)

    def corrected(self, value: Floats, guess: Floats) -> Outputs:
        return self._solution(value, guess, _CORRECTION).outputs

    def _solution(self, case: Floats, guess: Floats | None, reduction: float) -> Solution:
        steps = self.solver.steps(case, guess, reduction=reduction, request=self.request)
        found = outputs_of(steps, {"trajectory": lambda step: step.displacement.astype(np.float32)})
        trajectory = found.pop("trajectory")
        return Solution(trajectory, {key: one.astype(np.float32) for key, one in found.items()})

    def solved(self, case: Floats, name: str, every_step: bool = False) -> Outputs:
        """The outputs of a batch of this one case, in double precision."""
        history = EVERY_STEP if every_step else NO_HISTORY
        try:
            found = outputs_of(self.solver.steps(case, request=self.request), history)
        except SolveError as error:
            raise SolveError(f"{name}: {error}") from None
        return {key: values[None] for key, values in found.items()}

    def results(
        self, outputs: dict[str, Any], law: DamageLaw | None = None, cases: Floats | None = None
    ) -> Results:
        """A user's damage `law` needs the `cases`, for their temperatures."""
        if law and cases is not None:
            outputs = outputs | {"damage": finishing.by_law(self.structure, law, cases, outputs)}
        return finishing.results(self.structure, self.request, outputs)

    @cached_property
    def _simple_solver(self) -> FullSolver:
        problem, settings = self.problem, self.simplification
        names = [item.name for item in (*problem.supports, *problem.loads)]
        for part in settings.without:
            if not any(part in name for name in names):
                raise InputError(
                    f"training.simplified.without: no support or load has {part!r} in its name. "
                    f"The names are: {'; '.join(names)}."
                )
        supports, loads = (
            tuple(item for item in items if not any(part in item.name for part in settings.without))
            for items in (problem.supports, problem.loads)
        )
        times = np.linspace(0, problem.times[-1], settings.steps + 1)
        times[0] = _ELASTIC_SHARE * min(problem.times[0], times[1])
        simple = replace(problem.on_steps(times), supports=supports, loads=loads)  # type: ignore[arg-type]
        return FullSolver(Structure(simple))

    def simplified(self, value: Floats) -> Floats:
        settings = self.simplification
        kept = settings.kept_of(settings.steps + 1)
        steps = self._simple_solver.steps(value, tolerance=settings.tolerance)
        found = [step.displacement for _, step in zip(range(max(kept) + 1), steps, strict=False)]
        return np.array([found[k] / (np.linalg.norm(found[k]) or 1) for k in kept], np.float32)

    def strain_operator(self, points: Ints) -> sparse.csr_array:
        return strain_operator(self.structure.geometry, points)

    @cached_property
    def _metric(self) -> Blocks:
        """An elastic energy. Changes of volume weigh more, as they do under plastic flow."""
        return self.solver.stiffness.uniform(1.5, 0.5, np.float64)

    def inner(self, vectors: Floats) -> Floats:
        result, dofs, metric = np.empty_like(vectors), self.solver.stiffness.top.dofs, self._metric
        places = np.argsort(dofs)

        def apply(first: int, last: int) -> None:
            x, y = (aligned((len(dofs) // 3, 3, WIDTH)) for _ in range(2))
            for start in range(first, last, WIDTH):
                rows = slice(start, min(start + WIDTH, last))
                count = rows.stop - start
                x.reshape(-1, WIDTH)[:, :count] = np.take(vectors[rows], dofs, axis=1).T
                y.fill(0)
                symmetric_products(metric, x, y)
                result[rows] = np.take(y.reshape(-1, WIDTH), places, axis=0)[:, :count].T

        threads.split(apply, len(vectors), grain=WIDTH)
        return result

    def material(self, points: Ints) -> SampledPoints:
        return SampledPoints(self.structure, points)

    @cached_property
    def _recovery(self) -> Recovery:
        return Recovery(self.structure)

    def recover(self, inputs: Floats, trajectories: Trajectories) -> tuple[Outputs, Floats]:
        wanted = self.request, self.quantity
        return self._recovery.outputs(inputs, trajectories, *wanted, self.probes)

    def residuals(self, inputs: Floats, trajectories: Trajectories) -> Floats:
        return self._recovery.residuals(inputs, trajectories, self.request)

    def errors(self, outputs: Outputs, truth: Outputs) -> dict[str, Floats]:
        return finishing.errors(self.structure, self.quantity, outputs, truth)

    @cached_property
    def _grid(self) -> tuple[sparse.csr_array, tuple[int, int, int]]:
        return grid_operator(self.problem.mesh)

    def images(self, inputs: Floats) -> Floats:
        """The paper's projection on a regular grid; of a transient, the mean of its frames."""
        operator, shape = self._grid
        nodal = self.structure.temperature.own_frames(self.structure.fields(inputs)).mean(axis=1)
        return (operator @ nodal.T).T.reshape(-1, *shape).astype(np.float32)

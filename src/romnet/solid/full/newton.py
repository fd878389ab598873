"""The finite-element equilibrium of one case, solved by an inexact Newton method."""

import numpy as np
from numpy.typing import DTypeLike

from romnet.arrays import Bools, Floats
from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned, aligned_copy
from romnet.fem.linear.krylov import ConjugateGradients
from romnet.fem.linear.multigrid import Stalled
from romnet.materials.point import ELASTIC
from romnet.quantities.request import Request
from romnet.solid.element_kernels import accumulate_packs, element_forces, sum_forces
from romnet.solid.full.stiffness import Stiffness
from romnet.solid.structure import Structure, between

_LINEAR_ACCURACY = 0.07  # more is wasted while the plastic zone still moves
_ELASTIC_ACCURACY = 1e-3
_COARSE_EVERY = 4  # iterations between updates of the coarse levels
# A step has run away once it moves this many times the displacements so far, and this share of
# the part's size. It is then cut.
_RUNAWAY, _RUNAWAY_SHARE = 30, 0.05
TOLERANCE = 5e-5  # of the residual force, over the loads and reactions
TIGHT_TOLERANCE = 1e-8  # where the matrix is factorised whole, more digits cost next to nothing
_ROUGHEST = 0.02  # residual at which any step may end
_DISPLACEMENT_ERROR = 4  # relative, in tolerances


class Body:
    """The state of every integration point, and the forces that a displacement gives."""

    def __init__(self, structure: Structure, case: Floats, request: Request | None = None) -> None:
        self._structure, self._groups = structure, structure.geometry.groups
        self._frames = structure.frames(case)
        self.state = [group.new_state() for group in self._groups]
        self._trial = [group.new_state() for group in self._groups]
        self.responses = [group.new_response() for group in self._groups]
        self._forces = [aligned((*g.packs.nodes.shape[:2], 3, WIDTH)) for g in self._groups]
        self._request, slots = request, request.slots if request else 0
        self._kept = [aligned((*g.packs.weights.shape[:2], slots, WIDTH)) for g in self._groups]

    def begin(self, start: float, end: float) -> None:
        structure = self._structure
        nodal = between(structure.temperature.amplitudes, end) @ self._frames
        self._temperatures = [
            aligned_copy(
                g.packs.temperature_shapes
                @ nodal[g.packs.nodes[:, : g.packs.temperature_shapes.shape[1]]]
            )
            for g in self._groups
        ]
        self._duration = float(between(structure.clock, end) - between(structure.clock, start))
        self.external = between(structure.force_amplitudes, end) @ structure.forces

    def forces(self, displacement: Floats, elastic: bool = False) -> Floats:
        """The internal nodal forces at the end of the step."""
        total = np.zeros_like(displacement)
        inputs = displacement, ELASTIC if elastic else self._duration
        for group, *arrays in zip(
            self._groups,
            self.state,
            self._trial,
            self.responses,
            self._forces,
            self._temperatures,
            strict=True,
        ):
            packs = group.packs
            threads.split(element_forces, len(packs.nodes), packs, *inputs, *arrays, grain=50)
            sum_forces(packs.nodes, arrays[3], total)
        return total

    def element_force_size(self) -> float:
        """The norm of the last forces before they are summed at the nodes."""
        return float(np.sqrt(sum(np.vdot(forces, forces) for forces in self._forces)))

    def commit(self) -> None:
        self.state, self._trial = self._trial, self.state

    def accumulate(self, step: int) -> None:
        """Add a committed step, counted from 1, to the quantities of the request, if any."""
        if not self._request:
            return
        duration = self._structure.clock[step] - self._structure.clock[step - 1]
        arrays = self.state, self.responses, self._temperatures, self._kept
        for group, *own in zip(self._groups, *arrays, strict=True):
            accumulate_packs(self._request.tag, group.packs, duration, *own)

    def quantities(self) -> dict[str, Floats]:
        """What the request keeps, as it stands."""
        geometry = self._structure.geometry
        return self._request.named(geometry.at_points(self._kept)) if self._request else {}


class Newton:
    """An `Equilibrium` with a batch of one.

    Residuals are in double precision. The matrix, which only steers, is in single precision unless
    that proves too coarse, as it does on slender parts, or a step fails.
    """

    def __init__(
        self,
        structure: Structure,
        stiffness: Stiffness,
        body: Body,
        tolerance: float,
        guess: Floats | None,
        reduction: float = 0.0,
    ) -> None:
        """A step also ends once its residual has fallen to `reduction` times its first."""
        self._reduction = reduction
        self._structure, self._stiffness, self._body = structure, stiffness, body
        self._tolerance = self._asked = tolerance
        self._expansion, self._restriction = stiffness.expansion, stiffness.restriction
        self._guess = None
        if guess is not None:
            unknowns = (structure.constraints.free @ guess.T)[stiffness.top.dofs].T
            self._guess = np.vstack([np.zeros_like(unknowns[0]), unknowns])
        self._use(np.float64 if stiffness.top.bandwidth else np.float32)
        self._rate = np.zeros((self._expansion.shape[1], 1))
        self._floor, self._start, self._limit = 0.0, -1.0, np.inf
        self._reach = _RUNAWAY_SHARE * np.ptp(structure.geometry.point_xyz, axis=0).max()
        self.relative_residual = np.inf

    def _use(self, dtype: DTypeLike, direct: bool = False) -> None:
        self._matrix = self._stiffness.new_matrix(dtype)
        self._solver: ConjugateGradients = (
            self._stiffness.direct_solver()
            if direct
            else self._stiffness.solver(dtype, self._patience)
        )

    def _patience(self) -> float:
        done = int(max(self._start, 0)) + 0.5
        return self._stiffness.patience(done, len(self._structure.problem.times) - done)

    def displacement(self, x: Floats) -> Floats:
        return self._expansion @ x[:, 0] + self._imposed

    def begin(self, start: float, end: float, x: Floats) -> Floats:
        structure, retry = self._structure, start == self._start
        if retry and self._matrix.data.dtype != np.float64:
            self._use(np.float64)
        self._body.begin(start, end)
        imposed = structure.constraints.imposed[:, int(start) : int(start) + 2].toarray()
        self._imposed = between(imposed.T, end - int(start))
        self._start, self._origin, self._iteration = start, x, 0
        self._span = between(structure.times, end) - between(structure.times, start)
        self.relative_residual, self._limit = np.inf, np.inf
        guess = self._first_guess(start, end, x, retry)
        self._limit = max(self._reach, _RUNAWAY * abs(guess).max())
        return guess

    def _first_guess(self, start: float, end: float, x: Floats, retry: bool) -> Floats:
        if self._guess is not None and not retry:
            if start == 0:
                self._elastic_guess(x)  # for the precision that it shows to be needed
            return x + (between(self._guess, end) - between(self._guess, start))[:, None]
        if start % 1 == 0 and self._structure.load_turns[int(start)]:
            return self._elastic_guess(x)
        return x + self._span * self._rate

    def _elastic_guess(self, x: Floats) -> Floats:
        """An elastic step, which also shows how much precision the part needs.

        In bending, a residual that is small beside the reactions can stand for a large error.
        """
        residual, _ = self._unbalanced(x, elastic=True)
        # A part that expands freely carries no force to compare a residual with.
        self._floor = max(self._floor, 1e-6 * self._body.element_force_size())
        if not residual.any():
            return x
        change = -self._solve(residual, _ELASTIC_ACCURACY, coarse=True)
        if self._stiffness.top.bandwidth:
            return x + change
        left, relative = self._unbalanced(x + change, elastic=True)
        if not relative or not (size := np.linalg.norm(x + change)):
            return x + change
        error = self._solve_again(left, _ELASTIC_ACCURACY)
        share, wanted = float(np.linalg.norm(error) / size), _DISPLACEMENT_ERROR * self._asked
        if self._matrix.data.dtype != np.float64:
            # With an exact matrix, the new residual would do no work on the correction.
            work = self._unbalanced(x + change - error, elastic=True)[0] @ error
            if share * abs(work) > wanted * abs(left @ error):
                self._use(np.float64)
                return self._elastic_guess(x)
        self._tolerance = min(self._tolerance, max(relative * wanted / share, TIGHT_TOLERANCE))
        return x + change - error

    def _unbalanced(self, x: Floats, elastic: bool = False) -> tuple[Floats, float]:
        """The residual, and its norm over that of the loads and reactions."""
        self.internal = self._body.forces(self.displacement(x), elastic)
        residual = self._restriction @ (self.internal - self._body.external)
        self._scale = max(
            float(np.linalg.norm(self.internal)),
            0.02 * self._body.element_force_size(),
            self._floor,
        )
        return residual, float(np.linalg.norm(residual)) / (self._scale or 1)

    def residual(self, x: Floats) -> tuple[Floats, Bools]:
        residual, now = self._unbalanced(x)
        # Rounding may put a tolerance that is tighter than the usual one out of reach.
        stalled = 0.7 * self.relative_residual < now <= TOLERANCE
        if self.relative_residual == np.inf:
            self._enough = max(self._tolerance, min(self._reduction * now, _ROUGHEST))
        self.relative_residual = now
        return residual[:, None], np.array([now <= self._enough or stalled])

    def direction(self, x: Floats, residual: Floats, wanted: Bools) -> Floats:
        if abs(x - self._origin).max() > self._limit:
            raise np.linalg.LinAlgError("the part flows without bound")
        accuracy = max(_LINEAR_ACCURACY, 0.5 * self._tolerance / self.relative_residual)
        coarse = self._iteration % _COARSE_EVERY == 0
        self._iteration += 1
        return -self._solve(residual[:, 0], accuracy, coarse)

    def _solve(self, b: Floats, accuracy: float, coarse: bool) -> Floats:
        self._stiffness.assemble(self._body.responses, self._matrix)
        self._solver.update(self._matrix, coarse)
        return self._solve_again(b, accuracy)

    def _solve_again(self, b: Floats, accuracy: float) -> Floats:
        """With the last matrix."""
        try:
            return self._solver.solve(b, accuracy, self._limit)[:, None]
        except Stalled:
            self._use(np.float64, direct=True)
            return self._solve(b, accuracy, coarse=True)

    def response(self, load: Floats, accuracy: float) -> Floats:
        """The displacement under some nodal forces, by the tangent that the body now has."""
        if not (unbalanced := self._restriction @ load).any():
            return np.zeros_like(load)
        return self._expansion @ self._solve(unbalanced, accuracy, coarse=True)[:, 0]

    def narrow(self, going: Bools) -> None:
        return None

    def commit(self, x: Floats) -> None:
        self._body.commit()
        self._rate = (x - self._origin) / self._span
        self._floor = max(self._floor, 1e-3 * self._scale)
        self._reach = max(self._reach, _RUNAWAY * abs(x).max())

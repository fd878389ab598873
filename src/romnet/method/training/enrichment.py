"""The growing set of full solves, their POD, and models built on it.

With u, (steps, unknowns), a full solve and c the mean of the first few, the snapshots are the
increments of u - c from step to step. The POD is in the physics' inner product, for a solid an
elastic energy. A model then seeks u = c + a V, with V, (modes, unknowns), the leading modes.
"""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method.examples import even_parts
from romnet.method.pod import Pod
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import Solvers, Solves
from romnet.method.training.hyper_reduction import Builder, fitted_inputs
from romnet.method.training.run import Run

MOST_MODES = 2000  # a model's memory and the cost of its solves grow as the square of this
ROUNDING = 3e-5  # of the largest solution: smaller modes are noise
_FIRST_SOLVES = 12  # few, since no indicator chooses them and no model gives them a guess
# Useful modes of a full solve: a number, or one for so many steps if that is more. Later ones fit
# the snapshots and not the next input, but the POD keeps some, which further solves may promote.
_MODES_PER_SOLVE, _STEPS_PER_MODE, _MODES_IN_RESERVE = 2.5, 6, 400
# Inputs ranked for each that is solved. At 1 there is no choice, and each costs a coarse solve.
_POOL = 3
_SNAPSHOTS_AT_ONCE, _PROJECTED_AT_ONCE, _RANKED_AT_ONCE = 800, 8, 128  # these bound the memory
_LEAST_SIZE = 1e-2  # of the largest solution: keeps a step with hardly any load convergent
# Reduced solves start at this share of the tolerance, since a plastic strain is a difference of
# larger strains and magnifies their error. Looser solves show in it; tighter ones take longer.
_SOLVE_SHARE = 1 / 60
_TIGHTEST = 5e-6  # near what single precision can reach
_SOLVE_ERROR = 1 / 3  # of the target: errors add in squares, so this adds some 5 % to the total
_TIGHTENED_ON = 16  # inputs, which fill the lanes once


def increments(trajectories: Floats) -> Floats:
    """(inputs x steps, ...). Damage adds up from increments, so bases are fitted on them."""
    steps = np.diff(trajectories, axis=1, prepend=np.float32(0))
    return steps.reshape(-1, *steps.shape[2:])


class Enrichment:
    def __init__(self, run: Run, target: float) -> None:
        self.run, self.physics, self.target = run, run.physics, target
        count = max(min(_FIRST_SOLVES, run.settings.max_full_solves), run.examples.solved)
        self.chosen = run.examples.training[:count]
        self.ranked = len(self.chosen)
        inputs = run.examples.pool[self.chosen]
        first = run.trajectories(inputs[:_FIRST_SOLVES], "First full solves")
        self.centres = first.mean(axis=0, dtype=float).astype(np.float32)
        norms = np.sqrt(np.einsum("su,su->s", self.centres, self.physics.inner(self.centres)))
        self.sizes = np.maximum(np.maximum.accumulate(norms), _LEAST_SIZE * norms.max())
        self.pod = Pod.empty(self.centres.shape[1])
        self.tolerance = _SOLVE_SHARE * run.settings.tolerance
        self._update_pod(inputs)
        if not len(self.pod.modes):
            raise InputError(
                "All the inputs give the same solution, so there is nothing to learn: one full "
                "solve answers for all. Give inputs that differ in something that the part feels."
            )

    @property
    def useful_modes(self) -> int:
        each = max(_MODES_PER_SOLVE, self.physics.steps / _STEPS_PER_MODE)
        return min(MOST_MODES, int(len(self.chosen) * each))

    def space(self, modes: int) -> ReducedSpace:
        vectors = np.vstack([self.centres, self.pod.modes[:modes]])
        return ReducedSpace(vectors, self.physics.steps, self.sizes)

    def _update_pod(self, inputs: Floats) -> None:
        most, floor = self.useful_modes + _MODES_IN_RESERVE, ROUNDING * self.sizes.max()
        for part in even_parts(inputs, max(1, _SNAPSHOTS_AT_ONCE // self.physics.steps)):
            snapshots = increments(self.run.trajectories(part) - self.centres)
            self.pod = self.pod.updated(snapshots, self.physics.inner, most, floor)

    def build(self, modes: int) -> tuple[Solvers, ReducedModel]:
        """A model of the leading modes, with its cubature fitted on solves of every round."""
        run, space = self.run, self.space(modes)
        rows = np.random.default_rng(0).permutation(self.chosen)[: fitted_inputs(space.steps)]
        inputs = run.examples.pool[rows]
        parts = map(run.trajectories, even_parts(inputs, _PROJECTED_AT_ONCE))
        coordinates = np.concatenate([space.project(self.physics, part) for part in parts])
        with run.progress(f"Model of {len(space.modes)} modes", None):
            builder = Builder.on(self.physics, space, self.tolerance, run.settings.seed)
            return Solvers(self.physics, space), builder.build(None, inputs, coordinates)

    def tighten(self, solvers: Solvers, model: ReducedModel) -> float:
        """Halve the tolerance of reduced solves until a quarter of it gives the same outputs."""

        def solved(tolerance: float) -> Solves:
            inputs = self.run.sizing_inputs[:_TIGHTENED_ON]
            solves = solvers.solve(replace(model, tolerance=tolerance), inputs)
            return replace(solves, converged=np.ones(len(inputs), bool))  # whatever they reach

        while self.tolerance > _TIGHTEST:
            closer, _ = solved(self.tolerance / 4).recover()
            if solved(self.tolerance).errors(closer).mean() < _SOLVE_ERROR * self.target:
                break
            self.tolerance /= 2
        return self.tolerance

    def add(self, count: int, solvers: Solvers, coarse_model: ReducedModel) -> None:
        """Of some fresh inputs, solve in full those with the coarse model's largest indicators."""
        run = self.run
        fresh = np.roll(run.examples.training, -self.ranked)
        fresh = fresh[~np.isin(fresh, self.chosen)][: _POOL * count]

        def indicators(rows: Ints) -> Floats:
            solves = solvers.solve(coarse_model, run.examples.pool[rows])
            return np.where(solves.converged, solves.recover()[1], np.inf)

        name = f"chosen-{run.key}-{len(self.chosen)}-{count}"
        if name not in run.store:  # a run that resumes must make the same choice, to the last bit
            found = np.concatenate([indicators(r) for r in even_parts(fresh, _RANKED_AT_ONCE)])
            run.store[name] = np.sort(fresh[np.argsort(-found)[:count]])
        inputs = run.examples.pool[new := run.store[name]]
        run.solutions(inputs, "Full solves", solvers.solve(coarse_model, inputs).guess)
        self.chosen, self.ranked = np.r_[self.chosen, new], self.ranked + len(fresh)
        self._update_pod(inputs)

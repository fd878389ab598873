"""The growing set of full solves, their POD, and models built on it."""

from dataclasses import replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method.pod import Pod
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.hyper_reduction import Builder, fitted_inputs
from romnet.method.training.run import Run
from romnet.method.training.sizing import Check, guesses, solve_all

MOST_MODES = 2000
ROUNDING = 3e-5  # of the largest solution: smaller modes are noise
_FIRST_SOLVES = 12
_POOL = 3  # inputs tried for each one that is solved
_SNAPSHOTS_AT_ONCE = 800


def increments(trajectories: Floats) -> Floats:
    """(inputs x steps, ...). Damage adds up from increments, so bases are fitted on them."""
    steps = np.diff(trajectories, axis=1, prepend=np.float32(0))
    return steps.reshape(-1, *steps.shape[2:])


class Enrichment:
    def __init__(self, run: Run, target: float) -> None:
        self.run, self.physics, self.target = run, run.physics, target
        count = max(min(_FIRST_SOLVES, run.settings.max_full_solves), run.examples.solved)
        self.chosen = run.examples.training[:count]
        self.tried = len(self.chosen)
        inputs = run.examples.pool[self.chosen]
        solutions = run.solutions(inputs[:_FIRST_SOLVES], "First full solves")
        first = np.array([solution.trajectory for solution in solutions])
        self.centres = first.mean(axis=0, dtype=float).astype(np.float32)
        norms = np.einsum("su,su->s", self.centres, self.physics.inner(self.centres))
        self.sizes = np.maximum(np.maximum.accumulate(np.sqrt(norms)), 1e-2 * np.sqrt(norms.max()))
        self.pod = Pod.empty(self.centres.shape[1])
        self.tolerance = run.settings.tolerance / 60
        self.absorb(inputs)
        if not len(self.pod.modes):
            raise InputError(
                "All the inputs give the same solution, so there is nothing to learn: one full "
                "solve answers for all. Give inputs that differ in something that the part feels."
            )

    @property
    def useful_modes(self) -> int:
        """Later modes fit the snapshots rather than the next input."""
        return min(MOST_MODES, int(len(self.chosen) * max(2.5, self.physics.steps / 6)))

    def space(self, modes: int) -> ReducedSpace:
        return ReducedSpace(
            np.vstack([self.centres, self.pod.modes[:modes]]), self.physics.steps, self.sizes
        )

    def absorb(self, inputs: Floats) -> None:
        size = max(1, _SNAPSHOTS_AT_ONCE // self.physics.steps)
        for part in np.array_split(inputs, -(-len(inputs) // size)):
            found = np.array(
                [s.trajectory - self.centres for s in self.run.solutions(part, "Full solves")]
            )
            most, floor = self.useful_modes + 400, ROUNDING * self.sizes.max()
            self.pod = self.pod.updated(increments(found), self.physics.inner, most, floor)

    def build(self, modes: int) -> tuple[Solvers, ReducedModel]:
        space = self.space(modes)
        spread = np.random.default_rng(0).permutation(self.chosen)[: fitted_inputs(space.steps)]
        inputs = self.run.examples.pool[spread]
        found = self.run.solutions(inputs, "Full solves")
        coordinates = np.concatenate(
            [
                space.project(self.physics, np.array([next(found).trajectory for _ in part]))
                for part in np.array_split(inputs, -(-len(inputs) // 8))
            ]
        )
        with self.run.progress(f"Model of {len(space.modes)} modes", None):
            builder = Builder.on(self.physics, space, self.tolerance, self.run.settings.seed)
            return Solvers(self.physics, space), builder.build(None, inputs, coordinates)

    def tighten(self, solvers: Solvers, model: ReducedModel, inputs: Floats) -> None:
        """Lower the tolerance of the reduced solves until it hardly shows in their outputs."""

        def answers(tolerance: float) -> Floats:
            return solve_all(solvers, replace(model, tolerance=tolerance), inputs)[0]

        while self.tolerance > 5e-6:
            closer = Check(inputs, solvers.recover(inputs, answers(self.tolerance / 4))[0])
            if closer.error(solvers, answers(self.tolerance)) < self.target / 3:
                return
            self.tolerance /= 2

    def add(self, count: int, solvers: Solvers, coarse_model: ReducedModel) -> None:
        """Solve the inputs with the largest indicators, among some that were not yet looked at."""
        run, training = self.run, self.run.examples.training
        unused = np.roll(training, -self.tried)
        pool = unused[~np.isin(unused, self.chosen)][: _POOL * count]

        def worst() -> Ints:
            indicators = []
            for part in np.array_split(pool, -(-len(pool) // 128)):
                coordinates, converged = solve_all(
                    solvers, coarse_model, inputs := run.examples.pool[part]
                )
                indicators.append(
                    np.where(converged, solvers.recover(inputs, coordinates)[1], np.inf)
                )
            return np.sort(pool[np.argsort(-np.concatenate(indicators))[:count]])

        name = f"chosen-{run.key}-{len(self.chosen)}-{count}"
        if name not in run.store:  # a run that resumes must make the same choice, to the last bit
            run.store[name] = worst()
        inputs = run.examples.pool[new := run.store[name]]
        run.solutions(
            inputs, "Full solves", guesses(solvers, *solve_all(solvers, coarse_model, inputs))
        )
        self.chosen, self.tried = np.r_[self.chosen, new], self.tried + len(pool)
        self.absorb(inputs)

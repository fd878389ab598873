"""The master model: full solves are added where it errs most, until unseen inputs meet a target.

Building a large model is costly, so each round builds only a small one, the scout. Its indicator
picks the next inputs and its answers start their full solves. The error that a large model would
have is foretold from the projection error, which the Galerkin solve amplifies by a steady factor.
"""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method.pod import Pod
from romnet.method.predictor import Solvers
from romnet.method.reduced import ReducedModel, Space
from romnet.method.training.building import Builder, fitted_inputs
from romnet.method.training.checking import Check, guesses, sizing_inputs, solve_all
from romnet.method.training.run import Run

MOST_MODES = 2000
_SCOUT_MODES = 128
_FIRST_SOLVES = 12
_POOL = 3  # inputs tried for each one that is solved
_SNAPSHOTS_AT_ONCE = 800


@dataclass(frozen=True, eq=False)
class Master:
    space: Space
    model: ReducedModel
    scout: ReducedModel
    error: float
    snapshots: Ints  # the inputs whose full solves span the space


def increments(trajectories: Floats) -> Floats:
    """(inputs x steps, ...). Damage adds up from increments, so bases are fitted on them."""
    steps = np.diff(trajectories, axis=1, prepend=np.float32(0))
    return steps.reshape(-1, *steps.shape[2:])


class _Enrichment:
    def __init__(self, run: Run, target: float) -> None:
        self.run, self.physics, self.target = run, run.physics, target
        self.chosen = run.examples.training[: min(_FIRST_SOLVES, run.settings.max_full_solves)]
        self.tried = len(self.chosen)
        inputs = run.examples.pool[self.chosen]
        first = np.array([s.trajectory for s in run.solutions(inputs, "First full solves")])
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

    def space(self, modes: int) -> Space:
        return Space(
            np.vstack([self.centres, self.pod.modes[:modes]]), self.physics.steps, self.sizes
        )

    def absorb(self, inputs: Floats) -> None:
        size = max(1, _SNAPSHOTS_AT_ONCE // self.physics.steps)
        for part in np.array_split(inputs, -(-len(inputs) // size)):
            found = np.array(
                [s.trajectory - self.centres for s in self.run.solutions(part, "Full solves")]
            )
            most, floor = self.useful_modes + 400, 3e-5 * self.sizes.max()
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

    def add(self, count: int, solvers: Solvers, scout: ReducedModel) -> None:
        """Solve the inputs with the largest indicators, among some that were not yet looked at."""
        run, training = self.run, self.run.examples.training
        unused = np.roll(training, -self.tried)
        pool = unused[~np.isin(unused, self.chosen)][: _POOL * count]

        def worst() -> Ints:
            indicators = []
            for part in np.array_split(pool, -(-len(pool) // 128)):
                coordinates, converged = solve_all(
                    solvers, scout, inputs := run.examples.pool[part]
                )
                indicators.append(
                    np.where(converged, solvers.recover(inputs, coordinates)[1], np.inf)
                )
            return np.sort(pool[np.argsort(-np.concatenate(indicators))[:count]])

        name = f"chosen-{run.key}-{len(self.chosen)}-{count}"
        if name not in run.store:  # a run that resumes must make the same choice, to the last bit
            run.store[name] = worst()
        inputs = run.examples.pool[new := run.store[name]]
        run.solutions(inputs, "Full solves", guesses(solvers, *solve_all(solvers, scout, inputs)))
        self.chosen, self.tried = np.r_[self.chosen, new], self.tried + len(pool)
        self.absorb(inputs)


def train_master(run: Run, target: float) -> Master:
    state, physics, inputs = _Enrichment(run, target), run.physics, sizing_inputs(run)
    most = min(run.settings.max_full_solves, len(run.examples.training))
    amplification, best = None, np.inf
    while True:
        solvers, scout = state.build(min(_SCOUT_MODES, state.useful_modes))
        answers = solve_all(solvers, scout, inputs)
        solutions = list(run.solutions(inputs, "Full solves to check", guesses(solvers, *answers)))
        check = Check(inputs, run.truth(inputs, "Full solves to check"))
        wide = Solvers(physics, state.space(state.useful_modes))
        projected = wide.space.project(physics, np.array([s.trajectory for s in solutions]))

        def projection_error(modes: int) -> float:
            return check.error(wide, projected[:, :, :modes])  # noqa: B023

        factor = amplification or np.clip(
            check.error(solvers, *answers) / projection_error(scout.size), 1.2, 2.5
        )
        size = len(wide.space.modes)
        error = factor * projection_error(size)
        last = len(state.chosen) >= most or (len(state.chosen) > 100 and error > 0.97 * best)
        if error <= target or last:
            while size > 8 and factor * projection_error(int(0.9 * size)) <= 0.97 * target:
                size = int(0.9 * size)
            state.tighten(solvers, scout, inputs[:16])
            large, model = state.build(size)
            measured = check.error(large, *solve_all(large, model, inputs))
            print(
                "master",
                len(state.chosen),
                size,
                factor,
                factor * projection_error(size),
                measured,
                state.tolerance,
            )
            if measured <= 1.05 * target or last:
                scout = (
                    model if size <= scout.size else replace(scout, tolerance=2 * state.tolerance)
                )
                return Master(large.space, model, scout, measured, state.chosen)
            amplification = measured / projection_error(size)
            error = amplification * projection_error(len(wide.space.modes))
            if error <= 0.97 * target:
                continue
        print("round", len(state.chosen), size, factor, error)
        best = min(best, error) if amplification is None else error
        growth = np.clip((error / (0.97 * target)) ** (1 / 0.6), 1.2, 2.5)
        state.add(
            min(int(np.ceil((growth - 1) * len(state.chosen))), most - len(state.chosen)),
            solvers,
            scout,
        )

"""Tries a physics against the protocol, and says what is wrong with it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.errors import InputError, SolveError
from romnet.method.protocol import Outputs, Physics, Points, Solution, images

INPUTS = 3  # that are tried
_AGREE = 2e-2  # between a full solve and what is worked out again from its trajectory
_SAME = 1e-3  # between two ways to the same numbers, in single precision
_SAMPLED, _AT_ONCE = 257, 20_000  # points


class _Fault(Exception):
    pass


def check_physics(physics: Physics, inputs: Floats) -> None:
    """Raise `InputError` with every fault that a few inputs reveal. It takes four full solves."""
    faults: list[_Fault] = []

    def passes(check: Callable[[], None]) -> bool:
        try:
            check()
        except _Fault as fault:
            faults.append(fault)
            return False
        return True

    trial = _Trial(physics, inputs)
    if passes(trial.members) and passes(trial.solves):
        for check in trial.inner, trial.recovery, trial.errors, trial.views:
            passes(check)
        if passes(trial.operator) and passes(trial.material):
            passes(trial.balance)
    if faults:
        listed = "".join(f"\n- {fault}" for fault in faults)
        cause = next((fault.__cause__ for fault in faults if fault.__cause__), None)
        raise InputError(f"{type(physics).__name__} breaks the protocol:{listed}") from cause


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise _Fault(fault)


def _call(name: str, method: Callable[..., Any], *arguments: Any) -> Any:
    """Call the implementer's code on copies, and see that it leaves them as they were."""
    given = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
    try:
        result = method(*given)
    except (InputError, SolveError):
        raise
    except Exception as error:
        raise _Fault(f"`{name}` raised {type(error).__name__}: {error}") from error
    for before, after in zip(arguments, given, strict=True):
        _require(
            not isinstance(before, np.ndarray) or np.array_equal(before, after),
            f"`{name}` changes an argument in place. Work on a copy: the method uses it again.",
        )
    return result


def _array(value: Any, what: str, **axes: int | None) -> Floats:
    """`value`, if it is a finite array with these axes. A size of None may be anything."""
    wanted = ", ".join(name if size is None else f"{size} {name}" for name, size in axes.items())
    _require(isinstance(value, np.ndarray), f"{what} is a {type(value).__name__}, not an array.")
    fits = value.ndim == len(axes) and all(
        size in (None, found) for size, found in zip(axes.values(), value.shape, strict=False)
    )
    _require(fits or not axes, f"{what} has shape {value.shape}, and must be ({wanted}).")
    _require(np.isfinite(value).all(), f"{what} holds NaN or infinite values.")
    return value


def _gap(found: Floats, wanted: Floats) -> float:
    if found.shape != wanted.shape:
        return np.inf
    found, wanted = found.astype(float), wanted.astype(float)
    return float(np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1))


class _Trial:
    """Its batch has each input with its own solution, then each with the solution of another."""

    def __init__(self, physics: Physics, inputs: Floats) -> None:
        self.physics, self.rng = physics, np.random.default_rng(0)
        self.rows = np.linspace(0, len(inputs) - 1, INPUTS).astype(int)  # far apart in a sweep
        self.inputs = inputs[self.rows]
        self.batch = np.concatenate([self.inputs, self.inputs])

    def members(self) -> None:
        physics, names = self.physics, [name for name in vars(Physics) if name[0] != "_"]
        missing = ", ".join(f"`{name}`" for name in names if not hasattr(physics, name))
        _require(not missing, f"It lacks {missing}.")
        _require(
            isinstance(physics.steps, int | np.integer) and physics.steps > 0,
            f"`steps` is {physics.steps!r}. Make it a whole number: 1 for a steady problem.",
        )
        weights = _array(physics.weights, "`weights`", points=None)
        _require((weights > 0).all(), "`weights` must all be positive: they are volumes.")
        self.points = self.rng.permutation(len(weights))[:_SAMPLED]

    def solves(self) -> None:
        physics, found = self.physics, []
        for row, value in zip(self.rows, self.inputs, strict=True):
            _call("check", physics.check, value, f"input {row}")
            found.append(one := _call("solve", physics.solve, value))
            _require(
                isinstance(one, Solution) and isinstance(one.outputs, dict) and one.outputs,
                "`solve` must return Solution(trajectory, outputs), with a dictionary of outputs.",
            )
            size = found[0].trajectory.shape[-1] if row else None
            _array(one.trajectory, "The trajectory of `solve`", steps=physics.steps, unknowns=size)
        own = np.array([one.trajectory for one in found], np.float32)
        _require(
            all(_gap(own[row], own[row - 1]) > 1e-5 for row in range(INPUTS)),
            f"`solve` gives one solution for two of the inputs {self.rows.tolist()}. Give inputs "
            "that differ, and return a new array from each solve.",
        )
        again = _call("solve", physics.solve, self.inputs[0], own[1])
        _require(
            _gap(again.trajectory, own[0]) < _AGREE,
            "`solve` gives another solution when it is repeated with a guess. It must converge "
            "from any guess, and keep nothing from one solve to the next.",
        )
        self.truth = {k: np.array([one.outputs[k] for one in found]) for k in found[0].outputs}
        self.paths = np.concatenate([own, np.roll(own, 1, axis=0)]).transpose(2, 1, 0).copy()
        # Differences of solutions are what modes are made of: they respect the supports.
        changes = own - np.roll(own, 1, axis=0)
        self.changes = changes[:, np.linalg.norm(changes, axis=(0, 2)).argmax()]

    def _whole(self, name: str, columns: slice = slice(None)) -> Any:
        def trajectories(steps: slice) -> Floats:
            return self.paths[:, steps, columns].copy()

        return _call(name, getattr(self.physics, name), self.batch[columns], trajectories)

    def inner(self) -> None:
        def apply(rows: Floats) -> Floats:
            found = _call("inner", self.physics.inner, rows.astype(np.float32))
            return _array(found, "`inner`'s result", vectors=len(rows), unknowns=rows.shape[1])

        # Repeated products bring out the extreme eigenvalues, a negative one too.
        rows = np.vstack([self.changes, self.rng.standard_normal((2, len(self.paths)))])
        for _ in range(8):
            rows = np.linalg.qr(np.vstack([rows, apply(rows[-2:])]).T)[0].T
        gram = rows @ apply(rows).T
        _require(_gap(gram.T, gram) < _SAME, "`inner` is not symmetric: u . Mv is not v . Mu.")
        _require(
            np.linalg.eigvalsh(gram)[0] > -1e-5 * abs(gram).max()
            and ((self.changes * apply(self.changes)).sum(axis=1) > 0).all(),
            "`inner` is not positive: u . Mu must be above zero. Use a mass or stiffness matrix.",
        )

    def recovery(self) -> None:
        count, found = len(self.batch), self._whole("recover")
        _require(
            isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], dict),
            "`recover` must return a dictionary of outputs, and the indicators.",
        )
        outputs, indicator = found
        _require(
            outputs.keys() == self.truth.keys(),
            f"`recover` gives the outputs {sorted(outputs)}, but `solve` {sorted(self.truth)}.",
        )
        alone = self._whole("recover", slice(-1, None))[0]
        for name, truth in self.truth.items():
            values, what = outputs[name], f"The output {name!r} of `recover`"
            _require(
                _array(values, what).shape == (count, *truth.shape[1:]),
                f"{what} has shape {values.shape}, and must be {count, *truth.shape[1:]}: a row "
                "for each input, as `solve` gives it.",
            )
            _require(_gap(alone[name], values[-1:]) < _SAME, f"{what} mixes a batch's inputs.")
            _require(
                (gap := _gap(values[:INPUTS], truth)) < _AGREE,
                f"{what} is {gap:.1%} off that of `solve`, on the trajectory of `solve`.",
            )
        right, wrong = _array(indicator, "The indicator of `recover`", inputs=count).reshape(2, -1)
        _require(
            (right >= 0).all() and (wrong > 2 * right).all(),
            f"The indicator of `recover` is {right.mean():.2g} for solutions and "
            f"{wrong.mean():.2g} for wrong trajectories. It must be positive and grow with the "
            "error: use a norm of the residual on the free unknowns.",
        )

    def errors(self) -> None:
        def measure(outputs: Outputs) -> Floats:
            found = _call("errors", self.physics.errors, outputs, self.truth)
            _require(
                isinstance(found, dict) and "error" in found,
                '`errors` must return a dictionary with the key "error".',
            )
            return _array(found["error"], 'The "error" of `errors`', inputs=INPUTS)

        others = {name: np.roll(values, 1, axis=0) for name, values in self.truth.items()}
        _require(
            (abs(measure(self.truth)) < 1e-6).all() and (measure(others) > 0).all(),
            '"error" must be zero for the true outputs, and positive for those of another input.',
        )

    def views(self) -> None:
        found = _call("simplified", self.physics.simplified, self.inputs[0])
        _array(found, "`simplified`'s result", vectors=None, values=None)
        seen = _call("images", images, self.physics, self.inputs)
        _require(
            len(_array(seen, "`images`' result")) == INPUTS, "`images` must give one an input."
        )

    def _strains(self, points: Ints, vectors: Floats) -> Floats:
        """(points, components, vectors), of (unknowns, vectors)."""
        operator = _call("strain_operator", self.physics.strain_operator, points)
        _require(
            sparse.issparse(operator) and operator.format == "csr",
            "`strain_operator` must return a scipy.sparse.csr_array.",
        )
        _require(
            operator.shape[0] % len(points) == 0 and operator.shape[1] == len(vectors),
            f"`strain_operator` has shape {operator.shape}, and must be ({len(points)} points x "
            f"components, {len(vectors)} unknowns).",
        )
        strains = operator.astype(np.float32) @ vectors
        return strains.reshape(len(points), -1, vectors.shape[1])

    def operator(self) -> None:
        whole, few = (self._strains(p, self.changes.T) for p in (self.points, self.points[::-2]))
        _require(
            _gap(few, whole[::-2]) < _SAME,
            "`strain_operator` must give all the components of the first point asked for, then "
            "those of the second, and so on. Points come in any order.",
        )

    def _material(self, points: Ints) -> tuple[Points, Floats]:
        material = _call("material", self.physics.material, points)
        missing = [n for n in vars(Points) if n[0] != "_" and not hasattr(material, n)]
        _require(not missing, f"What `material` returns lacks `{'`, `'.join(missing)}`.")
        state = _array(_call("start", material.start, self.batch), "The state from `start`")
        _require(
            state.shape[-1:] == (len(self.batch),),
            f"The state from `start` has shape {state.shape}. Its last axis must be the "
            f"{len(self.batch)} inputs.",
        )
        return material, state

    def material(self) -> None:
        (material, state), (fewer, fewer_state) = map(
            self._material, (self.points, self.points[::-2])
        )
        columns = np.array([2, 1])
        narrow = _call("start", material.start, self.batch[columns])
        mixes = (
            "The material mixes the inputs of a batch, or keeps something of them outside its "
            "state. Each column of a stress must follow from that column of the strain and state."
        )
        for step in range(self.physics.steps):
            strain = self._strains(self.points, self.paths[:, step])
            _require(_gap(narrow, state[..., columns]) < _SAME, mixes)
            part = _call("stress", material.stress, step, strain[..., columns], narrow)
            stress = _call("stress", material.stress, step, strain, state)
            axes = dict(zip(("points", "components", "inputs"), strain.shape, strict=True))
            _array(stress, "`stress`' result", **axes)
            _require(_gap(part, stress[..., columns]) < _SAME, mixes)
            _require(
                _gap(_call("stress", fewer.stress, step, strain[::-2], fewer_state), stress[::-2])
                < _SAME,
                "The stress at a point depends on which other points `material` was given.",
            )
            self._convex(material, step, strain, state)
            state = _call("advance", material.advance, step, strain, state)
            _array(state, "The state from `advance`")
            narrow = _call("advance", material.advance, step, strain[..., columns], narrow)
            fewer_state = _call("advance", fewer.advance, step, strain[::-2], fewer_state)

    def _convex(self, material: Points, step: int, strain: Floats, state: Floats) -> None:
        sizes = 3e-3 * np.sqrt((strain**2).mean(axis=(0, 2), keepdims=True))
        a, b = sizes * self.rng.standard_normal((2, *strain.shape), np.float32)
        da, db = (
            material.stress(step, strain + d, state) - material.stress(step, strain - d, state)
            for d in (a, b)
        )
        work, skew = (a * da).sum(axis=1), (a * db - b * da).sum(axis=1)
        _require(
            abs(skew).sum() <= 0.1 * abs(work).sum(),
            "The derivative of the stress by the strain is not symmetric, as with advection. The "
            "stress must be the gradient of an energy.",
        )
        _require(
            -work[work < 0].sum() <= _AGREE * abs(work).sum(),
            "The stress falls where the strain grows. The energy must be convex: check the sign.",
        )

    def balance(self) -> None:
        """Compare virtual works, (steps, changes, batch)."""
        physics, (unknowns, steps, count) = self.physics, self.paths.shape
        residuals = self._whole("residuals")
        _array(residuals, "`residuals`' result", steps=steps, unknowns=unknowns, inputs=count)
        stated = self.changes.astype(float) @ residuals
        summed, gross = np.zeros_like(stated), np.zeros_like(stated)
        everywhere = np.arange(len(physics.weights))
        for points in np.array_split(everywhere, 1 + len(everywhere) // _AT_ONCE):
            material, state = self._material(points)
            tests = self._strains(points, self.changes.T) * physics.weights[points, None, None]
            for step in range(steps):
                strain = self._strains(points, self.paths[:, step])
                stress = material.stress(step, strain, state)
                summed[step] += np.tensordot(tests, stress, ((0, 1), (0, 1)))
                gross[step] += np.tensordot(abs(tests), abs(stress), ((0, 1), (0, 1)))
                state = material.advance(step, strain, state)
        wrong, rounding = abs(stated[..., INPUTS:]).max(), 1e-5 * gross.max()
        _require(
            np.ptp(summed - stated, axis=2).max() <= _SAME * wrong + rounding,
            "The sum of weight * B^T stress does not reproduce `residuals`, up to a fixed load. "
            "Check the weights, the sign and the history. A load that depends on the input belongs "
            "in the stress, and imposed values must not depend on it.",
        )
        off = abs(stated[..., :INPUTS]).max(axis=(1, 2))
        _require(
            off.max() <= _AGREE * wrong + rounding,
            f"The solution of `solve` is not in equilibrium: at step {off.argmax()} its residual "
            f"is {off.max() / abs(stated).max():.0%} of that of a wrong one. Tighten the solver, "
            "or see that `solve` and `residuals` have the same equations and load.",
        )

"""Tries a physics against the protocol, and says what is wrong with it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from romnet.arrays import Floats, Ints
from romnet.errors import InputError, SolveError
from romnet.method import protocol
from romnet.method.protocol import POINTS_AT_ONCE, Outputs, Physics, Points, Solution

INPUTS = 3  # that are tried
_AGREE = 2e-2  # between a full solve and what is worked out again from its trajectory
_SAME = 1e-3  # between two ways to the same numbers, in single precision
_ROUNDING = 1e-5  # of a sum's terms: what single precision may leave of it
_NUDGE = 3e-3  # of the strain, for tangents by differences
_SKEW = 0.1  # of the tangent: room for follower pressures, and for differences across a yield point
_SAMPLED = 257  # points at which the material is tried
_ALL = slice(None)
_History = Iterator[tuple[int, Floats, Floats, Floats]]  # each step, strain, old state and stress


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
        if passes(trial.operator) and passes(trial.material) and passes(trial.loading):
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


def _complete(value: Any, kind: type, what: str) -> None:
    missing = [name for name in vars(kind) if name[0] != "_" and not hasattr(value, name)]
    _require(not missing, f"{what} lacks `{'`, `'.join(missing)}`.")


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
        self._operator: tuple[Ints | None, Any] = None, None

    def members(self) -> None:
        _complete(physics := self.physics, Physics, "It")
        _require(
            isinstance(physics.steps, int | np.integer) and physics.steps > 0,
            f"`steps` is {physics.steps!r}. Make it a whole number: 1 for a steady problem.",
        )
        weights = _array(physics.weights, "`weights`", points=None)
        _require((weights > 0).all(), "`weights` must all be positive: they are volumes or areas.")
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
            all(_gap(own[row], own[row - 1]) > _ROUNDING for row in range(INPUTS)),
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

    def _whole(self, name: str, columns: slice = _ALL) -> Any:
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
            np.linalg.eigvalsh(gram)[0] > -_ROUNDING * abs(gram).max()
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
        seen = _call("images", protocol.images, self.physics, self.inputs)
        seen = _array(seen, "`images`' result")
        _require(len(seen) == INPUTS, "`images` must give one an input.")
        blocks, size = getattr(self.physics, "input_blocks", ()), self.inputs[0].size
        _require(
            not len(blocks) or (min(blocks) > 0 and sum(blocks) == size),
            f"`input_blocks` is {blocks}. Give positive sizes that add up to an input's {size}.",
        )

    def _strains(self, points: Ints, vectors: Floats) -> Floats:
        """(points, components, vectors), of (unknowns, vectors)."""
        if self._operator[0] is not points:  # each step asks for the same points again
            self._operator = points, _call("strain_operator", self.physics.strain_operator, points)
        operator = self._operator[1]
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

    def _material(self, points: Ints) -> Points:
        material = _call("material", self.physics.material, points)
        _complete(material, Points, "What `material` returns")
        return material

    def _history(self, material: Points, points: Ints, columns: slice = _ALL) -> _History:
        """Starts at once, and takes a step when asked, so that histories can be interleaved."""
        inputs, paths = self.batch[columns], self.paths[..., columns]
        start = _array(_call("start", material.start, inputs), "The state from `start`")
        _require(
            start.shape[-1:] == (len(inputs),),
            f"The state from `start` has shape {start.shape}. Its last axis must be the "
            f"{len(inputs)} inputs.",
        )

        def steps(state: Floats) -> _History:
            for step in range(self.physics.steps):
                strain = self._strains(points, paths[:, step])
                axes = dict(zip(("points", "components", "inputs"), strain.shape, strict=True))
                stress = _call("stress", material.stress, step, strain, state)
                yield step, strain, state, _array(stress, "`stress`' result", **axes)
                state = _call("advance", material.advance, step, strain, state)
                _array(state, "The state from `advance`")

        return steps(start)

    def material(self) -> None:
        points, fewer, columns = self.points, self.points[::-2], slice(2, 0, -1)
        whole = self._history(material := self._material(points), points)
        narrow = self._history(material, points, columns)
        sparser = self._history(self._material(fewer), fewer)
        for (step, strain, state, stress), part, few in zip(whole, narrow, sparser, strict=True):
            _require(
                _gap(part[-1], stress[..., columns]) < _SAME,
                "The material mixes the inputs of a batch, or keeps something of them outside its "
                "state. Each column of a stress must follow from that column of the strain and "
                "state.",
            )
            _require(
                _gap(few[-1], stress[::-2]) < _SAME,
                "The stress at a point depends on which other points `material` was given.",
            )
            self._symmetric(material, step, strain, state)

    def _symmetric(self, material: Points, step: int, strain: Floats, state: Floats) -> None:
        sizes = _NUDGE * np.sqrt((strain**2).mean(axis=(0, 2), keepdims=True))
        a, b = sizes * self.rng.standard_normal((2, *strain.shape), np.float32)
        da, db = (
            material.stress(step, strain + d, state) - material.stress(step, strain - d, state)
            for d in (a, b)
        )
        work, skew = (a * da).sum(axis=1), (a * db - b * da).sum(axis=1)
        _require(
            abs(skew).sum() <= _SKEW * abs(work).sum(),
            "The derivative of the stress by the strain is far from symmetric, as with advection. "
            "Leave that term out: the reduced solver cannot follow it.",
        )

    def loading(self) -> None:
        """Find the load that depends on the input, and changes that each step's supports allow."""
        unknowns, steps, count = self.paths.shape
        self.load, self.allowed = np.zeros((1, unknowns, 1)), np.array([self.changes] * steps)
        if (loading := protocol.loading_of(self.physics)) is None:
            return
        terms = len(_array(loading.forces, "`loading.forces`", terms=None, unknowns=unknowns))
        _array(loading.motions, "`loading.motions`", terms=terms, unknowns=unknowns)
        factors = _call("loading.factors", loading.factors, self.batch)
        _array(factors, "`loading.factors`' result", steps=steps, terms=terms, inputs=count)
        _require(
            (len(loading.supports) == steps or not (loading.supports or loading.motions.any()))
            and all(sparse.issparse(c) and c.shape[1] == unknowns for c in loading.supports),
            f"`loading.supports` must be {steps} sparse matrices, one a step, each with {unknowns} "
            "columns. Only a loading without motions may have none.",
        )
        self.load = loading.forces.T @ factors
        for step, c in enumerate(loading.supports):
            imposed = c @ loading.motions.T @ factors[step, :, :INPUTS]
            gap = np.linalg.norm(c @ self.paths[:, step, :INPUTS] - imposed)
            rounding = _ROUNDING * abs(self.paths).max() * np.linalg.norm(c.data)
            _require(
                gap <= _AGREE * np.linalg.norm(imposed) + rounding,
                f"The solution of `solve` misses the supports of `loading` at step {step} by "
                f"{gap:.2g}. C (u - factors . motions) must be zero.",
            )
            self.allowed[step] -= [lsqr(c, c @ change)[0] for change in self.changes]

    def balance(self) -> None:
        """Compare virtual works, (steps, changes, batch), and find the stiffness to each change."""
        physics, (unknowns, steps, count) = self.physics, self.paths.shape
        residuals = self._whole("residuals")
        _array(residuals, "`residuals`' result", steps=steps, unknowns=unknowns, inputs=count)
        summed, gross = np.zeros((2, steps, INPUTS, count))
        stiffness, everywhere = np.zeros((steps, INPUTS)), np.arange(len(physics.weights))
        size = _NUDGE * np.linalg.norm(self.paths, axis=0).max() / np.linalg.norm(self.changes)
        for points in np.array_split(everywhere, 1 + len(everywhere) // POINTS_AT_ONCE):
            material, weights = self._material(points), physics.weights[points, None, None]
            tests = self._strains(points, self.changes.T) * weights
            for step, strain, state, stress in self._history(material, points):
                summed[step] += np.tensordot(tests, stress, ((0, 1), (0, 1)))
                gross[step] += np.tensordot(abs(tests), abs(stress), ((0, 1), (0, 1)))
                nudge = np.tile(self._strains(points, size * self.allowed[step].T), 2)
                growth = material.stress(step, strain + nudge, state) - stress
                stiffness[step] += (weights * nudge * growth).sum(axis=(0, 1))[:INPUTS]
        _require(
            stiffness.min() >= -_SAME * stiffness.max(),
            "The stress falls where the strain grows, over the mesh as a whole. Check its sign, "
            "and that the solutions are stable.",
        )
        stated, rounding = self.changes @ (residuals + self.load), _ROUNDING * gross.max()
        wrong = abs(self.changes @ residuals[..., INPUTS:]).max()
        _require(
            np.ptp(summed - stated, axis=2).max() <= _SAME * wrong + rounding,
            "The sum of weight * B^T stress does not reproduce `residuals`, up to the load. Check "
            "the weights, the sign and the history. Forces and imposed values that depend on the "
            "input need a romnet.Loading, and `residuals` must keep the reactions of its supports.",
        )
        works = abs(self.allowed.astype(float) @ residuals)  # in which reactions have no part
        off = works[..., :INPUTS].max(axis=(1, 2))
        _require(
            off.max() <= _AGREE * works[..., INPUTS:].max() + rounding,
            f"The solution of `solve` is not in equilibrium: at step {off.argmax()} its residual "
            f"is {off.max() / works.max():.0%} of that of a wrong one. Tighten the solver, or see "
            "that `solve`, `residuals` and `loading` have the same equations, load and supports.",
        )

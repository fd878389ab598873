"""Loads and supports that depend on the input and the step, on a lattice at large rotations."""

from dataclasses import replace

import numpy as np
import pytest
from lattice import COLUMNS, EFFECTS, LENGTH, ROWS, TILT, Lattice, draw_inputs
from numpy.testing import assert_allclose
from scipy.linalg import null_space

import romnet
from romnet.method.pod import Pod
from romnet.method.reduction.reduced_solver import ReducedSolver, ReducedSpace
from romnet.method.training.hyper_reduction import Builder

TOLERANCE = 0.01
UNSEEN = draw_inputs(20, seed=1)


def solved(physics, inputs):
    each = [physics.solve(value).outputs for value in inputs]
    return {name: np.array([one[name] for one in each]) for name in each[0]}


def gaps(physics, inputs, displacement):
    """By step, the most that a held unknown is off."""
    imposed = physics.loading.motions.T @ physics.loading.factors(inputs)
    steps = zip(physics.loading.supports, displacement.transpose(1, 2, 0) - imposed, strict=True)
    return np.array([abs(supports @ u).max() for supports, u in steps])


@pytest.fixture(scope="module")
def truth():
    return solved(Lattice(), UNSEEN)


@pytest.fixture(scope="module")
def surrogate():
    settings = romnet.Training(clusters=2, tolerance=TOLERANCE)
    return romnet.train_surrogate(Lattice(), draw_inputs(200, seed=0), settings)


@pytest.mark.parametrize("effect", EFFECTS)
def test_each_effect_is_far_above_the_tolerance(truth, effect):
    without, first = solved(Lattice(effect), UNSEEN[:4]), {"stress": truth["stress"][:4]}

    assert Lattice().errors(without, first)["error"].mean() > 5 * TOLERANCE


def test_unseen_inputs_meet_the_tolerance_and_the_supports(surrogate, truth, tmp_path):
    surrogate.save(tmp_path / "lattice.romnet")
    loaded = romnet.load_surrogate(tmp_path / "lattice.romnet", physics := Lattice())
    found = loaded.predict(UNSEEN, fallback=False).outputs

    assert physics.errors(found, truth)["error"].mean() < TOLERANCE
    assert gaps(physics, UNSEEN, found["displacement"]).max() < 1e-3 * TILT
    assert abs(truth["displacement"][:, -1]).max(axis=1).min() > LENGTH / 3  # rotations are large
    for model in loaded.net.dictionary:
        assert len(model.points) < len(physics.weights) / 3


@pytest.fixture(scope="module")
def snapshots():
    inputs = draw_inputs(16, seed=2)
    return inputs, solved(Lattice(), inputs)["displacement"]


def space_of(physics, paths, modes):
    """With these modes, or so many of the POD of the paths."""
    centres = paths.mean(axis=0)
    if isinstance(modes, int):
        rows = (paths - centres).reshape(-1, paths.shape[2])
        modes = Pod.empty(paths.shape[2]).updated(rows, physics.inner, modes, 1e-6).modes
    sizes = np.sqrt((centres * physics.inner(centres)).sum(axis=1))
    return ReducedSpace(np.vstack([centres, modes], dtype=np.float32), physics.steps, sizes)


def recovered(physics, space, inputs, coordinates):
    return physics.recover(inputs, space.trajectories(coordinates))[0]


def reduced(physics, space, fitted, paths, inputs, directions=None, offset=None):
    """The outputs for `inputs` of a model that is built on the `fitted` ones and their paths."""
    coordinates = space.project(physics, paths).astype(np.float32)
    model = Builder.on(physics, space, 1e-4, seed=0).build(directions, fitted, coordinates)
    coordinates, converged = ReducedSolver(physics, space, model).solve(inputs, offset)
    assert converged.all()
    return recovered(physics, space, inputs, coordinates)


def test_a_complete_basis_reproduces_the_full_solve(snapshots, truth):
    physics = Lattice()
    moving = np.eye(physics.b.shape[1])[np.r_[physics.free[-1], 0 : 2 * ROWS : 2]]
    modes = np.linalg.solve(np.linalg.cholesky(physics.inner(moving) @ moving.T), moving)

    found = reduced(physics, space_of(physics, snapshots[1], modes), *snapshots, UNSEEN)

    assert physics.errors(found, truth)["error"].max() < 1e-3
    assert_allclose(found["displacement"], truth["displacement"], atol=1e-4 * LENGTH)


@pytest.mark.parametrize("modes", [12, 18, 24, 30])
def test_a_truncated_basis_neither_locks_nor_leaks(snapshots, truth, modes):
    physics = Lattice()
    space = space_of(physics, snapshots[1], modes)
    best = recovered(physics, space, UNSEEN, space.project(physics, truth["displacement"]))

    found = reduced(physics, space, *snapshots, UNSEEN)

    error, least = (physics.errors(outputs, truth)["error"].mean() for outputs in (found, best))
    assert error < 3 * least


class Steady(Lattice):
    """The first step alone, so that the supports only impose a motion."""

    steps = 1

    def __init__(self):
        super().__init__()
        self.loading = replace(self.loading, supports=self.loading.supports[:1])
        self.free = self.free[:1]

    def factors(self, inputs):
        return super().factors(inputs)[:1]


def test_an_imposed_motion_is_met_whatever_the_offset_and_the_directions(snapshots):
    physics, inputs, paths = Steady(), snapshots[0], snapshots[1][:, :1]
    space = space_of(physics, paths, 10)
    tilting = physics.loading.motions[1:] @ space.modes.T
    directions = null_space(tilting)[:, :5].astype(np.float32)  # none of which tilts the root
    offset = 1e-3 * np.random.default_rng(0).standard_normal((len(UNSEEN), 1, 10), np.float32)

    found = reduced(physics, space, inputs, paths, UNSEEN, directions, offset)

    assert gaps(physics, UNSEEN, found["displacement"]).max() < 1e-5 * TILT


def test_forces_need_no_supports_that_vary():
    physics, inputs = Lattice("tilt"), UNSEEN[:16]
    physics.free = physics.free[-1:] * physics.steps  # no bed, and the same tilt for all inputs
    paths = (truth := solved(physics, inputs))["displacement"]
    loading = physics.loading
    physics.loading = romnet.Loading(loading.factors, loading.forces, 0 * loading.motions)

    found = reduced(
        physics, space_of(physics, paths[:12], 24), inputs[:12], paths[:12], inputs[12:]
    )

    assert physics.errors(found, {"stress": truth["stress"][12:]})["error"].mean() < TOLERANCE / 3


def changed(**members):
    """A lattice that solves as ever, but states another loading."""
    physics, stated = Lattice(), Lattice()
    for name in "solve", "residuals", "recover", "simplified":
        setattr(stated, name, getattr(physics, name))
    new = {name: change(getattr(physics.loading, name)) for name, change in members.items()}
    stated.loading = replace(physics.loading, **new)
    return stated


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"forces": lambda f: f.T}, r"`loading.forces` has shape \(490, 2\)"),
        ({"motions": lambda m: m[:1]}, r"must be \(2 terms, 490 unknowns\)"),
        ({"factors": lambda f: lambda x: f(x).T}, r"must be \(4 steps, 2 terms, 6 inputs\)"),
        ({"supports": lambda c: c[:2]}, "must be 4 sparse matrices"),
        ({"supports": lambda c: ()}, "without motions may have none"),
        ({"supports": lambda c: c[:1] * 4}, "misses the supports of `loading` at step 2"),
        ({"motions": lambda m: 1.1 * m}, "misses the supports of `loading` at step 0"),
        ({"supports": lambda c: c[-1:] * 4}, "not in equilibrium: at step 1"),
        ({"forces": lambda f: -f}, "does not reproduce `residuals`"),
    ],
)
def test_the_checker_names_a_wrong_loading(members, message):
    with pytest.raises(romnet.InputError, match=message):
        romnet.check_physics(changed(**members), UNSEEN)


def test_the_checker_wants_the_loading_the_reactions_and_the_right_blocks():
    for name, value, message in [
        ("loading", {}, "need a romnet.Loading"),
        ("input_blocks", (COLUMNS, 3), "add up to an input's 53"),
    ]:
        setattr(physics := changed(), name, value)
        with pytest.raises(romnet.InputError, match=message):
            romnet.check_physics(physics, UNSEEN)

    physics, free = changed(), Lattice().free
    masks = np.array([np.isin(np.arange(physics.b.shape[1]), each) for each in free])
    physics.residuals = lambda *given: Lattice().residuals(*given) * masks[..., None]
    with pytest.raises(romnet.InputError, match="keep the reactions"):
        romnet.check_physics(physics, UNSEEN)

"""The steps that romnet chooses, against closed forms and against far finer steps."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import box
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    X,
    Z,
    clamped,
    const,
    cube,
    held,
    on,
    problem,
    ramp,
    solve,
    steel,
    symmetric,
    through,
    time_error,
    traction,
)

from romnet.errors import SolveError
from romnet.inputs.heating import Heating
from romnet.materials.von_mises import Backstress, Norton, Voce

CREEP = Norton(const(500), const(6))
SOFTENING = through([0, 800], [300, 60])
CHABOCHE = (Backstress(const(6e4), const(400)), Backstress(const(4e3), const(10)))


def opened(case):
    """As a study leaves them: `case.times` are the corners, with two steps or four between them."""
    ends = np.r_[0, case.times]
    parts = 1 if len(ends) > 17 else max(2, 4 // len(case.times))
    times = np.linspace(ends[:-1], ends[1:], parts + 1)[1:].T.ravel()
    return replace(case, times=times, open_steps=np.ones(len(times), bool), second_order=True)


def path(*points):
    return through(*zip((0, 0), *points, strict=True))


def swings(count, size):
    return path(*((k, size * (-1) ** k) for k in range(1, count + 1)))


def walled(material, times, heating, heat=800.0, **more):
    return cube(material, times, strain=const(0), heat=heat, heating=heating, **more)


def beam(material, times, load, amplitude, **more):
    mesh = box("hex8", (4, 1, 2), (4, 1, 1))
    tip = traction(mesh, on(mesh, x=4), load * Z, amplitude)
    return problem(mesh, material, clamped(on(mesh, x=0)), [tip], times, **more)


def transient(material, frames):
    """A hot spot that travels along a bar between walls."""
    mesh = box("hex8", (4, 1, 1), (4, 1, 1))
    times, x = np.arange(frames + 1.0), mesh.xyz[:, 0]
    fields = 700 * np.exp(-((x - np.linspace(0, 4, frames)[:, None]) ** 2))
    hats = tuple(through(times, hat) for hat in np.eye(frames + 1)[1:])
    case = problem(mesh, material, [*clamped(on(mesh, x=0)), held(on(mesh, x=4), X)], (), times[1:])
    return replace(case, heating=Heating(0 * x, fields, hats))


HARDENING = steel(yield_stress=200, voce=Voce(const(150), const(60)))
HOT = steel(yield_stress=SOFTENING, linear_hardening=2e3)
VISCOUS = steel(yield_stress=100, norton=Norton(const(300), const(4)))
ACTIVATED = steel(norton=Norton(through([0, 400, 800], [5000, 1500, 200]), const(5)))
HISTORIES = {
    "creep ramp": cube(steel(norton=CREEP), [1], stress=path((1, 200))),
    "relaxation": cube(steel(norton=CREEP), [0.01, 1e4], strain=path((0.01, 2e-3))),
    "hold": beam(steel(norton=CREEP), [1, 1000], 4, path((1, 1))),
    "unloading after viscous flow": cube(VISCOUS, [1, 2], stress=path((1, 200), (2, 0))),
    "slow unloading": cube(VISCOUS, [1, 100], strain=path((1, 0.01), (100, 0.009))),
    "late yielding": beam(HARDENING, [1], 15, path((1, 1))),
    "pull, then shear": cube(
        HARDENING, [1, 2], strain=path((1, 4e-3)), shear=path((1, 0), (2, 150))
    ),
    "chaboche cycles": cube(
        steel(yield_stress=150, backstresses=CHABOCHE), range(1, 7), strain=swings(6, 6e-3)
    ),
    "ratcheting": cube(
        steel(yield_stress=150, backstresses=CHABOCHE),
        range(1, 7),
        strain=swings(6, 4e-3),
        shear=path((1, 50)),
    ),
    "heating and cooling": walled(HOT, [1, 2], path((1, 1), (2, 0))),
    "creep while cooling": walled(ACTIVATED, [1], path((1, 1)), heat=0, initial=800),
    "creep while heating": walled(ACTIVATED, [100], path((100, 1))),
    "yielding in mid-stretch": cube(
        steel(yield_stress=through([0, 200, 280, 360, 800], [300, 300, 100, 300, 300]),
              linear_hardening=1e4),
        [1, 2],
        stress=path((1, 150)),
        heat=800,
        heating=path((1, 0), (2, 1)),
    ),
    "load that peaks as strength falls": cube(
        steel(yield_stress=through([0, 500, 800], [400, 120, 110]), linear_hardening=1e4),
        [1, 2],
        stress=path((1, 300), (2, 50)),
        heat=800,
        heating=path((1, 0), (2, 1)),
    ),
    "heating through a bend of the table": walled(
        steel(yield_stress=through([0, 300, 500, 800], [400, 350, 120, 110])), [1], path((1, 1))
    ),
    "travelling hot spot": transient(HOT, 5),
    "many frames": transient(HOT, 100),
    "near collapse": beam(steel(yield_stress=200), [1], 17.3, path((1, 1))),
}  # fmt: skip


@pytest.mark.parametrize("name", HISTORIES)
def test_default_steps_are_within_a_percent(name):
    case = opened(HISTORIES[name])
    found = solve(case, steps=True)
    assert time_error(case, found) < 0.01
    assert len(found.step_times) < 150


def test_a_creep_ramp_has_its_closed_form():
    found = solve(opened(HISTORIES["creep ramp"]))
    assert_allclose(found.plastic_strain, 0.4**6 / 7, rtol=0.01)


def test_relaxation_has_its_closed_form():
    case = cube(steel(norton=CREEP), [1e-9, 1e4], strain=path((1e-9, 2e-3)))
    assert_allclose(solve(opened(case)).von_mises, relaxed(1e4), rtol=0.01)


def relaxed(time):
    return (400.0**-5 + 5 * 2e5 * time / 500.0**6) ** -0.2


def test_steps_serve_a_field_far_from_the_mean():
    case = opened(walled(ACTIVATED, [100], path((100, 1)), heat=5))
    fields = np.outer([6, 800, 10], np.ones(8))
    found = solve(case, fields, steps=True)
    assert time_error(case, found, fields) < 0.01
    assert len(found.step_times) > len(solve(case, steps=True).step_times)


@pytest.mark.parametrize("material", [HOT, steel(norton=CREEP)], ids=["yield", "creep"])
def test_free_expansion_needs_no_more_steps(material):
    mesh = box("tet10", (1, 1, 1))
    case = opened(problem(mesh, material, symmetric(mesh), heat=700))
    assert_array_equal(solve(case, steps=True).step_times, case.times)


def test_a_load_beyond_collapse_is_still_named():
    with pytest.raises(SolveError, match="collapse"):
        solve(opened(cube(steel(yield_stress=200), [1], stress=path((1, 210)))))


def test_only_open_steps_are_split():
    case = cube(steel(norton=CREEP), ramp(4), stress=path((1, 200)))
    case = replace(case, open_steps=np.array([True, False, True, True]), second_order=True)
    times = solve(case, steps=True).step_times
    assert np.isin(case.times, times).all()
    assert not ((times > 0.25) & (times < 0.5)).any()
    assert (times > 0.5).sum() > 2


@pytest.mark.parametrize(("second_order", "order"), [(False, 1), (True, 2)])
def test_creep_converges_at_its_order(second_order, order):
    def miss(steps):
        case = cube(steel(norton=CREEP), ramp(steps), stress=path((1, 200)))
        strain = solve(replace(case, second_order=second_order)).plastic_strain.mean()
        return abs(strain - 0.4**6 / 7)

    assert np.log2(miss(40) / miss(80)) == pytest.approx(order, abs=0.15)


def test_recall_along_one_direction_is_exact_in_a_single_step():
    material = steel(yield_stress=150, backstresses=CHABOCHE[:1])
    found = solve(replace(cube(material, [1], stress=path((1, 280))), second_order=True))
    assert_allclose(found.plastic_strain, -np.log(1 - 130 / 150) / 400, rtol=1e-6)

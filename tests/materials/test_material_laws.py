"""Hardening and creep against closed forms, and the kernels in both precisions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose
from problems import const, cube, ramp, solve, steel, through
from scipy.optimize import brentq

from romnet.compute.lanes import WIDTH, aligned, aligned_copy, like, load
from romnet.compute.tags import tag
from romnet.materials.point import OWN_STATE, response_slots, update
from romnet.materials.table import tabulate
from romnet.materials.tensors import read_tensor
from romnet.materials.von_mises import Backstress, HardeningTable, Norton, Voce
from romnet.quantities.results import von_mises

E = 2e5
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def chaboche(*terms):
    return tuple(Backstress(const(modulus), const(recall)) for modulus, recall in terms)


def axial_stress(material, times, strain, **more):
    found = solve(cube(material, times, strain=strain, **more), steps=True)
    return found.step_stress[0, :, 0, 0]


def test_chaboche_tends_to_the_closed_form_of_its_stable_loop():
    half, peak = 3e-3, 200 + 6e4 / 400 * np.tanh(400 * 3e-3)
    cycles = through(np.r_[0, 1:10:2], (half + peak / E) * np.array([0, 1, -1, 1, -1, 1]))
    material = steel(yield_stress=200, backstresses=chaboche((6e4, 400)))
    assert axial_stress(material, ramp(450, 9), cycles)[-1] == pytest.approx(peak, rel=3e-3)


@pytest.mark.parametrize("drag", [0, 500])
def test_cycles_agree_with_a_one_dimensional_integrator(drag):
    moduli, recalls = np.array([6e4, 3e3]), np.array([400, 10])
    material = steel(
        yield_stress=150,
        voce=Voce(const(80), const(30)),
        backstresses=chaboche(*zip(moduli, recalls, strict=True)),
        norton=Norton(const(drag), const(6)) if drag else None,
    )
    times, strain = ramp(50, 5), through([0, 1, 3, 5], [0, 8e-3, -5e-3, 9e-3])

    def excess(dp, sign, trial, back, p):
        moved = (back + sign * moduli * dp) / (1 + recalls * dp)
        flow = 150 + 80 * (1 - np.exp(-30 * (p + dp))) + drag * (dp / 0.1) ** (1 / 6)
        return sign * (trial - moved.sum()) - E * dp - flow

    expected, back, p = [0.0], np.zeros(2), 0.0
    for rise in np.diff(strain(times), prepend=0):
        trial = expected[-1] + E * rise
        state = (sign := np.sign(trial - back.sum())), trial, back, p
        dp = brentq(excess, 0, 1, state, xtol=1e-16) if excess(0, *state) > 0 else 0
        back, p = (back + sign * moduli * dp) / (1 + recalls * dp), p + dp
        expected.append(trial - sign * E * dp)
    assert p > 0.015
    assert_allclose(axial_stress(material, times, strain), expected[1:], atol=1e-4)


@pytest.mark.parametrize("threshold", [None, 60])
@pytest.mark.parametrize("exponent", [1, 5, 20])
def test_norton_creeps_at_its_steady_rate(threshold, exponent):
    overstress = 150 - (threshold or 0)
    drag = overstress / 1e-6 ** (1 / exponent)
    material = steel(yield_stress=threshold, norton=Norton(const(drag), const(exponent)))
    found = solve(cube(material, ramp(4, 1e4), stress=const(150)), steps=True)
    assert_allclose(found.step_plastic_strain[0, :, 0], 1e-6 * found.step_times, rtol=1e-5)


@pytest.mark.parametrize("threshold", [None, 60])
def test_norton_relaxes_as_its_closed_form(threshold):
    material = steel(yield_stress=threshold, norton=Norton(const(1000), const(5)))
    times, rest = np.geomspace(1e-4, 10, 400), threshold or 0
    exact = rest + ((300 - rest) ** -4 + 4 * E * times / 1000**5) ** -0.25
    assert exact[-1] < 170
    assert_allclose(axial_stress(material, times, const(300 / E)), exact, rtol=5e-3)


def test_a_fine_table_hardens_as_the_voce_law_that_it_samples():
    strains, saturation = np.linspace(0, 0.05, 300), np.array([200, 120, 30])
    temperatures = np.array([0.0, 300, 800])
    table = HardeningTable(temperatures, strains, np.outer(saturation, 1 - np.exp(-60 * strains)))
    voce = Voce(through(temperatures, saturation), const(60))
    tabulated, exact = (
        axial_stress(steel(yield_stress=150, **one), ramp(20), through([0, 1], [0, 0.05]), heat=800)
        for one in ({"hardening_table": table}, {"voce": voce})
    )
    assert exact.max() > 200
    assert_allclose(tabulated, exact, rtol=2e-5)


@njit(error_model="numpy")
def advance(law, table, strain, T, duration, state, response):
    tensor, own = read_tensor((strain, 0, WIDTH), 0), (state, 0, WIDTH)
    update(law, table, tensor, load(T, 0), like(T, 0), duration, own, own, (response, 0, WIDTH))


@precisions
@seeded
@given(
    seed=st.integers(0, 2**32),
    unit=st.sampled_from([1e-3, 1, 1e6]),
    size=st.sampled_from([3e-4, 2e-3, 5e-2]),
    saturation=st.floats(-40, 400),
    rate=st.floats(0, 2000),
    terms=st.lists(st.tuples(st.floats(0, 3e5), st.floats(0, 3000)), max_size=2),
    exponent=st.none() | st.floats(1, 30),
    duration=st.sampled_from([1e-4, 1.0, 1e6]),
)
def test_the_return_solves_the_flow_rule(
    dtype, seed, unit, size, saturation, rate, terms, exponent, duration
):
    """Whatever the units, and through three unrelated strains in a row."""
    material = steel(
        young_modulus=through([0, 500, 900], unit * np.array([2e5, 1.5e5, 4e4])),
        yield_stress=through([0, 700], unit * np.array([300, 100])),
        voce=Voce(const(unit * saturation), const(rate)),
        backstresses=chaboche(*((unit * modulus, recall) for modulus, recall in terms)),
        norton=exponent and Norton(const(unit * 400), const(exponent)),
        expansion=None,
    )
    rng, tolerance = np.random.default_rng(seed), 3e-4 if dtype == np.float32 else 1e-7
    law, table = material.law, aligned_copy(tabulate(material, False), dtype)
    sizes = OWN_STATE + law.own_state(False), response_slots(law)
    state, response = (aligned((size, WIDTH), dtype) for size in sizes)
    for _ in range(3):
        strain = aligned_copy(rng.normal(0, size, (6, WIDTH)), dtype)
        T, old = aligned_copy(rng.uniform(0, 900, WIDTH), dtype), state.astype(float)
        advance(tag(type(law)), table, strain, T, duration, state, response)
        G, new = material.law.young_modulus(T) / 2.6, state.astype(float)
        slack = tolerance * (2 * G * von_mises((strain - old[:6]).T) + 300 * unit)

        relative = response[:6].astype(float)
        assert (von_mises((relative - 2 * G * (strain - new[:6])).T) < slack).all()
        for k, (modulus, _) in enumerate(terms):
            relative -= 2 / 3 * unit * modulus * new[7 + 6 * k : 13 + 6 * k]
        flow = material.law.yield_stress(T) + unit * saturation * (1 - np.exp(-rate * new[6]))
        excess, dp = von_mises(relative.T) - flow, new[6] - old[6]
        blur = 2 * np.finfo(dtype).eps * new[6] + 1e-24
        least, most = (
            unit * 400 * (np.maximum(d, 0) / duration) ** (1 / exponent) if exponent else 0
            for d in (dp - blur, dp + blur)
        )
        assert (dp >= 0).all()
        assert (excess < most + slack).all()
        assert (excess > least - slack)[dp > blur].all()

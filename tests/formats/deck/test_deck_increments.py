"""Which increments of a deck or a study are refined, and how close they come."""

import numpy as np
import pytest
from decks import PLASTIC, SECTION, STEEL, bar, ccx, needs_ccx, saved, step
from numpy.testing import assert_allclose

import romnet
from romnet.formats.deck import read_deck

HELD = "*BOUNDARY\nX0, 1\nY0, 2\nZ0, 3\n"
PULL, LOAD = "*BOUNDARY\nX1, 1, 1, 0.004", "*DLOAD\n2, P4, -200."
NORTON, PRIMARY = "*CREEP\n1e-12, 4., 0.\n", "*CREEP\n1e-12, 4., -0.6\n"
RAMPED = ", AMPLITUDE=RAMP"
VISCO = "*VISCO, CETOL=1e-3\n1., 10."
RAMP_STUDY = """mesh = "job.inp"
materials.a = { young_modulus = 2e5, poisson_ratio = 0.3, norton = { drag = 500, exponent = 6 } }
boundary = [{ set = "X0", ux = 0 }, { set = "Y0", uy = 0 }, { set = "Z0", uz = 0 }]
load = [{ set = "X1", traction = [200, 0, 0] }]
"""
RAMP_STRAIN = 0.4**6 / 7


def deck(folder, laws, *steps):
    return saved(folder, bar("hex8", "C3D8") + STEEL + laws + SECTION + HELD + "".join(steps))


@pytest.fixture
def ramp_study(tmp_path):
    saved(tmp_path, bar("hex8", "C3D8"))
    return saved(tmp_path, RAMP_STUDY, "ramp.toml")


@pytest.mark.parametrize(("law", "power"), [(NORTON, 0), (PRIMARY, -0.6)])
def test_creep_under_a_ramp(tmp_path, law, power):
    found = romnet.solve(deck(tmp_path, law, step(LOAD, VISCO, RAMPED)))
    assert_allclose(found.plastic_strain, 1e-12 * 200**4 * 10 ** (1 + power) / (5 + power), 0.01)


@pytest.mark.parametrize("sudden", [False, True])
@pytest.mark.parametrize(("law", "power"), [(NORTON, 0), (PRIMARY, -0.6)])
def test_relaxation(tmp_path, law, power, sudden):
    steps = [step(PULL, VISCO)] if sudden else [step(PULL, "*STATIC"), step("", VISCO)]
    found = romnet.solve(deck(tmp_path, law, *steps))
    start, modulus = 0 if sudden else 1, 198000
    clock = ((start + 10) ** (1 + power) - start) / (1 + power)
    stress = ((0.002 * modulus) ** -3 + 3 * modulus * 1e-12 * clock) ** (-1 / 3)
    assert_allclose(found.von_mises, stress, rtol=0.01)


def test_open_increments_around_fixed_ones(tmp_path):
    steps = step(PULL, VISCO, RAMPED), step("", "*VISCO, DIRECT\n2., 10."), step("", VISCO)
    times = romnet.solve(deck(tmp_path, NORTON, *steps), steps=True).step_times
    assert_allclose(times[(times >= 10) & (times <= 20)], [10, 12, 14, 16, 18, 20])
    assert min((times < 10).sum(), (times > 20).sum()) > 2


@pytest.mark.parametrize(
    ("procedure", "count"), [("*STATIC, DIRECT\n0.5, 1.", 2), ("*STATIC\n0.1, 1., 1e-5, 0.1", 10)]
)
def test_fixed_increments_stay(tmp_path, procedure, count):
    path = deck(tmp_path, PLASTIC, step(PULL + "\nZ1, 3, 3, 0.004", procedure))
    assert not read_deck(path).awaits_refinement
    assert_allclose(romnet.solve(path, steps=True).step_times, np.arange(1, count + 1) / count)


def test_a_study_refines_only_the_steps_that_it_leaves_open(ramp_study):
    assert romnet.inspect(ramp_study)["steps_to_be_refined"]
    assert_allclose(romnet.solve(ramp_study).plastic_strain, RAMP_STRAIN, rtol=0.01)

    ramp_study.write_text(RAMP_STUDY + "time.steps = 3")
    assert "steps_to_be_refined" not in romnet.inspect(ramp_study)
    assert_allclose(romnet.solve(ramp_study, steps=True).step_times, [1 / 3, 2 / 3, 1])


@needs_ccx
def test_an_exported_deck_has_the_steps_that_calculix_needs(ramp_study, tmp_path):
    (path,) = romnet.export(ramp_study, output=tmp_path / "out.inp")
    strain = ccx(path)[1][-1, -1, 0] / 2 - 200 / 2e5
    assert strain == pytest.approx(RAMP_STRAIN, rel=0.01)
    assert not read_deck(path).awaits_refinement


@needs_ccx
def test_an_exported_deck_allows_for_how_calculix_hardens_in_time(tmp_path):
    (path,) = romnet.export(deck(tmp_path, PRIMARY, step(LOAD, VISCO)), output=tmp_path / "out.inp")
    strain = ccx(path)[1][-1, -1, 0] / 2 - 200 / 198000
    assert strain == pytest.approx(1e-12 * 200**4 * 10**0.4 / 0.4, rel=0.01)

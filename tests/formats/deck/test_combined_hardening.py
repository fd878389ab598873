"""Abaqus's tables under HARDENING=COMBINED are test curves, to which backstresses are fitted."""

import numpy as np
import pytest
from decks import SECTION, STEEL, bar, saved, step
from numpy.testing import assert_allclose
from problems import solve

from romnet.errors import InputError
from romnet.formats.deck import read_deck

STRAINS = np.array([0, 0.0005, 0.001, 0.002, 0.004, 0.007, 0.012, 0.02])
LINES = "\n200, 0\n6200, 1\n*CYCLIC HARDENING\n200, 0\n4200, 1\n"


def problem(folder, law, head="*PREPRINT\n", stresses=(260,)):
    text = bar("hex8", "C3D8") + STEEL + "*PLASTIC, HARDENING=COMBINED" + law + SECTION
    text += "*BOUNDARY\nX0, 1\nY0, 2\nZ0, 3\n"
    text += "".join(step(f"*DLOAD\n2, P4, {-stress}") for stress in stresses)
    return read_deck(saved(folder, head + text))


def rows(*columns):
    table = np.column_stack(np.broadcast_arrays(*columns))
    return "".join(", ".join(map(str, row)) + "\n" for row in table)


def parameters(material, temperature=0):
    return [
        (one.modulus(temperature), one.recall(temperature)) for one in material.law.backstresses
    ]


def rising(modulus, recall):
    return modulus / recall * (1 - np.exp(-recall * STRAINS))


@pytest.mark.parametrize(
    ("head", "options", "slope"),
    [("", "", 10000), ("*PREPRINT\n", "", 6000), ("", ", DATA TYPE=HALF CYCLE", 6000)],
)
def test_abaqus_s_table_includes_the_isotropic_part(tmp_path, head, options, slope):
    results = solve(problem(tmp_path, options + LINES, head))
    assert_allclose(results.plastic_strain, 60 / slope, rtol=1e-5)


def test_only_the_rest_of_a_half_cycle_is_kinematic(tmp_path):
    results = solve(problem(tmp_path, LINES, stresses=(260, -260)))
    assert_allclose(results.plastic_strain, 0.01 + (260 - (240 - 20)) / 6000, rtol=1e-5)


def test_a_half_cycle_gives_back_its_backstresses_at_each_temperature(tmp_path):
    voce = 40 * (1 - np.exp(-30 * STRAINS))
    cold = 200 + voce + rising(8e3, 50) + rising(9e4, 900)
    hot = 100 + voce + rising(4e3, 60) + rising(5e4, 700)
    law = ", NUMBER BACKSTRESSES=2\n" + rows(cold, STRAINS, 20) + rows(hot, STRAINS, 700)
    law += "*CYCLIC HARDENING, PARAMETERS\n200, 40, 30, 20\n100, 40, 30, 700\n"
    (material,) = problem(tmp_path, law).materials
    assert_allclose(parameters(material, 20), [(8e3, 50), (9e4, 900)], rtol=1e-4)
    assert_allclose(parameters(material, 700), [(4e3, 60), (5e4, 700)], rtol=1e-4)


def test_a_stabilized_cycle_gives_back_its_backstress_and_radius(tmp_path):
    law = ", DATA TYPE=STABILIZED\n"
    for strains in (STRAINS, STRAINS / 2):
        first = -200 * np.tanh(150 * strains[-1] / 2)
        stress = 250 + 200 + (first - 200) * np.exp(-150 * strains)
        law += rows(stress, strains, strains[-1], 20)
    (material,) = problem(tmp_path, law).materials
    assert_allclose(parameters(material), [(3e4, 150)], rtol=1e-5)
    assert_allclose(material.law.yield_stress(20), 250)


def test_parameters_of_many_backstresses_go_on_over_lines(tmp_path):
    law = ", DATA TYPE=PARAMETERS, NUMBER BACKSTRESSES=4\n200, 1, 2, 3, 4, 5, 6, 7\n8\n"
    assert_allclose(parameters(*problem(tmp_path, law).materials), np.arange(1, 9).reshape(4, 2))


@pytest.mark.parametrize(
    ("law", "head", "message"),
    [
        ("\n200, 0\n201, 0.1\n202, 0.2\n400, 0.3\n", "*PREPRINT\n", "COMBINED .* is in doubt"),
        ("\n200, 0\n300, 1\n*CYCLIC HARDENING\n200, 0\n400, 1\n", "*PREPRINT\n", "misses its"),
        ("\n200, 0\n300, 0.01\n350, 0.05\n", "", "COMBINED from a curved table"),
        (", DATA TYPE=STABILIZED\n200, 0.1\n300, 0.2\n", "", "must rise from 0"),
        (", DATA TYPE=PARAMETERS, NUMBER BACKSTRESSES=4\n200, 1, 2\n", "", "8 to a line"),
    ],
)
def test_a_table_that_defines_no_law_is_refused(tmp_path, law, head, message):
    with pytest.raises(InputError, match=message):
        problem(tmp_path, law, head)

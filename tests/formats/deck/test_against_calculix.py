"""Each keyword means to romnet what it means to CalculiX, on the way in and on the way out."""

import numpy as np
import pytest
from boxes import box, sector, stacked
from decks import (
    PLASTIC,
    SECTION,
    STEEL,
    TIGHT,
    USER_FILES,
    bar,
    ccx,
    gap,
    mesh_text,
    needs_ccx,
    needs_files,
    printed,
    saved,
    step,
)
from numpy.testing import assert_allclose
from problems import solve

from romnet.formats.deck import read_deck
from romnet.formats.deck.export.deck_writer import write_deck

ELASTIC_BAR = bar() + STEEL + SECTION
PLASTIC_BAR = bar() + STEEL + PLASTIC + SECTION
CLAMPED = "*BOUNDARY\nX0, 1, 3\n"
SYMMETRIC = "*BOUNDARY\nX0, 1\nY0, 2, 2\nZ0, 3, 3, 0.\n"
AMPLITUDES = """*AMPLITUDE, NAME=Peak
0., 0., 0.5, 1., 1., 0.4
*AMPLITUDE, NAME=Long, TIME=TOTAL TIME
0., 0.2, 1.5, 1.
3., 0.5
"""
SPIN = "EALL, CENTRIF, %e, -0.5, 0., 0., 0., 0., 1."
VISCO = "*VISCO, DIRECT, CETOL=1.\n2., 10."


def warmed(kind, cold, rise):
    """The far half of a bar."""
    x = box(kind, (2, 1, 1), size=(2, 1, 1)).xyz[:, 0]
    return "".join(f"\n{node + 1}, {cold + rise * (x[node] - 1)}" for node in np.flatnonzero(x > 1))


def tied():
    mesh, nodes, faces = stacked(("hex20", (1, 1, 1)), ("hex20", (2, 2, 1)))
    z = mesh.xyz[:, 2]
    text = mesh_text(mesh, SEAM=nodes, BASE=z == 0, TOP=z == 2) + STEEL + PLASTIC + SECTION
    text += "*SURFACE, NAME=Upper, TYPE=NODE\nSEAM\n*SURFACE, NAME=Lower\n"
    text += "".join(f"{element + 1}, S{side + 1}\n" for element, side in faces)
    text += "*TIE, NAME=T, POSITION TOLERANCE=0.01\nUpper, Lower\n*BOUNDARY\nBASE, 1, 3\n"
    return text + step("*BOUNDARY\nTOP, 1, 1, 0.01")


def disk():
    mesh, last, first = sector("hex20", (2, 2, 1), 30)
    inner = np.setdiff1d(np.flatnonzero(np.hypot(*mesh.xyz.T[:2]) < 1.001), last)
    text = mesh_text(mesh, LAST=last, FIRST=first, BORE=inner) + STEEL + PLASTIC + SECTION
    text += """*SURFACE, NAME=A, TYPE=NODE\nLAST\n*SURFACE, NAME=B, TYPE=NODE\nFIRST
*TRANSFORM, NSET=BORE, TYPE=C\n0., 0., 0., 0., 0., 1.
*TIE, NAME=Cuts, CYCLIC SYMMETRY, POSITION TOLERANCE=0.01\nA, B
*CYCLIC SYMMETRY MODEL, N=12, TIE=Cuts\n0., 0., 0., 0., 0., 1.\n*BOUNDARY\nBORE, 2, 3\n"""
    return text + step("*DLOAD\nEALL, CENTRIF, 1.1e10, 0., 0., 0., 0., 0., 1.\n1, P3, 40.")


DECKS = {
    "steps": PLASTIC_BAR
    + CLAMPED
    + step("*BOUNDARY\nX1, 1, 1, 0.004\n*TEMPERATURE\nNALL, 100.")
    + step("*TEMPERATURE" + warmed("hex20", 100, 200), "*STATIC, DIRECT\n0.75, 2.")
    + step("*BOUNDARY\nX1, 1, 1, 0.003\n*TEMPERATURE, OP=NEW" + warmed("hex20", 20, 40)),
    "amplitudes": PLASTIC_BAR
    + AMPLITUDES
    + CLAMPED
    + step("*CLOAD, AMPLITUDE=peak\nX1, 3, 2.\n*TEMPERATURE, AMPLITUDE=Long\nNALL, 100.")
    + step("*DLOAD, AMPLITUDE=Peak, TIME DELAY=0.25\n2, P4, -80.")
    + step("*CLOAD\nX1, 2, 1.\nX1, 2, 0.5", options=", AMPLITUDE=STEP")
    + step("*CLOAD, OP=NEW\nX1, 1, 5.\n*DLOAD, OP=NEW"),
    "transform": PLASTIC_BAR
    + "*TRANSFORM, NSET=X1\n1., 1., 0.5, 0., 1., 0.\n"
    + CLAMPED
    + step("*BOUNDARY\nX1, 1, 1, 0.006\n*CLOAD\nX1, 3, 1."),
    "equation": PLASTIC_BAR
    + "*TRANSFORM, NSET=X1\n1., 0.2, 0., 0., 1., 0.\n"
    + "*EQUATION\n3\n32, 1, 2., 25, 1, -1.,\n20, 3, 0.5\n2\n30, 2, 1., 18, 1, 1.\n"
    + CLAMPED
    + step("*DLOAD\n2, P4, -190."),
    "body loads": PLASTIC_BAR
    + "*SURFACE, NAME=Top\nEALL, S2\n"
    + CLAMPED
    + step(f"*DLOAD\nEALL, GRAV, 3e8, 0., 0., -2.\nEALL, GRAV, 1e8, 0., 1., 0.\n{SPIN % 7e9}")
    + step(f"*DLOAD\nEALL, GRAV, 2e8, 0., 1., 0.\n{SPIN % 7.5e9}")
    + step("*DSLOAD, OP=NEW\nTop, P, 5."),
    "loads renewed in each step": PLASTIC_BAR
    + "".join(
        step(
            f"*BOUNDARY, OP=NEW\n*BOUNDARY\nX0, 1, 3\nX1, 1, 1, {pull}\n*DLOAD, OP=NEW\n*DLOAD\n"
            + "\n".join(f"2, P{face}, {scale * face}" for face in (1, 2, 3, 4, 5, 6, 2))
        )
        for pull, scale in ((0.004, 1.0), (0.003, 2.0))
    ),
    "tetrahedra": bar("tet10", "C3D10")
    + STEEL
    + PLASTIC
    + SECTION
    + CLAMPED
    + step(
        "*DLOAD\n7, P1, 130.\n8, P2, 30.\n9, P3, 20.\n10, P4, 10.\n*TEMPERATURE"
        + warmed("tet10", 20, 400)
    ),
    "wedges": bar("wedge15", "C3D15")
    + STEEL
    + SECTION
    + SYMMETRIC
    + step("*DLOAD\nEALL, P2, 40.\n3, P4, 30.", "*STATIC"),
    "creep": bar()
    + STEEL
    + "*CREEP\n1e-14, 4., 0., 0.\n3e-13, 4., 0., 800.\n"
    + SECTION
    + SYMMETRIC
    + step("*DLOAD\n2, P4, -100.\n*TEMPERATURE\nNALL, 300.")
    + step("*DLOAD\n2, P4, -120.", VISCO)
    + step("*DLOAD\n2, P4, 0."),
    "primary creep over yield": bar()
    + STEEL
    + PLASTIC
    + "*CREEP\n1e-8, 2., -0.4\n"
    + SECTION
    + SYMMETRIC
    + step("*DLOAD\n2, P4, -205.")
    + step("*DLOAD\n2, P4, -250.", VISCO, ", AMPLITUDE=RAMP"),
    "tie": tied(),
    "cyclic symmetry": disk(),
}


@needs_ccx
@pytest.mark.parametrize("name", DECKS)
def test_a_deck_solves_as_in_calculix(tmp_path, name):
    deck = saved(tmp_path, DECKS[name].replace("*NODE PRINT", TIGHT))
    times, expected = ccx(deck)

    results = solve(read_deck(deck), steps=True)

    assert_allclose(results.step_times, times, rtol=1e-6)
    assert gap(results.step_displacement[0], expected) < (1e-3 if name == "creep" else 1e-4)
    assert name == "wedges" or results.plastic_strain.max() > 0


@pytest.mark.parametrize("name", DECKS)
def test_an_exported_deck_reads_back_as_the_same_problem(tmp_path, name):
    problem = read_deck(saved(tmp_path, DECKS[name]))
    field = problem.heating.mean + 5 * problem.mesh.xyz[:, 0]

    (path,) = write_deck(tmp_path / "out.inp", problem)
    again = read_deck(path)

    assert_allclose(again.times, problem.times, rtol=1e-12)
    first, second = (solve(one, field, steps=True).step_displacement for one in (problem, again))
    assert gap(second, first) < (2e-3 if "creep" in name else 1e-7)


@needs_ccx
@pytest.mark.parametrize("name", DECKS)
def test_calculix_solves_an_exported_deck_as_romnet_does(tmp_path, name):
    problem = read_deck(saved(tmp_path, DECKS[name]))

    (deck,) = write_deck(tmp_path / "out.inp", problem)

    times, displacements = ccx(saved(tmp_path, deck.read_text().replace("*NODE PRINT", TIGHT)))

    assert_allclose(times, problem.times, rtol=1e-6)
    expected = solve(problem, steps=True).step_displacement[0]
    assert gap(displacements, expected) < (1e-3 if name == "creep" else 1e-4)


@needs_files
@pytest.mark.parametrize("name", ["beamt", "beamt2"])
def test_calculixs_own_thermal_tests(name):
    deck = USER_FILES / "ccx-tests" / f"{name}.inp"
    reference = deck.with_suffix(".dat.ref")

    results = solve(read_deck(deck), steps=True)

    assert gap(results.displacement[0], printed(reference, "displacements")[1][:, 1:]) < 1e-4
    assert gap(results.step_stress[0, -1], printed(reference, "stresses")[1][:, 2:]) < 1e-4


@needs_ccx
@needs_files
def test_a_bimetal_of_bricks_bends_as_calculixs_incompatible_ones_do(tmp_path):
    deck = USER_FILES / "ccx-tests" / "beam8t.inp"
    bending = saved(tmp_path, deck.read_text().replace("TYPE=C3D8,", "TYPE=C3D8I,"))
    assert gap(solve(read_deck(deck)).displacement[0], ccx(bending)[1][-1]) < 0.01


@needs_files
def test_calculixs_own_plastic_test():
    deck = USER_FILES / "ccx-tests" / "beampiso2.inp"
    stresses = printed(deck.with_suffix(".dat.ref"), "stresses")
    strains = printed(deck.with_suffix(".dat.ref"), "equivalent plastic strain")

    results = solve(read_deck(deck, last_step=1), steps=True)

    assert_allclose(results.step_times, [time for time in stresses if time <= 1], rtol=1e-6)
    points = results.point_element == 32
    assert gap(results.step_stress[0, -1, points], stresses[1][:, 2:]) < 1e-4
    assert gap(results.plastic_strain[0, points], strains[1][:, 2]) < 1e-4

"""The extensions that docs/architecture.md shows, done as it says."""

import hashlib
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import const, cube, steel
from problems import solve as solve_problem

import romnet
from romnet.materials.law import LAWS, law_named
from romnet.solid.full.newton import Body
from romnet.solid.full.solver import FullSolver
from romnet.solid.structure import Structure

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
QUANTITY, QUANTITY_LINE, LAW, LAW_LINE, MATERIAL = re.findall(r"```\w+\n(.*?)```", PAGE, re.S)
E, NU, G = 125e3, 0.39, 130e3


def test_the_result_on_the_page_is_the_one_in_the_source():
    folder = ROOT / "src" / "romnet" / "quantities"

    assert (folder / "principal_stress.py").read_text(encoding="utf-8") == QUANTITY
    assert QUANTITY_LINE in (folder / "quantity.py").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def cubic(tmp_path_factory):
    """Named after its text, so that no kernel of an earlier text is taken from the cache."""
    folder, name = tmp_path_factory.mktemp("law"), f"cubic_{hashlib.md5(LAW.encode()).hexdigest()}"
    (folder / f"{name}.py").write_text(LAW)
    key, home = re.findall(r'"(.*?)"', LAW_LINE.replace("romnet.materials.cubic", name))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setitem(LAWS, key, home)
        yield law_named(key)(const(E), const(NU), const(G))
    del sys.modules[name]


@pytest.fixture
def study(cubic, tiny_study, tmp_path):
    shutil.copy(tiny_study.with_name("bar.vtu"), tmp_path)
    text = re.sub(r"\[materials.steel].*?\n\n", MATERIAL, tiny_study.read_text(), flags=re.S)
    (tmp_path / "crystal.toml").write_text(text.replace("steps = 4", "steps = 1"))
    return tmp_path / "crystal.toml"


def test_the_crystal_has_its_own_moduli_in_tension_and_in_shear(cubic):
    case = cube(replace(steel(), law=cubic), [1], stress=const(100), shear=const(50), heat=80)

    moved = solve_problem(case).displacement[0, 7]

    expected = 100 / E * np.array([1, -NU, -NU]) + [0, 50 / G, 0] + 80 * 1e-5
    assert_allclose(moved, expected, rtol=1e-7)


def test_its_stiffness_is_the_derivative_of_its_forces(study):
    structure = Structure(romnet.Study.load(study).problem)
    stiffness, body = FullSolver(structure).stiffness, Body(structure, structure.inputs.nominal)
    body.begin(0, 1)
    x = np.random.default_rng(0).normal(size=stiffness.expansion.shape[1])
    moved = stiffness.expansion @ x

    change = stiffness.restriction @ (body.forces(moved) - body.forces(0 * moved))
    stiffness.assemble(body.responses, matrix := stiffness.new_matrix(np.float64))
    (solver := stiffness.direct_solver()).update(matrix, True)

    found = stiffness.expansion @ solver.solve(change, 1e-10, np.inf)
    assert np.linalg.norm(found - moved) < 1e-6 * np.linalg.norm(moved)


def test_a_model_of_it_is_trained_saved_and_predicts(study, tmp_path):
    romnet.train(study, output=tmp_path / "crystal.romnet")

    found = romnet.validate(tmp_path / "crystal.romnet", n=8)

    assert 0 < found["mean_error"] < found["tolerance"]
    assert "cubic" in romnet.inspect(tmp_path / "crystal.romnet")["materials"]["crystal"]["laws"]
    with pytest.raises(romnet.InputError, match=r"cannot hold the law of crystal \(cubic\)"):
        romnet.export(study, output=tmp_path / "crystal.inp")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"cubic"', '"cubik"', "law.name.*cubic"),
        ("0.39", "0.6", "poisson_ratio.*0.6"),
        (", shear_modulus = 130e3", "", "shear_modulus"),
        ("expansion =", "yield_stress = 400.0\nexpansion =", "yield_stress"),
    ],
)
def test_mistakes_in_its_keys_are_named(study, old, new, message):
    study.write_text(study.read_text().replace(old, new))

    with pytest.raises(romnet.InputError, match=message):
        romnet.Study.load(study)

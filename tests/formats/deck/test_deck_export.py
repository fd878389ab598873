import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from boxes import box, faces_on
from decks import ccx, gap, needs_ccx
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from problems import changed, solve, steel

import romnet
from romnet.errors import InputError, SolveError
from romnet.fem.conditions import Gravity, Scaled, Support, Traction
from romnet.fem.curve import RAMP, Curve
from romnet.formats.deck import read_deck, unsupported_keywords, write_deck
from romnet.formats.deck.calculix import run_calculix
from romnet.formats.deck.export.deck_writer import deck_paths
from romnet.formats.deck.export.text import real
from romnet.inputs.heating import Heating
from romnet.materials.material import Expansion
from romnet.materials.von_mises import Backstress, Norton, Voce
from romnet.solid.problem import Problem

ONE = Curve.constant


def hot(cold, warm):
    return Curve.through([20, 700], [cold, warm])


def pulled(kind="tet10", force=10.0, **laws):
    """A hot bar, clamped at one end and pulled askew at the other."""
    mesh = box(kind, (2, 1, 1), size=(2, 1, 1))
    near, far = (np.flatnonzero(mesh.xyz[:, 0] == x) for x in (0, 2))
    material = steel(
        young_modulus=hot(2e5, 1e5),
        poisson_ratio=ONE(0.3),
        expansion=Expansion("secant", hot(1e-5, 1.4e-5), 20),
        yield_stress=hot(300, 150),
        voce=Voce(ONE(100), ONE(50)),
    )
    pull = Scaled(np.full(len(far), 0.03), RAMP)
    return Problem(
        mesh=mesh,
        materials=(changed(material, failure_strain=0.4, **laws),),
        element_material=np.zeros(len(mesh.element_ids), int),
        supports=(
            *(Support("clamp", near, np.tile(axis, (len(near), 1))) for axis in np.eye(3)),
            Support("pull", far, np.tile([0.96, 0.28, 0], (len(far), 1)), (pull,)),
        ),
        loads=(Traction("shear", faces_on(mesh, far), np.array([0, 0, force]), RAMP),),
        heating=Heating(np.full(len(mesh.xyz), 20.0), 400 + 100 * mesh.xyz[:, 0], (RAMP,)),
        times=np.array([0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1]),
    )


LAWS = {
    "voce": {},
    "varying voce": {"voce": Voce(hot(100, 60), hot(50, 120)), "linear_hardening": hot(900, 300)},
    "instantaneous": {"expansion": Expansion("instantaneous", hot(1e-5, 2e-5))},
    "elongation": {
        "expansion": Expansion("elongation", Curve.through([0, 300, 900], [0, 3e-3, 2e-2]))
    },
    "viscous": {"norton": Norton(hot(900, 400), hot(4, 3))},
}


@pytest.mark.parametrize("name", LAWS)
def test_tabulated_laws_read_back_to_the_same_answer(tmp_path, name):
    problem = pulled(**LAWS[name])
    again = read_deck(write_deck(tmp_path / "out.inp", problem)[0])

    field = problem.heating.mean - 80 * problem.mesh.xyz[:, 1]
    first, second = solve(problem, field), solve(again, field)

    assert gap(second.displacement, first.displacement) < 2e-4
    assert gap(second.damage, first.damage) < 2e-4
    assert not again.heating.fixed
    assert not unsupported_keywords(tmp_path / "out.inp")


@needs_ccx
@pytest.mark.parametrize(
    ("kind", "name"), [("tet4", "voce"), ("hex20", "viscous"), ("tet10", "varying voce")]
)
def test_calculix_gives_the_snapshots_that_romnet_does(kind, name):
    problem = pulled(kind, **LAWS[name])
    block = replace(problem.mesh.blocks[0], integration="full" if kind == "hex20" else "default")
    ids = 1000 * problem.mesh.node_ids[::-1]
    problem = replace(problem, mesh=replace(problem.mesh, blocks=(block,), node_ids=ids))
    field = problem.heating.mean + 30 * problem.mesh.xyz[:, 1] ** 2

    expected = solve(problem, field, steps=True).step_displacement[0]

    assert gap(run_calculix(problem, field), expected) < 1e-3


@needs_ccx
def test_a_collapse_in_calculix_is_a_solve_error():
    with pytest.raises(SolveError, match="CalculiX failed"):
        run_calculix(pulled("hex8", force=1e4))


@needs_ccx
def test_names_stay_text(tmp_path):
    names = ["a\n*INCLUDE, INPUT=x", "A__INCLUDE__INPUT_x", "7", "nall", "é" * 99, ""]
    problem = pulled(name="*STEP\n, x=1")
    problem.mesh.node_sets.update({name: np.array([i]) for i, name in enumerate(names)})

    (path,) = write_deck(tmp_path / "out.inp", problem)

    sets = list(read_deck(path).mesh.node_sets.values())[1 : 1 + len(names)]
    assert_array_equal(sets, np.arange(len(names))[:, None])
    assert_allclose(ccx(path)[0], problem.times)


def test_several_fields_give_one_deck_each(tmp_path):
    problem = pulled()
    fields = problem.heating.mean + np.array([[0], [25]])
    paths = write_deck(tmp_path / "out.inp", problem, fields)
    assert [path.name for path in paths] == ["out-1.inp", "out-2.inp"]
    assert sorted(tmp_path.iterdir()) == paths == deck_paths(tmp_path / "out.inp", 2)
    assert_allclose([read_deck(path).heating.mean for path in paths], fields)


@pytest.mark.parametrize("solver", ["calculix", "abaqus"])
def test_a_step_of_the_deck_lasts_while_rates_hold_and_increments_do_not_grow(tmp_path, solver):
    problem = pulled()
    heating = replace(problem.heating, amplitudes=(Curve.through([0, 0.4, 1], [0, 1, 0.5]),))
    problem = replace(problem, heating=heating, times=np.array([0.2, 0.3, 0.4, 0.5, 0.8, 1]))

    (path,) = write_deck(tmp_path / "out.inp", problem, solver=solver)

    text, again = path.read_text(), read_deck(path)
    assert (text.count("*STEP"), "*OUTPUT" in text) == (3, solver == "abaqus")
    assert_allclose(again.times, problem.times)
    assert_allclose(again.heating.amplitudes[0](again.times), heating.amplitudes[0](again.times))


CHABOCHE = (Backstress(hot(1e4, 5e3), ONE(0)), Backstress(ONE(3e4), hot(200, 300)))


@pytest.mark.parametrize(
    ("laws", "solver", "message"),
    [
        ({"backstresses": CHABOCHE}, "calculix", "softens.*--solver abaqus"),
        ({"norton": Norton(ONE(1000), ONE(8))}, "calculix", "below 1e-20"),
        (LAWS["viscous"], "abaqus", "creeps by the whole stress"),
        ({"backstresses": 6 * CHABOCHE}, "abaqus", "steel has 12 backstresses"),
    ],
)
def test_a_law_that_the_solver_would_get_wrong_is_refused(tmp_path, laws, solver, message):
    with pytest.raises(InputError, match=message):
        write_deck(tmp_path / "out.inp", pulled(**laws), solver=solver)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("solver", ["calculix", "abaqus"])
def test_a_solver_that_would_refuse_too_is_not_advised(tmp_path, solver):
    with pytest.raises(InputError, match=r"Or use romnet's solver\.$"):
        write_deck(
            tmp_path / "a.inp", pulled(backstresses=CHABOCHE, **LAWS["viscous"]), solver=solver
        )


def test_mid_side_nodes_keep_their_own_temperatures(tmp_path):
    problem = pulled()
    x = problem.mesh.xyz[:, 0]
    heating = replace(problem.heating, initial=20 + 9 * x**2, mean=300 + 80 * x**2)
    (path,) = write_deck(tmp_path / "out.inp", replace(problem, heating=heating))
    again = read_deck(path).heating
    assert_allclose([again.initial, again.mean], [heating.initial, heating.mean])


@pytest.mark.parametrize(
    ("integration", "name"), [("default", "C3D8I"), ("mean dilatation", "C3D8")]
)
def test_bricks_are_exported_as_the_element_that_bends_alike(tmp_path, integration, name):
    problem = pulled("hex8")
    block = replace(problem.mesh.blocks[0], integration=integration)
    problem = replace(problem, mesh=replace(problem.mesh, blocks=(block,)))
    assert f"TYPE={name}," in write_deck(tmp_path / "out.inp", problem)[0].read_text()


def test_reading_a_deck_does_not_load_the_writer():
    code = "import sys, romnet.formats.deck; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("pairs", [1, 2, 4])
def test_backstresses_go_to_abaqus_as_parameters(tmp_path, pairs):
    problem = pulled(backstresses=pairs * CHABOCHE)
    (path,) = write_deck(tmp_path / "out.inp", problem, solver="abaqus")
    assert gap(solve(read_deck(path)).damage, solve(problem).damage) < 2e-4


@needs_ccx
def test_a_part_keeps_its_mass_in_calculix_as_it_heats(tmp_path):
    weight = Gravity("weight", np.arange(12), np.array([0, 0, -5.0]), RAMP)
    problem = replace(pulled(density=hot(2, 1)), loads=(weight,))
    assert gap(run_calculix(problem), solve(problem, steps=True).step_displacement[0]) < 1e-3

    uneven = replace(problem.heating, initial=20 + 50 * problem.mesh.xyz[:, 0])
    with pytest.raises(InputError, match="changes the mass"):
        write_deck(tmp_path / "out.inp", replace(problem, heating=uneven))


@settings(derandomize=True)
@given(st.floats(-1e300, 1e300, allow_subnormal=False))
def test_numbers_fit_calculixs_fields(value):
    assert len(real(value)) <= 20
    assert float(real(value)) == pytest.approx(value, rel=1e-12, abs=0)


def test_a_part_that_collapses_is_exported_on_its_first_steps(tmp_path):
    problem = pulled("hex8", force=1e4)
    problem = replace(problem, open_steps=np.ones(len(problem.times), bool))
    study = romnet.Study("weak", problem, None, romnet.Training(), "C")

    with pytest.warns(UserWarning, match="not refined.*collapse"):
        (path,) = romnet.export(study, output=tmp_path / "weak.inp")

    assert_allclose(read_deck(path).times, problem.times)

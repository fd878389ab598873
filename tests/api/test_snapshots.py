"""Training on CalculiX's solves."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from boxes import box
from problems import error

import romnet
from romnet.cli import main
from romnet.fem.conditions import Equations, Support
from romnet.formats.results import write_vtu
from romnet.method.progress import silent
from romnet.method.training.run import digest
from romnet.preparation import snapshots, training_examples
from romnet.preparation.cases import as_study, given_cases
from romnet.solid.thermoplasticity import Thermoplasticity

pytestmark = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")
TETRAHEDRA = '"bar.vtu"\nintegration = "full"', '"tets.vtu"'
BENT = "ux = 0.25\n[[load]]\nset = { y = 4.0 }\ntraction = [10.0, 0, 0]"


def variant(source, name, *changes):
    text = source.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (path := source.with_name(name)).write_text(text)
    return path


def run(study, fields, folder):
    for deck in romnet.export(study, fields, output=folder / "run.inp"):
        deck.write_text(deck.read_text().replace("\nU\n*END STEP", "\nU, NT\n*END STEP"))
        subprocess.run(["ccx", deck.stem], cwd=folder, capture_output=True, check=True)
    return folder


def read(study, source):
    physics = Thermoplasticity(as_study(study).problem)
    return physics, snapshots.read_snapshots(physics, source, {}, 0.03, silent)


@pytest.fixture(scope="module")
def coarse(tiny_study, tmp_path_factory):
    """The tiny study on three quadratic elements, which ccx solves in a blink."""
    folder = tmp_path_factory.mktemp("coarse")
    for name in "tiny.toml", "steel.csv":
        shutil.copy(tiny_study.with_name(name), folder)
    write_vtu(folder / "bar.vtu", box("hex20", (3, 1, 1), (12, 4, 1)), {}, {})
    write_vtu(folder / "tets.vtu", box("tet4", (3, 1, 1), (12, 4, 1)), {}, {})
    fewer = ("fields = 200\nclusters = 3", "fields = 80\nclusters = 1\noffset = false")
    plain = ('"bar.vtu"', '"bar.vtu"\nintegration = "full"')
    return variant(
        folder / "tiny.toml", "coarse.toml", fewer, plain, ("_fields = 200", "_fields = 0")
    )


@pytest.fixture(scope="module")
def results(coarse, tmp_path_factory):
    fields = romnet.sample(coarse, 16, seed=3)
    return run(coarse, fields, tmp_path_factory.mktemp("results")), fields


def test_training_takes_every_full_solve_from_ccx_and_keeps_them_apart(coarse, tmp_path):
    model, work = tmp_path / "bar.romnet", tmp_path / "bar.romnet.work"
    assert main(["train", str(coarse), "-o", str(model), "--solver", "calculix"]) == 0
    (theirs,) = work.iterdir()
    assert romnet.validate(model, n=8)["mean_error"] < 0.03  # against romnet's own solver

    romnet.train(coarse, output=model)
    (ours,) = set(work.iterdir()) - {theirs}
    shared = {p.name for p in ours.glob("solve-*")} & {p.name for p in theirs.glob("solve-*")}
    assert len(shared) >= 12
    assert all((ours / name).read_bytes() != (theirs / name).read_bytes() for name in shared)


@pytest.mark.parametrize("change", [("full", "full"), ("full", "reduced"), TETRAHEDRA])
def test_ccx_and_its_files_give_romnets_solution(coarse, tmp_path, change):
    study = romnet.Study.load(variant(coarse, "mesh.toml", change))
    (field,) = study.sample(1, seed=0)
    physics, given = read(study, run(study, field, tmp_path))
    own, constraints = physics.solve(field), physics.structure.constraints
    for found in (
        snapshots.Calculix(study.problem).solve(field),
        given[f"solve-{digest(given.fields[0])}"],
    ):
        assert own.outputs["plastic_strain"].min() > 0
        for name, values in own.outputs.items():
            np.testing.assert_allclose(found.outputs[name], values, atol=5e-3 * abs(values).max())
        held = found.trajectory.T - constraints.expansion @ found.trajectory.T
        np.testing.assert_allclose(held, constraints.imposed[:, 1:].toarray(), atol=3e-8)


def test_files_are_the_first_snapshots_and_are_not_solved_again(
    coarse, results, tmp_path, monkeypatch
):
    solved, solve = [], Thermoplasticity.solve
    monkeypatch.setattr(
        Thermoplasticity, "solve", lambda *given: solved.append(given[1]) or solve(*given)
    )
    model = romnet.train(coarse, snapshots=results[0] / "run-*.frd", work=tmp_path)

    fields = read(coarse, results[0])[1].fields
    assert len(fields) == 16
    assert len({*map(digest, solved)} & {*map(digest, fields)}) == 1  # the one that is compared
    assert len(list(tmp_path.glob("*/snapshot-*"))) == 16
    assert model.record.pool == 16 + 80
    assert model.record.snapshots >= 16
    assert model.record.validation.mean_error < 0.03


def test_a_snapshot_never_counts_as_unseen(coarse, results):
    study = romnet.Study.load(coarse)
    physics, given = read(study, results[0])
    own = given_cases(study, physics, np.vstack([results[1], study.sample(8, seed=4)]))
    found, _ = training_examples.with_snapshots(study, physics, own, given)
    np.testing.assert_array_equal(found.pool[np.arange(16)], given.fields)
    held = found.held_out[np.arange(len(found.held_out))]
    assert abs(held[:, None] - results[1]).max(axis=2).min() > 1

    alone, _ = training_examples.with_snapshots(replace(study, random=None), physics, None, given)
    held = {*map(digest, alone.held_out[np.arange(len(alone.held_out))])}
    assert held <= {*map(digest, given.fields)}
    assert held.isdisjoint(map(digest, alone.pool[np.arange(12)]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (TETRAHEDRA, "lacks .* nodes"),
        (("steps = 4", "steps = 5"), "no NDTEMP at the study's time 0.2"),
        (("ux = 0.25", "ux = 0.26"), "off what the study's supports"),
        (("initial = 20.0", "initial = 30.0"), "no field gives these temperatures"),
        (("saturation = 200.0", "saturation = 20.0"), "not in equilibrium"),
    ],
)
def test_results_of_another_study_are_refused(coarse, results, change, message):
    with pytest.raises(romnet.InputError, match=rf"run-\d+\.frd.*{message}"):
        read(variant(coarse, "other.toml", change), results[0])


def test_a_node_that_only_steers_others_is_placed_by_them(coarse):
    problem = romnet.Study.load(coarse).problem
    mesh, count = problem.mesh, len(problem.mesh.xyz)
    top = np.flatnonzero(mesh.xyz[:, 1] == 4)
    mesh = replace(mesh, node_ids=np.r_[mesh.node_ids, 999], xyz=np.vstack([mesh.xyz, [0, 5, 0]]))
    level = Equations(
        "level",
        np.repeat(np.arange(len(top)), 2),
        np.column_stack([top, np.full_like(top, count)]).ravel(),
        np.tile([[0.0, 1, 0], [0, -1, 0]], (len(top), 1)),
    )
    heating = replace(
        problem.heating, initial=np.full(count + 1, 20.0), mean=np.full(count + 1, 500.0)
    )
    held = (Support("guide", np.array([count]), np.eye(3)[[axis]]) for axis in (0, 2))
    problem = replace(problem, supports=(*problem.supports, *held), equations=(level,))
    physics = snapshots.Calculix(replace(problem, mesh=mesh, heating=heating))
    own = Thermoplasticity.solve(physics, heating.mean).trajectory
    assert abs(own[-1, 3 * count + 1]) > 1e-3
    np.testing.assert_allclose(physics.solve(heating.mean).trajectory, own, atol=1e-4)


def test_moved_nodes_and_missing_files_or_temperatures_are_refused(coarse, results, tmp_path):
    with pytest.raises(romnet.InputError, match=r"no \.frd file"):
        read(coarse, tmp_path)
    text = (results[0] / "run-1.frd").read_text()
    for old, new, message in (
        ("NDTEMP", "OTHERS", "Ask for NT"),
        ("1.20000E+01", "1.21000E+01", "away"),
    ):
        (tmp_path / "a.frd").write_text(text.replace(old, new))
        with pytest.raises(romnet.InputError, match=message):
            read(coarse, tmp_path)


def test_bricks_get_their_bending_modes_back_from_ccx_and_from_its_files(coarse, tmp_path):
    write_vtu(coarse.with_name("bricks.vtu"), box("hex8", (3, 1, 1), (12, 4, 1)), {}, {})
    bricks = TETRAHEDRA[0], '"bricks.vtu"'
    study = romnet.Study.load(variant(coarse, "bricks.toml", bricks, ("ux = 0.25", BENT)))
    field = study.problem.heating.mean
    physics, given = read(study, run(study, field, tmp_path))
    own = physics.solve(field).trajectory
    modes = slice(study.problem.mesh.xyz.size, None)
    for found in (
        snapshots.Calculix(study.problem).solve(field),
        given[f"solve-{digest(given.fields[0])}"],
    ):
        assert error(found.trajectory[:, modes], own[:, modes]) < 0.03


def test_open_steps_become_those_of_the_files(coarse, results):
    study = romnet.Study.load(variant(coarse, "open.toml", ("[time]\nsteps = 4", "")))
    finer = variant(coarse, "finer.toml", ("steps = 4", "steps = 7"))
    folder = results[0].with_name("finer")
    folder.mkdir()
    study = snapshots.on_snapshot_times(study, run(finer, results[1][:2], folder))
    np.testing.assert_allclose(study.problem.times, np.arange(1, 8) / 7, rtol=1e-5)
    assert not study.problem.awaits_refinement
    np.testing.assert_allclose(read(study, folder)[1].fields, results[1][:2], atol=0.01)


def test_linear_hexahedra_on_which_ccx_disagrees_are_refused_at_once(tiny_study, tmp_path):
    with pytest.raises(romnet.InputError, match="elements differ in CalculiX"):
        romnet.train(tiny_study, solver="calculix", work=tmp_path)
    assert len(list(tmp_path.glob("*/solve-*"))) == 1

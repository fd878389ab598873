"""A quantity over time, from the kernel to every place where a result appears."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose
from problems import const, cube, steel, through
from shell import run

import romnet
from romnet.compute.lanes import WIDTH, aligned, aligned_copy
from romnet.formats.meshes.vtu import read_vtu
from romnet.formats.meshes.xdmf import read_xdmf
from romnet.materials.tensors import read_tensor
from romnet.quantities.principal_stress import PeakPrincipalStress
from romnet.quantities.quantity import Point

NAME = "peak_principal_stress"
MATRIX = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
accumulate = PeakPrincipalStress.accumulate


@njit(error_model="numpy")
def add(stress, kept):
    tensor = read_tensor((stress, 0, WIDTH), 0)
    accumulate(Point(tensor, tensor, tensor[0], tensor[0], 1.0), (kept, 0, WIDTH))


@pytest.mark.parametrize(("dtype", "slack"), [(np.float32, 1e-3), (np.float64, 1e-7)])
@given(
    values=st.lists(st.sampled_from([-3, 0, 1, 1, 1.0001, 7]), min_size=3, max_size=3),
    unit=st.sampled_from([1e-3, 1, 1e9]),
)
def test_it_is_the_largest_eigenvalue_equal_ones_too(dtype, slack, values, unit):
    turns = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, 3, 3)))[0]
    tensors = turns * (unit * np.array(values)) @ turns.mT
    kept = aligned((WIDTH,), dtype)

    add(aligned_copy(tensors[:, [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].T, dtype), kept)

    assert_allclose(kept / unit, max(*values, 0), atol=slack * max(*map(abs, values), 1))


@pytest.fixture(scope="module")
def study(tiny_study, tmp_path_factory):
    """The bar is strongest while it is cold, so its stress peaks before the end."""
    folder = tmp_path_factory.mktemp("principal")
    for name in "bar.vtu", "steel.csv":
        shutil.copy(tiny_study.with_name(name), folder)
    text = tiny_study.read_text().replace("tolerance = 0.03", "tolerance = 0.01")
    (folder / "bar.toml").write_text(f'{text}quantity = "{NAME}"\n')
    return folder / "bar.toml"


@pytest.fixture(scope="module")
def model(study):
    romnet.train(study, output=study.with_suffix(".romnet"))
    return romnet.load(study.with_suffix(".romnet"))


def test_a_full_solve_gives_the_peak_over_the_steps(tiny_study):
    found = romnet.solve(tiny_study, steps=True, results=[NAME])

    each = np.linalg.eigvalsh(found.step_stress[..., MATRIX])[..., -1]
    assert (each.max(axis=1) > 1.1 * each[:, -1]).mean() > 0.5, "the last step must not do"
    assert_allclose(found.peak_principal_stress, each.max(axis=1), rtol=1e-7)
    assert romnet.solve(tiny_study).peak_principal_stress is None


@pytest.mark.parametrize("flow", [{}, {"yield_stress": through([0, 800], [900, 100])}])
def test_default_steps_find_a_peak_in_the_middle_of_a_ramp(flow):
    """A bar that softens as it is stretched and heated."""
    material = steel(young_modulus=through([0, 800], [2e5, 2e4]), expansion=None, **flow)
    case = cube(material, [1], strain=through([0, 1], [0, 0.01]), heat=800)
    study = romnet.Study(
        "bar", replace(case, open_steps=np.ones(1, bool)), None, romnet.Training(), "C"
    )

    found = romnet.solve(study, results=NAME).peak_principal_stress

    t = np.linspace(0, 1, 10_001)
    stress = np.minimum((2e5 - 1.8e5 * t) * 0.01 * t, 900 - 800 * t if flow else np.inf)
    assert stress.max() > 2 * stress[-1]
    assert_allclose(found, stress.max(), rtol=0.01)


def test_a_part_that_is_never_in_tension_needs_no_more_steps():
    case = cube(steel(), [1], strain=const(0), heat=100)
    study = romnet.Study(
        "bar", replace(case, open_steps=np.ones(1, bool)), None, romnet.Training(), "C"
    )

    found = romnet.solve(study, steps=True, results=NAME)

    assert len(found.step_times) == 1
    assert found.peak_principal_stress.max() < 1e-6 * found.von_mises.max()


def test_a_model_of_the_damage_predicts_it_on_request(tiny_model, monkeypatch):
    fields = tiny_model.study.sample(3)
    truth = romnet.solve(tiny_model.study, fields, results=[NAME]).peak_principal_stress

    found = tiny_model.predict(fields, results=[NAME]).peak_principal_stress
    monkeypatch.setattr("romnet.solid.reduced.recovery._CHUNK_BYTES", 1)  # a step at a time
    chunked = tiny_model.predict(fields, results=[NAME]).peak_principal_stress

    assert np.linalg.norm(found - truth) < 0.1 * np.linalg.norm(truth)
    assert_allclose(chunked, found, rtol=1e-3)


def test_it_is_in_every_output_format(tiny_study, tmp_path):
    values = romnet.solve(tiny_study, results=[NAME]).peak_principal_stress
    for name in "r.npz", "r.csv", "r.vtu", "r.xdmf":
        assert run(f"solve {tiny_study} --results {NAME} -o {tmp_path / name}") == 0
    romnet.solve(tiny_study, results=[NAME], steps=True, output=tmp_path / "steps.xdmf")

    assert_allclose(np.load(tmp_path / "r.npz")[NAME], values)
    with (tmp_path / "r.csv").open() as file:
        assert float(next(csv.DictReader(file))[f"max_{NAME}"]) == pytest.approx(values.max())
    for read, name in (read_vtu, "r.vtu"), (read_xdmf, "r.xdmf"):
        assert f'Name="max_{NAME}"' in (tmp_path / name).read_text()
        assert len(read(tmp_path / name, False).mesh(tmp_path).xyz) == 306
    assert f'Name="final_{NAME}"' in (tmp_path / "steps.xdmf").read_text()


def test_the_tolerance_and_the_estimate_speak_of_the_training_quantity(model):
    fields = model.study.sample(24, seed=5)
    found, truth = model.predict(fields, fallback=False), romnet.solve(model.study, fields)

    ours, theirs, w = found.peak_principal_stress, truth.peak_principal_stress, truth.point_weight
    errors = np.sqrt((ours - theirs) ** 2 @ w / (theirs**2 @ w))
    assert errors.mean() < 0.01
    assert (abs(np.log2(found.estimated_error / errors)) < 1).mean() > 0.85
    assert_allclose(romnet.validate(model, fields)["errors"], errors, rtol=0.02)


def test_the_estimate_sees_a_load_that_is_gone_by_the_end(study):
    """Elastic, and back at rest: the last step says nothing of the peak."""
    pulse = "amplitude = [[0.0, 0.0], [0.5, 1.0], [1.0, 0.0]]"
    text = study.read_text().replace("ux = 0.25", f"ux = 0.1\n{pulse}")
    text = text.replace("mean = 500.0", f"mean = 500.0\n{pulse}")
    text = text.replace(
        "poisson_ratio", 'yield_stress = 1e3\nunused_columns = ["yield_stress"]\npoisson_ratio'
    )
    (other := study.with_name("pulse.toml")).write_text(text)

    found = romnet.validate(romnet.train(other), n=24)

    ratios = np.divide(found["estimated_errors"], found["errors"])
    assert not romnet.solve(other).plastic_strain.any()
    assert found["mean_error"] < found["tolerance"]
    assert (abs(np.log2(ratios)) < 1).mean() > 0.85


def test_the_report_and_uq_lead_with_the_training_quantity(model, tmp_path):
    romnet.report(model, output=tmp_path / "report.html")
    found = romnet.uq(model, n=40, paired=12, output=tmp_path / "uq", quantities={"d": {}})

    assert "predicted peak principal stress" in (tmp_path / "report.html").read_text("utf-8")
    assert found["quantities"] == [f"max_{NAME}", "d"]
    assert found[f"max_{NAME}"]["limit"] is None
    assert f"mean_{NAME}" in (tmp_path / "uq" / "fields.vtu").read_text()


def test_uq_computes_it_for_a_quantity_that_names_it(tiny_model, tmp_path):
    fields = tiny_model.study.sample(12)
    truth = romnet.solve(tiny_model.study, fields, results=[NAME]).peak_principal_stress

    romnet.uq(tiny_model, fields, paired=12, output=tmp_path, quantities={"s": {"of": NAME}})

    found = json.loads((tmp_path / "summary.json").read_text())
    assert found["s"]["mean"] == pytest.approx(truth.max(axis=1).mean(), rel=1e-4)


def test_an_unknown_or_undefined_quantity_is_refused(study, tmp_path):
    text, other = study.read_text(), study.with_name("other.toml")
    with pytest.raises(romnet.InputError, match=f"results: 'stress' is no result.*{NAME}"):
        romnet.solve(study, results=["stress"])
    other.write_text(text.replace(NAME, "life"))
    with pytest.raises(romnet.InputError, match=r"other.toml.*training.quantity: 'life' is no"):
        romnet.Study.load(other)
    other.write_text(text.replace(NAME, "damage").replace("failure_strain = 0.05", ""))
    with pytest.raises(romnet.InputError, match="needs a failure_strain"):
        romnet.train(other)

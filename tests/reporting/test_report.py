import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box

import romnet
from romnet.api.reports import summary
from romnet.reporting.samples import samples
from romnet.reporting.verdict import verdict
from romnet.solid.thermoplasticity import Thermoplasticity


def validated(model, **changes):
    validation = replace(model.record.validation, **changes)
    return replace(model, record=replace(model.record, validation=validation))


def with_problem(model, **changes):
    study = replace(model.study, problem=replace(model.study.problem, **changes))
    return replace(model, study=study)


def test_the_summary_is_strict_json_even_when_a_solve_failed(tiny_model):
    estimates = np.r_[np.inf, np.nan, tiny_model.record.validation.estimated_error[2:]]
    model = validated(tiny_model, estimated_error=estimates)
    found = summary(model)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert (found["kind"], found["name"], found["elements"]) == ("model", "tiny", 160)
    assert found["validation"]["estimated_errors"][:2] == [None, None]
    assert found["validation"]["fallback_share"] >= 2 / len(estimates)
    assert np.isfinite(romnet.figures(model)["estimated_error"].layout.yaxis.range).all()


def test_inspecting_a_model_file_needs_no_plotly(tiny_model, tiny_study):
    code = "import sys; sys.modules['plotly'] = None; from romnet.cli import main; main()"
    command = [sys.executable, "-c", code, "inspect", tiny_study.with_suffix(".romnet"), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == summary(tiny_model)


def test_the_numbers_agree_with_each_other(tiny_model):
    found = summary(tiny_model)
    kept, clusters = found["samples"], found["clusters"]
    assert kept["error"][0] == found["validation"]["max_error"]
    true, ours = np.array(kept["true_peak"]), np.array(kept["predicted_peak"])
    np.testing.assert_allclose(abs(ours - true) / true, kept["peak_error"], atol=1e-5)
    assert sum(clusters["sizes"]) == found["cost"]["fields"] == len(clusters["sample"]["field"])
    confusion = np.zeros((3, 3), int)
    for pair in zip(
        clusters["sample"]["cluster"], clusters["sample"]["chosen_cluster"], strict=True
    ):
        if None not in pair:
            confusion[pair] += 1
    assert confusion.tolist() == found["classifier"]["confusion"]
    traces = {trace.name: trace for trace in romnet.figures(tiny_model)["mds_2d"].data}
    assert len(traces["misclassified"].x) == confusion.sum() - confusion.trace()


@pytest.mark.parametrize(("doubtful", "fields"), [(0, 112), (0.5, 250), (1, None)])
def test_training_pays_off_when_the_time_saved_covers_it(tiny_model, doubtful, fields):
    count = len(tiny_model.record.validation.cluster)
    estimates = (np.arange(count) < doubtful * count).astype(float)
    model = validated(tiny_model, full_seconds=10, prediction_seconds=1, estimated_error=estimates)
    found = summary(replace(model, record=replace(model.record, seconds={"a": 400, "b": 600})))
    assert (found["cost"]["speedup"], found["cost"]["break_even_fields"]) == (10, fields)
    assert (f"after {fields} fields" if fields else "never pays off") in verdict(found).text


def test_the_verdict_says_when_the_tolerance_is_missed(tiny_model):
    met = verdict(summary(tiny_model))
    missed = verdict(summary(replace(tiny_model, net=replace(tiny_model.net, tolerance=1e-6))))
    assert (met.tone, missed.tone) == ("good", "bad")
    assert "meets" in met.text and "MISSED" in missed.text


def test_errors_of_the_stress_are_called_so(tiny_model):
    errors = tiny_model.record.validation.errors
    model = validated(tiny_model, errors=errors | {"of_stress": np.ones_like(errors["error"])})
    assert "No field had any damage" in verdict(summary(model)).text
    titles = [note.text for note in romnet.figures(model)["samples"].layout.annotations]
    assert titles[1:] == ["Full solve: von Mises stress", "Prediction: von Mises stress"]
    model = validated(model, errors=errors | {"of_stress": np.arange(len(errors["error"])) < 2})
    assert "2 of them had no damage" in verdict(summary(model)).text


def test_without_a_failure_strain_the_report_shows_plastic_strain(tiny_model):
    (steel,) = tiny_model.study.problem.materials
    found = summary(with_problem(tiny_model, materials=(replace(steel, failure_strain=None),)))
    assert "predicted plastic strain" in verdict(found).text
    damage = np.array(summary(tiny_model)["samples"]["true_peak"])
    np.testing.assert_allclose(found["samples"]["true_peak"], damage * 0.05, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_of_any_element_show_the_hottest_frame(tiny_model, kind):
    mesh, problem = box(kind, (2, 2, 1)), tiny_model.study.problem
    ones = np.ones(len(mesh.xyz))
    physics = Thermoplasticity(
        replace(
            problem,
            mesh=replace(mesh, blocks=(replace(mesh.blocks[0], integration="raised"),)),
            element_material=np.zeros(len(mesh.element_ids), int),
            supports=(),
            heating=replace(problem.heating, initial=20 * ones, mean=np.tile(ones, (3, 1))),
        )
    )
    strain = np.full((3, len(physics.weights)), 0.01)
    outputs = {"plastic_strain": strain, "von_mises": strain, "displacement": None}
    checked = replace(
        tiny_model.record.validation,
        sample_inputs=np.tile(np.outer([300, 600, 400], ones), (3, 1, 1)),
        sample_truth=outputs,
        sample_predictions=outputs,
    )
    nodal = samples(physics, checked, "K")[0].nodal
    np.testing.assert_allclose(nodal["Temperature (K), frame 2 of 3"], 600)
    np.testing.assert_allclose(nodal["Prediction: damage"], 0.2 * ones)


def test_one_cluster_has_a_report_without_a_classifier(tiny_model, tiny_study, tmp_path):
    settings = tiny_model.study.training.model_copy(update={"clusters": 1})
    work = shutil.copytree(f"{tiny_study.with_suffix('.romnet')}.work", tmp_path / "work")
    model = romnet.train(replace(tiny_model.study, training=settings), work=work)
    romnet.report(model, output=tmp_path / "one.html")
    page = (tmp_path / "one.html").read_text(encoding="utf-8")
    assert "has one cluster" in page and "<h2>Classifier" not in page


@pytest.mark.parametrize(
    ("name", "cause"), [("a.romnet", "ends in .html"), ("no/a.html", "folder")]
)
def test_a_bad_output_is_refused_before_the_model_is_read(tmp_path, name, cause):
    with pytest.raises(romnet.InputError, match=cause):
        romnet.report(tmp_path / "absent.romnet", output=tmp_path / name)
    assert not list(tmp_path.iterdir())

import base64
import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romnet
from romnet.cli import main
from romnet.formats.results import Points
from romnet.uncertainty import folder, monte_carlo


def column(path, name):
    with (path / "samples.csv").open() as file:
        return np.array([float(row[name]) for row in csv.DictReader(file)])


def nodal(path, name):
    array = ElementTree.parse(path / "fields.vtu").find(f".//PointData/*[@Name='{name}']")
    return np.frombuffer(base64.b64decode(array.text)[8:], array.get("type").lower())


def outputs(path):
    return {name: (path / name).read_bytes() for name in folder.OUTPUTS}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(monte_carlo, "_CHUNK", 16)


def test_statistics_and_maps_match_full_solves(tiny_model, tmp_path):
    fields = tiny_model.study.sample(48, seed=3)
    truth, predicted = romnet.solve(tiny_model.study, fields), tiny_model.predict(fields)
    peaks, raw = truth.damage.max(axis=1), predicted.damage.max(axis=1)
    limit = float(np.sort(raw)[23:25].mean())

    def stiff(results):  # 20 % too low in predictions only
        return results.damage.max(axis=1) * (1 if results.cluster is None else 0.8)

    limits = {"max_damage": {"limit": limit}, "stiff": stiff}
    found = romnet.uq(tiny_model, fields, output=tmp_path, paired=30, quantities=limits)

    assert found == json.loads((tmp_path / "summary.json").read_text())
    peak = found["max_damage"]
    assert peak["mean"] == pytest.approx(peaks.mean(), rel=0.01)
    assert found["stiff"]["mean"] == pytest.approx(peaks.mean(), rel=0.01)
    assert peak["std"] == pytest.approx(peaks.std(ddof=1), rel=0.1)
    assert peak["quantiles"]["0.99"] == pytest.approx(np.quantile(peaks, 0.99), rel=1e-3)
    assert peak["probability"] == pytest.approx((peaks > limit).mean(), abs=0.07)
    solved = column(tmp_path, "solved_in_full") == 1
    assert_allclose(column(tmp_path, "max_damage")[solved], peaks[solved], rtol=1e-3)
    assert_allclose(column(tmp_path, "max_damage_predicted"), raw, rtol=1e-3)
    assert solved.sum() == 30 + found["answered_by"]["full"]
    assert_allclose(np.load(tmp_path / "worst.npy")[0], fields[peaks.argmax()])

    at_nodes = Points(tiny_model.study.problem.mesh, truth).at_nodes
    mean = at_nodes(truth.damage.mean(axis=0))
    assert np.linalg.norm(nodal(tmp_path, "mean_damage") - mean) < 0.01 * np.linalg.norm(mean)
    deviation = at_nodes(predicted.damage.std(axis=0, ddof=1))
    assert_allclose(nodal(tmp_path, "std_damage"), deviation, atol=1e-3 * deviation.max())
    passing = at_nodes((truth.damage > limit).mean(axis=0))
    assert passing.max() > 0.1
    assert_allclose(nodal(tmp_path, "probability_above_limit"), passing, atol=0.07)
    correlation = np.corrcoef(raw, fields.T)[0, 1:]
    assert_allclose(nodal(tmp_path, "sensitivity_max_damage"), correlation, atol=2e-3)


def test_the_probability_map_is_rid_of_a_bias(tiny_model, tmp_path, monkeypatch):
    fields, honest = tiny_model.study.sample(96, seed=3), monte_carlo.Job.predicted
    truth = romnet.solve(tiny_model.study, fields)
    limit = float(np.median(truth.damage.max(axis=1)))

    def too_low(job, fields):
        return ((replace(r, damage=0.87 * r.damage), 0 * n) for r, n in honest(job, fields))

    monkeypatch.setattr(monte_carlo.Job, "predicted", too_low)
    romnet.uq(tiny_model, fields, output=tmp_path, quantities={"max_damage": {"limit": limit}})

    at_nodes = Points(tiny_model.study.problem.mesh, truth).at_nodes
    exact, biased = (at_nodes((f * truth.damage > limit).mean(axis=0)) for f in (1, 0.87))
    assert (exact - biased).max() > 0.15
    assert_allclose(nodal(tmp_path, "probability_above_limit"), exact, atol=0.05)


@pytest.mark.parametrize(("stage", "calls"), [("_predict", 3), ("_pair", 12)])
def test_an_interrupted_run_resumes_to_the_same_outputs(tiny_model, tmp_path, stage, calls):
    def run(name):
        romnet.uq(tiny_model, n=40, paired=12, output=tmp_path / name, workers=InTurn())

    class InTurn:
        def map(self, function, shared, items, count):
            for item in items:
                done.append(function.__name__)
                if done.count(stage) == calls + 2:
                    raise KeyboardInterrupt
                yield function(shared, item)

    done = []
    run("whole")
    with pytest.raises(KeyboardInterrupt):
        run("parts")
    assert not (tmp_path / "parts/summary.json").exists()
    run("parts")
    assert done.count(stage) == 2 * calls + 1, "only the interrupted task is repeated"
    assert outputs(tmp_path / "parts") == outputs(tmp_path / "whole")


@pytest.mark.filterwarnings("ignore:Without paired")
def test_other_settings_never_reuse_earlier_work(tiny_model, tmp_path):
    def run(name, model=tiny_model, **changes):
        return romnet.uq(model, **{"n": 8, "paired": 0} | changes, output=tmp_path / name)

    def capped(cap):
        return {"capped": lambda results: np.minimum(results.damage.max(axis=1), cap)}

    fields = tiny_model.study.sample(8)
    second = run("same")["worst"][1]["value"]
    cases = [
        {"seed": 1},
        {"model": tiny_model.with_failure_strain(0.1)},
        {"quantities": capped(9)},
        {"quantities": capped(second)},
        {"fields": fields},
        {"fields": fields + 1},
        {"damage_law": lambda stress, strain, temperature: strain * temperature, "paired": 8},
    ]
    for number, changes in enumerate(cases):
        assert run("same", **changes) == run(str(number), **changes)


def test_a_folder_takes_one_run_at_a_time(tiny_model, tmp_path):
    with folder.held(tmp_path), pytest.raises(romnet.InputError, match="in use"):
        romnet.uq(tiny_model, n=4, output=tmp_path)


def test_the_command_says_what_it_found(tiny_model, tiny_study, tmp_path, capsys):
    (tmp_path / "q.toml").write_text('["<b>stress"]\nof = "von_mises"\nlimit = 1e9')
    options = ["-n", "20", "--paired", "0", "--quantities", tmp_path / "q.toml", "-o", tmp_path]
    assert main(["uq", *map(str, [tiny_study.with_suffix(".romnet"), *options])]) == 0
    said = capsys.readouterr()
    assert "probability above 1e+09: 0 (0 to 0.1684)" in said.out and "bias" in said.err
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<b>stress" not in page
    assert "<td>under 16.8\N{NO-BREAK SPACE}%</td>" in page, "a probability of 0 is not promised"
    assert "quantile<b>too few fields</b>" in page
    assert "failure strain is 0.05 for steel" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 1}, "2 or more"),
        ({"n": 1e4}, "whole number"),
        ({"n": 50, "paired": 3}, "12 or more"),
        ({"quantities": "absent.toml"}, "cannot be read"),
        ({"n": 4, "output": __file__}, "cannot hold"),
    ],
)
def test_bad_options_are_refused(tiny_model, tmp_path, options, message):
    with pytest.raises(romnet.InputError, match=message):
        romnet.uq(tiny_model, **{"output": tmp_path / "out"} | options)
    assert not (tmp_path / "out").exists()

"""`--unit` reaches the reader of the fields, and counts in what a run resumes from."""

import json

import numpy as np
import pytest
from shell import furnish, run

import romnet

WITH_FIELDS = {
    "solve tiny.toml -o a.npz": "f.npy",
    "train tiny.toml -o a.romnet": "--fields f.npy",
    "validate m.romnet": "f.npy",
    "uq m.romnet -o uq": "f.npy",
    "export tiny.toml -o a.inp": "f.npy",
}


@pytest.fixture(autouse=True)
def here(tiny_study, tmp_path, monkeypatch):
    furnish(tmp_path, tiny_study)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "line", [*map(" ".join, WITH_FIELDS.items()), "predict m.romnet f.npy -o a.npz"]
)
def test_the_unit_is_passed_on(monkeypatch, capsys, line):
    def opened(study, source, unit):
        raise romnet.InputError(f"{source} in {unit}")

    monkeypatch.setattr(romnet.Study, "open_fields", opened)

    assert run(f"{line} --unit k") == 2
    assert "['f.npy'] in K" in capsys.readouterr().err


@pytest.mark.parametrize("line", WITH_FIELDS)
def test_a_unit_without_fields_is_refused(capsys, line):
    assert run(f"{line} --unit K") == 2
    assert "none are given" in capsys.readouterr().err


def test_an_unknown_unit_is_refused():
    with pytest.raises(romnet.InputError, match="C, K or F"):
        romnet.solve("tiny.toml", np.zeros(3), unit="R")


@pytest.mark.filterwarnings("ignore:Without paired")
def test_uq_starts_afresh_when_the_unit_changes_the_values(monkeypatch):
    model, read = romnet.load("m.romnet"), romnet.Study.open_fields
    monkeypatch.setattr(
        romnet.Study, "open_fields", lambda s, fields, unit: read(s, fields - (unit == "F"))
    )
    fields = model.study.sample(4)

    first, second = (romnet.uq(model, fields, unit=u, output="uq", paired=0) for u in "CF")

    assert first["max_damage"]["mean"] != second["max_damage"]["mean"]


def test_validate_gives_the_worst_error_of_the_peak(capsys):
    model = romnet.load("m.romnet")
    np.save("f.npy", fields := model.study.sample(3))
    exact = romnet.solve(model.study, fields).damage.max(axis=1)
    worst = abs(model.predict(fields, fallback=False).damage.max(axis=1) / exact - 1).max()

    assert run("validate m.romnet f.npy --json") == 0
    assert json.loads(capsys.readouterr().out)["max_peak_error"] == pytest.approx(worst, abs=1e-4)
    assert run("validate m.romnet f.npy") == 0
    assert capsys.readouterr().out.count("worst") == 2

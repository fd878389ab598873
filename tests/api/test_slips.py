"""What a newcomer gets wrong, and what a log shows."""

from pathlib import Path

import numpy as np
import pytest

import romnet
from romnet.api import progress_bars as progress
from romnet.cli import main

MODEL = Path(__file__).parents[1] / "models/format-1.romnet"


@pytest.fixture(scope="module")
def model():
    return romnet.load(MODEL)


@pytest.fixture
def here(tiny_study, model, tmp_path, monkeypatch):
    for name in "tiny.toml", "bar.vtu", "steel.csv":
        (tmp_path / name).write_bytes(tiny_study.with_name(name).read_bytes())
    monkeypatch.chdir(tmp_path)
    Path("m.romnet").write_bytes(MODEL.read_bytes())
    romnet.sample(model.study, 2, output="f.npz")


@pytest.mark.parametrize(
    "line",
    [
        "solve tiny.toml -o bar.vtu",
        "solve tiny.toml f.npz -o ./f.npz",
        "predict m.romnet f.npz -o f.npz",
        "sample tiny.toml -n 1 -o steel.csv",
        "train tiny.toml -o tiny.toml",
        "export tiny.toml -o tiny.toml",
    ],
)
def test_an_output_never_replaces_an_input(here, capsys, line):
    output = Path(line.split()[-1])
    before = output.read_bytes()

    assert main(line.split()) == 2
    assert "would be lost" in capsys.readouterr().err
    assert output.read_bytes() == before


def test_an_earlier_output_is_replaced(here):
    assert main(["sample", "tiny.toml", "-n", "3", "-o", "f.npz"]) == 0
    assert len(np.load("f.npz")["temperature"]) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.study.sample(1e2), "n = 100.0.*whole number"),
        (lambda m: m.study.sample(2, seed=None), "seed = None"),
        (lambda m: romnet.sample(m.study, 0, output="new.npy"), "1 or more"),
        (lambda m: romnet.validate(m, "f.npz", n=2.0), "whole number"),
        (lambda m: romnet.validate(m, "f.npz", n=9), "9 of 2 fields"),
        (lambda m: romnet.solve(m), r"model\.study"),
        (lambda m: romnet.predict(m.study, "f.npz"), "Study is no model"),
        (lambda m: romnet.predict("tiny.toml", "f.npz"), "tiny.toml is not a model"),
        (lambda m: m.with_failure_strain("0.1"), "'0.1' is not valid"),
        (lambda m: m.with_failure_strain({"iron": 0.1}), "'iron'.*'steel'"),
    ],
)
def test_a_slip_in_python_is_named(here, model, call, message):
    with pytest.raises(romnet.InputError, match=message):
        call(model)


@pytest.mark.parametrize(("fields", "unseen"), [([], True), (["f.npz"], False)])
def test_only_drawn_fields_are_called_unseen(here, capsys, fields, unseen):
    assert main(["validate", "m.romnet", *fields, "-n", "1"]) == 0
    said = capsys.readouterr().out
    assert ("unseen" in said, "If training used" in said) == (unseen, not unseen)


def test_a_log_gets_a_few_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "monotonic", iter(range(4000)).__next__)
    with progress.shown(True)("Solves", 3600) as advance:
        for _ in range(3600):
            advance()

    lines = capsys.readouterr().err.split("\n")[:-1]
    assert lines[:2] == ["Solves: 3600 to do", "Solves: 30 of 3600, 00:30"]
    assert lines[-1] == "Solves: done in 1:00:01"
    assert len(lines) < 25

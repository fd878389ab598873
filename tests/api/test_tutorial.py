"""Runs the commands and the study of docs/tutorial.md, as the page gives them."""

import csv
import re
import runpy
import shlex
import tomllib
from pathlib import Path

import romnet
from romnet.cli import main

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(
    r"^```(\w+)\n(.*?)^```",
    (ROOT / "docs/tutorial.md").read_text("utf-8"),
    re.DOTALL | re.MULTILINE,
)


def edit_study(text):
    """The page's study must be what `init` wrote, but for the two changes that it marks."""
    study = Path("blade.toml")
    written, edited = tomllib.loads(study.read_text("utf-8")), tomllib.loads(text)
    del edited["failure_strain"], edited["training"]["fields"]
    assert edited == written
    study.write_text(text, "utf-8")


def run(command):
    program, *arguments = shlex.split(command)
    if program == "python":
        runpy.run_path(str(ROOT / "examples/blade" / arguments[0]))
    else:
        assert program == "romnet"
        assert main(arguments) == 0, command


def test_the_tutorial_leads_to_a_damage_map(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, text in BLOCKS:
        if language == "toml":
            edit_study(text)
            continue
        for session in text.split("$ ")[1:]:
            command, *shown = session.splitlines()
            run(command)
            printed = capsys.readouterr().out
            assert set(shown) <= set(printed.splitlines())
    assert float(re.search(r"mean error ([\d.]+)%", printed)[1]) <= 2

    with Path("damage.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["field"] for row in rows] == [f"run{run:02}.csv" for run in range(1, 21)]
    assert all(0.01 < float(row["max_damage"]) < 1 for row in rows)
    assert sum(int(row["solved_in_full"]) for row in rows) <= 2
    assert 'Name="max_damage"' in Path("damage.xdmf").read_text("utf-8")

    full = romnet.solve("blade.toml", "thermal/run01.csv")
    assert abs(float(rows[0]["max_damage"]) / full.damage.max() - 1) < 0.05
    heights = full.point_xyz[full.damage[0] > 0, 2] - 300
    assert 0.05 < len(heights) / full.damage.size < 0.5, "plastic flow should be real but contained"
    assert (abs(heights - 30) < 15).mean() > 0.7

    # Nearer collapse, a small residual stands for a large error.
    model = romnet.load("blade.romnet")
    hotter = model.study.problem.heating.mean + 66
    truth = vars(romnet.solve(model.study, hotter))
    local, default = (model.predict(hotter, fallback=on) for on in (False, True))
    (error,), (left,) = (
        model.physics.errors(vars(one), truth)["error"] for one in (local, default)
    )
    assert error > 0.06 > left
    assert 0.7 < local.estimated_error[0] / error < 1.3

"""Runs the commands and the study of docs/tutorial.md, as the page gives them."""

import csv
import re
import shutil
import tomllib
from pathlib import Path

from manual.blocks import ROOT, Reader, blocks_of

import romnet


def test_the_tutorial_leads_to_a_damage_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/blade/make.py", tmp_path)
    reader = Reader()
    for block in blocks_of(ROOT / "docs/tutorial.md"):
        if block.language == "toml":  # what `init` wrote, but for the two changes that it marks
            edited = tomllib.loads(block.text)
            del edited["failure_strain"], edited["training"]["fields"]
            assert edited == tomllib.loads(Path("blade.toml").read_text("utf-8"))
        reader.follow([block])
    (validated,) = (text for line, text in reader.printed.items() if "validate" in line)
    assert float(re.search(r"mean error ([\d.]+)%", validated)[1]) <= 2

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

"""Units, times, mapping and ties together, from the user's files to known answers."""

import re
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from boxes import box, faces_on, together
from decks import mesh_text
from field_files import table, vtu
from numpy.testing import assert_allclose
from shell import run

import romnet

SIZE = (100, 10, 10)
MESH = box("hex8", (4, 1, 1), SIZE)
STUDY = """
mesh = "bar.inp"
boundary = [{ set = "X", ux = 0 }, { set = "Y", uy = 0 }, { set = "Z", uz = 0 }]
materials.m = { young_modulus = 2e5, poisson_ratio = 0.3, expansion = 1e-5 }
[temperature]
initial = 20
"""
DECK = """*MATERIAL, NAME=M
*ELASTIC
2e5, 0.3
*EXPANSION
1e-5
*SOLID SECTION, ELSET=EALL, MATERIAL=M
*BOUNDARY
X, 1, 1
Y, 2, 2
Z, 3, 3
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20
*STEP
*STATIC
*TEMPERATURE
NALL, 120
*END STEP
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(keys, mesh=MESH, cards=""):
    x, y, z = mesh.xyz.T
    text = mesh_text(mesh, "C3D8", X=x % 100 == 0, Y=y == 0, Z=z == 0)
    Path("bar.inp").write_text(text + cards)
    Path("bar.toml").write_text(STUDY + keys)
    return romnet.Study.load("bar.toml")


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_drawn_fields_are_read_back_whatever_the_source_unit(suffix):
    random = "random = { std = 1, correlation_length = 50, modes = 8 }"
    bar = study(f"mean = 420\nsource_unit = 'K'\n{random}")
    assert run(f"sample bar.toml -n 2 -o f.{suffix}") == 0
    for source in f"f.{suffix}", bar.sample(2):
        assert_allclose(bar.open_fields(source)[:], 420, atol=6)


def test_groups_with_a_time_each_are_one_transient():
    with h5py.File("f.h5", "w") as file:
        for index, time in enumerate([0, 15, 30]):
            file[f"step{index}/T"] = np.full(len(MESH.xyz), 293.15 + 10 * time)
            file[f"step{index}"].attrs.update(time=time, units="K")
    assert_allclose(study("times = [10, 20]").open_fields("f.h5")[0][:, 0], [120, 220])


def test_the_last_time_of_a_file_is_no_transient():
    values = np.tile([20, 120, 220], (len(MESH.xyz), 1))
    table(Path("f.csv"), "node,T @ t=0,T @ t=20,T @ t=40", MESH.node_ids, values)
    assert_allclose(study("mean = 220").open_fields("f.csv:last")[:], 220)
    with pytest.raises(romnet.InputError, match="Leave out :last"):
        study("times = [10, 20]").open_fields("f.csv:last")


def test_comsols_parameters_with_units_divide_no_columns():
    header = "% x  y  z  T (K) @ 1: P=10 W, h=5 T (K) @ 2: P=20 W, h=5"
    values = np.tile([393.15, 403.15], (len(MESH.xyz), 1))
    table(Path("f.txt"), header, MESH.xyz, values, delimiter=" ")
    assert_allclose(study("mean = 120").open_fields("f.txt")[:][:, 0], [120, 130])


@pytest.mark.parametrize("scale", [10, 25.4, 1000])
def test_the_advised_scale_puts_cell_centres_on_the_part(scale):
    fine = box("hex8", (10, 3, 3), SIZE)
    centres = fine.xyz[fine.blocks[0].nodes].mean(axis=1)
    table(Path("f.csv"), "x,y,z,T", centres / scale, 100 + centres[:, 0])
    with pytest.raises(romnet.InputError) as refusal:
        study("mean = 120").open_fields("f.csv")
    keys = re.findall(r"source_\w+ = (?:\[.*?\]|[\d.]+)", str(refusal.value))
    fields = study("\n".join(["mean = 120", *keys])).open_fields("f.csv")
    assert_allclose(fields[0], 100 + MESH.xyz[:, 0])


def test_cells_that_share_no_vertices_still_have_neighbours():
    starts = np.mgrid[0:100:20, 0:10:5, 0:10:5].reshape(3, -1).T
    cells = together(*(box("hex8", (1, 1, 1), (20, 5, 5), start) for start in starts))
    nodes = np.vstack([block.nodes for block in cells.blocks])
    cells = replace(cells, blocks=(replace(cells.blocks[0], nodes=nodes),))
    source = vtu(Path("f.vtu"), cells, "Cell", T=100 + cells.xyz[nodes].mean(axis=1).sum(axis=1))
    assert_allclose(study("mean = 120").open_fields(source)[0], 100 + MESH.xyz.sum(axis=1))


@pytest.mark.parametrize("gap", [0.4, -0.4])
def test_a_tie_closes_its_gap_so_that_a_uniform_stress_passes(gap):
    left = box("hex8", (2, 1, 1), (50, 10, 10))
    mesh = together(left, box("hex8", (2, 2, 2), (50 - gap, 10, 10), (50 + gap, 0, 0)))
    cards = "*TIE, NAME=T, POSITION TOLERANCE=0.5\nB, A\n"
    for name, x in ("A", 50), ("B", 50 + gap):
        faces = faces_on(mesh, np.flatnonzero(mesh.xyz[:, 0] == x))
        cards += f"*SURFACE, NAME={name}\n" + "".join(f"{e + 1}, S{s + 1}\n" for e, s in faces)
    bar = study("mean = 120", mesh, cards + DECK)
    for source in bar, "bar.inp":
        assert_allclose(romnet.solve(source).von_mises, 200, rtol=1e-6)
    rough = 120 + np.arange(len(mesh.xyz)) % 7
    assert_allclose(bar.open_fields(table(Path("f.csv"), "x,y,z,T", mesh.xyz, rough))[0], rough)
    kept = study("mean = 120", mesh, cards.replace("T, P", "T, ADJUST=NO, P"))
    assert_allclose(kept.problem.mesh.xyz, mesh.xyz)
    assert_allclose(romnet.solve(kept).von_mises, 200, rtol=1e-6)


def test_the_advice_to_stop_earlier_serves_every_command(capsys):
    study("", cards=DECK + "*STEP\n*FREQUENCY\n3\n*END STEP\n")
    assert run("export bar.inp -o out.inp") == 2
    key = re.search(r"last_step = \d", capsys.readouterr().err)[0]
    Path("deck.toml").write_text(f"deck = 'bar.inp'\n{key}")
    assert run("export deck.toml -o out.inp") == 0
    assert_allclose(romnet.solve("out.inp").von_mises, 200, rtol=1e-6)

"""Each key of a study must mean what docs/study.md says."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from boxes import sector, stacked
from decks import mesh_text
from numpy.testing import assert_allclose
from problems import solve

from romnet.errors import InputError
from romnet.study import Study, schema
from romnet.study.describe import describe
from romnet.study.template import init

PAGE = (Path(__file__).parents[2] / "docs" / "study.md").read_text(encoding="utf-8")
PLATE = Path(__file__).parents[3] / "shared" / "plate"
SYMMETRY = "".join(f"[[boundary]]\nset = {{ {a} = 0 }}\nu{a} = 0\n" for a in "xyz")


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))
def test_every_example_of_the_page_loads(load, example):
    keys = tomllib.loads(example)
    top = "" if {"mesh", "deck"} & set(keys) else 'mesh = "part.inp"'
    problem = load(example, material="density = 8e-9", top=top).problem
    assert len(problem.loads) == len(keys.get("load", []))
    assert len(problem.equations) == len(keys.get("equation", []))
    assert len(problem.materials) == len(keys.get("materials", [1]))


def test_the_page_names_every_key():
    code = " ".join(re.findall(r"`([^`\n]+)`", PAGE))
    models = [m for m in schema.Keys.__subclasses__() if m.__module__ == schema.__name__]
    keys = {key for model in models for key in model.model_fields}
    keys |= {key for model in schema.Axis.__subclasses__() for key in model.model_fields}
    assert keys - set(re.findall(r"\w+", code)) == set()


@pytest.mark.skipif(not PLATE.is_dir(), reason="no shared files")
def test_the_plate():
    study = Study.load(PLATE / "small.toml")
    (steel,) = study.problem.materials
    assert (steel.coldest, steel.hottest, steel.expansion.datum) == (20, 1100, 22)
    assert steel.law.young_modulus(650) == pytest.approx((65100 + 27300) / 2)
    assert_allclose(study.problem.times, np.arange(1, 11) / 10)
    assert (study.random.std, study.training.fields, study.name) == (50, 10000, "small")
    reference = Study.load(PLATE / "reference-small.toml")
    assert len(reference.problem.times) == 17
    with pytest.raises(InputError, match=r"no \[temperature.random\]"):
        reference.sample(1)


@pytest.mark.parametrize(
    "pull",
    [
        'set = "top"\npressure = -300',
        'set = "TIP"\ntraction = [0, 0, 300]',
        "set = { point = [9, 9, 4], normal = [0, 0, 2] }\npressure = -300",
        'set = [{ box = [[2, 2, 5], [-1, -1, 3.9]] }, "top"]\npressure = -300',
    ],
)
def test_a_pulled_bar_hardens_linearly(load, pull):
    law = 'yield_stress = 200\nhardening = { law = "linear", modulus = 1e4 }\nfailure_strain = 0.1'
    results = solve(load(f"{SYMMETRY}[[load]]\n{pull}", law).problem)
    assert_allclose(results.damage, 0.1, rtol=1e-3)
    assert results.displacement[..., 2].max() == pytest.approx(4 * (0.01 + 300 / 2e5), rel=1e-3)


@pytest.mark.parametrize(
    ("keys", "strain"),
    [
        ("", 2e-5 * 400),
        ("expansion_datum = 0", 2e-5 * 500 - 1.2e-5 * 100),
        ('expansion_kind = "instantaneous"', 1.6e-5 * 400),
        ('expansion_kind = "elongation"', 0.8e-5),
    ],
)
def test_free_expansion_of_each_kind(load, folder, keys, strain):
    (folder / "a.csv").write_text("T,Expansion\n1000,3e-5\n0,1e-5\n")
    study = load(f"{SYMMETRY}[temperature]\ninitial = 100\nmean = 500", f'table = "a.csv"\n{keys}')
    assert_allclose(
        solve(study.problem).displacement[0], strain * study.problem.mesh.xyz, atol=1e-7
    )


def test_gravity_rotation_and_forces_reach_the_supports(load):
    loads = """[[load]]
    gravity = [0, -1e4, 0]
    [[load]]
    set = "upper"
    rotation = { axis = [3, 0, 0], origin = [0, 0.5, -7], rpm = 6000 }
    [[load]]
    set = { z = 4, x = 1 }
    force = [0.1, 0, 0]
    [[boundary]]
    set = "root"
    ux = 0
    uy = 0
    uz = 0"""
    reaction = solve(load(loads, "density = 8e-6").problem, steps=True).step_reaction[0, -1].sum(0)
    assert_allclose(-reaction, [0.3, -0.32, 1.6e-5 * 10 * (200 * np.pi) ** 2], rtol=1e-3)


def test_an_equation_spreads_one_force_over_a_plane_end(load):
    text = """[[equation]]
    terms = [{ set = "tip", uz = 1 }, { set = { point = [0, 0, 4] }, uz = -1 }]
    [[load]]
    set = { point = [1, 1, 4] }
    force = [0, 0, 50]"""
    assert_allclose(solve(load(SYMMETRY + text).problem).von_mises, 50, rtol=1e-4)


def test_tied_cubes_carry_a_uniform_stress(load, folder):
    mesh, nodes, faces = stacked(("hex8", (1, 1, 1)), ("hex8", (2, 2, 1)))
    (folder / "part.inp").write_text(mesh_text(mesh, "C3D8", a=nodes, b=mesh.nodes_of_faces(faces)))
    text = '[[tie]]\nset = "a"\nto = "b"\n[[load]]\nset = { z = 2 }\npressure = 7'
    assert_allclose(solve(load(SYMMETRY + text).problem).von_mises, 7, rtol=1e-4)


def test_a_cyclic_sector_pushed_out_moves_radially(load, folder):
    mesh, last, first = sector("hex8", (2, 2, 1), 30)
    radius = np.hypot(*mesh.xyz.T[:2])
    bore = np.isclose(radius, 1) & ~np.isin(np.arange(len(radius)), last)
    (folder / "part.inp").write_text(mesh_text(mesh, "C3D8", a=last, b=first, bore=bore))
    text = """[[cyclic]]
    set = "a"
    to = "b"
    axis = [0, 0, 1]
    [[boundary]]
    set = "bore"
    cylinder = { axis = [0, 0, 1] }
    radial = 0.001
    tangential = 0.002
    axial = 0"""
    u = solve(load(text).problem).displacement[0]
    turned = (u[:, 0] + 1j * u[:, 1]) * radius / (mesh.xyz[:, 0] + 1j * mesh.xyz[:, 1])
    assert_allclose(turned.imag, 0.002 * radius, rtol=1e-4)  # a rigid turn
    assert_allclose(turned.real[np.isclose(radius, 1)], 0.001, rtol=1e-4)


def test_a_local_frame_is_made_orthonormal(load):
    text = "[[boundary]]\nset = 'tip'\nframe = { x = [1, 1, 0], y = [0, 5, 0] }\nuy = 0\nuz = 0"
    y, z = load(text).problem.supports
    assert_allclose(
        [y.directions[0] * 2**0.5, z.directions[0]], [[-1, 1, 0], [0, 0, 1]], atol=1e-15
    )


def test_flow_curves_with_their_own_strains_share_a_grid(load):
    (steel,) = load("", 'hardening = { law = "tabulated", table = "flow.csv" }').problem.materials
    assert_allclose(steel.law.hardening_table.strains, [0, 0.1, 0.2])
    assert_allclose(steel.law.hardening_table.hardening, [[0, 100, 100], [0, 50, 100]])
    assert (steel.law.yield_stress(550), steel.coldest, steel.hottest) == (175, 0, 1100)


def test_a_column_with_gaps_is_interpolated_and_narrows_the_range(load, folder):
    (folder / "a.csv").write_text("T,s0,s1\n0,300,400\n100,,350\n200,100,300\n300,50,\n")
    law = 'hardening = { law = "tabulated", plastic_strain = [0, 0.1], stress = ["s0", "s1"] }'
    (steel,) = load("", f'table = "a.csv"\n{law}').problem.materials
    assert_allclose(steel.law.hardening_table.hardening[:3, 1], [100, 150, 200])
    assert steel.hottest == 200


def test_cycles_repeat_and_the_default_grid_holds_every_corner(load):
    text = """[amplitudes.a]
    points = [[0.3, 1], [1, -1], [1.4, 1]]
    cycle_start = 0.3
    cycles = 3
    [[load]]
    set = "top"
    pressure = 1
    amplitude = 'a'"""
    problem = load(text).problem
    assert_allclose(problem.times[1::2], [0.3, 1, 1.4, 2.1, 2.5, 3.2, 3.6])
    assert_allclose(problem.loads[0].amplitude(problem.times[1::2]), [1, -1, 1, -1, 1, -1, 1])


def test_a_transient_passes_through_its_frames(load):
    text = '[temperature]\ninitial = 20\ntimes = [2, 5]\nmean = ["hot.npy", 50]\n[time]\nsteps = 5'
    problem = load(SYMMETRY + text, "expansion = 1e-5").problem
    heating, z = problem.heating, problem.mesh.xyz[:, 2]
    assert_allclose(heating.mean, [100 + 100 * z, 50 + 0 * z])
    assert_allclose(
        [a([1, 2, 3.5, 5]) for a in heating.amplitudes], [[0.5, 1, 0.5, 0], [0, 0, 0.5, 1]]
    )
    assert_allclose(solve(problem).displacement[0], 3e-4 * problem.mesh.xyz, atol=1e-8)


def test_a_kelvin_file_shifts_the_mean_but_not_the_deviation(load, folder):
    rows = "".join(f"{node},400\n" for node in load().problem.mesh.node_ids)
    (folder / "k.csv").write_text(f"node,temperature [K]\n{rows}")
    random = "random = { std = 'k.csv', correlation_length = 1 }"
    study = load(f"[temperature]\ninitial = 20\nmean = 'k.csv'\n{random}")
    assert_allclose(study.problem.heating.mean, 126.85)
    assert_allclose(study.random.std, 400)


def test_samples_follow_the_seed_and_stop_at_the_melting_point(load):
    random = "random = { std = 50, correlation_length = 2, modes = 5, melting_point = 620 }"
    study = load(f"[temperature]\ninitial = 20\nmean = 600\n{random}")
    fields = study.sample(20, seed=1)
    assert fields.shape == (20, 32) and fields.max() == 620
    assert (study.sample(3, seed=1) == fields[:3]).all()
    assert (study.sample(3) != fields[:3]).any()


def test_a_study_adds_to_a_deck(load, folder):
    bare = Study.load(folder / "blade.inp")
    assert (
        bare.problem.heating.mean.max() == 500 and bare.problem.materials[0].failure_strain is None
    )
    assert Study.load(folder / "blade.inp", last_step=1).problem.times[-1] == 1
    text = "[materials.ALLOY]\nfailure_strain = 0.2\n[temperature]\nstep = 1"
    problem = load(text, top='deck = "blade.inp"\nintegration = "reduced"').problem
    assert problem.heating.mean.max() == 300 and problem.materials[0].failure_strain == 0.2
    assert problem.mesh.blocks[0].integration == "reduced"


def test_describe(load, folder):
    load("[temperature]\ninitial = 20\nmean = 'hot.npy'", "table = 'steel.csv'")
    study = json.loads(json.dumps(describe(folder / "study.toml"), allow_nan=False))
    assert study["temperature"]["mean"] == [100, 500]
    assert study["materials"]["steel"]["laws"] == ["elasticity", "expansion", "yield"]
    deck = folder / "blade.inp"
    deck.write_text(deck.read_text().replace("*STEP", "*STEP, NLGEOM", 1))
    facts = describe(deck)
    assert (facts["nodes"], facts["elements"], facts["volume"]) == (32, 2, pytest.approx(4))
    assert (facts["node_sets"]["tip"], facts["surfaces"]) == (8, {"top": 1})
    assert "NLGEOM" in facts["unsupported_keywords"][0]


@pytest.mark.parametrize(("source", "key"), [("part.inp", "mesh"), ("blade.inp", "deck")])
def test_init_writes_a_study_that_loads_with_or_without_its_comments(folder, source, key):
    (folder / "sub").mkdir()
    path = init(folder / source, folder / "sub" / "new.toml")
    text = path.read_text(encoding="utf-8")
    assert tomllib.loads(text)[key] == f"../{source}" and '"tip": 8 nodes' in text
    assert Study.load(path).random is None
    path.write_text(re.sub(r"(?m)^# (?=\[|(?!table)\w+ = )", "", text), encoding="utf-8")
    assert Study.load(path).problem.materials[0].failure_strain == 0.4
    edited = path.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        init(folder / source, path)
    assert path.read_bytes() == edited


def test_init_keeps_names_as_text(folder):
    name = "{a} 'b' = [c] # é.inp"
    (folder / "part.inp").rename(folder / name)
    assert tomllib.loads(init(folder / name).read_text(encoding="utf-8"))["mesh"] == name


def test_a_short_correlation_length_gets_the_modes_that_it_needs(tiny_study, tmp_path):
    text = tiny_study.read_text().replace("length = 15.0", "length = 0.3")
    for name in "bar.vtu", "steel.csv":
        text = text.replace(name, tiny_study.with_name(name).as_posix())
    (tmp_path / "fixed.toml").write_text(text.replace("modes = 20", "modes = 150"))
    (tmp_path / "free.toml").write_text(text.replace("modes = 20", ""))

    with pytest.warns(UserWarning, match="smoother"):
        Study.load(tmp_path / "fixed.toml").sample(1)
    assert Study.load(tmp_path / "free.toml").sampler.captured >= 0.8


@pytest.mark.parametrize("gap", [0.01, -0.01])
def test_a_tie_across_a_gap_passes_a_uniform_stress(load, folder, gap):
    mesh, nodes, _ = stacked(("hex8", (1, 1, 1)), ("hex8", (2, 2, 1)), gap)
    z = mesh.xyz[:, 2]
    sets = {"upper": np.isin(np.arange(len(z)), nodes), "lower": z == 1, "tip": z == z.max()}
    (folder / "two.inp").write_text(mesh_text(mesh, "C3D8", **sets))
    planes = "".join(f"[[boundary]]\nset = {{ {a} = 0.0 }}\nu{a} = 0.0\n" for a in "xyz")
    joined = '[[tie]]\nset = "upper"\nto = "lower"\n[[load]]\nset = "tip"\npressure = -210.0\n'
    flow = 'yield_stress = 200.0\nhardening = { law = "linear", modulus = 1000.0 }'

    found = solve(load(planes + joined, flow, 'mesh = "two.inp"').problem)

    assert_allclose(found.plastic_strain, 0.01, rtol=1e-4)

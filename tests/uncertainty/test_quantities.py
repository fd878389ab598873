from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romnet
from romnet.solid.structure import Structure
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.uncertainty.measures import define


@pytest.fixture(scope="module")
def bar(tiny_study):
    """The bar with named sets, and results in which the damage and ux are both x."""
    study = romnet.Study.load(tiny_study)
    mesh, results = study.problem.mesh, romnet.solve(study)
    centres = mesh.xyz[mesh.blocks[0].nodes].mean(axis=1)
    mesh = replace(
        mesh,
        element_sets={"Left": np.flatnonzero(centres[:, 0] < 3)},
        node_sets={"root": np.flatnonzero(mesh.xyz[:, 0] == 0)},
    )
    motion = mesh.xyz[None] * [1, 0, 0]
    results = replace(results, damage=results.point_xyz.T[:1], displacement=motion)
    return Structure(replace(study.problem, mesh=mesh)), results


def test_statistics_over_zones(bar, tmp_path):
    (tmp_path / "q.toml").write_text("""
        max_damage = { limit = 2 }
        left = { zone = "left" }
        root = { zone = "root", limit = 0.5 }
        centre = { statistic = "mean", zone = { box = [[9, 0, 0], [12, 4, 1]] } }
        end = { statistic = "volume_above", threshold = 10.5 }
        reach = { of = "displacement", zone = "Left" }
        shift = { of = "ux", statistic = "mean", zone = { x = 9.0 } }
    """)
    structure, results = bar
    quantities = define(tmp_path / "q.toml", structure, "damage")
    inset = 0.75 * (1 - 3**-0.5) / 2  # of a Gauss point from its element's face
    expected = [12 - inset, 3 - inset, 0.75 - inset, 10.5, 1.5 * 4, 3, 9]
    assert_allclose([quantity(results)[0] for quantity in quantities], expected, rtol=1e-3)
    assert [quantity.limit for quantity in quantities[:3]] == [2, None, 0.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "defines no quantity"),
        ("[a]\nlimit = 0,5", "not valid TOML.*line 2"),
        ("limit = 1", "limit = 1 is no quantity"),
        ("[a]\nlimt = 1", "a.limt = 1 is an unknown key. Did you mean 'limit'"),
        ("[a]\nzone = { boxx = 1 }", "unknown key. Did you mean 'box'"),
        ("[a]\nlimit = nan", "a.limit = nan is not valid"),
        ("[a]\nof = 'stress'", "a.of.*'von_mises'"),
        ("[a]\nzone = 'lfet'", "not a set of the mesh. Did you mean 'Left'"),
        ("[a]\nzone = { x = 99 }", "holds no node"),
        ("[a]\nthreshold = 1", "volume_above"),
        ("[a]\nfunction = 'print'", "a.function.*not valid"),
        ("[max_damage]\nzone = 'Left'", "built in"),
        ("[fields]", "Rename"),
    ],
)
def test_mistakes_are_named(bar, tmp_path, text, message):
    (tmp_path / "q.toml").write_text(text)
    with pytest.raises(romnet.InputError, match=rf"q\.toml.*{message}"):
        define(tmp_path / "q.toml", bar[0], "damage")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda r: r.damage.max(), r"shape \(\)"),
        (lambda r: r.damage[:, 0] * np.nan, "NaN"),
        (lambda r: r.dammage, "dammage"),
    ],
)
def test_a_bad_function_is_named(bar, function, message):
    with pytest.raises(romnet.InputError, match=f"'mine'.*{message}"):
        define({"mine": function}, bar[0], "damage")[1](bar[1])


def test_without_a_failure_strain_the_peak_is_of_the_plastic_strain(bar):
    (steel,) = bar[0].given.materials
    bare = replace(bar[0].given, materials=(replace(steel, failure_strain=None),))
    physics = Thermoplasticity(bare)

    (peak,) = define(None, physics.structure, physics.quantity.name)

    assert (peak.name, peak.limit) == ("max_plastic_strain", None)
    with pytest.raises(romnet.InputError, match="needs a failure strain"):
        define({"a": {}}, physics.structure, physics.quantity.name)

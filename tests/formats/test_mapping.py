"""Temperatures from other meshes and clouds stay on their own side of every wall."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from boxes import box, together
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from romnet.errors import InputError
from romnet.fem.corners import corner_nodes, from_corners
from romnet.fem.mapping.cloud_hosts import element_centres as centres
from romnet.fem.mesh import Block
from romnet.formats.fields.onto_nodes import Mapper
from romnet.formats.fields.source import Source

TURN = Rotation.from_rotvec([0.3, -0.5, 0.4]).as_matrix()


def mapped(mesh, points, values, solids=None):
    values = np.array([values], float)
    source = Source(values.shape, values.__getitem__, points=points, solids=lambda: solids)
    return Mapper(mesh, ())(source)(values)[0]


def linear(xyz):
    return 600 + xyz @ [1.0, -2.0, 3.0]


def walls(mesh):
    return mesh.xyz[mesh.nodes_of_faces(mesh.skin)]


def turned(xyz):
    return xyz @ TURN


def bent(xyz):
    """x runs round the y axis, and z = 0 lies at the radius 10."""
    ring = (10 + xyz[:, 2]) * np.exp(1j * xyz[:, 0] / 10)
    return np.c_[ring.imag, xyz[:, 1], ring.real]


def height(xyz):
    return np.hypot(xyz[:, 0], xyz[:, 2]) - 10


SAMPLINGS = pytest.mark.parametrize("sample", [lambda mesh: mesh.xyz, centres, walls])


@SAMPLINGS
@pytest.mark.parametrize("cells", [(3, 3, 2), (13, 11, 5)])
@pytest.mark.parametrize("gap", [0.5, 0.01])
def test_no_value_crosses_a_gap(sample, cells, gap):
    def pair(kind, cells):
        return [box(kind, cells, (20, 20, 2), (0, 0, z), turned) for z in (0, 2 + gap)]

    def field(hot, cold):
        return np.r_[linear(hot) + 500, linear(cold)]

    part, clouds = pair("tet10", (5, 5, 2)), [sample(body) for body in pair("hex8", cells)]
    found = mapped(together(*part), np.vstack(clouds), field(*clouds))
    assert_allclose(found, field(*(body.xyz for body in part)), atol=0.01)


@SAMPLINGS
@pytest.mark.parametrize("gap", [0.3, 0.03])
def test_no_value_crosses_a_gap_that_flat_faces_cut_into(sample, gap):
    def pair(cells):
        return [box("hex8", cells, (15, 10, 2), (0, 0, z), bent) for z in (0, 2 + gap)]

    part, clouds = together(*pair((6, 3, 2))), [sample(body) for body in pair((17, 7, 4))]
    found = mapped(part, np.vstack(clouds), np.repeat([800, 300], len(clouds[0])))
    assert_allclose(found, np.repeat([800, 300], len(found) // 2), atol=0.01)


@pytest.mark.parametrize("cells", [(7, 7, 3), (6, 5, 3)])
@pytest.mark.parametrize("as_mesh", [False, True])
def test_touching_bodies_keep_their_own_temperatures(cells, as_mesh):
    part = [box("hex20", (3, 3, 1), (20, 20, 4), (0, 0, z)) for z in (0, 4)]
    hot, cold = box("hex8", (7, 7, 3), (20, 20, 4)), box("hex8", cells, (20, 20, 4), (0, 0, 4))
    source, values = together(hot, cold), np.r_[linear(hot.xyz) + 500, linear(cold.xyz)]
    found = mapped(together(*part), source.xyz, values, source if as_mesh else None)
    assert_allclose(found, np.r_[linear(part[0].xyz) + 500, linear(part[1].xyz)], atol=0.01)


@pytest.mark.parametrize("cells", [(10, 3, 3), (50, 9, 8)])
def test_no_value_crosses_a_slot_full_of_cooling_air(cells):
    def slotted(xyz):
        return np.c_[xyz[:, :2], np.interp(xyz[:, 2], [0, 2, 3, 5], [0, 2, 2.1, 4.1])]

    def metal(xyz):
        return 500 + np.sign(xyz[:, 2] - 2.05) * 10 * np.maximum(xyz[:, 0] - 4, 0)

    whole = box("hex8", (20, 4, 5), (40, 8, 5), warp=slotted)
    (block,), (x, _, z) = whole.blocks, centres(whole).T
    kept = (x < 4) | (abs(z - 2.05) > 0.05)
    part = replace(whole, blocks=(Block("hex8", block.ids[kept], block.nodes[kept]),))
    legs = np.vstack([centres(box("hex8", cells, (40, 8, 2), (0, 0, z))) for z in (0, 2.1)])
    air = centres(box("hex8", (30, 6, 3), (36, 8, 0.1), (4, 0, 2)))
    found = mapped(part, np.r_[legs, air], np.r_[metal(legs), np.full(len(air), 20)])
    away = part.xyz[:, 0] > 16
    assert_allclose(found[away], metal(part.xyz[away]), atol=0.01)


def wall_in_gas(cells, warp):
    """A wall from z = 0 to 2, with boundary layers of gas on both sides."""
    layers = 0.004 * np.cumsum(1.6 ** np.arange(12))
    levels = np.r_[-layers[::-1], np.linspace(0, 2, 7), 2 + layers]

    def graded(xyz):
        return warp(np.c_[xyz[:, :2], levels[np.rint(xyz[:, 2]).astype(int)]])

    return box("hex8", (*cells, 30), (15, 10, 30), warp=graded)


def with_gas(z):
    return 500 + 50 * z.clip(0, 2) + 400 * np.tanh((z - z.clip(0, 2)) / 0.01)


@pytest.mark.parametrize("kind", ["hex8", "tet10"])
@pytest.mark.parametrize("cells", [(13, 7), (41, 13)])
@pytest.mark.parametrize("form", ["centres", "nodes", "mesh"])
@pytest.mark.parametrize("warp", [turned, bent])
def test_the_gas_beside_a_wall_is_left_out(kind, cells, form, warp):
    part, source = box(kind, (7, 4, 2), (15, 10, 2), warp=warp), wall_in_gas(cells, warp)
    sample = centres if form == "centres" else lambda mesh: mesh.xyz
    values = with_gas(sample(wall_in_gas(cells, np.array))[:, 2])
    found = mapped(part, sample(source), values, source if form == "mesh" else None)
    expected = with_gas(box(kind, (7, 4, 2), (15, 10, 2)).xyz[:, 2])
    assert_allclose(found, expected, atol=0.01 if warp is turned else 2)


def test_gas_within_the_rounding_of_coordinates_is_left_out():
    part = box("hex8", (3, 3, 2), (15, 10, 2), (500, 0, 0))
    metal = centres(box("hex8", (9, 7, 4), (15, 10, 2), (500, 0, 0)))
    gas = np.vstack([metal[::4] * [1, 1, 0] - [0, 0, z] for z in (0.002, 0.02, 0.2)])
    found = mapped(part, np.r_[metal, gas], np.r_[linear(metal), linear(gas) + 200])
    assert_allclose(found, linear(part.xyz), atol=0.01)


@pytest.mark.parametrize("as_mesh", [False, True])
def test_the_nodes_of_the_fluid_alone_give_the_walls_but_its_cell_centres_do_not(as_mesh):
    def fluid(warp):
        steps = np.array([-3, -1, -0.1, -0.02])
        levels = np.r_[steps, np.linspace(0, 8, 10), 8 - steps[::-1]]
        mesh = box("hex8", (17,) * 3, (17,) * 3, warp=lambda a: levels[np.rint(a).astype(int)])
        (block,), kept = mesh.blocks, (abs(centres(mesh) - 4) > 4).any(axis=1)
        used, nodes = np.unique(block.nodes[kept], return_inverse=True)
        block = Block("hex8", block.ids[kept], nodes.reshape(-1, 8))
        return replace(mesh, node_ids=used, xyz=warp(mesh.xyz[used]), blocks=(block,))

    part, source = box("hex8", (4, 4, 4), (8, 8, 8), warp=turned), fluid(turned)
    gas = (abs(fluid(np.array).xyz - 4) > 4.001).any(axis=1)
    found = mapped(part, source.xyz, linear(source.xyz) + 400 * gas, source if as_mesh else None)
    assert_allclose(found, linear(part.xyz), atol=0.01)
    with pytest.raises(InputError, match="out of its reach"):
        mapped(part, centres(source), linear(centres(source)))


@pytest.mark.parametrize("layers", [20, 300])
@pytest.mark.parametrize("sample", [lambda mesh: mesh.xyz, centres])
@pytest.mark.parametrize("warp", [turned, bent])
def test_flat_cells_map(layers, sample, warp):
    def field(xyz):
        return 600 + 3 * xyz[:, 0] + 200 * xyz[:, 2] ** 2

    part, source = box("hex20", (5, 4, 2), (15, 10, 1)), box("hex8", (13, 7, layers), (15, 10, 1))
    warped, points = replace(part, xyz=warp(part.xyz)), warp(sample(source))
    assert_allclose(mapped(warped, points, linear(points)), linear(warped.xyz), atol=0.01)
    # Past the last cell centres a line leaves the bent wall by 0.06, at 400 degrees a unit.
    errors = np.abs(mapped(warped, points, field(sample(source))) - field(part.xyz))
    assert errors.max() < (0.5 if warp is turned else 24) and np.median(errors) < 1


def test_a_thin_curved_wall_keeps_its_hot_and_its_cold_side():
    part = box("hex20", (9, 6, 1), (15, 10, 0.3), warp=bent)
    points = box("hex8", (7, 5, 1), (15, 10, 0.3), warp=bent).xyz
    found = mapped(part, points, 400 + 1000 * height(points))
    assert_allclose(found, 400 + 1000 * height(part.xyz), atol=3)


@pytest.mark.parametrize("cells", [(4, 2, 2), (4, 2, 1), (4, 1, 1), (9, 7, 8)])
def test_cell_centres_reach_the_walls(cells):
    part, points = (
        box("tet10", (8, 3, 3), (100, 10, 10)),
        centres(box("hex8", cells, (100, 10, 10))),
    )
    slope = np.array([1.0, -2.0, 3.0]) * (np.array(cells) > 1)
    assert_allclose(mapped(part, points, points @ slope), part.xyz @ slope, atol=1e-6)


@pytest.mark.parametrize("as_mesh", [False, True])
def test_mid_side_nodes_get_their_own_values(as_mesh):
    part, source = box("hex20", (2, 2, 1)), box("hex20", (5, 4, 3))
    found = mapped(part, source.xyz, 400 * source.xyz[:, 2] ** 2, source if as_mesh else None)
    assert_allclose(found, 400 * part.xyz[:, 2] ** 2, atol=0.05)


@pytest.mark.parametrize("form", ["numbers", "points", "mesh"])
def test_values_at_the_corners_alone_are_linear_along_the_edges(form):
    part, source = (box(kind, (3, 2, 3), (15, 10, 2), warp=bent) for kind in ("tet10", "tet4"))
    corners, field = corner_nodes(part), 400 * height(part.xyz) ** 2
    where = {"node_ids": part.node_ids[corners]} if form == "numbers" else {"points": source.xyz}
    values, solids = field[None, corners], source if form == "mesh" else None
    given = Source(values.shape, values.__getitem__, solids=lambda: solids, **where)
    assert_allclose(Mapper(part, ())(given)(values)[0], from_corners(part) @ field, atol=0.01)


def test_a_body_or_a_depth_without_points_is_refused():
    part = together(*(box("hex8", (5, 5, 2), (20, 20, 2), (0, 0, z)) for z in (0, 2.1)))
    for size in (2, 3):
        points = centres(box("hex8", (9, 9, 40), (20, 20, size)))
        with pytest.raises(InputError, match="out of its reach"):
            mapped(part, points, linear(points))


@pytest.mark.parametrize("sample", [lambda mesh: mesh.xyz, centres])
@pytest.mark.parametrize(
    ("scale", "shift"),
    [(1000, [0, 0, 0]), (1e-3, [0, 0, 0]), (25.4, [-100, 7.5, 0]), (1, [0, 30, 0])],
)
def test_the_refusal_gives_the_scale_and_the_shift_to_write(sample, scale, shift):
    part = box("tet4", (3, 4, 3), (30, 40, 20), (5, 0, 0))
    points = (sample(box("hex8", (8, 9, 7), (30, 40, 20), (5, 0, 0))) - shift) / scale
    with pytest.raises(InputError, match="unit of length") as refusal:
        mapped(part, points, linear(points))
    lines = re.findall(r"temperature\.source_\w+ = (?:\[.*?\]|\S+)", str(refusal.value))
    keys = tomllib.loads("\n".join(lines))["temperature"]
    assert_allclose(keys.get("source_scale", 1), scale)
    assert_allclose(keys.get("source_shift", [0, 0, 0]), shift, atol=1e-4)

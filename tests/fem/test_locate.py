import numpy as np
import pytest
from boxes import KINDS, box, sector, together
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from romnet.fem.locate import interpolation, locate, nearest_on_faces
from romnet.fem.mapping.voxels import grid_operator


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.sampled_from(KINDS), st.integers(0, 999), st.floats(-4, 4))
def test_points_are_found_where_they_were_put_in_curved_elements(kind, seed, exponent):
    mesh, _, _ = sector(kind, (2, 3, 2), 90, twist=10)
    mesh.xyz[:] = (mesh.xyz + 100) * 10**exponent
    (block,), random = mesh.blocks, np.random.default_rng(seed)
    mix = random.dirichlet(np.full(block.shape.corners, 0.3), len(block.ids))
    weights = block.shape.values(mix @ block.shape.linear.reference)
    values = np.c_[mesh.xyz, random.normal(size=len(mesh.xyz))]
    expected = (weights[:, None] @ values[block.nodes])[:, 0]
    found = interpolation(mesh, locate(mesh, expected[:, :3])) @ values
    assert_allclose(found[:, :3], expected[:, :3], rtol=1e-7)
    assert_allclose(found[:, 3], expected[:, 3], atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_nearest_place_on_a_box_is_the_clipped_point(kind):
    mesh = box(kind, (3, 2, 5))
    points = np.random.default_rng(0).uniform(-0.5, 1.5, (300, 3))
    outside = (points != points.clip(0, 1)).any(axis=1)
    assert_allclose(locate(mesh, points).elements < 0, outside)
    places = nearest_on_faces(mesh, mesh.skin, points[outside], 1.0)
    assert_allclose(interpolation(mesh, places) @ mesh.xyz, points[outside].clip(0, 1), atol=1e-6)


def test_the_grid_of_the_plate_is_the_papers():
    assert grid_operator(box("hex8", (1, 1, 1), (34, 76, 6)))[1] == (17, 38, 4)


def test_the_grid_follows_the_shape_functions_and_is_zero_outside():
    mesh = together(box("tet10", (2, 2, 2)), box("hex20", (1, 1, 1), origin=(2, 0, 0)), unused=1)
    operator, shape = grid_operator(mesh, (10, 4, 5))
    image = (operator @ (1 + mesh.xyz[:, 0] * mesh.xyz[:, 2] + mesh.xyz[:, 1] ** 2)).reshape(shape)
    x, y, z = np.mgrid[0:3:10j, 0:1:4j, 0:1:5j]
    assert_allclose(image, (1 + x * z + y**2) * (np.abs(x - 1.5) > 0.4), atol=1e-9)

import numpy as np
import pytest
from boxes import KINDS, box, faces_on, sector, stacked, together
from numpy.testing import assert_allclose

from romnet.errors import InputError
from romnet.fem.mesh import Block, Mesh
from romnet.fem.ties import cyclic, tie, without_gaps

ORIGIN, Z = np.zeros(3), np.eye(3)[2]


def misfit(equations, displacement):
    terms = np.vecdot(equations.vectors, displacement[equations.nodes])
    return np.abs(np.bincount(equations.rows, terms)).max()


def dependents(equations):
    return np.unique(equations.nodes[np.unique(equations.rows, return_index=True)[1]])


@pytest.mark.parametrize("gap", [0, 0.02, -0.02])
@pytest.mark.parametrize("kind", KINDS)
def test_a_tie_admits_any_linear_motion_but_no_slip(kind, gap):
    mesh, nodes, faces = stacked((kind, (3, 2, 2)), ("tet10", (4, 5, 1)), gap)
    equations = tie(mesh, "tie", nodes, faces)
    assert_allclose(dependents(equations), nodes)
    xyz = without_gaps(mesh, [equations]).xyz
    assert_allclose(xyz[nodes, 2], 1)
    assert misfit(equations, xyz @ np.random.default_rng(0).normal(size=(3, 3)) + 1) < 1e-9
    slip = np.zeros_like(mesh.xyz)
    slip[nodes, 0] = 1
    assert misfit(equations, slip) == pytest.approx(1)


def test_overhanging_nodes_stay_free_and_shared_ones_are_left_alone():
    mesh = together(box("hex8", (1, 1, 1)), box("hex8", (8, 1, 1), (2, 1, 1), (0, 0, 1)))
    level = np.flatnonzero(mesh.xyz[:, 2] == 1)
    equations = tie(mesh, "tie", level, faces_on(mesh, level[:4]))
    assert_allclose(dependents(equations), level[4:][mesh.xyz[level[4:], 0] <= 1])


@pytest.mark.parametrize("tolerance", [None, 0.5])
@pytest.mark.parametrize("kind", KINDS)
def test_a_flanges_free_face_is_not_glued_whatever_the_tolerance(kind, tolerance):
    post = box(kind, (1, 1, 1))
    mesh = together(post, box("hex8", (30, 3, 1), (1.5, 1.5, 1), (0, 0, 1.02)))
    seam = np.flatnonzero(mesh.xyz[:, 2] == 1.02)
    top = faces_on(mesh, np.flatnonzero(post.xyz[:, 2] == 1))
    equations = tie(mesh, "tie", seam, top, tolerance)
    assert_allclose(dependents(equations), seam[mesh.xyz[seam, :2].max(axis=1) < 1 + 1e-9])


def test_two_meshes_of_a_round_outline_are_tied_up_to_the_rim():
    coarse, fine = sector("hex8", (1, 3, 1), 45)[0], sector("hex8", (2, 5, 1), 45)[0]
    fine.xyz[:, 2] += 1
    mesh = together(coarse, fine)
    seam = len(coarse.xyz) + np.flatnonzero(fine.xyz[:, 2] == 1)
    top = faces_on(mesh, np.flatnonzero(coarse.xyz[:, 2] == 1))
    assert_allclose(dependents(tie(mesh, "tie", seam, top)), seam)


def test_nodes_off_a_ridge_of_the_other_side_are_tied():
    cube = box("hex8", (1, 1, 1))
    mesh = together(cube, box("hex8", (1, 1, 1), origin=(1.2, 0, 1.2)))
    sides = np.concatenate([faces_on(mesh, np.flatnonzero(cube.xyz[:, i] == 1)) for i in (0, 2)])
    mesh.xyz[[8, 10], 1] = 0.3, 0.7
    assert_allclose(dependents(tie(mesh, "tie", np.array([8, 10]), sides, 0.3)), [8, 10])


def test_a_larger_tolerance_is_not_advised_for_a_side_that_lies_elsewhere():
    mesh = together(box("hex8", (1, 1, 1)), box("hex8", (1, 1, 1), origin=(1.2, 0, 1)))
    level = np.flatnonzero(mesh.xyz[:, 2] == 1)
    with pytest.raises(InputError, match=r"none lies over the other side\. Check both sides\.$"):
        tie(mesh, "tie", level[4:], faces_on(mesh, level[:4]), 5.0)


def test_a_wide_gap_needs_a_tolerance():
    mesh, nodes, faces = stacked(("hex8", (2, 2, 2)), ("hex8", (3, 3, 3)), gap=0.1)
    with pytest.raises(InputError, match=r"joint: the tie catches no node; the nearest is 0\.1 "):
        tie(mesh, "joint", nodes, faces)
    mesh.xyz[nodes[:4], 2] = 1
    with pytest.raises(InputError, match="12 nodes face the other side across a gap"):
        tie(mesh, "joint", nodes, faces)
    assert len(dependents(tie(mesh, "joint", nodes, faces, 0.01))) == 4
    assert len(dependents(tie(mesh, "joint", nodes, faces, 0.1))) == 16


@pytest.mark.parametrize("matching", [True, False])
@pytest.mark.parametrize(("degrees", "twist"), [(30, 0), (180, 0), (7, 0), (15, 20)])
@pytest.mark.parametrize("kind", ["hex8", "tet10"])
def test_cyclic_symmetry_admits_axisymmetric_motion_only(kind, degrees, twist, matching):
    mesh, last, first = sector(kind, (3, 6, 4), degrees, matching=matching, twist=twist)
    swelling = mesh.xyz * [1, 1, 3] + np.cross(Z, mesh.xyz) + Z
    for nodes, other in [(last, first), (first, last)]:
        equations = cyclic(mesh, "cut", nodes, other, ORIGIN, 2 * Z)
        assert_allclose(dependents(equations), nodes)
        assert misfit(equations, swelling) < 1e-8
        assert misfit(equations, np.ones_like(mesh.xyz)) > 0.1


def test_nodes_on_the_axis_move_along_it_only():
    xyz = np.array([[x, y, z] for z in (0, 1.0) for x, y in [(0, 0), (1, 0), (0, 1)]])
    mesh = Mesh(np.arange(6), xyz, (Block("wedge6", np.array([1]), np.arange(6)[None]),))
    equations = cyclic(mesh, "cut", np.array([0, 2, 3, 5]), np.array([0, 1, 3, 4]), ORIGIN, Z, 4)
    matrix = np.zeros((equations.rows.max() + 1, 6, 3))
    np.add.at(matrix, (equations.rows, equations.nodes), equations.vectors)
    assert len(matrix) == np.linalg.matrix_rank(matrix.reshape(-1, 18)) == 2 * 3 + 2 * 2
    assert misfit(equations, xyz) < 1e-12
    assert misfit(equations, np.outer([1, 0, 0, 0, 0, 0], [1, 1, 0])) > 0.5


def test_a_wrong_count_of_sectors_or_axis_is_refused():
    mesh, last, first = sector("hex8", (3, 3, 3), 30)
    with pytest.raises(InputError, match=r"turned by 36 degrees.*about 30 degrees"):
        cyclic(mesh, "cut", last, first, ORIGIN, Z, sectors=10)
    with pytest.raises(InputError, match="miss the other cut"):
        cyclic(mesh, "cut", last, first, ORIGIN, np.eye(3)[0])

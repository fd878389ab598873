"""Equations, ties and cyclic symmetry, and what the full solver refuses."""

import re
from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box, sector, stacked, together
from numpy.testing import assert_allclose
from problems import (
    X,
    Y,
    Z,
    clamped,
    cube,
    disk,
    error,
    held,
    integrated,
    on,
    problem,
    solve,
    sphere,
    steel,
    symmetric,
    through,
    traction,
    welded,
)
from scipy.spatial import KDTree

from romnet.errors import InputError, SolveError
from romnet.fem.conditions import Equations, NodalForce
from romnet.fem.curve import RAMP
from romnet.fem.ties import cyclic, tie


@pytest.mark.parametrize("kind", ["hex8", "hex20", "tet10"])
def test_a_cyclic_sector_behaves_as_its_whole_disk(kind):
    part, whole = disk(kind, (2, 2, 1), sectors=1), disk(kind, (2, 2, 1), sectors=6)
    found, expected = solve(part), solve(whole)
    nodes = KDTree(whole.mesh.xyz).query(part.mesh.xyz)[1]
    points = KDTree(expected.point_xyz).query(found.point_xyz)[1]
    assert found.plastic_strain.max() > 1e-3
    assert error(found.displacement, expected.displacement[:, nodes]) < 1e-5
    assert error(found.plastic_strain, expected.plastic_strain[:, points]) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_a_tie_between_nested_meshes_carries_a_uniform_stress(kind):
    mesh, nodes, faces = stacked((kind, (1, 1, 1)), (kind, (2, 2, 1)))
    pull, joint = traction(mesh, on(mesh, z=2), 300 * Z), tie(mesh, "a tie", nodes, faces)
    material = steel(yield_stress=200, linear_hardening=1e4)
    found = solve(problem(mesh, material, symmetric(mesh), [pull], equations=(joint,)))
    assert_allclose(found.von_mises, 300, rtol=1e-6)
    assert_allclose(found.displacement[0, on(mesh, z=2), 2], 2 * 1.15e-2, rtol=1e-6)


def steered(force, supported=(0, 1, 2), sign=1):
    """The top of a cube follows, along z only, a node that belongs to no element."""
    mesh = together(box("hex8", (2, 2, 2)), unused=1)
    top, pilot = on(mesh, z=1), np.array([len(mesh.xyz) - 1])
    nodes = np.c_[top, np.repeat(pilot, len(top))][:, ::sign].ravel()
    rows = np.repeat(np.arange(len(top)), 2)
    plane = Equations("a plane", rows, nodes, np.tile([Z, -Z], (len(top), 1)))
    supports = [symmetric(mesh)[axis] for axis in supported]
    load = NodalForce("a force", pilot, force[None], RAMP)
    return problem(mesh, steel(), supports, [load], equations=(plane,))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_node_outside_the_solids_steers_a_face(sign):
    found = solve(steered(100 * Z, sign=sign))
    assert_allclose(found.von_mises, 100)
    assert_allclose(found.displacement[0, -1], 100 / 2e5 * Z)


def test_a_steering_node_holds_nothing_and_takes_no_force_that_it_cannot_pass_on():
    with pytest.raises(InputError, match="slide along z"):
        solve(steered(0 * Z, supported=(0, 1)))
    with pytest.raises(InputError, match=r"Node 28 .* along x"):
        solve(steered(X + Z))


def test_a_rigid_motion_is_refused_by_name():
    mesh = box("hex8", (2, 2, 2))
    with pytest.raises(InputError, match="rigid body: it can slide along y"):
        solve(problem(mesh, steel(), symmetric(mesh)[::2]))
    with pytest.raises(InputError, match="rigid body: it can turn about z"):
        solve(problem(mesh, steel(), clamped(on(mesh, x=0.5, y=0.5))))
    mesh = together(mesh, box("tet10", (1, 1, 1), origin=(3, 3, 3)))
    with pytest.raises(InputError, match="node 28 is free to move"):
        solve(problem(mesh, steel(), symmetric(mesh)))


def test_a_sector_that_can_spin_is_refused_although_its_coordinates_are_rounded():
    mesh, last, first = sector("hex20", (4, 2, 4), 40)
    mesh = replace(mesh, xyz=mesh.xyz.round(5))
    cut = cyclic(mesh, "the cut", last, first, 0 * Z, Z, 9)
    with pytest.raises(InputError, match="turn about z"):
        solve(problem(mesh, steel(), [held(on(mesh, z=0), Z)], heat=100, equations=(cut,)))


@pytest.mark.parametrize("kind", ["hex8", "tet4", "hex20"])
@pytest.mark.parametrize("origin", [(1, 1, 1), (1, 1, 0)], ids=["node", "edge"])
def test_a_body_that_hangs_on_a_node_or_an_edge_is_refused_unless_held(kind, origin):
    mesh = welded(box(kind, (2, 2, 2)), box(kind, (2, 2, 2), origin=origin))
    with pytest.raises(InputError, match="only through a node or an edge"):
        solve(problem(mesh, steel(), symmetric(mesh)[:2] + clamped(on(mesh, x=0)), heat=100))
    supports = [*symmetric(mesh), held(on(mesh, x=2), X, 2e-3), held(on(mesh, y=2), Y, 2e-3)]
    found = solve(problem(mesh, steel(), supports, heat=100))
    assert_allclose(found.displacement[0], 1e-3 * mesh.xyz, atol=1e-12)


@pytest.mark.parametrize("cells", [1, 2, 3, 5])
def test_hourglass_modes_of_a_single_row_of_reduced_elements_are_refused(cells):
    mesh = integrated(box("hex20", (cells, 1, 1)), "reduced")
    supports = [*clamped(on(mesh, x=0, y=0, z=0)), held(on(mesh, x=0), X)]
    supports.append(held(on(mesh, x=0, y=1, z=0), Z))
    with pytest.raises(InputError, match="hourglass"):
        solve(problem(mesh, steel(), supports, heat=100))


def test_a_very_slender_beam_of_reduced_elements_is_not_taken_for_a_mechanism():
    mesh = integrated(box("hex20", (50, 2, 2), (1000, 1, 1)), "reduced")
    tip = traction(mesh, on(mesh, x=1000), 1e-3 * Z)
    found = solve(problem(mesh, steel(poisson_ratio=0), clamped(on(mesh, x=0)), [tip]))
    assert found.displacement[0, -1, 2] == pytest.approx(20, rel=1e-4)


def test_contradictory_supports_are_named():
    mesh = box("hex8", (1, 1, 1))
    supports = [*symmetric(mesh), held(on(mesh, y=1), X, 0.1, name="the lid")]
    with pytest.raises(InputError, match="node 3: a support and the lid"):
        solve(problem(mesh, steel(), supports))


@pytest.mark.parametrize("kind", KINDS)
def test_an_inverted_element_is_named(kind):
    mesh = together(box(kind, (1, 1, 1)), box(kind, (1, 1, 1), size=(-1, 1, 1)))
    with pytest.raises(InputError, match=rf"Element {mesh.blocks[1].ids[0]}\b.* inverted"):
        solve(problem(mesh, steel(), symmetric(mesh)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_load_past_collapse_stops_at_the_limit_load(kind):
    cells = (8, 4, 4) if kind == "hex8" else (3, 2, 2)
    with pytest.raises(SolveError, match="collapse") as caught:
        solve(sphere(kind, cells, 400))
    reached = float(re.search(r"beyond time (\S+)", str(caught.value))[1])
    assert 400 * reached == pytest.approx(332.711, rel=0.03)


def test_a_large_flow_with_little_hardening_is_not_taken_for_collapse():
    material = steel(yield_stress=200, linear_hardening=100)
    found = solve(cube(material, [1], stress=through([0, 1], [0, 300])))
    assert_allclose(found.plastic_strain, 1, rtol=1e-5)

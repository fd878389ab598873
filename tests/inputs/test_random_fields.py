from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box, sector, stacked, together
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.curve import RAMP
from romnet.fem.geodesics import Surface
from romnet.fem.laplace import Conduction
from romnet.fem.thermal_ties import find_joints
from romnet.fem.ties import cyclic, tie
from romnet.inputs.heating import Heating
from romnet.inputs.random_fields import RandomFields, RandomModel
from romnet.solid.problem import Problem

MODEL = RandomModel(std=50.0, correlation_length=1.0, modes=40, lowest=-273.15, highest=1400.0)


def build(mesh, equations=(), means=650.0, **changes):
    ones = np.ones(len(mesh.xyz))
    problem = Problem(
        mesh=mesh,
        materials=(),
        element_material=np.zeros(0, int),
        supports=(),
        equations=equations,
        heating=Heating(20 * ones, np.multiply.outer(means, ones), (RAMP,) * np.size(means)),
        times=np.ones(1),
    )
    return problem.input_space(
        RandomFields.build(problem, problem.heating, replace(MODEL, **changes))
    )


def sampler(space):
    return space.blocks["temperature"].sampler


def surface_of(mesh):
    return Surface.of(mesh, find_joints(mesh, ()))


@pytest.mark.parametrize("kind", KINDS)
def test_the_surface_gets_the_deviation_asked_and_the_inside_less(kind):
    mesh = box(kind, (4, 4, 4), warp=lambda xyz: xyz**1.3)
    fields, surface = build(mesh).draw(0, 8000, 0, "sample"), surface_of(mesh)
    deviations = fields.std(axis=0)
    assert np.average(deviations[surface.nodes], weights=surface.areas) == pytest.approx(50, 0.015)
    assert deviations[len(mesh.xyz) // 2] < 40
    assert_allclose(fields.mean(axis=0), 650, atol=2.5)


@pytest.mark.parametrize("cells", [(10, 10, 10), (24, 20, 16)], ids=["all points", "landmarks"])
def test_correlation_decays_with_the_distance_over_the_surface(cells):
    mesh = box("hex8", cells)
    points = np.array([[0.5, 0.5, 1], [1, 0.5, 1], [1, 1, 1], [1, 0.5, 0.5], [0.5, 0.5, 0]])
    nodes = [np.linalg.norm(mesh.xyz - point, axis=1).argmin() for point in points]
    random = build(mesh, modes=200)
    fields = random.draw(0, 8000, 0, "sample")[:, nodes]
    geodesics = np.array([0.5, 0.5**0.5, 1, 2])  # straight through, the last would be 1
    assert (
        0.93 < sampler(random).captured < 1
    )  # the modes left out are too short to link these points
    assert_allclose(
        np.corrcoef(fields.T)[0, 1:], np.exp(-geodesics) / sampler(random).captured, atol=0.03
    )


def test_modes_do_not_follow_the_grading_of_the_mesh():
    even, graded = box("hex8", (9, 9, 9)), box("hex8", (14, 9, 9), warp=lambda x: x ** [3, 1, 1])
    shares = [sampler(build(mesh, modes=4)).captured for mesh in (even, graded)]
    assert shares[0] == pytest.approx(shares[1], rel=0.025)
    deviations = build(graded, modes=4).draw(0, 8000, 0, "sample").std(axis=0)
    fine, coarse = (deviations[graded.xyz[:, 0] == x].mean() for x in (0, 1))
    assert fine == pytest.approx(coarse, rel=0.04)


def test_distances_on_a_cylinder_are_those_of_its_development():
    mesh, _, _ = sector("tet4", (4, 40, 12), 120)
    surface = surface_of(mesh)
    x, y, z = mesh.xyz[surface.nodes].T
    patch = np.flatnonzero(np.isclose(np.hypot(x, y), 1))
    developed = (np.arctan2(y, x) + 1j * z)[patch]
    exact = np.abs(developed[:, None] - developed)
    found = [surface.distances(point)[patch] for point in patch]
    assert_allclose(found, exact, rtol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_conduction_finds_a_harmonic_field_from_its_wall_values(kind):
    mesh = box(kind, (6, 6, 6))
    x, y, z = mesh.xyz.T
    exact = np.c_[1 + x - 2 * y + 3 * z, np.exp(x) * np.sin(y)]
    wall = mesh.nodes_of_faces(mesh.skin)
    errors = np.abs(Conduction(mesh, wall)(exact[wall]) - exact).max(axis=0)
    assert errors[0] < 1e-12
    assert errors[1] < 0.02


def test_a_field_depends_only_on_its_number_seed_and_stream():
    random = build(box("tet10", (2, 2, 2)))
    whole = random.draw(0, 200, 3, "train")
    parts = [random.draw(a, b - a, 3, "train") for a, b in [(0, 1), (1, 1), (1, 70), (70, 200)]]
    assert_array_equal(np.concatenate(parts), whole)
    assert_array_equal(build(box("tet10", (2, 2, 2))).draw(0, 200, 3, "train"), whole)
    others = [random.draw(0, 200, seed, stream) for seed in range(5) for stream in ("train", "uq")]
    assert len(np.unique(np.concatenate(others), axis=0)) == 2000


def test_the_number_of_threads_changes_no_bit():
    draws = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            draws.append(build(box("hex20", (8, 8, 8)), modes=150).draw(0, 64, 0, "sample"))
    assert_array_equal(*draws)


def test_fields_are_cut_off_inside_the_bounds():
    fields = build(box("hex8", (2, 2, 2)), lowest=600.1, highest=700.2).draw(0, 99, 0, "sample")
    assert 600.1 <= float(fields.min()) < 600.101
    assert 700.199 < float(fields.max()) <= 700.2


def test_a_nodal_deviation_is_met_at_every_node():
    mesh = box("tet10", (3, 3, 3))
    std = 60 * mesh.xyz[:, 0]
    assert_allclose(build(mesh, std=std).draw(0, 8000, 0, "sample").std(0, float), std, rtol=0.04)


def test_frames_share_one_fluctuation_in_proportion_to_their_heating():
    fields = build(box("hex8", (2, 2, 2)), means=[20.0, 320, 620]).draw(0, 5, 0, "sample")
    assert fields.shape == (5, 3, 27)
    assert_array_equal(fields[:, 0], 20)
    assert fields[:, 2].std() > 20
    assert_allclose(2 * (fields[:, 1] - 320), fields[:, 2] - 620, atol=1e-3)


def test_separate_bodies_fluctuate_apart_and_unused_nodes_not_at_all():
    mesh = together(
        box("hex8", (3, 3, 3)), box("tet4", (1, 1, 1), (0.01,) * 3, (2, 0, 0)), unused=1
    )
    fields = build(mesh, modes=10).draw(0, 4000, 0, "sample")
    assert_allclose(fields[:, 64:72].std(axis=0), 50, rtol=0.05)
    assert abs(np.corrcoef(fields[:, 0], fields[:, 64])[0, 1]) < 0.05
    assert_array_equal(fields[:, -1], 650)
    with pytest.raises(InputError, match="2 separate surfaces"):
        build(mesh, modes=1)


def test_tied_bodies_are_heated_as_one():
    mesh, nodes, faces = stacked(("hex20", (3, 3, 3)), ("tet10", (6, 6, 6)))
    fields = build(mesh, (tie(mesh, "tie", nodes, faces),), modes=300).draw(0, 4000, 0, "sample")
    below = mesh.nodes_of_faces(faces)
    twins = nodes[np.linalg.norm(mesh.xyz[below, None] - mesh.xyz[nodes], axis=2).argmin(axis=1)]
    assert_allclose(fields[:, below], fields[:, twins], atol=1e-2)
    assert fields[:, below].std(axis=0).min() < 42, "the joint is inside, not a wall"
    ends = np.corrcoef(fields[:, below[0] - 2], fields[:, twins[0] + 4])[0, 1]
    assert ends == pytest.approx(np.exp(-2 / 3), abs=0.05)


def test_both_cuts_of_a_sector_have_one_temperature():
    mesh, last, first = sector("hex8", (3, 6, 3), 60)
    equations = cyclic(mesh, "cut", last, first, np.zeros(3), np.eye(3)[2])
    fields = build(mesh, (equations,)).draw(0, 50, 0, "sample")
    assert fields[:, first].std() > 30
    assert_allclose(fields[:, last], fields[:, first], atol=1e-2)


def test_equations_between_distant_nodes_conduct_no_heat():
    mesh = box("hex8", (3, 3, 3))
    vectors = np.kron(np.eye(3), [[1], [-1]])
    coupling = Equations("rigid", np.repeat(range(3), 2), np.tile([63, 0], 3), vectors)
    assert_array_equal(sampler(build(mesh, (coupling,))).modes, sampler(build(mesh)).modes)

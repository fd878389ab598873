"""Mid-side nodes have temperatures of their own, across joints and in every solver."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import box, sector, stacked
from numpy.testing import assert_allclose
from problems import Z, clamped, const, error, on, problem, ramp, steel, through

from romnet.fem.corners import corner_nodes
from romnet.fem.thermal_ties import find_joints
from romnet.fem.ties import cyclic, tie
from romnet.formats.fields import open_fields
from romnet.inputs.random_fields import RandomFields, RandomModel
from romnet.materials.von_mises import Backstress, Norton
from romnet.method.pod import Pod
from romnet.method.reduction.reduced_solver import ReducedSolver, ReducedSpace
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.hyper_reduction import Builder
from romnet.solid.thermoplasticity import Thermoplasticity


def harmonic(xyz):
    x, y, z = xyz.T
    return 500 + 100 * (x**2 - y**2 + x * y) + 30 * z


def from_walls(folder, mesh, nodes, values, equations=()):
    rows = "".join(f"{mesh.node_ids[node]},{values[node]:.9f}\n" for node in nodes)
    (folder / "walls.csv").write_text(f"node,T\n{rows}")
    return open_fields(folder / "walls.csv", mesh, equations=equations)[0]


def tied():
    mesh, nodes, faces = stacked(("hex20", (2, 2, 2)), ("tet10", (3, 3, 2)))
    return mesh, (tie(mesh, "a tie", nodes, faces),)


def cut():
    mesh, last, first = sector("hex20", (3, 3, 2), 40, matching=False)
    return mesh, (cyclic(mesh, "a cut", last, first, 0 * Z, Z),)


@pytest.mark.parametrize("kind", ["tet10", "hex20", "wedge15"])
def test_conduction_fills_in_a_quadratic_field_exactly(tmp_path, kind):
    mesh = box(kind, (3, 2, 2))
    exact = harmonic(mesh.xyz)
    assert_allclose(from_walls(tmp_path, mesh, mesh.nodes_of_faces(mesh.skin), exact), exact, 1e-6)


def test_a_curved_field_passes_through_a_tie(tmp_path):
    mesh, equations = tied()
    x, y, z = mesh.xyz.T
    exact = 500 + 100 * (x**2 - y**2) + 50 * (z - 1) ** 2 - 50 * y**2  # no flux through the joint
    walls = mesh.nodes_of_faces(find_joints(mesh, equations).exposed)
    assert len(np.setdiff1d(on(mesh, z=1), walls)) > 20
    assert_allclose(from_walls(tmp_path, mesh, walls, exact, equations), exact, atol=0.01)


def test_a_curved_field_passes_through_a_cyclic_cut(tmp_path):
    mesh, equations = cut()
    x, y, z = mesh.xyz.T
    exact = 500 + 100 * (x**2 + y**2 - 2 * z**2)
    walls = mesh.nodes_of_faces(find_joints(mesh, equations).exposed)
    assert len(np.setdiff1d(mesh.nodes_of_faces(mesh.skin), walls)) > 10
    found = from_walls(tmp_path, mesh, walls, exact, equations)
    assert_allclose(found, exact, atol=0.05)


@pytest.mark.parametrize("joined", [tied, cut])
def test_random_fields_do_not_jump_at_any_node_of_a_joint(joined):
    mesh, equations = joined()
    model = RandomModel(std=50.0, correlation_length=1.0, modes=30, lowest=-273.0, highest=2e3)
    case = problem(mesh, steel(), [], heat=600, equations=equations)
    fields = case.input_space(RandomFields.build(case, case.heating, model)).draw(
        0, 20, 0, "sample"
    )
    joints = find_joints(mesh, equations)
    assert len(np.setdiff1d(joints.nodes, corner_nodes(mesh))) > 10
    assert fields[:, joints.nodes].std() > 15
    assert abs(joints.jumps @ fields.T).max() < 0.01


@pytest.mark.parametrize("kind", ["tet10", "hex20", "wedge15", "hex8", "tet4"])
def test_reduced_solves_and_recovery_follow_the_full_solver(kind, monkeypatch):
    """In single precision, with curved temperatures, second-order creep and exact recall."""
    mesh, rng = box(kind, (2, 1, 1)), np.random.default_rng(0)
    material = steel(
        yield_stress=through([0, 900], [150, 50]),
        norton=Norton(const(900), const(3)),
        backstresses=(Backstress(const(5e4), const(400)),),
    )
    initial, *fields = rng.uniform(0, 60, (4, len(mesh.xyz))) + np.c_[[0, 300, 320, 340]]
    case = problem(mesh, material, clamped(on(mesh, x=0)), (), ramp(5) ** 1.3, initial=initial)
    physics, fields = Thermoplasticity(replace(case, second_order=True)), np.array(fields)
    solutions = [physics.solve(field) for field in fields]
    paths = np.array([solution.trajectory for solution in solutions])
    rows = (paths - paths[0]).reshape(-1, paths.shape[2])
    modes = Pod.empty(rows.shape[1]).updated(rows, physics.inner, 100, 1e-7).modes
    sizes = np.sqrt((paths[0] * physics.inner(paths[0])).sum(axis=1))
    space = ReducedSpace(np.vstack([paths[0], modes]), physics.steps, sizes)
    monkeypatch.setattr("romnet.method.training.hyper_reduction._POINTS_PER_MODE", 1000)
    model = Builder.on(physics, space, 1e-5, 0).build(None, fields, space.project(physics, paths))

    coordinates, converged = ReducedSolver(physics, space, model).solve(fields)
    outputs, _ = Solvers(physics, space).recover(fields, coordinates)

    assert converged.all()
    for name, values in outputs.items():
        assert error(values, [solution.outputs[name] for solution in solutions]) < 2e-4
    euler = Thermoplasticity(case).solve(fields[0]).outputs["plastic_strain"]
    assert error(outputs["plastic_strain"][0], euler) > 0.01

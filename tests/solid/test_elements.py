"""Patch tests, convergence, the tangent, and loads against reactions."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box
from numpy.testing import assert_allclose
from problems import (
    X,
    Y,
    Z,
    clamped,
    const,
    error,
    held,
    integrated,
    on,
    pressure,
    problem,
    ramp,
    solve,
    steel,
    symmetric,
    through,
    traction,
    welded,
)

from romnet.fem.conditions import Gravity, NodalForce, Rotation
from romnet.fem.corners import from_corners
from romnet.fem.curve import RAMP
from romnet.fem.linear.sparsity import as_sparse
from romnet.fem.mesh import Block
from romnet.materials.material import Expansion
from romnet.materials.von_mises import Backstress, Norton, Voce
from romnet.solid.full.newton import Body
from romnet.solid.full.solver import FullSolver
from romnet.solid.structure import Structure

ELEMENTS = [*((kind, "default") for kind in KINDS), ("hex20", "full"), ("hex20", "reduced")]


def distorted(mesh):
    """Corners move at random, within the faces of the bounding box. Edges stay straight."""
    inside = (mesh.xyz > mesh.xyz.min(axis=0)) & (mesh.xyz < mesh.xyz.max(axis=0))
    shift = np.random.default_rng(1).uniform(-0.08, 0.08, mesh.xyz.shape) * inside
    return replace(mesh, xyz=from_corners(mesh) @ (mesh.xyz + shift))


def check_patch(mesh):
    """A pull past yield: the stress and the plastic strain are uniform."""
    pull = traction(mesh, on(mesh, x=mesh.xyz[:, 0].max()), 300 * X)
    material = steel(yield_stress=200, linear_hardening=1e4)
    found = solve(problem(mesh, material, symmetric(mesh), [pull], heat=50), steps=True)
    strain = 1.5e-3 * np.array([1, -0.3, -0.3]) + 1e-2 * np.array([1, -0.5, -0.5]) + 5e-4
    assert_allclose(found.displacement[0], mesh.xyz * strain, atol=1e-8)
    assert abs(found.step_stress - [300, 0, 0, 0, 0, 0]).max() < 1e-4
    assert_allclose(found.plastic_strain, 1e-2, rtol=1e-6)


@pytest.mark.parametrize(("kind", "integration"), ELEMENTS)
def test_patch(kind, integration):
    check_patch(distorted(integrated(box(kind, (2, 2, 2)), integration)))


@pytest.mark.parametrize(
    ("first", "second", "origin"),
    [
        ("hex8", "wedge6", X),
        ("hex20", "wedge15", X),
        ("hex8", "hex20", X),
        ("tet4", "tet10", X),
        ("wedge15", "tet10", Z),
    ],
)
def test_patch_of_a_mixed_mesh(first, second, origin):
    check_patch(distorted(welded(box(first, (2, 2, 2)), box(second, (2, 2, 2), origin=origin))))


def test_patch_of_hexahedra_with_a_few_wedges_which_stay_linear():
    mesh = welded(box("hex8", (19, 1, 1), (19, 1, 1)), box("wedge6", (1, 1, 1), origin=19 * X))
    assert Structure(problem(mesh, steel(), [])).problem.mesh is mesh
    check_patch(mesh)


def test_patch_of_hexahedra_collapsed_to_wedges():
    mesh = box("wedge6", (2, 2, 2))
    (wedges,) = mesh.blocks
    collapsed = Block("hex8", wedges.ids, wedges.nodes[:, [0, 1, 2, 2, 3, 4, 5, 5]])
    check_patch(replace(mesh, blocks=(collapsed,)))


def stress_error(kind, integration, cells):
    """u = grad(exp(x) sin(y) + exp(y) sin(z)) is in equilibrium and keeps the volume."""
    mesh = integrated(box(kind, (cells,) * 3), integration)
    skin = mesh.nodes_of_faces(mesh.skin)
    x, y, z = mesh.xyz[skin].T
    a, b = np.exp(x + 1j * y), np.exp(y + 1j * z)
    supports = [held(skin, X, a.imag), held(skin, Y, a.real + b.imag), held(skin, Z, b.real)]
    found = solve(problem(mesh, steel(young_modulus=1.3), supports), steps=True)
    x, y, z = found.point_xyz.T
    a, b = np.exp(x + 1j * y), np.exp(y + 1j * z)
    exact = np.c_[a.imag, b.imag - a.imag, -b.imag, a.real, 0 * x, b.real]
    return np.sqrt(found.point_weight @ ((found.step_stress[0, 0] - exact) ** 2).sum(axis=1))


@pytest.mark.parametrize(("kind", "integration"), ELEMENTS)
def test_the_stress_converges_at_the_order_of_the_element(kind, integration):
    order = np.log2(stress_error(kind, integration, 3) / stress_error(kind, integration, 6))
    # Raised elements keep straight edges on the supports, which costs half an order.
    assert order > {"hex8": 1, "tet4": 1.5, "wedge6": 1.5}.get(kind, 2) - 0.15


@pytest.mark.parametrize("kind", ["tet10", "hex8", "hex20", "wedge15"])
@pytest.mark.parametrize(
    "flow",
    [
        {"yield_stress": 150, "voce": Voce(const(200), const(80))},
        {"yield_stress": 150, "backstresses": (Backstress(const(2e4), const(0)),)},
        {"norton": Norton(const(900), const(5))},
    ],
    ids=["voce", "prager", "norton"],
)
@pytest.mark.parametrize("second_order", [False, True])
def test_the_tangent_is_the_derivative_of_the_forces(kind, flow, second_order):
    mesh, rng = distorted(box(kind, (2, 1, 1))), np.random.default_rng(0)
    heat = 100 * mesh.xyz[:, 0]
    case = problem(mesh, steel(**flow), symmetric(mesh), heat=heat, second_order=second_order)
    solver = FullSolver(Structure(case))
    body = Body(solver.structure, heat)
    first, u, direction = rng.normal(size=(3, 3 * solver.structure.geometry.size))
    body.begin(0, 1)
    body.forces(1e-3 * first)
    body.commit()
    assert body.state[0][:, :, 6].mean() > 1e-4, "the points should have flowed"
    slope = body.forces(1e-3 * u + 1e-9 * direction) - body.forces(1e-3 * u - 1e-9 * direction)
    body.forces(1e-3 * u)
    solver.stiffness.assemble(body.responses, matrix := solver.stiffness.new_matrix(float))
    dofs = solver.stiffness.top.dofs
    assert error(as_sparse(matrix) @ direction[dofs], slope[dofs] / 2e-9) < 1e-6


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("expansion", "strain"),
    [
        ("secant", 1.6e-5 * 600 - 1.1e-5 * 100),
        ("instantaneous", 1.35e-5 * 500),
        ("elongation", 5e-6),
    ],
)
def test_free_expansion_gives_no_stress(kind, expansion, strain):
    mesh = distorted(box(kind, (2, 2, 2)))
    curve = through([0, 1000], [1e-5, 2e-5])
    material = steel(expansion=Expansion(expansion, curve), yield_stress=100)
    found = solve(problem(mesh, material, symmetric(mesh), times=ramp(3), initial=100, heat=600))
    assert_allclose(found.displacement[0], strain * mesh.xyz, atol=1e-9 * strain)
    assert found.von_mises.max() < 1e-9 * 2e5 * strain


@pytest.mark.parametrize("kind", ["tet10", "hex20", "wedge15"])
def test_a_linear_temperature_bends_a_free_part_without_stress(kind):
    mesh = box(kind, (2, 2, 2))
    supports = [*clamped(on(mesh, x=0, y=0, z=0)), held(on(mesh, y=0), Y), held(on(mesh, z=0), Z)]
    found = solve(problem(mesh, steel(), supports, heat=500 * mesh.xyz[:, 0]))
    x, y, z = mesh.xyz.T
    exact = 5e-3 * np.c_[(x**2 - y**2 - z**2) / 2, x * y, x * z]
    assert_allclose(found.displacement[0], exact, atol=1e-12)
    assert found.von_mises.max() < 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_reactions_balance_every_kind_of_load(kind):
    mesh = box(kind, (3, 2, 2), (2, 1, 1))
    every, root = np.arange(len(mesh.element_ids)), on(mesh, x=0)
    loads = [
        pressure(mesh, on(mesh, z=1), 3.0),
        traction(mesh, on(mesh, x=2), 5 * Y),
        NodalForce("a force", on(mesh, x=2, y=1, z=1), np.array([[1.0, 2, 3]]), RAMP),
        Gravity("gravity", every, -2 * Y, RAMP),
        Rotation("rotation", every, -X + Y / 2, Z, 9.0, RAMP),
    ]
    material = steel(density=1.5, yield_stress=40, linear_hardening=1e4)
    found = solve(problem(mesh, material, clamped(root), loads, heat=100), steps=True)
    forces = np.array([-6 * Z, 5 * Y, [1, 2, 3], -6 * Y, 3 * 9 * 2 * X])
    places = [[1, 0.5, 1], [2, 0.5, 0.5], [2, 1, 1], [1, 0.5, 0.5], [1, 0.5, 0.5]]
    reaction = found.step_reaction[0, 0]
    assert found.plastic_strain.max() > 0
    assert_allclose(reaction[root].sum(axis=0), -forces.sum(axis=0), atol=1e-4)
    moment = np.cross(mesh.xyz[root], reaction[root]).sum(axis=0)
    assert_allclose(moment, -np.cross(places, forces).sum(axis=0), atol=1e-4)
    assert abs(np.delete(reaction, root, axis=0)).max() < 1e-4

"""Eight-node bricks bend, and lock neither in shear nor in volume."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import box
from numpy.testing import assert_allclose
from problems import X, Y, Z, clamped, held, on, problem, ramp, solve, steel, traction

from romnet.fem.mesh import Block
from romnet.solid.full.solver import FullSolver, completed
from romnet.solid.reduced.sampled_points import strain_operator
from romnet.solid.structure import Structure


def rooted(mesh):
    """The root stays plane, and is free to contract."""
    return [held(on(mesh, x=0), X), held(on(mesh, x=0, y=0, z=0), Y), held(on(mesh, x=0, z=0), Z)]


def against_timoshenko(mesh, ratio=0.3):
    length = mesh.xyz[:, 0].max()
    tip = on(mesh, x=length)
    case = problem(mesh, steel(poisson_ratio=ratio), rooted(mesh), [traction(mesh, tip, 1e-2 * Z)])
    exact = 1e-2 * (4 * length**3 + 2.4 * (1 + ratio) * length) / 2e5
    return solve(case).displacement[0, tip, 2].mean() / exact


@pytest.mark.parametrize("ratio", [0.3, 0.4999])
@pytest.mark.parametrize(("layers", "length"), [(1, 20), (2, 20), (4, 20), (1, 500)])
def test_a_cantilever(layers, length, ratio):
    mesh = box("hex8", (10, 1, layers), (length, 1, 1))
    assert against_timoshenko(mesh, ratio) == pytest.approx(1, abs=0.006)


def test_a_cantilever_of_parallelograms():
    def slanted(xyz):
        x, y, z = xyz.T
        return np.c_[x + (z - 0.5) * np.interp(x, [0, 1, 19, 20], [0, 0.5, 0.5, 0]), y, z]

    mesh = box("hex8", (20, 1, 1), (20, 1, 1), warp=slanted)
    assert against_timoshenko(mesh) == pytest.approx(1, abs=0.006)


def test_a_cantilever_of_trapezoids_converges():
    def tapered(layers):
        def warp(xyz):
            x, y, z = xyz.T
            lean = np.cos(np.pi * x * layers) * (x > 0) * (x < 10)
            return np.c_[x + 0.2 * (z - 0.5) * lean / layers, y, z]

        return against_timoshenko(box("hex8", (10 * layers, 1, layers), (10, 1, 1), warp=warp))

    assert 0.92 < tapered(1) < 0.99 < tapered(2) < tapered(4) < 1


def test_a_cantilever_of_collapsed_bricks_converges():
    mesh = box("wedge6", (40, 4, 4), (10, 1, 1))
    (wedges,) = mesh.blocks
    bricks = Block("hex8", wedges.ids, wedges.nodes[:, [0, 1, 2, 2, 3, 4, 5, 5]])
    assert against_timoshenko(replace(mesh, blocks=(bricks,))) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("layers", [1, 2])
def test_a_gradient_through_the_wall_bends_it_without_stress(layers):
    mesh = box("hex8", (4, 2, layers), (20, 4, 1))
    supports = [held(on(mesh, x=0), X), held(on(mesh, y=0), Y), held(on(mesh, x=0, y=0, z=0), Z)]
    found = solve(problem(mesh, steel(), supports, heat=500 * mesh.xyz[:, 2]))
    x, y, z = mesh.xyz.T
    exact = 5e-3 * np.c_[x * z, y * z, (z**2 - x**2 - y**2) / 2]
    assert_allclose(found.displacement[0], exact, atol=1e-9)
    assert found.von_mises.max() < 1e-6


@pytest.mark.parametrize(("layers", "share"), [(1, 2 / 3**0.5), (2, 1), (4, 1)])
def test_a_plastic_hinge_carries_its_limit_moment(layers, share):
    """With one layer, the two points through the thickness give the stress too long an arm."""
    mesh = box("hex8", (1, 1, layers))
    end = on(mesh, x=1)
    arms = mesh.xyz[end, 2] - 0.5
    supports = [*rooted(mesh), held(end, X, 0.2 * arms)]
    found = solve(problem(mesh, steel(yield_stress=200), supports, times=ramp(10)), steps=True)
    assert found.step_reaction[0, -1, end, 0] @ arms == pytest.approx(share * 200 / 4, rel=1e-5)


@pytest.mark.parametrize("shake", [0, 0.15])
@pytest.mark.parametrize("corners", [range(8), [0, 1, 2, 2, 4, 5, 6, 6]], ids=["brick", "wedge"])
def test_only_rigid_motions_strain_nothing(corners, shake):
    mesh = box("hex8", (1, 1, 1))
    block = replace(mesh.blocks[0], nodes=mesh.blocks[0].nodes[:, corners])
    xyz = mesh.xyz + np.random.default_rng(0).uniform(-shake, shake, (8, 3))
    geometry = Structure(problem(replace(mesh, xyz=xyz, blocks=(block,)), steel(), [])).geometry
    strains = strain_operator(geometry, np.arange(8)).toarray()
    values = np.linalg.svd(strains, compute_uv=False)
    assert (values > 1e-2 * values[0]).sum() == 3 * (len(set(corners)) + 3) - 6


def test_the_modes_are_found_again_from_the_nodes_alone():
    mesh = box("hex8", (3, 1, 2), (6, 1, 1))
    material, heat = steel(yield_stress=200, linear_hardening=5e3), 300 * mesh.xyz[:, 2] ** 2
    load = traction(mesh, on(mesh, x=6), 12 * Z)
    structure = Structure(problem(mesh, material, clamped(on(mesh, x=0)), [load], ramp(3), heat))
    whole = np.array([step.displacement for step in FullSolver(structure).steps(heat)])
    own = mesh.xyz.size
    modes = completed(structure, heat, whole[:, :own])[:, own:]
    assert_allclose(modes, whole[:, own:], atol=1e-5 * abs(whole[:, own:]).max())

"""The iterative path under default tolerances, against the direct path on the same mesh."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box, stacked, together
from problems import (
    X,
    Y,
    Z,
    clamped,
    disk,
    error,
    held,
    on,
    pressure,
    problem,
    ramp,
    solve,
    sphere,
    steel,
    symmetric,
    traction,
)

from romnet.errors import SolveError
from romnet.fem.linear.multifrontal import Multifrontal
from romnet.fem.linear.multigrid import Multigrid
from romnet.fem.ties import tie
from romnet.solid.full import stiffness


@pytest.fixture
def iterate(monkeypatch):
    """Have small problems solved as large ones are. The list gets the depth of every cycle."""
    depths, cycle = [], Multigrid._cycle
    monkeypatch.setattr(Multigrid, "_cycle", lambda s, d: depths.append(d) or cycle(s, d))
    monkeypatch.setattr(stiffness, "_BUDGET_PER_BLOCK", 0)

    def with_budget(budget):
        monkeypatch.setattr(stiffness, "_DIRECT_BUDGET", budget)
        return depths

    return with_budget


@pytest.fixture
def compare(iterate):
    def check(case, most_cycles, levels=2, budget=2e7):
        (depths := iterate(np.inf)).clear()
        exact = solve(case)
        assert not depths
        iterate(budget)
        found = solve(case)
        assert max(depths) + 1 >= levels
        assert depths.count(0) <= most_cycles
        assert error(found.displacement, exact.displacement) < 2e-4
        assert error(found.von_mises, exact.von_mises) < 1e-3
        return found

    return check


def cantilever(kind, cells, size, material, load):
    mesh = box(kind, cells, size)
    tip = traction(mesh, on(mesh, x=size[0]), load * Z)
    return problem(mesh, material, clamped(on(mesh, x=0)), [tip])


@pytest.mark.parametrize("kind", KINDS)
def test_a_plastic_sphere_on_oblique_supports(kind, compare):
    compare(sphere(kind, (8, 5, 5) if kind == "hex8" else (5, 3, 3), 300), 100)


@pytest.mark.parametrize(("kind", "cells"), [("hex8", (30, 6, 6)), ("tet10", (12, 3, 3))])
def test_aggregation_over_several_levels(kind, cells, compare):
    compare(cantilever(kind, cells, (4, 1, 1), steel(), 1.0), 30, levels=3, budget=3e5)


@pytest.mark.parametrize(("kind", "cells"), [("hex8", (6, 6, 4)), ("hex20", (4, 4, 3))])
def test_cyclic_symmetry(kind, cells, compare):
    compare(disk(kind, cells, sectors=1), 100)


@pytest.mark.parametrize("kinds", [("hex8", "tet10"), ("hex20", "tet4")])
def test_a_tie(kinds, compare):
    mesh, nodes, faces = stacked((kinds[0], (3, 3, 3)), (kinds[1], (4, 4, 3)))
    push, joint = traction(mesh, on(mesh, z=2), 30 * X), tie(mesh, "a tie", nodes, faces)
    material = steel(yield_stress=150, linear_hardening=5e3)
    case = problem(mesh, material, clamped(on(mesh, z=0)), [push], ramp(3), equations=(joint,))
    assert compare(case, 100).plastic_strain.max() > 0


@pytest.mark.parametrize("length", [10, 30, 100, 1000])
@pytest.mark.parametrize("kind", ["tet10", "hex20"])
def test_a_slender_beam(kind, length, compare):
    beam = cantilever(kind, (50, 2, 2), (length, 1, 1), steel(poisson_ratio=0), 1e-3)
    tip = compare(beam, 70).displacement[0, -1, 2]
    assert tip == pytest.approx(1e-3 * (4 * length**3 + 2.4 * length) / 2e5, rel=2e-4)


@pytest.mark.parametrize("width", [30, 100, 300])
@pytest.mark.parametrize("kind", ["tet10", "hex20"])
def test_a_thin_plate(kind, width, compare):
    mesh = box(kind, (10, 10, 1), (width, width, 1))
    load = pressure(mesh, on(mesh, z=1), 1e-4)
    compare(problem(mesh, steel(), clamped(on(mesh, x=0)), [load]), 120)


@pytest.mark.parametrize("width", [30, 100])
@pytest.mark.parametrize("kind", ["tet10", "hex20"])
def test_a_light_load_bends_a_plate_that_is_under_a_large_thermal_stress(kind, width, compare):
    mesh = box(kind, (10, 10, 1), (width, width, 1))
    load, heat = pressure(mesh, on(mesh, z=1), 1e3 / width**3), 600 * (mesh.xyz[:, 1] / width) ** 2
    compare(problem(mesh, steel(), clamped(on(mesh, x=0)), [load], heat=heat), 80)


@pytest.mark.parametrize("ratio", [0.49, 0.4999])
@pytest.mark.parametrize(("kind", "cells"), [("hex8", (8, 4, 4)), ("tet10", (6, 3, 3))])
def test_nearly_incompressible_elasticity(kind, cells, ratio, compare):
    compare(cantilever(kind, cells, (2, 1, 1), steel(poisson_ratio=ratio), 1.0), 75)


@pytest.mark.parametrize(("length", "stress"), [(1e-3, 1e6), (1e-6, 1e6), (1e3, 1e-6)])
@pytest.mark.parametrize(("kind", "cells"), [("hex8", (8, 4, 4)), ("tet10", (6, 3, 3))])
def test_units_and_unused_nodes_change_nothing(kind, cells, length, stress, compare):
    def bent(length, stress, unused):
        mesh = together(box(kind, cells), unused=unused)
        root, tip = on(mesh, x=0), on(mesh, x=1)
        mesh = replace(mesh, xyz=length * mesh.xyz)
        flow = {"yield_stress": 200 * stress, "linear_hardening": 5e3 * stress}
        supports = [*clamped(root), held(tip, Y, 0.01 * length)]
        return problem(mesh, steel(young_modulus=2e5 * stress, **flow), supports, times=ramp(2))

    expected, found = solve(bent(1, 1, 0)), compare(bent(length, stress, 50), 120, budget=2e6)
    assert error(found.plastic_strain, expected.plastic_strain) < 1e-3
    assert not found.displacement[0, -50:].any()


@pytest.mark.parametrize(("width", "switches"), [(4, False), (300, True)])
def test_only_stalled_multigrid_gives_way_to_a_factorisation(width, switches, compare, monkeypatch):
    calls, factorise = [], Multifrontal.factorise
    monkeypatch.setattr(Multifrontal, "factorise", lambda *a: calls.append(1) or factorise(*a))
    compare(cantilever("hex20", (6, 6, 2), (width, width, 1), steel(), 1e-4), 50)
    assert len(calls) == switches


def test_bricks_whose_nodes_are_all_held(compare):
    mesh = box("hex8", (4, 3, 3))
    heat = 100 * mesh.xyz[:, 0] ** 2
    supports = [held(mesh.used_nodes, X, 1e-5 * heat), *clamped(mesh.used_nodes)[1:]]
    compare(problem(mesh, steel(), supports, heat=heat), 10, budget=2e6)


def test_free_expansion(iterate):
    mesh, depths = box("tet10", (4, 4, 4)), iterate(2e7)
    found = solve(problem(mesh, steel(), symmetric(mesh), times=ramp(3), heat=500))
    assert 0 < depths.count(0) < 60
    assert error(found.displacement[0], 5e-3 * mesh.xyz) < 1e-6


def test_collapse_is_found_in_few_cycles(iterate):
    depths = iterate(2e7)
    with pytest.raises(SolveError, match=r"beyond time 0\.83.*collapse"):
        solve(sphere("tet10", (5, 3, 3), 400))
    assert depths.count(0) < 400

"""Published problems."""

from dataclasses import replace

import numpy as np
import pytest
from boxes import KINDS, box
from numpy.testing import assert_allclose
from problems import (
    Z,
    const,
    cube,
    held,
    on,
    problem,
    ramp,
    solve,
    sphere,
    steel,
    symmetric,
    through,
)

from romnet.materials.material import Expansion
from romnet.materials.von_mises import Voce


def test_hsnv100_a_heated_bar_between_two_walls():
    material = steel(yield_stress=through([0, 100], [400, 0]), linear_hardening=66666.67)
    found = solve(cube(material, [0.66666, 0.8, 0.9], strain=const(0), heat=100), steps=True)
    assert_allclose(found.step_stress[0, :, 0, 0], [-133.332, -100, -75], rtol=1e-6)
    assert_allclose(found.step_plastic_strain[0, :, 0], [0, 3e-4, 5.25e-4], rtol=1e-6)
    assert_allclose(found.step_displacement[0, :, 7, 2], [8.66658e-4, 1.1e-3, 1.275e-3], rtol=1e-6)


def test_hsnv124_hardening_that_depends_on_temperature():
    voce = Voce(through([0, 100], [100, 270]), through([0, 100], [50, 250]))
    material = steel(yield_stress=through([0, 100], [200, 30]), voce=voce)
    pull, heating = through([0, 1], [0, 210]), through([1, 2], [0, 1])
    times = np.r_[1, 1 + ramp(20)]
    found = solve(cube(material, times, stress=pull, heat=100, heating=heating), steps=True)
    strains = found.step_plastic_strain[0, [0, 9, 20], 0]
    assert_allclose(strains, [2.1072e-3, 4.8108e-3, 4.8108e-3], rtol=2e-5)


def test_hsnv125_ratcheting_with_every_property_depending_on_temperature():
    x = np.linspace(0, 1, 61)
    T = 100 + 960 * x
    material = steel(
        young_modulus=through(T, 2e5 - 1e5 * x**2),
        expansion=Expansion("secant", through(T, 1e-5 * (1 + x**4)), 20.0),
        yield_stress=through(T, 500 - 250 * x),
    )
    corners, hot = np.r_[0, 1, 2 + 60 * np.arange(9)], np.arange(9) % 2 == 0
    ratchet = cube(
        material,
        np.r_[1, 1 + ramp(10), 3:483],  # one second after the published times
        strain=through(corners, np.r_[0, 0.0208, np.where(hot, 0.0208, 0.0008)]),
        shear=through([1, 2], [0, 100]),
        initial=20,
        heat=1060,
        heating=through(corners, np.r_[0, 1, np.where(hot, 1, 80 / 1040)]),
    )
    found = solve(ratchet, steps=True)
    steps = np.searchsorted(found.step_times, np.array([421, 447, 462, 479, 481]) + 1)
    stress = [-469.042, 351.287, 279.271, -191.667, -180.278]
    shear = [1.47611e-2, 1.48490e-2, 1.55759e-2, 1.64391e-2, 1.75418e-2]
    assert_allclose(found.step_stress[0, steps, 0, 0], stress, rtol=2e-5)
    assert_allclose(found.step_displacement[0, steps, 4, 1] / 2, shear, rtol=2e-5)


def test_ssnp15_a_path_that_is_not_radial():
    material = steel(young_modulus=195000, yield_stress=181, linear_hardening=1949.293)
    pull, shear = through([0, 1, 2], [0, 151.2, 257.2]), through([0, 1, 2], [0, 93.1, 33.1])
    found = solve(cube(material, np.r_[1, 1 + ramp(40)], stress=pull, shear=shear), steps=True)
    strains = np.c_[found.step_displacement[0, :, 4, :2] / [1, 2], found.step_plastic_strain[0]]
    assert_allclose(strains[0, :3], [1.48297e-2, 1.36014e-2, 2.05473e-2], rtol=2e-5)
    assert_allclose(strains[-1, :3], [3.5265e-2, 2.0471e-2, 4.2329e-2], rtol=1e-2)


@pytest.mark.parametrize(
    ("kind", "integration"), [*((kind, "default") for kind in KINDS), ("hex20", "reduced")]
)
def test_hills_sphere_does_not_lock(kind, integration):
    quadratic = kind in ("tet10", "hex20", "wedge15")
    cells = (12, 8, 8) if kind == "hex8" else (6, 3, 3) if quadratic else (4, 5, 5)
    hill = sphere(kind, cells, 300, integration=integration)
    hill = replace(hill, times=np.r_[150, 280, 300] / 300)
    outside = np.isclose(np.linalg.norm(hill.mesh.xyz, axis=1), 200)
    moved = solve(hill, steps=True).step_displacement[0][:, outside]
    expected = [0.0214889, 0.0626223, 0.0782325]
    assert_allclose(np.linalg.norm(moved, axis=2).mean(axis=1), expected, rtol=0.02)


def test_nafems_le11():
    def revolved(xyz):
        across, turn, up, s = xyz[:, 0], xyz[:, 1], 10 * xyz[:, 2], 0.707107
        bent = np.minimum(up / 6, 1)
        height = 1j * np.interp(up, [6, 9, 10], [0, 0.69, 1.09])
        inner = np.exp(1j * bent * np.pi / 4) + height
        outer = 1.4 * np.exp(1j * bent * np.arcsin(s / 1.4)) + height
        outer += np.interp(up, [6, 9], [0, 1 - 1.46**0.5])
        section = inner + across * (outer - inner)
        around = section.real * np.exp(0.5j * np.pi * turn)
        return np.c_[around.real, around.imag, section.imag]

    mesh = box("hex20", (5, 5, 20), warp=revolved)
    x, y, z = mesh.xyz.T
    supports = [*symmetric(mesh), held(np.flatnonzero(z > z.max() - 1e-5), Z)]
    material = steel(young_modulus=210e9, expansion=Expansion("secant", const(2.3e-4)))
    found = solve(problem(mesh, material, supports, heat=np.hypot(x, y) + z), steps=True)
    block = mesh.blocks[0]
    assert block.nodes[0, 0] == on(mesh, x=1, y=0, z=0)
    shapes = block.shape.values(block.shape.rule[0])
    at_nodes = np.linalg.lstsq(shapes, found.step_stress[0, 0, :27, 2])[0]
    assert at_nodes[0] == pytest.approx(-105e6, rel=0.02)

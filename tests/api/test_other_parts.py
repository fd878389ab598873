"""Training reaches its default tolerance on parts that have little in common with the plate."""

import numpy as np
import pytest
from boxes import box
from numpy.testing import assert_allclose

import romnet
from romnet.formats.results import write_vtu
from romnet.solid.thermoplasticity import Thermoplasticity

ALLOY = """temperature,young_modulus,yield_stress,expansion,drag
20,205000,700,1.2e-5,900
500,180000,620,1.35e-5,800
700,160000,450,1.45e-5,600
1000,120000,150,1.6e-5,300
"""

# A twelfth of a disk: steel, clad with the alloy, hotter at the rim.
DISK = """
mesh = "part.vtu"

[materials.steel]
region = { box = [[0, -1, 0], [200, 200, 4]] }
young_modulus = 200000.0
poisson_ratio = 0.29
density = 7.8e-9
expansion = 1.2e-5
yield_stress = 600.0
hardening = { law = "linear", modulus = 5000.0 }
failure_strain = 0.1

[materials.cladding]
region = { box = [[0, -1, 4], [200, 200, 8]] }
table = "alloy.csv"
poisson_ratio = 0.3
density = 8.2e-9
hardening = { law = "voce", saturation = 250.0, rate = 30.0 }
failure_strain = 0.05

[[cyclic]]
set = { point = [0, 0, 0], normal = [-0.5, 0.8660254, 0] }
to = { y = 0.0 }
axis = [0, 0, 1]
sectors = 12

[[boundary]]
set = { z = 0.0 }
uz = 0.0

[[boundary]]
set = { point = [40, 0, 0] }
uy = 0.0

[[load]]
rotation = { axis = [0, 0, 1], rpm = 20000 }

[[load]]
set = { nodes = BORE }
pressure = 100.0

[temperature]
initial = 20.0
mean = "mean.npy"

[temperature.random]
std = 20.0
correlation_length = 80.0
modes = 12

[training]
fields = 300
"""

# A notched bar, heated and then pulled and pushed three times.
CYCLED = """
mesh = "part.vtu"

[materials.alloy]
table = "alloy.csv"
poisson_ratio = 0.3
hardening = { law = "voce", saturation = 60.0, rate = 20.0 }
backstresses = [{ modulus = 60000.0, recall = 400.0 }, { modulus = 3000.0 }]
norton = { drag = "drag", exponent = 5.0 }
failure_strain = 0.2

[amplitudes.cycle]
points = [[10, 1.0], [30, -0.6], [50, 1.0]]
cycle_start = 10
cycles = 3

[[boundary]]
set = { x = 0.0 }
ux = 0.0

[[boundary]]
set = { y = 0.0 }
uy = 0.0

[[boundary]]
set = { z = 0.0 }
uz = 0.0

[[load]]
set = { x = 12.0 }
traction = [480, 0, 0]
amplitude = "cycle"

[time]
steps = 39

[temperature]
initial = 20.0
mean = 700.0
amplitude = [[10, 1.0]]

[temperature.random]
std = 20.0
correlation_length = 15.0
modes = 12

[training]
fields = 300
"""


def notch(xyz):
    x, y, z = xyz.T
    return np.c_[x, y * (1 - 0.3 * np.exp(-((x - 5) ** 2) / 4)), z]


def study_of(folder, mesh, text):
    write_vtu(folder / "part.vtu", mesh, {}, {})
    (folder / "alloy.csv").write_text(ALLOY)
    (folder / "study.toml").write_text(text)
    return romnet.Study.load(folder / "study.toml")


def disk(folder):
    def turned(xyz):
        radius, angle, z = xyz.T
        return np.c_[radius * np.cos(angle), radius * np.sin(angle), z]

    mesh = box("hex20", (10, 3, 2), (80, np.pi / 6, 8), (40, 0, 0), warp=turned)
    radius = np.hypot(*mesh.xyz[:, :2].T)
    np.save(folder / "mean.npy", 450 + 150 * ((radius - 40) / 80) ** 2)
    bore = mesh.node_ids[np.isclose(radius, 40)].tolist()
    return study_of(folder, mesh, DISK.replace("BORE", str(bore)))


def cycled(folder):
    return study_of(folder, box("hex8", (16, 5, 2), (12, 4, 1), warp=notch), CYCLED)


def assert_within_tolerance(study, folder):
    """On the fields that training held back, and on new ones after a trip through a file."""
    romnet.train(study).save(folder / "part.romnet")
    model = romnet.load(folder / "part.romnet")
    found = romnet.validate(model, n=24)
    assert found["tolerance"] == 0.02
    assert found["fields_without_damage"] == 0
    assert found["mean_error"] <= 0.02


def test_a_spinning_pressurised_sector_of_two_materials(tmp_path):
    study = disk(tmp_path)
    full = romnet.solve(study)
    yielded, clad = full.plastic_strain[0] > 0, full.point_xyz[:, 2] > 4
    assert 0 < yielded[clad].mean() < 0.5
    assert 0 < yielded[~clad].mean() < 0.5
    assert_within_tolerance(study, tmp_path)


def test_a_cycled_viscoplastic_bar(tmp_path):
    study = cycled(tmp_path)
    peaks = romnet.solve(study, steps=True).step_plastic_strain[0].max(axis=1)
    assert len(peaks) == 39
    assert (np.diff(peaks[2::6]) > 1e-4).all(), "every pull and every push should yield"
    assert_within_tolerance(study, tmp_path)


@pytest.mark.parametrize("kind", ["hex8", "tet4"])
def test_reduced_solves_see_a_transient_as_the_full_solver_does(tmp_path, kind):
    frames = "times = [10, 70, 130]\nmean = [600.0, 780.0, 400.0]"
    text = CYCLED.replace("mean = 700.0\namplitude = [[10, 1.0]]", frames)
    study = study_of(tmp_path, box(kind, (6, 2, 1), (12, 4, 1), warp=notch), text)
    physics, fields = Thermoplasticity(study.problem), study.sample(1)
    full = physics.solve(fields[0])
    strain = full.outputs["plastic_strain"]
    assert strain.max() > 1e-3

    recovered, _ = physics.recover(fields, lambda steps: full.trajectory[steps].T[..., None])
    assert_allclose(recovered["plastic_strain"][0], strain, atol=1e-3 * strain.max())

    points = np.arange(len(strain))
    material, operator = physics.material(points), physics.strain_operator(points)
    state = material.start(fields)
    for step, displacement in enumerate(full.trajectory):
        total = (operator @ displacement).reshape(-1, 6, 1)
        stress, state = material.stress(step, total, state), material.advance(step, total, state)
    stress[:, :3] -= stress[:, :3].mean(axis=1, keepdims=True)
    assert_allclose(
        1.5**0.5 * np.linalg.norm(stress, axis=(1, 2)), full.outputs["von_mises"], atol=1
    )

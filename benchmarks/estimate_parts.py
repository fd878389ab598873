"""The parts of estimates.py. Each function fills a folder, and returns a study and its own runs."""

import runpy
from contextlib import chdir
from pathlib import Path

import numpy as np
from bend import Bend

import romnet
from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.results import write_vtu

ROOT = Path(__file__).parents[1]

STEEL = """temperature,young_modulus,yield_stress,expansion
0,210000,460,1.2e-5
400,147000,460,1.37e-5
500,126000,359,1.41e-5
600,65100,216,1.45e-5
700,27300,106,1.49e-5
900,14200,28,1.34e-5
1100,4700,9,1.46e-5
"""

BAR = """mesh = "part.vtu"
boundary = [
    { set = { x = 0.0 }, ux = 0.0 },
    { set = { y = 0.0 }, uy = 0.0 },
    { set = { z = 0.0 }, uz = 0.0 },
    { set = { x = 12.0 }, ux = 0.25, amplitude = [[8, 1.0]] },
]
time = { steps = 8 }

[materials.steel]
table = "steel.csv"
poisson_ratio = 0.3
hardening = { law = "voce", saturation = 200.0, rate = 10.0 }

[temperature]
initial = 20.0
times = [1, 2, 3, 4, 5, 6, 7, 8]
mean = [200.0, 400.0, 500.0, 550.0, 550.0, 500.0, 400.0, 300.0]
random = { std = 30.0, correlation_length = 15.0 }

[training]
fields = 1000
"""

DISK = """mesh = "part.vtu"
cyclic = [{ set = { point = [0, 0, 0], normal = [-0.5, 0.8660254, 0] }, to = { y = 0.0 }, axis = [0, 0, 1] }]
boundary = [{ set = { z = 0.0 }, uz = 0.0 }, { set = { point = [40, 0, 0] }, uy = 0.0 }]
load = [{ rotation = { axis = [0, 0, 1], rpm = 25000 }, amplitude = [[10, 1.0]] }]
time = { points = [5, 8, 10, 20, 50, 100] }

[materials.steel]
table = "steel.csv"
poisson_ratio = 0.3
density = 7.8e-9
hardening = { law = "linear", modulus = 5000.0 }
norton = { drag = 900.0, exponent = 4.0 }

[temperature]
initial = 20.0
mean = "mean.npy"
amplitude = [[10, 1.0]]
random = { std = 15.0, correlation_length = 80.0, modes = 30 }

[training]
fields = 500
"""  # noqa: E501


def _write_part(folder, kind, cells, place, text):
    """A block of `cells`, whose unit coordinates `place` takes to the part's."""
    corners = np.indices(cells).reshape(3, -1).T[:, None]
    lattice = (2 * corners + 1 + SHAPES[kind].reference).reshape(-1, 3)
    lattice, nodes = np.unique(lattice, axis=0, return_inverse=True)
    block = Block(kind, np.arange(len(corners)) + 1, nodes.reshape(len(corners), -1))
    mesh = Mesh(np.arange(len(lattice)) + 1, place(*(lattice / 2 / cells).T), (block,))
    write_vtu(folder / "part.vtu", mesh, {}, {})
    (folder / "steel.csv").write_text(STEEL, encoding="utf-8")
    (folder / "part.toml").write_text(text, encoding="utf-8")
    return mesh


def bar(folder):
    """A notched bar of bricks, pulled through a thermal transient."""

    def place(x, y, z):
        return np.c_[12 * x, 4 * y * (1 - 0.25 * np.exp(-((12 * x - 5) ** 2) / 4)), z]

    _write_part(folder, "hex8", (16, 5, 2), place, BAR)
    return romnet.Study.load(folder / "part.toml"), None


def disk(folder):
    """A sector of a spinning disk with a hot rim, which yields and creeps."""

    def place(out, turn, z):
        around = (40 + 80 * out) * np.exp(1j * np.pi / 6 * turn)
        return np.c_[around.real, around.imag, z * (12 - 6 * out)]

    mesh = _write_part(folder, "hex20", (10, 4, 2), place, DISK)
    np.save(folder / "mean.npy", 400 + 120 * ((np.hypot(*mesh.xyz.T[:2]) - 40) / 80) ** 2)
    return romnet.Study.load(folder / "part.toml"), None


def blade(folder):
    """The tutorial's blade, trained on its 20 runs. Further runs come from the same source."""
    with chdir(folder):
        made = runpy.run_path(str(ROOT / "examples/blade/make.py"))
    text = 'deck = "blade.inp"\nfailure_strain = 0.02\n[training]\nfields = 200\n'
    (folder / "part.toml").write_text(text, encoding="utf-8")

    def runs(count, seed):
        rng, heat = np.random.default_rng(seed), made["metal_temperature"]
        settings = rng.normal([1600, 0.5, 560, 1, 1, 1], [25, 0.05, 15, 0.1, 0.1, 0.1], (count, 6))
        return np.array([heat(*made["shares"], *row[:3], row[3:]) for row in settings]).round(1)

    return romnet.Study.load(folder / "part.toml"), runs


def bend(folder):
    """A pressurised pipe bend with a hot bore."""
    return romnet.Study.load(Bend((2, 8, 10), fields=500, tolerance=0.02).write(folder)), None


PARTS = {part.__name__: part for part in (blade, bar, disk, bend)}

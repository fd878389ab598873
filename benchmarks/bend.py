"""The part of everything.py and scaling.py, on which nothing was tuned.

It is half of a thick pipe bend of 20-node hexahedra, under a pressure and a hot bore, in mm,
N and C. Its hardening is linear and isotropic: CalculiX would alter a kinematic law.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.results import write_vtu

STEEL = """temperature,young_modulus,yield_stress,expansion
0,197000,300,1.6e-5
400,170000,220,1.75e-5
900,125000,130,1.9e-5
"""

STUDY = """mesh = "bend.vtu"
boundary = [
    {{ set = {{ x = 0.0 }}, ux = 0.0 }},
    {{ set = {{ y = 0.0 }}, uy = 0.0 }},
    {{ set = {{ z = 0.0 }}, uz = 0.0 }},
]
load = [{{ set = {{ nodes = {bore} }}, pressure = 85.0 }}]
time = {{ steps = {bend.steps} }}

[materials.steel]
table = "steel.csv"
poisson_ratio = 0.29
hardening = {{ law = "linear", modulus = 4000.0 }}
failure_strain = 0.05

[temperature]
initial = 20.0
mean = "mean.npy"
random = {{ std = 15.0, correlation_length = 60.0, modes = {bend.modes} }}

[training]
tolerance = {bend.tolerance}
fields = {bend.fields}
generated_fields = 0
"""


@dataclass(frozen=True)
class Bend:
    cells: tuple[int, int, int]  # through the wall, round the pipe, along it
    steps: int = 4
    fields: int = 300
    modes: int = 30
    tolerance: float = 0.05

    def write(self, folder: Path) -> Path:
        """Write the study with its mesh, table and mean field, and return its path."""
        corners = np.array(list(product(*map(range, self.cells))))[:, None]
        lattice = (2 * corners + 1 + SHAPES["hex20"].reference).reshape(-1, 3)
        lattice, nodes = np.unique(lattice, axis=0, return_inverse=True)
        out, turn, along = (lattice / 2 / self.cells).T
        section = (10 + 6 * out) * np.exp(1j * np.pi * (1 - turn))
        plan = (45 + section.real) * np.exp(0.5j * np.pi * along)
        xyz = np.c_[plan.real, plan.imag, section.imag].round(9)
        block = Block("hex20", np.arange(len(corners)) + 1, nodes.reshape(-1, 20))
        mesh = Mesh(np.arange(len(xyz)) + 1, xyz, (block,))
        folder.mkdir(parents=True, exist_ok=True)
        write_vtu(folder / "bend.vtu", mesh, {}, {})
        np.save(folder / "mean.npy", 450 + (1 - out) * (90 + 70 * np.sin(np.pi * along) * turn))
        (folder / "steel.csv").write_text(STEEL, encoding="utf-8")
        text = STUDY.format(bend=self, bore=mesh.node_ids[out == 0].tolist())
        (folder / "bend.toml").write_text(text, encoding="utf-8")
        return folder / "bend.toml"


TOY = Bend((1, 3, 2), steps=2, fields=60, modes=6, tolerance=0.1)
SMALL = Bend((2, 6, 8))  # 1,935 unknowns

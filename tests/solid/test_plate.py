"""The example's plate against CalculiX's answer for one temperature field.

plate-calculix.npz comes from one run of CalculiX on the example's mesh, as C3D10 elements, with its
steel and supports, and with Voce's hardening as a table. In single precision, it holds:

- `temperature`, (nodes,): the field, which the plate reaches linearly from 22 C;
- `displacement`, (nodes, 3): U at the end;
- `element_plastic_strain`, (elements,): the mean of PEEQ over each element's four points.

Its `times` are the ends of the increments that CalculiX chose itself.
"""

import shutil
from pathlib import Path

import numpy as np
from problems import error

import romnet


def test_the_plate_agrees_with_calculix(tmp_path):
    calculix = np.load(Path(__file__).with_name("plate-calculix.npz"))
    example = shutil.copytree(Path(romnet.__file__).with_name("example"), tmp_path / "example")
    study = example / "demo.toml"
    times = f"points = {calculix['times'].tolist()}"
    study.write_text(study.read_text("utf-8").replace("steps = 10", times), "utf-8")

    found = romnet.solve(study, calculix["temperature"])

    means = found.plastic_strain.reshape(-1, 4).mean(axis=1)
    assert means.max() > 0.1, "the plate should have flowed"
    assert error(found.displacement[0], calculix["displacement"]) < 1e-4
    assert error(means, calculix["element_plastic_strain"]) < 1e-3

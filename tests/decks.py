"""Small decks, and CalculiX's printed results for them."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from boxes import box

USER_FILES = Path(__file__).parents[2] / "shared" / "user-files"
needs_files = pytest.mark.skipif(not USER_FILES.is_dir(), reason="no shared files")
needs_ccx = pytest.mark.skipif(not shutil.which("ccx"), reason="CalculiX is not installed")

STEEL = """*MATERIAL, NAME=Steel
*ELASTIC
200000., 0.3, 0.
120000., 0.3, 800.
*DENSITY
7.8e-9
*EXPANSION, ZERO=0.
1.2e-5, 0.
1.5e-5, 800.
"""
PLASTIC = """*PLASTIC
200., 0., 0.
260., 0.01, 0.
700., 0.5, 0.
120., 0., 800.
160., 0.02, 800.
400., 0.5, 800.
"""
SECTION = """*SOLID SECTION, ELSET=EALL, MATERIAL=steel
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20.
"""
# By default CalculiX stops at a residual of half a percent.
TIGHT = "*CONTROLS, PARAMETERS=FIELD\n1e-7, 1e-5,,,1e-7\n*NODE PRINT"


def lines(numbers):
    return "".join(f"{number},\n" for number in numbers)


def mesh_text(mesh, element="C3D20", **node_sets):
    text = "*NODE, NSET=NALL\n"
    for number, point in zip(mesh.node_ids, mesh.xyz, strict=True):
        text += f"{number}, " + ", ".join(f"{x:.13f}" for x in point) + "\n"
    for block in mesh.blocks:
        text += f"*ELEMENT, TYPE={element}, ELSET=EALL\n"
        for row in np.c_[block.ids, mesh.node_ids[block.nodes]].astype(str):
            text += ",\n".join(", ".join(part) for part in (row[:11], row[11:]) if len(part)) + "\n"
    for name, rows in node_sets.items():
        text += f"*NSET, NSET={name}\n" + lines(mesh.node_ids[rows])
    return text


def bar(kind="hex20", element="C3D20", cells=(2, 1, 1)):
    """2 x 1 x 1, with the node sets X0, X1, Y0, Z0 and Z1."""
    mesh = box(kind, cells, size=(2, 1, 1))
    x, y, z = mesh.xyz.T
    return mesh_text(mesh, element, X0=x == 0, X1=x == 2, Y0=y == 0, Z0=z == 0, Z1=z == 1)


def step(cards="", procedure="*STATIC, DIRECT\n0.25, 1.", options=""):
    output = "*NODE PRINT, NSET=NALL, GLOBAL=YES\nU\n"
    return f"*STEP, INC=1000{options}\n{procedure}\n{cards}\n{output}*END STEP\n"


def saved(folder, text, name="job.inp"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def printed(path, title):
    """The tables of a .dat file that have this title, by time."""
    pattern = rf"{title} \(.*time +(\S+)\n\s*\n((?: +\d+ .*\n)+)"
    return {
        float(time): np.array([re.findall(r"\S*\d", row) for row in rows.splitlines()], float)
        for time, rows in re.findall(pattern, path.read_text())
    }


def ccx(deck):
    """The times and displacements that CalculiX prints."""
    run = subprocess.run(["ccx", deck.stem], cwd=deck.parent, capture_output=True, text=True)
    assert "*ERROR" not in run.stdout, run.stdout[run.stdout.find("*ERROR") :][:500]
    tables = printed(deck.with_suffix(".dat"), "displacements")
    return np.array(list(tables)), np.array([table[:, 1:] for table in tables.values()])


def gap(values, reference):
    assert np.shape(values) == np.shape(reference)
    return abs(values - reference).max() / abs(reference).max()

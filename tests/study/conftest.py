import numpy as np
import pytest
from boxes import box
from decks import mesh_text

from romnet.study import Study

STEEL = """temperature,young_modulus,yield_stress,expansion
20,200000,400,1.2e-5
600,100000,200,1.4e-5
1100,5000,10,1.5e-5
"""
DECK = """*MATERIAL, NAME=Alloy
*ELASTIC
200000., 0.3
*PLASTIC
300., 0.
*EXPANSION
1e-5
*SOLID SECTION, ELSET=EALL, MATERIAL=Alloy
*INITIAL CONDITIONS, TYPE=TEMPERATURE
NALL, 20.
*BOUNDARY
root, 1, 3
*STEP
*STATIC
*TEMPERATURE
NALL, 300.
*END STEP
*STEP
*STATIC
*TEMPERATURE
NALL, 500.
*END STEP
"""


@pytest.fixture
def folder(tmp_path):
    """A bar of 1 x 1 x 4 as a mesh and as a deck, with tables and fields to go with it."""
    mesh = box("hex20", (1, 1, 2), size=(1, 1, 4))
    z = mesh.xyz[:, 2]
    part = mesh_text(mesh, root=z == 0, tip=z == 4)
    part += "*ELSET, ELSET=lower\n1\n*ELSET, ELSET=upper\n2\n*SURFACE, NAME=top\n2, S2\n"
    files = {
        "part.inp": part,
        "blade.inp": part + DECK,
        "steel.csv": STEEL,
        "alloy.csv": "T;E;Rp0.2;alpha;K\n0;2e5;900;1,2e-5;900\n1100;1e5;300;1,6e-5;600\n",
        "flow.csv": "temperature,plastic_strain,stress\n"
        "1100,0.2,150\n0,0,300\n0,0.1,400\n1100,0,50\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "hot.npy", 100 + 100 * z)
    np.save(tmp_path / "scatter.npy", 1 + z)
    return tmp_path


@pytest.fixture
def load(folder):
    """Load a study on the bar; `material` adds keys to an elastic one, `top` to the file's head."""

    def load(text="", material="", top='mesh = "part.inp"', **options):
        if "[materials" not in text and "mesh" in top:
            given = {"young_modulus": "2e5", "poisson_ratio": "0.3"}
            if "steel.csv" in material:
                del given["young_modulus"]
            lines = [f"{key} = {value}\n" for key, value in given.items() if key not in material]
            text += f"\n[materials.steel]\n{''.join(lines)}{material}\n"
        (folder / "study.toml").write_text(f"{top}\n{text}", encoding="utf-8")
        return Study.load(folder / "study.toml", **options)

    return load

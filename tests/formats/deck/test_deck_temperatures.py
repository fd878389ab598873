"""Inside a quadratic element the temperature comes from all its nodes, as in CalculiX."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from boxes import box
from decks import PLASTIC, STEEL, TIGHT, bar, ccx, gap, needs_ccx, printed, saved, step
from problems import solve

import romnet
from romnet.errors import InputError
from romnet.formats.deck import read_deck, write_deck

KINDS = {"C3D10": "tet10", "C3D10T": "tet10", "C3D20R": "hex20", "C3D20": "hex20", "C3D8I": "hex8"}
CELLS = (2, 2, 1)


def curved(folder, element):
    x, y, z = box(KINDS[element], CELLS, size=(2, 1, 1)).xyz.T

    def nodal(values):
        return "".join(f"\n{node + 1}, {value:.6f}" for node, value in enumerate(values))

    text = bar(KINDS[element], element, CELLS) + STEEL + PLASTIC
    text += "*SOLID SECTION, ELSET=EALL, MATERIAL=steel\n*BOUNDARY\nX0, 1, 3\n"
    text += (
        "*INITIAL CONDITIONS, TYPE=TEMPERATURE" + nodal(20 + 200 * z * (1 - z) + 9 * x**2) + "\n"
    )
    text += step("*TEMPERATURE" + nodal(100 + 300 * (2 * z - 1) ** 2 + 80 * np.sin(3 * x * y)))
    return saved(folder, text.replace("*NODE PRINT", TIGHT))


@needs_ccx
@pytest.mark.parametrize("element", ["C3D10", "C3D10T", "C3D20R", "C3D20"])
def test_curved_temperatures_solve_as_in_calculix_also_once_exported(tmp_path, element):
    problem = read_deck(deck := curved(tmp_path, element))
    found = solve(problem, steps=True)
    other = replace(problem, mid_side_temperatures=not problem.mid_side_temperatures)
    (exported,) = write_deck(tmp_path / "out.inp", problem)
    exported.write_text(exported.read_text().replace("*NODE PRINT", TIGHT))

    assert found.plastic_strain.max() > 0
    assert gap(solve(other).displacement, found.displacement) > 0.05
    assert gap(found.step_displacement[0], ccx(deck)[1]) < 1e-4
    assert gap(found.step_displacement[0], ccx(exported)[1]) < 1e-4
    assert gap(solve(read_deck(exported)).displacement, found.displacement) < 1e-7


def test_elements_with_and_without_mid_side_temperatures_do_not_mix(tmp_path):
    text = curved(tmp_path, "C3D10").read_text()
    first, rest = text.split("*ELEMENT, TYPE=C3D10, ELSET=EALL\n")
    head = "*ELEMENT, TYPE=C3D10%s, ELSET=EALL\n"
    text = first + head % "T" + rest.replace("\n", "\n" + head % "", 1)
    with pytest.raises(InputError, match="C3D10T takes its temperature from the corners"):
        read_deck(saved(tmp_path, text))


@needs_ccx
def test_the_tutorials_blade_solves_as_in_calculix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[3] / "examples/blade/make.py"))
    deck = tmp_path / "blade.inp"
    requests = "*NODE PRINT, NSET=NALL, FREQUENCY=99\nU\n*EL PRINT, ELSET=BLADE, FREQUENCY=99\nPEEQ"
    deck.write_text(deck.read_text().replace("*END STEP", f"{requests}\n*END STEP"))

    found, displacements = romnet.solve(deck), ccx(deck)[1][-1]

    strains = printed(deck.with_suffix(".dat"), "equivalent plastic strain")[1][:, 2]
    assert gap(found.displacement[0], displacements) < 1e-3
    assert gap(found.plastic_strain[0], strains) < 1e-2


@needs_ccx
@pytest.mark.parametrize("element", ["C3D8", "C3D8R", "C3D8I"])
def test_every_brick_bends_as_calculixs_incompatible_one(tmp_path, element):
    text = bar("hex8", "C3D8I", (6, 2, 2)) + STEEL + "*SOLID SECTION, ELSET=EALL, MATERIAL=steel\n"
    text += "*BOUNDARY\nX0, 1, 3\n" + step("*CLOAD\nX1, 3, 1.", "*STATIC")
    found = solve(read_deck(saved(tmp_path, text.replace("C3D8I", element), "ours.inp")))
    assert gap(found.displacement[0], ccx(saved(tmp_path, text))[1][-1]) < 0.002

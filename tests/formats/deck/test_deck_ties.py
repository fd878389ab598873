import re
import subprocess

import numpy as np
import pytest
from boxes import box, faces_on, together
from decks import SECTION, STEEL, ccx, gap, mesh_text, needs_ccx, saved, step
from problems import solve

from romnet.errors import InputError
from romnet.formats.deck import read_deck

ELEMENTS = {"hex8": "C3D8", "hex20": "C3D20", "tet4": "C3D4", "tet10": "C3D10"}


def flange(options="", kind="hex20", lift=0.0, tilt=0.0):
    """A plate of 2 x 1 on a unit post, pulled at its free end. Its underside rises along x."""
    post, plate = box(kind, (2, 2, 2)), box(kind, (4, 2, 1), (2, 1, 0.5), (0, 0, 1))
    under = np.r_[np.zeros(len(post.xyz), bool), plate.xyz[:, 2] == 1]
    plate.xyz[:, 2] += lift + tilt * plate.xyz[:, 0]
    mesh = together(post, plate)
    x, _, z = mesh.xyz.T
    text = mesh_text(mesh, ELEMENTS[kind], BASE=z == 0, TIP=x == 2) + STEEL + SECTION
    for name, nodes in (("Upper", under), ("Lower", post.xyz[:, 2] == 1)):
        faces = faces_on(mesh, np.flatnonzero(nodes))
        text += f"*SURFACE, NAME={name}\n" + "".join(f"{e + 1}, S{s + 1}\n" for e, s in faces)
    text += f"*TIE, NAME=T{options}\nUpper, Lower\n*BOUNDARY\nBASE, 1, 3\n"
    return text + step("*CLOAD\nTIP, 3, 1.", "*STATIC")


def tied_nodes(path):
    return sum(item.rows.max() + 1 for item in read_deck(path).equations) // 3


@needs_ccx
@pytest.mark.parametrize("options", ["", ", POSITION TOLERANCE=0.6"])
def test_a_flange_bends_as_in_calculix(tmp_path, options):
    deck = saved(tmp_path, flange(options))
    assert gap(solve(read_deck(deck)).displacement[0], ccx(deck)[1][-1]) < 1e-4


@needs_ccx
@pytest.mark.parametrize("kind", ELEMENTS)
def test_the_default_tolerance_is_calculixs(tmp_path, kind):
    deck = saved(tmp_path, flange(kind=kind, tilt=0.05))
    said = subprocess.run(["ccx", "job"], cwd=tmp_path, capture_output=True, text=True).stdout
    with pytest.warns(UserWarning, match="stay free") as caught:
        read_deck(deck)
    ours = re.search(r"default tolerance is (\S+)\. ", str(caught[0].message))[1]
    assert float(ours) == pytest.approx(float(re.search(r"tolerance: +(\S+)", said)[1]), rel=0.1)


@pytest.mark.parametrize(
    ("head", "options", "within", "beyond"),
    [
        ("", "", 0.003, 0.004),
        ("", ", POSITION TOLERANCE=0.2", 0.19, 0.21),
        ("*PREPRINT\n", "", 0.07, 0.072),
        ("", ", TYPE=NODE TO SURFACE", 0.035, 0.036),
    ],
)
def test_a_gap_is_closed_up_to_the_tolerance(tmp_path, head, options, within, beyond):
    assert tied_nodes(saved(tmp_path, head + flange(options, "hex8", within))) == 9
    with pytest.raises(InputError, match=f"catches no node; the nearest is {beyond} "):
        read_deck(saved(tmp_path, head + flange(options, "hex8", beyond)))


def test_one_tie_may_list_several_pairs(tmp_path):
    text = flange(kind="hex8").replace("Upper, Lower\n", "Upper, Lower\nLower, Upper\n")
    assert tied_nodes(saved(tmp_path, text)) == 18

"""What joins or holds the solids of a mesh file is honoured, or refused by name."""

import numpy as np
import pytest
from boxes import box, sector, together
from decks import mesh_text
from numpy.testing import assert_allclose

import romnet
from romnet.errors import InputError

# Two bars end to end along x. The nodes 9 to 12 and 13 to 16 meet at x = 10.
BARS = together(*(box("hex8", (2, 1, 1), (10, 5, 5), (x, 0, 0)) for x in (0, 10)))
PAIRS = list(zip(range(9, 13), range(13, 17), strict=True))
STEEL = "[materials.m]\nyoung_modulus = 2e5\npoisson_ratio = 0.3\nexpansion = 1e-5\n"
HEAT = "[temperature]\ninitial = 0\nmean = 100\n"
SIDES = "[[boundary]]\nset = { y = 0 }\nuy = 0\n[[boundary]]\nset = { z = 0 }\nuz = 0\n"
SQUEEZED = SIDES + "[[boundary]]\nset = [{ x = 0 }, { x = 20 }]\nux = 0\n" + HEAT
ROOT = "[[boundary]]\nset = { x = 0 }\nux = 0\nuy = 0\nuz = 0\n"
SURFACES = "*SURFACE, NAME=A\n2, S4\n*SURFACE, NAME=B\n3, S6\n"
TIE = "[[tie]]\nset = '{}'\nto = '{}'\n".format


def bulk(cards, mesh=BARS, head="", system=""):
    grids = zip(mesh.node_ids, mesh.xyz, strict=True)
    text = f"{head}BEGIN BULK\n" + "".join(
        f"GRID,{n},,{x},{y},{z},{system}\n" for n, (x, y, z) in grids
    )
    for block in mesh.blocks:
        for number, nodes in zip(block.ids, mesh.node_ids[block.nodes].astype(str), strict=True):
            text += f"CHEXA,{number},1,{','.join(nodes[:6])}\n,{','.join(nodes[6:])}\n"
    return "part.bdf", text + cards


def deck(cards, mesh=BARS, **node_sets):
    return "part.inp", mesh_text(mesh, "C3D8", **node_sets) + cards


def each(line):
    return "".join(line.format(a=a, b=b) + "\n" for a, b in PAIRS)


@pytest.fixture
def study(tmp_path):
    def study(file, text=SQUEEZED):
        (tmp_path / file[0]).write_text(file[1])
        (tmp_path / "study.toml").write_text(f"mesh = '{file[0]}'\n{text}{STEEL}")
        return romnet.Study.load(tmp_path / "study.toml")

    return study


GLUE = "BSURFS,1,,,,2,9,10,11\nBSURFS,2,,,,3,13,14,16\nBGSET,7,1,2,1.\n"
JOINED = {
    "RBE2": bulk(each("RBE2,1{a},{a},123,{b}")),
    "RBE2 with rotations": bulk(each("RBE2,1{a},{a},123456,{b},1.-5")),
    "RBAR": bulk(each("RBAR,1{a},{a},{b},123456")),
    "RBAR1": bulk(each("RBAR1,1{a},{a},{b},123")),
    "RBE1": bulk(each("RBE1,1{a},{a},123456\n,UM,{b},123")),
    "RBE3": bulk(each("RBE3,1{a},,{b},123,1.,123,{a}")),
    "RJOINT": bulk(each("RJOINT,1{a},{a},{b},12345")),
    "MPC": bulk(each("MPC,1,{a},1,1.,{b},1,-1.")),
    "MPC by a scalar point": bulk(
        "SPOINT,90\n" + each("MPC,1,{a},1,1.,90,0,-1.\nMPC,1,{b},1,2.\n,,90,,-2.")
    ),
    "selected MPC": bulk(
        each("MPC,1,{a},1,1.,{b},1,-1.") + "MPC,2,12,2,1.\nMPCADD,5,1\n", head="CEND\nMPC = 5\n"
    ),
    "*TIE": deck(SURFACES + "*TIE, NAME=T\nA, B\n"),
    "*EQUATION": deck("*EQUATION\n" + each("2\n{a}, 1, 1., {b}, 1, -1.")),
}


@pytest.mark.parametrize("name", JOINED)
def test_joined_bars_squeeze_each_other_when_heated(study, name):
    assert_allclose(romnet.solve(study(JOINED[name])).von_mises, 200, rtol=1e-4)


@pytest.mark.parametrize(
    ("file", "tie"),
    [
        (bulk(GLUE), TIE("BSURFS_1", "BSURFS_2")),
        (deck(SURFACES + "*CONTACT PAIR, INTERACTION=I\nA, B\n"), TIE("B", "A")),
        (JOINED["*TIE"], TIE("A", "B")),
        (JOINED["*TIE"], TIE("B", "A")),
    ],
)
def test_a_tie_in_the_study_stands_for_the_files_joint(study, file, tie):
    loaded = study(file, tie + SQUEEZED)
    assert len(loaded.problem.equations) == 1
    assert_allclose(romnet.solve(loaded).von_mises, 200, rtol=1e-4)


def test_a_decks_cyclic_symmetry_lets_a_sector_grow_freely(study):
    mesh, last, first = sector("hex8", (1, 2, 1), 30)
    cards = "*SURFACE, NAME=A, TYPE=NODE\nlast\n*SURFACE, NAME=B, TYPE=NODE\nfirst\n"
    cards += "*TIE, NAME=T, CYCLIC SYMMETRY\nA, B\n*CYCLIC SYMMETRY MODEL, N=12\n0,0,0,0,0,1\n"
    held = "[[boundary]]\nset = { z = 0 }\nuz = 0\n[[boundary]]\nset = { nodes = 1 }\nuy = 0\n"
    results = romnet.solve(study(deck(cards, mesh, last=last, first=first), held + HEAT))
    assert_allclose(results.displacement[0], 1e-3 * mesh.xyz, atol=1e-8)


BAR = box("hex8", (2, 1, 1), (10, 5, 5))
SPIDER = "GRID,99,,14.,2.5,2.5\n"
PUSH = ROOT + "[[load]]\nset = { nodes = 99 }\nforce = [0, 0, 100]\n"


@pytest.mark.parametrize(
    "link", ["RBE2,7,99,123456,9,THRU,12", "RBE3,7,,99,123456,1.,123,9,10\n,11,12"]
)
def test_a_spider_passes_on_a_force_with_its_moment(study, link):
    results = romnet.solve(study(bulk(f"{SPIDER}{link}\n", BAR), PUSH), steps=True)
    reactions = results.step_reaction[0, -1, :4]
    assert_allclose(reactions.sum(axis=0), [0, 0, -100], atol=1e-3)
    assert_allclose(np.cross(BAR.xyz[:4], reactions).sum(axis=0), [-250, 1400, 0], atol=0.01)


def test_rbe2_keeps_a_face_from_growing_and_rbe3_does_not(study):
    def growth(link):
        held = SIDES + "[[boundary]]\nset = { x = 0 }\nux = 0\n" + HEAT
        moved = romnet.solve(study(bulk(SPIDER + link, BAR), held)).displacement[0]
        return moved[11, 1:] - moved[8, 1:]

    assert_allclose(growth("RBE2,7,99,123,9,10,11,12\n"), 0, atol=1e-12)
    assert_allclose(growth("RBE3,7,,99,123,1.,123,9,10\n,11,12\n"), 5e-3, rtol=1e-5)


@pytest.mark.parametrize(
    ("cards", "turns"),
    [
        (SPIDER, True),
        (SPIDER + "SPC1,1,456,99\n", False),
        ("GRID,99,,14.,2.5,2.5,,456\n", False),
    ],
)
def test_a_rotation_that_the_file_holds_stays_held(study, cards, turns):
    file = bulk(cards + "RBE2,7,99,123456,9,10,11,12\n", BAR)
    tip = romnet.solve(study(file, PUSH)).displacement[0, 8:12]
    assert (np.ptp(tip[:, 0]) > 1e-6 * tip[0, 2]) == turns


def test_a_rod_and_a_plate_keep_their_distances_when_the_bar_is_heated(study):
    held = SIDES + "[[boundary]]\nset = { x = 0 }\nux = 0\n" + HEAT
    for card, pairs in (
        ("RROD,7,4,12,1", [(3, 11)]),
        ("RTRPLT,7,4,12,10,123456", [(3, 11), (9, 11)]),
    ):
        moved = romnet.solve(study(bulk(card + "\n", BAR), held)).displacement[0]
        stretches = [(moved[a] - moved[b]) @ (BAR.xyz[a] - BAR.xyz[b]) for a, b in pairs]
        assert_allclose(stretches, 0, atol=1e-10)
        assert abs(moved).max() > 1e-3


def test_components_follow_the_grids_own_system(study):
    system = "CORD2C,5,,0.,0.,0.,1.,0.,0.\n,0.,1.,0.\n"  # its axis, component 3, is x
    file = bulk(system + each("MPC,1,{a},3,1.,{b},3,-1."), system=5)
    assert_allclose(romnet.solve(study(file)).von_mises, 200, rtol=1e-4)
    (radial,) = study(bulk(system + "MPC,1,12,1,1.\n", system=5)).problem.equations
    assert_allclose(radial.vectors.sum(axis=0), [0, 1, 1], atol=1e-12)


SKIN = "CQUAD4,50,6,21,23,24,22\n"
REFUSED = {
    r'BGSET 7 .* set = "BSURFS_1"': bulk(GLUE),
    "BCTABLE": bulk("BCTABLE,1,,,1\n"),
    "CELAS2": bulk("CELAS2,8,100.,9,1,13,1\n"),
    "CBUSH": bulk("CBUSH,8,3,9,13\n"),
    "RSPLINE": bulk("RSPLINE,8,.1,9,13\n"),
    "CBAR .*such as 8": bulk("GRID,99,,9.,9.,9.\nCBAR,8,3,1,99\nCBAR,9,3,99,24\n"),
    "CQUAD4 .*delete their property 6": bulk(SKIN + "PSHELL,6,1,1.5\n"),
    "RBE2 7 expands": bulk("RBE2,7,1,123,24,1.2-5\n"),
    "RBE2 7 uses grid 98": bulk("RBE2,7,1,123,98\n"),
    "RBE3 7 averages": bulk("RBE3,7,,1,123,1.,123456,13,14\n"),
    "MPC = 1 and 2": bulk("MPC,1,9,1,1.\n", head="SUBCASE 1\n MPC=1\nSUBCASE 2\n MPC=2\n"),
    r"\*MPC at": deck("*MPC\nBEAM, 9, 13\n"),
    r"\*Rigid Body at": deck("*Rigid Body, NSET=NALL, REF NODE=1\n"),
    r"\*COUPLING at": deck(SURFACES + "*COUPLING, REF NODE=1, SURFACE=A\n*KINEMATIC\n"),
    r"\*CONTACT PAIR at": deck(SURFACES + "*CONTACT PAIR, INTERACTION=I\nA, B\n"),
    "TIE, CONSTRAINTRATIO": deck(SURFACES + "*TIE, NAME=T, CONSTRAINT RATIO=0.5\nA, B\n"),
    "TYPE=SPRINGA": deck("*ELEMENT, TYPE=SPRINGA\n50, 9, 13\n"),
    r"\*SHELL SECTION": deck(
        "*ELEMENT, TYPE=S4, ELSET=S\n50, 21, 23, 24, 22\n*SHELL SECTION, ELSET=S\n1.\n"
    ),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_romnet_lacks_is_refused_by_name_but_can_be_inspected(study, tmp_path, words):
    with pytest.raises(InputError, match=words):
        study(REFUSED[words])
    facts = romnet.inspect(path := tmp_path / REFUSED[words][0])
    assert facts["elements"] == 4 and (facts.get("joints") or facts["unsupported_joints"])
    assert romnet.init(path).is_file()


@pytest.mark.parametrize(
    "file",
    [
        bulk(SKIN),
        bulk(SKIN + "PSHELL,6,1,1.-3\nCBAR,8,3,1,2\nCONM2,9,1,,5.\n"),
        bulk("SPOINT,90,THRU,95\nSPC,1,91,0,0.,1,1,0.\nSPC1,2,0,92\n"),
        deck("*ELEMENT, TYPE=CPS4, ELSET=S\n50, 21, 23, 24, 22\n*ELEMENT, TYPE=T3D2\n51, 1, 2\n"),
    ],
)
def test_cards_that_carry_nothing_join_nothing(study, file):
    assert study(file).problem.equations == ()


def test_masses_are_refused_where_they_would_weigh(study):
    with pytest.raises(InputError, match="CONM2"):
        study(bulk("CONM2,9,1,,5.\n"), "[[load]]\ngravity = [0, 0, -9810]\n" + SQUEEZED)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (bulk("SPC1,3,123,7,8\n"), "SPC1_3"),
        (deck("*BOUNDARY\nm, 1, 3\n", m=[6, 7]), "BOUNDARY on m"),
    ],
)
def test_the_studys_supports_replace_the_files(study, file, name):
    with pytest.raises(InputError, match=f"held by .?{name}"):
        study(file, HEAT)
    with pytest.warns(UserWarning, match=f"{name} will not act"):
        assert len(study(file).problem.supports) == 3


def test_inspect_lists_distorted_elements(tmp_path):
    mesh = box("hex8", (150, 2, 1))
    mesh.blocks[0].nodes[1::2] = mesh.blocks[0].nodes[1::2, [1, 0, 2, 3, 4, 5, 7, 6]]
    for name, text in (bulk("", mesh), deck("", mesh)):
        (tmp_path / name).write_text(text)
        facts = romnet.inspect(tmp_path / name)
        assert facts["elements"] == 300
        assert facts["distorted_elements"] == {"count": 150, "first": list(range(2, 201, 2))}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "[[boundary]]\nset = { x = 0 }\nux = 0\namplitude = [[1, 1]]\n",
            "amplitude has no effect",
        ),
        (
            "[[boundary]]\nset = { x = 0 }\naxial = 0\n"
            "cylinder = { axis = [1, 0, 0], origin = [0, 1, 0] }\n",
            "origin does not go",
        ),
        ("[[boundary]]\nset = { nodes = 99 }\nux = 0\n", "node 99, where it has no effect"),
        (PUSH, "node 99, where it has no effect"),
        ("[[tie]]\nset = { x = 0 }\nto = { x = 0 }\n", r"tie\[1\] has no effect"),
    ],
)
def test_a_key_with_no_effect_is_refused(study, text, words):
    with pytest.raises(InputError, match=words):
        study(bulk(SPIDER, BAR), text)

import csv
import re

import numpy as np
import pytest
from boxes import KINDS, box
from decks import USER_FILES, bar, mesh_text, needs_files, saved
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romnet.errors import InputError
from romnet.formats.deck import read_deck_mesh, unsupported_keywords

CUBE = mesh_text(box("hex8", (1, 1, 1)), "C3D8")


@needs_files
@pytest.mark.parametrize(
    ("name", "faces"),
    [
        ("inp_cae_two_instances_c3d8r.inp", {}),
        ("inp_disk_segment_c3d20.inp", {"left": 24, "right": 24}),
        ("inp_surface_c3d4.inp", {}),
        ("inp_include_tube/tube.inp", {"Sinterface": 321 + 311 + 317 + 315}),
    ],
)
def test_real_decks_read_with_the_counts_of_the_manifest(name, faces):
    with (USER_FILES / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        row = next(row for row in csv.reader(manifest, delimiter="\t") if row[0] == name)
    expected = {kind: {} for kind in "NES"}
    for kind, label, count in re.findall(r"([NES]):(\w+)\((\d+)\)", row[10]):
        expected[kind][label] = faces.get(label, int(count))

    mesh = read_deck_mesh(USER_FILES / name)

    assert (len(set(mesh.node_ids)), len(set(mesh.element_ids))) == (int(row[8]), int(row[9]))
    for kind, sets in zip("NES", (mesh.node_sets, mesh.element_sets, mesh.surfaces), strict=True):
        assert {label: len(members) for label, members in sets.items()} == expected[kind]
    assert mesh.element_volumes().min() > 0


def test_instances_are_placed_renumbered_and_named(tmp_path):
    text = f"""*Part, name=Cube\n{CUBE}*Surface, name=Top\nEALL, S2\n*End Part
*Assembly, name=A
*Instance, name=First, part=CUBE
*End Instance
*Instance, name="Second, turned", part=cube
 2., 0., 0.
 0., 0., 0., 0., 0., 1., 90.
*End Instance
*Nset, nset=Both, instance=First
 1, 2
*Nset, nset=BOTH, instance="Second, turned", generate
 1, 8, 7
*Elset, elset=One
 first.1
*End Assembly
"""
    mesh = read_deck_mesh(saved(tmp_path, text))

    assert mesh.node_ids.tolist() == [*range(1, 9), *range(11, 19)]
    assert mesh.element_ids.tolist() == [1, 11]
    x, y, z = mesh.xyz[:8].T
    assert_allclose(mesh.xyz[8:], np.c_[-y, x + 2, z], atol=1e-14)
    assert mesh.node_ids[mesh.node_sets["Both"]].tolist() == [1, 2, 11, 18]
    assert list(mesh.element_sets) == ["First.EALL", "Second, turned.EALL", "One"]
    assert mesh.surfaces["Second, turned.Top"].tolist() == [[1, 1]]


def test_parts_without_an_assembly_are_all_read(tmp_path):
    nodes, star, elements = CUBE.partition("*ELEMENT")
    text = f"*PART, NAME=A\n{nodes}*END PART\n*PART, NAME=B\n{star}{elements}*END PART\n"
    assert len(read_deck_mesh(saved(tmp_path, text)).element_ids) == 1


def test_a_lone_part_needs_no_instance(tmp_path):
    text = f"*PART, NAME=A\n{CUBE}*END PART\n*SUBMODEL, INPUT=absent.frd\n"
    assert list(read_deck_mesh(saved(tmp_path, text)).element_sets) == ["EALL"]


def test_a_coordinate_system_moves_the_nodes_after_it(tmp_path):
    mesh = read_deck_mesh(saved(tmp_path, f"*SYSTEM\n5, 0, 0, 5, 1, 0\n4, 0, 0\n{CUBE}"))
    x, y, z = box("hex8", (1, 1, 1)).xyz.T
    assert_allclose(mesh.xyz, np.c_[5 - y, x, z], atol=1e-14)


def test_sets_of_sets_ranges_and_free_faces(tmp_path):
    text = bar("hex8", "C3D8") + (
        "*NSET, NSET=Ends\nx0, X1, 5\n*NSET, NSET=Odd, GENERATE\n1, 2000000000, 2\n"
        "*ELSET, ELSET=Near\n1\n*NSET, NSET=Of, ELSET=Near\n*SURFACE, NAME=Free\nNear,\n"
    )
    mesh = read_deck_mesh(saved(tmp_path, text))
    assert [len(mesh.node_sets[name]) for name in ("Ends", "Odd", "Of")] == [9, 6, 8]
    assert len(mesh.surfaces["Free"]) == 5


def test_a_set_that_lists_undefined_nodes_warns(tmp_path):
    with pytest.warns(UserWarning, match="1 undefined nodes, such as 99"):
        mesh = read_deck_mesh(saved(tmp_path, CUBE + "*NSET, NSET=A\n1, 99\n"))
    assert mesh.node_sets["A"].tolist() == [0]


def test_groups_of_plane_elements_become_surfaces_and_are_listed(tmp_path):
    extra = (
        "*ELEMENT, TYPE=CPS4, ELSET=Left\n2, 1, 2, 4, 3\n*ELEMENT, TYPE=T3D2, ELSET=Edge\n3,1,2\n"
    )
    path = saved(tmp_path, CUBE + extra)

    mesh = read_deck_mesh(path)

    assert mesh.surfaces["Left"].tolist() == [[0, 5]]
    assert mesh.node_sets["Edge"].tolist() == [0, 1]
    assert list(mesh.element_sets) == ["EALL"]
    assert unsupported_keywords(path)[0] == f"{path}, line 12: *ELEMENT, TYPE=CPS4"


@pytest.mark.parametrize(
    ("kind", "element", "integration"),
    [
        ("hex20", "C3D20", "full"),
        ("hex20", "c3d20r", "reduced"),
        ("hex8", "C3D8I", "default"),
        ("hex20", "C3D20H", "default"),
        ("hex8", "C3D8R", "default"),
        ("tet10", "DC3D10", "default"),
    ],
)
def test_the_element_type_chooses_the_integration(tmp_path, kind, element, integration):
    (block,) = read_deck_mesh(saved(tmp_path, bar(kind, element))).blocks
    assert (block.kind, block.integration) == (kind, integration)


def test_data_goes_on_through_included_files(tmp_path):
    head, nodes, rest = re.split(r"(?s)(?<=NALL\n)(.*?)(?=\*ELEMENT)", CUBE)
    (tmp_path / "mesh").mkdir()
    saved(tmp_path, nodes, "mesh/Nodes.txt")
    saved(tmp_path, head + "*include, input=Nodes.txt\n" + rest, "mesh/all.msh")
    assert len(read_deck_mesh(saved(tmp_path, '*INCLUDE,\n INPUT="mesh\\all.msh"')).xyz) == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("*INCLUDE, INPUT=./job.inp", r"line 1: .* loop"),
        ("**\n*INCLUDE, INPUT=gone.inp", r"line 2: there is no file .*gone.inp"),
        ("", "no solid elements"),
        (CUBE.replace("C3D8", "S8R"), "only S8R"),
        (CUBE.replace("C3D8", "C3D27"), "line 10: romnet lacks the element C3D27"),
        (CUBE.replace("C3D8", "C3D4"), "line 11: a C3D4 element takes a number and 4 nodes"),
        (CUBE.rstrip()[:-3], "line 11: a C3D8 element takes"),
        (CUBE.replace("\n8, ", "\n9, "), "element 1 uses node 8"),
        (CUBE.replace("\n8, ", "\n7, "), "node 7 is defined twice"),
        (CUBE.replace("\n3, 0.0", "\n3, O.0"), "line 4: 'O.0+' is not a number"),
        (CUBE.replace("\n3, 0.0", "\n3, nan, 0.0"), "line 4: 'nan' is not a number"),
        (CUBE.replace("1.0000", "1,5").replace("0.0000", "0,5"), "line 2: .*decimal commas"),
        (CUBE + "*NSET, NSET=A\nNALLL", "line 13: .* Did you mean 'NALL'"),
        (CUBE + "*NGEN\n1, 8", "line 12: romnet cannot place"),
        ("*PART, NAME=A\n" + CUBE, r"line 1: \*PART is not closed"),
        (bar("tet4", "C3D4") + "*SURFACE, NAME=A\n1, S5", "no face S5"),
    ],
)
def test_a_faulty_mesh_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_deck_mesh(saved(tmp_path, text))


def test_includes_that_multiply_are_refused(tmp_path):
    for level in range(30):
        saved(tmp_path, f"*INCLUDE, INPUT={level + 1}.inp\n" * 2, f"{level}.inp")
    saved(tmp_path, "", "30.inp")
    with pytest.raises(InputError, match="may include 10000 files"):
        read_deck_mesh(tmp_path / "0.inp")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(kind=st.sampled_from(KINDS), random=st.randoms(use_true_random=True))
def test_the_way_a_deck_is_typed_does_not_matter(tmp_path_factory, kind, random):
    mesh = box(kind, (2, 1, 1))
    mesh.node_ids[:] = random.sample(range(1, 10**6), len(mesh.xyz))
    typed = []
    for line in mesh_text(mesh, f"C3D{mesh.blocks[0].shape.size}", A=[1, 4]).splitlines():
        line = random.choice([str.upper, str.lower, str])(line)
        line = line.replace(", ", random.choice([",", " , ", ",\t"]))
        line = line.replace("0000000000", random.choice(["", "D0", "e+00"]) * (kind[-1] in "468"))
        typed += [random.choice(["", " "]) + line + random.choice(["", " ", ","])]
        typed += random.choice([[], [], [""], ["** a *NODE, comment"]])
    path = tmp_path_factory.getbasetemp() / "typed.inp"
    path.write_bytes(random.choice(["\n", "\r\n"]).join(typed).encode("utf-8-sig"))

    read = read_deck_mesh(path)

    assert_array_equal(read.node_ids, mesh.node_ids)
    assert_allclose(read.xyz, mesh.xyz)
    assert_array_equal(read.blocks[0].nodes, mesh.blocks[0].nodes)
    assert {name.upper(): rows.tolist() for name, rows in read.node_sets.items()}["A"] == [1, 4]

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from boxes import KINDS, box, faces_on, together
from numpy.testing import assert_allclose, assert_array_equal

from romnet.errors import InputError
from romnet.formats.mesh_checks import checked
from romnet.formats.meshes.cells import Cells, assemble
from romnet.formats.node_orders import mirror_order

SOURCE = Path("part.msh")


def with_nodes(mesh, rows, order):
    block = mesh.blocks[0]
    nodes = block.nodes.copy()
    nodes[rows] = nodes[rows][:, order]
    return replace(mesh, blocks=(replace(block, nodes=nodes),))


@pytest.mark.parametrize("kind", KINDS)
def test_a_mirrored_block_is_turned_and_its_surfaces_stay_in_place(kind):
    mesh = together(box("tet4", (1, 1, 1), origin=(5, 0, 0)), box(kind, (2, 1, 2), (-1, 2, 3)))
    mesh.surfaces["side"] = faces_on(mesh, np.flatnonzero(mesh.xyz[:, 1] == 0))

    turned = checked(mesh, SOURCE)

    assert mesh.element_volumes().min() < 0 < turned.element_volumes().min()
    assert_allclose(turned.element_volumes().sum(), 7)
    assert_array_equal(
        turned.face_keys(turned.surfaces["side"]), mesh.face_keys(mesh.surfaces["side"])
    )


@pytest.mark.parametrize("kind", KINDS)
def test_one_mirrored_element_is_named_unless_the_format_allows_it(kind):
    sound = box(kind, (2, 2, 2))
    mesh = with_nodes(sound, [4], mirror_order(sound.blocks[0].shape))
    with pytest.raises(InputError, match=r"part\.msh: element 5 is inverted"):
        checked(mesh, SOURCE)
    assert_array_equal(
        checked(mesh, SOURCE, mixed_handedness=True).blocks[0].nodes, sound.blocks[0].nodes
    )


def test_a_tangled_mesh_is_not_taken_for_one_of_mixed_hands():
    mesh = box("tet4", (2, 2, 2))
    mesh.xyz[13] = 1.1, 0.4, 0.3  # the centre, pushed out through a side
    with pytest.raises(InputError, match="inverted"):
        checked(mesh, SOURCE, mixed_handedness=True)


@pytest.mark.parametrize("kind", ["tet10", "hex20", "wedge15"])
def test_swapped_middles_are_refused_but_curved_edges_are_not(kind):
    def bend(xyz):
        ring = (1 + xyz[:, 0]) * np.exp(0.5j * np.pi * xyz[:, 1])
        return np.c_[ring.real, ring.imag, xyz[:, 2]]

    mesh = box(kind, (1, 2, 1), warp=bend)
    assert checked(mesh, SOURCE) is mesh
    size = mesh.blocks[0].shape.size
    with pytest.raises(InputError, match="mid-side nodes of element 2 "):
        checked(with_nodes(mesh, [1], [*range(size - 2), size - 1, size - 2]), SOURCE)


def test_faults_of_nodes_and_numbers_are_named():
    mesh = box("hex8", (2, 1, 1))
    faults = {
        "node 3 has a coordinate": replace(mesh, xyz=np.insert(mesh.xyz[1:], 2, np.nan, axis=0)),
        "node number 2 is used more": replace(mesh, node_ids=np.r_[2, mesh.node_ids[1:]]),
        "element 1, 2 is inverted, flat": replace(mesh, xyz=mesh.xyz * [1, 1, 0]),
        "no solid elements": replace(mesh, blocks=()),
    }
    for message, faulty in faults.items():
        with pytest.raises(InputError, match=message):
            checked(faulty, SOURCE)


def test_an_inner_face_goes_to_the_solid_behind_it_and_a_loose_one_stays_as_nodes():
    mesh = box("hex8", (2, 1, 1))
    one = np.array([0])
    cells = [
        Cells("hex", mesh.element_ids, mesh.blocks[0].nodes),
        Cells("quad", one, np.array([[4, 6, 7, 5]]), {"ahead": one}),
        Cells("quad", one, np.array([[4, 5, 7, 6]]), {"back": one}),
        Cells("tri", one, np.array([[0, 1, 11]]), {"loose": one}),
    ]
    with pytest.warns(UserWarning, match="'loose' are not faces of a solid, so it is a node set"):
        built = assemble(SOURCE, mesh.node_ids, mesh.xyz, cells)
    assert {name: faces.tolist() for name, faces in built.surfaces.items()} == {
        "ahead": [[0, 3]],
        "back": [[1, 5]],
    }
    assert built.node_sets["loose"].tolist() == [0, 1, 11]

"""Real files, against the counts in their manifest."""

import shutil
from pathlib import Path

import h5py
import pytest

from romnet.errors import InputError
from romnet.formats.meshes import read_mesh

FILES = Path(__file__).parents[4] / "shared" / "user-files"
pytestmark = pytest.mark.skipif(not FILES.is_dir(), reason="needs the real files")

CUBE = 131, {"tet4": 364}, {"domain": 364}, {"boundary": 160}
EVERY_KIND = {"hex8": 1, "wedge6": 2, "tet4": 23, "hex20": 1, "wedge15": 2, "tet10": 23}
EXPECTED = {
    "gmsh22_ascii_hybrid_cube.msh": (
        *(91, {"tet4": 117, "wedge6": 60}, {"Unspecified": 177}, {"Unspecified": 106}),
    ),
    "gmsh22_ascii_beams.msh": (289, {"tet4": 851}, {"all": 851}, {"fixed": 8}),
    "gmsh22_binary_3d.msh2": CUBE,
    "gmsh41_binary_size4.msh": CUBE,
    "gmsh41_binary_size8.msh": CUBE,
    "gmsh41_hex20_beam.msh": (89, {"hex20": 8}, {"bulk": 8}, {"left": 2, "right": 2}),
    "gmsh41_tet10_sphere.msh": (1310, {"tet10": 722}, {}, {}),
    "gmsh41_sparse_ids.msh": (8, {"hex8": 1}, {"bulk": 1}, {"left": 1, "right": 1}),
    "med_salome_part_smp18.med": (14078, {"tet10": 6131}, {}, {}),
    "med_overlapping_groups.med": (
        *(480, {"hex8": 294}, {"halfhex": 147, "mosthex": 273}),
        {"Electrode0": 9, "Electrode1": 9, "FluxPlane": 21},
    ),
    "bdf_solid_bending_tet4.bdf": (72, {"tet4": 186}, {"PSOLID_1": 186}, {}),
    "bdf_autodesk_large_field.bdf": (117, {"tet10": 36}, {"PSOLID_1": 36}, {}),
    "vtu_notch.vtu": (12717, {"hex20": 2188, "wedge15": 4}, {}, {}),
    "vtu_fenicsx_cylinder.vtu": (1869, {"hex8": 1600}, {}, {}),
    "xdmf_petsc/blockcylinder-50.xmf": (125, {"hex8": 56}, {}, {}),
    "frd_ccx223_temp_disp.frd": (190, EVERY_KIND, {}, {}),
    "frd_beam_temp.frd": (261, {"hex20": 32}, {}, {}),
    "frd_binary_hex20.frd": (20, {"hex20": 1}, {}, {}),
    "inp_include_tube/all.msh": (8072, {"tet10": 3946}, {"Eall": 3946}, {}),
}


def sizes(sets):
    return {name: len(members) for name, members in sets.items()}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_mesh_has_its_counts_and_sets(name):
    mesh = read_mesh(FILES / name)
    kinds = {block.kind: len(block.ids) for block in mesh.blocks}
    assert (len(mesh.xyz), kinds, sizes(mesh.element_sets), sizes(mesh.surfaces)) == EXPECTED[name]
    assert mesh.element_volumes().min() > 0


def test_several_med_meshes_are_named():
    with pytest.raises(InputError, match=r"9 meshes \(Hex20, Hex27.*export it alone"):
        read_mesh(FILES / "med_rod_multimesh.med")


def test_each_med_kind_gives_the_same_rod(tmp_path):
    def alone(name):
        path = shutil.copyfile(FILES / "med_rod_multimesh.med", tmp_path / f"{name}.MED")
        with h5py.File(path, "r+") as file:
            for other in set(file["ENS_MAA"]) - {name}:
                del file["ENS_MAA"][other]
        return read_mesh(path)

    names = "Hex8", "Hex20", "Penta6", "Penta15", "Tet4", "Tet10"
    volumes = [alone(name).element_volumes().sum() for name in names]
    assert volumes == pytest.approx([volumes[0]] * 6)
    with pytest.raises(InputError, match=r"hexahedron of 27 nodes \(hex27\)"):
        alone("Hex27")

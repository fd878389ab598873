import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from boxes import box
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romnet.errors import InputError
from romnet.formats.fields import open_fields
from romnet.formats.frd import read_frd

FILES = Path(__file__).parents[3] / "shared" / "user-files"
MESH = box("hex20", (1, 1, 1), (2, 3, 4))


@pytest.fixture(scope="module", params=["FILE", "OUTPUT"], ids=["text", "binary"])
def expansion(request, tmp_path_factory):
    """CalculiX's results for a box that expands freely, at 50 and then 100 degrees."""
    if not shutil.which("ccx"):
        pytest.skip("CalculiX is not installed")
    nodes = [f"{i + 1},{x},{y},{z}" for i, (x, y, z) in enumerate(MESH.xyz)]
    cell = [str(node + 1) for node in MESH.blocks[0].nodes[0]]
    lines = [
        *("*NODE,NSET=N", *nodes, "*ELEMENT,TYPE=C3D20,ELSET=E"),
        *(f"1,{','.join(cell[:15])},", ",".join(cell[15:])),
        *("*MATERIAL,NAME=M", "*ELASTIC", "1e3,.3", "*EXPANSION", "1e-3"),
        *("*SOLID SECTION,ELSET=E,MATERIAL=M", "*INITIAL CONDITIONS,TYPE=TEMPERATURE", "N,0"),
        *("*BOUNDARY", f"{cell[0]},1,3", f"{cell[1]},2,3", f"{cell[3]},3,3"),
    ]
    for heat in (50, 100):
        lines += ["*STEP", "*STATIC", "*TEMPERATURE", f"N,{heat}"]
        lines += [f"*NODE {request.param}", "U,NT", "*END STEP"]
    folder = tmp_path_factory.mktemp("ccx")
    (folder / "job.inp").write_text("\n".join(lines) + "\n")
    subprocess.run(["ccx", "job"], cwd=folder, check=True, capture_output=True)
    return folder / "job.frd"


def test_free_expansion_reads_as_its_closed_form(expansion):
    frd = read_frd(expansion)
    assert [(block.name, block.time) for block in frd.blocks] == [
        (name, time) for time in (1, 2) for name in ("DISP", "NDTEMP")
    ]
    assert_allclose(frd.xyz, MESH.xyz)
    assert_allclose(frd.blocks[2].values, 0.1 * MESH.xyz, atol=1e-6)
    assert_array_equal(frd.solids().blocks[0].nodes, MESH.blocks[0].nodes)


def test_times_are_fields_or_frames_on_any_mesh_of_the_part(expansion):
    for mesh in (MESH, box("tet4", (3, 3, 3), (2, 3, 4))):
        expected = np.outer([50, 100], np.ones(len(mesh.xyz)))
        assert_allclose(open_fields(expansion, mesh)[:], expected)
        assert_allclose(open_fields(f"{expansion}:last", mesh)[:], expected[1:])
        assert_allclose(open_fields(expansion, mesh, frames=2)[:], expected[None])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(share=st.floats(0, 0.99), junk=st.binary(min_size=1, max_size=4))
def test_cut_files_are_refused_and_damage_never_crashes(expansion, share, junk):
    data, path = expansion.read_bytes(), expansion.with_name("bad.frd")
    at = int(share * len(data))
    path.write_bytes(data[:at])
    with pytest.raises(InputError, match=r"bad\.frd"):
        read_frd(path)
    path.write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert len(read_frd(path).xyz) in (0, 20)
    except InputError as error:
        assert "bad.frd" in str(error)


@pytest.mark.skipif(not FILES.exists(), reason="no shared files")
@pytest.mark.parametrize(
    ("name", "nodes", "solids", "blocks"),
    [("ccx223_temp_disp", 190, 52, 12), ("beam_temp", 261, 32, 2), ("binary_hex20", 20, 1, 4)],
)
def test_real_files(name, nodes, solids, blocks):
    frd = read_frd(FILES / f"frd_{name}.frd")
    volumes = frd.solids().element_volumes()
    assert (len(frd.xyz), len(volumes), len(frd.blocks)) == (nodes, solids, blocks)
    assert volumes.min() > 0

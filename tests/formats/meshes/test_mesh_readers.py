"""Each reader, on files written here from the format's specification."""

import base64
import lzma
import struct
import warnings
import zlib
from contextlib import suppress

import h5py
import numpy as np
import pytest
from boxes import KINDS, box
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romnet.errors import InputError
from romnet.formats.fields import open_fields
from romnet.formats.meshes import read_mesh
from romnet.formats.meshes.vtu import read_vtu
from romnet.formats.meshes.xdmf import read_xdmf

seeded = settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
GMSH = {
    "tet4": (4, range(4)),
    "tet10": (11, [*range(8), 9, 8]),
    "hex8": (5, range(8)),
    "hex20": (17, [*range(8), 8, 11, 16, 9, 17, 10, 18, 19, 12, 15, 13, 14]),
    "wedge6": (6, range(6)),
    "wedge15": (18, [*range(6), 6, 8, 12, 7, 13, 14, 9, 11, 10]),
}
NASTRAN = {"hex20": np.r_[:12, 16:20, 12:16], "wedge15": np.r_[:9, 12:15, 9:12]}
VTK = {"tet4": 10, "tet10": 71, "hex8": 72, "hex20": 25, "wedge6": 13, "wedge15": 26}


def numbered(kind, seed=0):
    """A box, and node numbers with gaps and in no order."""
    mesh = box(kind, (2, 1, 1), size=(2, 0.5, 3), origin=(-1, 0, 0))
    return mesh, np.random.default_rng(seed).choice(9999, len(mesh.xyz), replace=False) + 1


def same(read, mesh, ids):
    assert_array_equal(read.node_ids, ids)
    assert_allclose(read.xyz, mesh.xyz)
    assert_array_equal(read.blocks[0].nodes, mesh.blocks[0].nodes)


def gmsh_file(mesh, ids, version, order=None):
    """The solids are in groups 1 and 2, and the first node in group 3. `order` makes it binary."""

    def put(layout, *values):
        text = " ".join(map(str, values)).encode() + b"\n"
        return struct.pack(order + layout, *values) if order else text

    block, count = mesh.blocks[0], len(ids)
    code, columns = GMSH[block.kind]
    solids = ids[block.nodes[:, columns]].tolist()
    sections = {
        "MeshFormat": f"{version} {int(bool(order))} 8\n".encode() + put("i", 1) * bool(order),
        "PhysicalNames": b'2\n3 1 "the part"\n0 3 "tip"\n',
    }
    if version == "2.2":
        nodes = (put("i3d", i, *xyz) for i, xyz in zip(ids, mesh.xyz, strict=True))
        sections["Nodes"] = b"%d\n" % count + b"".join(nodes)
        rows = [(15, 3, ids[:1])] + [(code, tag, row) for row in solids for tag in (1, 2)]
        sections["Elements"] = b"%d\n" % len(rows)
        for number, (kind, tag, row) in enumerate(rows, start=1):
            head = (kind, 1, 2, number) if order else (number, kind, 2)
            sections["Elements"] += put(f"{len(head) + 2 + len(row)}i", *head, tag, 7, *row)
    else:
        sections["Entities"] = put("4Q", 1, 0, 0, 1) + put("i3dQi", 5, 0, 0, 0, 1, 3)
        sections["Entities"] += put("i6dQiiQ", 7, *[0] * 6, 2, 1, 2, 0)
        sections["Nodes"] = put("4Q3iQ", 1, count, 1, 9999, 2, 7, 1, count) + put(f"{count}Q", *ids)
        sections["Nodes"] += b"".join(put("5d", *xyz, 0.5, 0.5) for xyz in mesh.xyz)  # parametric
        sections["Elements"] = put("4Q3i3Q", 2, len(solids) + 1, 1, 99, 0, 5, 15, 1, 1, ids[0])
        sections["Elements"] += put("3iQ", 3, 7, code, len(solids))
        for number, row in enumerate(solids, start=1):
            sections["Elements"] += put(f"{len(row) + 1}Q", 2 * number, *row)
    return b"".join(b"$%b\n%b\n$End%b\n" % (k.encode(), v, k.encode()) for k, v in sections.items())


def nastran_file(mesh, ids, form):
    def card(name, *fields):
        step = 4 if form == "large" else 8
        heads = [name + "*", *"*****"] if form == "large" else [name, "+C", ""]
        lines = [fields[at : at + step] for at in range(0, len(fields), step)]
        return "".join(
            {
                "free": ",".join([head.lower(), *map(str, line)]),
                "tabs": "\t".join([head, *map(str, line)]),
            }.get(form, head.ljust(8) + "".join(str(f).rjust(64 // step) for f in line))
            + " $ a comment, with a comma\r\n"
            for head, line in zip(heads, lines, strict=False)
        )

    block = mesh.blocks[0]
    name = {"tet": "CTETRA", "hex": "CHEXA", "wedge": "CPENTA"}[block.shape.family]
    text = "SOL 101\nCEND\nSET 1 = 1,2\nBEGIN BULK\n"
    for i, (x, y, z) in zip(ids, mesh.xyz, strict=True):
        text += card("GRID", i, "", f"{x * 10}-1", f"{y}D+0", z or "")
    for i, row in zip(block.ids, block.nodes[:, NASTRAN.get(block.kind, slice(None))], strict=True):
        text += card(name, 2 * i, 8, *ids[row])
    return (text + card("SPC1", 4, 123, 1, "THRU", 9999) + "ENDDATA\nGRID,1\n").encode()


def vtu_file(pieces, form="ascii", compressor=None, word="<u4"):
    """Pieces are a mesh and its point arrays."""
    appended = b""

    def array(name, values, width=1):
        nonlocal appended
        kind = "Float64" if values.dtype.kind == "f" else "Int64"
        head = f'<DataArray type="{kind}" Name="{name}" NumberOfComponents="{width}" format='
        if form == "ascii":
            return f'{head}"ascii">{" ".join(map(str, values.ravel()))}</DataArray>'
        raw = values.astype(values.dtype.newbyteorder(word[0])).tobytes()
        sizes, blocks = [len(raw)], [raw]
        if compressor:
            pack = {"ZLib": zlib, "LZMA": lzma}[compressor].compress
            blocks = [pack(raw[at : at + 512]) for at in range(0, len(raw), 512)]
            sizes = [len(blocks), 512, len(raw) % 512, *map(len, blocks)]
        parts = np.array(sizes, word).tobytes(), b"".join(blocks)
        data = b"".join(parts if form == "raw" else map(base64.b64encode, parts))
        if form == "binary":
            return f'{head}"binary">{data.decode()}</DataArray>'
        appended += data
        return f'{head}"appended" offset="{len(appended) - len(data)}"/>'

    text = f'<VTKFile header_type="UInt{8 * int(word[2])}" '
    text += f'byte_order="{"Big" if word[0] == ">" else "Little"}Endian"'
    text += (
        f' compressor="vtk{compressor}DataCompressor"' * bool(compressor) + "><UnstructuredGrid>"
    )
    for mesh, arrays in pieces:
        block = mesh.blocks[0]
        text += f'<Piece NumberOfPoints="{len(mesh.xyz)}" NumberOfCells="{len(block.ids)}">'
        text += f"<Points>{array('p', mesh.xyz, 3)}</Points><Cells>"
        text += array("connectivity", block.nodes) + array("offsets", block.ids * block.shape.size)
        text += array("types", np.full(len(block.ids), VTK[block.kind])) + "</Cells><PointData>"
        text += "".join(array(name, values, values[0].size) for name, values in arrays.items())
        text += "</PointData></Piece>"
    tail = b'<AppendedData encoding="%b">\n _%b\n</AppendedData>' % (form.encode(), appended)
    return (text + "</UnstructuredGrid>").encode() + tail * bool(appended) + b"</VTKFile>"


def xdmf_file(mesh):
    def item(values):
        numbers = " ".join(map(str, np.ravel(values)))
        return f'<DataItem Dimensions="{np.size(values)}">{numbers}</DataItem>'

    cells = np.r_[2, 2, 0, 1, np.insert(mesh.blocks[0].nodes, 0, 6, axis=1).ravel()]
    steps = "".join(
        f'<Grid><Time Value="{time}"/><Attribute Name="T">{item(time * mesh.xyz[:, 0])}</Attribute>'
        f'<Attribute Name="u" AttributeType="Vector">{item(mesh.xyz)}</Attribute></Grid>'
        for time in (5, 2)
    )
    return f"""<Xdmf><Domain><Grid Name="part">
    <Topology TopologyType="Mixed">{item(cells)}</Topology><Geometry>{item(mesh.xyz)}</Geometry>
    <Set Name="two" SetType="Cell">{item([1, 4])}</Set><Set Name="n" SetType="Node">{item(3)}</Set>
    </Grid><Grid GridType="Collection" CollectionType="Temporal">{steps}</Grid>
    </Domain></Xdmf>""".encode()


@pytest.fixture
def save(tmp_path):
    def write(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return write


@seeded
@given(*map(st.sampled_from, (KINDS, ["2.2", "4.1"], [None, "<", ">"], range(9))))
def test_gmsh_keeps_numbers_and_groups(save, kind, version, order, seed):
    mesh, ids = numbered(kind, seed)
    data = gmsh_file(mesh, ids, version, order)
    read = read_mesh(save("a.MSH", data if order or seed % 2 else data.replace(b"\n", b"\r\n")))
    same(read, mesh, ids)
    assert_array_equal(read.element_ids, 2 * mesh.element_ids)
    assert read.node_sets["tip"].tolist() == [0]
    for name in ("the part", "PhysicalVolume2"):
        assert_array_equal(read.element_sets[name], mesh.element_ids - 1)


@seeded
@given(*map(st.sampled_from, (KINDS, ["small", "large", "free", "tabs"], range(9))))
def test_nastran_reads_every_field_format(save, kind, form, seed):
    mesh, ids = numbered(kind, seed)
    read = read_mesh(save("a.bdf", nastran_file(mesh, ids, form)))
    same(read, mesh, ids)
    assert_array_equal(read.element_ids, 2 * mesh.element_ids)
    assert len(read.node_sets["SPC1_4"]) == len(ids)
    assert len(read.element_sets["PSOLID_8"]) == len(mesh.element_ids)


def test_nastran_follows_includes_and_chains_of_coordinate_systems(save):
    save("grids.blk", "GRID,1,0\nGRID,2,,2.,90.,1.\nGRID,3,6,2.,90.,180.\nGRID,4,7,1.,2.,3.\n")
    systems = """GRDSET,,5
CORD2C,5,,10.,0.,0.,10.,0.,1.
,11.,0.,0.
CORD2S,6,5,1.,90.,0.,1.,90.,1.,+
+,2.,90.,0.
CORD1R,7,1,11,12
GRID,11,0,1.
GRID,12,0,0.,1.
"""
    mesh = read_mesh(save("a.nas", f"{systems}include 'grids\n  .blk'\nCTETRA,1,1,1,2,3,4\n"))
    assert_allclose(mesh.xyz[2:], [[0, 0, 0], [10, 2, 1], [10, -1, 0], [3, 1, 2]], atol=1e-14)


@seeded
@given(
    *map(st.sampled_from, (KINDS, ["ascii", "binary", "raw", "base64"], [None, "ZLib", "LZMA"])),
    st.sampled_from(["<u4", "<u8", ">u4"]),
)
def test_vtu_reads_every_encoding(save, kind, form, compressor, word):
    mesh, ids = numbered(kind)
    arrays = {"node_id": ids, "T": mesh.xyz[:, 0], "u": mesh.xyz}
    data = read_vtu(path := save("a.vtu", vtu_file([(mesh, arrays)], form, compressor, word)), True)
    same(data.mesh(path), mesh, ids)
    assert list(data.arrays) == ["T"]
    assert_array_equal(data.arrays["T"], [mesh.xyz[:, 0]])


def test_vtu_pieces_are_joined_where_they_meet(save):
    pieces = [(box("hex8", (1, 1, 1), origin=(x, 0, 0)), {}) for x in (0, 1)]
    mesh = read_mesh(save("a.vtu", vtu_file(pieces)))
    assert (len(mesh.xyz), len(mesh.used_nodes), len(mesh.skin)) == (16, 12, 10)


def test_cells_that_romnet_lacks_leave_a_cloud_of_points(save):
    mesh = box("hex8", (1, 1, 1))
    path = save("a.vtu", vtu_file([(mesh, {"T": mesh.xyz[:, 0]})]).replace(b">72<", b">42<"))
    assert_array_equal(open_fields(path, mesh)[0], mesh.xyz[:, 0])
    with pytest.raises(InputError, match="element 1 is a polyhedron"):
        read_mesh(path)


def test_xdmf_gives_sets_and_a_series_in_order_of_time(save):
    mesh = box("tet4", (1, 1, 1))
    data = read_xdmf(path := save("a.xmf", xdmf_file(mesh)), True)
    assert (data.array_times["T"].tolist(), list(data.arrays)) == ([2, 5], ["T"])
    assert_array_equal(data.arrays["T"], np.outer([2, 5], mesh.xyz[:, 0]))
    assert data.mesh(path).element_sets["two"].tolist() == [0, 3]
    assert data.mesh(path).node_sets["n"].tolist() == [3]


def test_xdmf_of_fenics_has_mixed_hands_and_tags(save, tmp_path):
    mesh = box("tet4", (1, 1, 1))
    cells = np.sort(mesh.blocks[0].nodes)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(x=mesh.xyz, c=cells, f=[[0, 1, 3]], fv=[7], t=cells[[4, 1]], tv=[1, 2])
    item = '<DataItem Format="HDF">a.h5:/{}</DataItem>'.format
    grids = f'<Grid><Topology Type="Tetrahedron">{item("c")}</Topology>'
    grids += f"<Geometry>{item('x')}</Geometry></Grid>"
    for name, kind in (("f", "Triangle"), ("t", "Tetrahedron")):
        grids += f'<Grid><Topology Type="{kind}">{item(name)}</Topology>'
        grids += f'<Attribute Name="{name}" Center="Cell">{item(name + "v")}</Attribute></Grid>'
    read = read_mesh(save("a.xdmf", f"<Xdmf><Domain>{grids}</Domain></Xdmf>"))
    assert_allclose(read.element_volumes(), 1 / 6)
    assert {name: rows.tolist() for name, rows in read.element_sets.items()} == {
        "t_1": [4],
        "t_2": [1],
    }
    assert read.nodes_of_faces(read.surfaces["f_7"]).tolist() == [0, 1, 3]


def test_hdf5_that_claims_more_than_it_holds_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.med", "w") as file:
        file.create_group("ENS_MAA/m/0/MAI").parent.parent.attrs["DIM"] = 3
        file.create_dataset("ENS_MAA/m/0/NOE/COO", (3 * 10**11,), float, chunks=(300,))
    with pytest.raises(InputError, match="claims 2,400,000,000,000 bytes"):
        read_mesh(tmp_path / "a.med")


MESH, IDS = numbered("tet4")
SAMPLES = {
    "2.msh": gmsh_file(MESH, IDS, "2.2"),
    "2b.msh": gmsh_file(MESH, IDS, "2.2", "<"),
    "4.msh": gmsh_file(MESH, IDS, "4.1"),
    "4b.msh": gmsh_file(MESH, IDS, "4.1", "<"),
    "small.bdf": nastran_file(MESH, IDS, "small"),
    "free.bdf": nastran_file(MESH, IDS, "free"),
    "text.vtu": vtu_file([(MESH, {})]),
    "raw.vtu": vtu_file([(MESH, {})], "raw", "ZLib"),
    "a.xmf": xdmf_file(MESH),
}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("2.msh", "$Nodes\n12", "$Nodes\n9000000000", "claims 9,000,000,000 nodes"),
        ("4.msh", "2 7 1 12", "2 7 1 9000000000", "claims 9,000,000,000 numbers"),
        ("4.msh", "4.1 0", "4 0", "version 4 .*-format msh41"),
        ("4.msh", "$EndElements", "", r"\$Elements has no end"),
        ("2.msh", f"\n{IDS[0]} -1", "\n10000 -1", f"node {IDS[0]} is used but never defined"),
        ("text.vtu", 'Points="12"', 'Points="3000000000"', "claims 9,000,000,000 values"),
        ("raw.vtu", 'Points="12"', 'Points="3000000000"', "claims 9,000,000,000 values"),
        ("raw.vtu", "ZLib", "LZ4", "LZ4.*Save it again"),
        ("a.xmf", 'Dimensions="36"', 'Dimensions="9000000000"', "claims 9,000,000,000 values"),
        ("free.bdf", "0.5D+0", "O.5", "a GRID card has 'O.5' where a number belongs"),
        ("free.bdf", ",,-10.0-1", ",3,-10.0-1", "coordinate system 3 has no CORD"),
        ("free.bdf", "ctetra,2,8,", f"ctetra,2,8,{IDS[0]},", "CTETRA 2 has 5 nodes"),
        ("free.bdf", "ENDDATA", "INCLUDE 'free.bdf'", "INCLUDE of free.bdf forms a loop"),
        ("free.bdf", "ENDDATA", "INCLUDE 'gone.bdf'", "'gone.bdf' is missing"),
    ],
)
def test_a_fault_is_named(save, name, old, new, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_mesh(save(name, SAMPLES[name].replace(old.encode(), new.encode())))


def test_a_missing_file_and_an_unknown_suffix_are_named(tmp_path):
    for name, message in (("a.msh", "No such file"), ("a.stl", "suffix '.stl'")):
        with pytest.raises(InputError, match=message):
            read_mesh(tmp_path / name)


@settings(seeded, max_examples=600)
@given(
    st.sampled_from(list(SAMPLES)),
    st.integers(0, 1000),
    st.integers(0, 9),
    st.binary(max_size=3) | st.sampled_from([b"-1", b"0", b"99999999999", b" ", b"\n", b"nan"]),
)
def test_a_damaged_file_gives_a_sound_mesh_or_an_input_error(save, name, place, cut, patch):
    data = SAMPLES[name]
    at = place * len(data) // 1000
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        mesh = read_mesh(save(name, data[:at] + patch + data[at + cut :]))
        assert not (mesh.element_volumes() <= 0).any()


def test_optistruct_comments_are_no_continuations(save):
    data = SAMPLES["small.bdf"].replace(b"\nCTETRA", b"\n# the next element\n// of steel\nCTETRA")
    same(read_mesh(save("a.fem", data)), MESH, IDS)


def test_a_surface_with_split_quadrangles_keeps_all_its_nodes(save):
    mesh, ids = numbered("hex8")
    (a, b, c, d), whole = ids[mesh.blocks[0].nodes[:, :4]].tolist()
    shells = f"CTRIA3,7,5,{a},{b},{c}\nCTRIA3,8,5,{a},{c},{d}\nCQUAD4,9,5,{str(whole)[1:-1]}\n"
    data = nastran_file(mesh, ids, "free").replace(b"ENDDATA", shells.encode() + b"ENDDATA")
    with pytest.warns(UserWarning, match="2 of the 3 faces .* node set"):
        read = read_mesh(save("a.bdf", data))
    assert not read.surfaces and set(ids[read.node_sets["PSHELL_5"]]) == {a, b, c, d, *whole}


def test_xdmf_reads_a_virtual_dataset(save, tmp_path):
    layout = h5py.VirtualLayout(MESH.xyz.shape, float)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        layout[:] = h5py.VirtualSource(file.create_dataset("part", data=MESH.xyz))
        file.create_virtual_dataset("x", layout)
    grid = '<Grid><Geometry><DataItem Format="HDF">a.h5:/x</DataItem></Geometry></Grid>'
    data = read_xdmf(save("a.xdmf", f"<Xdmf><Domain>{grid}</Domain></Xdmf>"), True)
    assert_array_equal(data.xyz, MESH.xyz)

import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pytest
from boxes import box, sector, stacked, together
from field_files import table, vtu
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from romnet.errors import InputError
from romnet.fem.ties import tie
from romnet.formats.fields import onto_nodes as mapping
from romnet.formats.fields import open_fields, write_fields

MESH = together(box("tet10", (3, 4, 3), (30, 40, 20)), unused=1)
MESH = replace(MESH, node_ids=np.random.default_rng(0).permutation(len(MESH.xyz)) * 3 + 5)
SIZE, USED, WALL = len(MESH.xyz), MESH.used_nodes, MESH.nodes_of_faces(MESH.skin)
FIELDS = np.random.default_rng(1).normal(650, 50, (7, SIZE))


def linear(xyz):
    return 600 + xyz @ [1.0, -2.0, 3.0]


def cloud(path, xyz):
    return table(path, "x,y,z,temperature", xyz, linear(xyz))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5", ".csv"])
@pytest.mark.parametrize("frames", [1, 7])
def test_written_fields_read_back(tmp_path, suffix, frames):
    fields = FIELDS if frames == 1 else np.stack([FIELDS, -FIELDS])[: 1 + (suffix != ".csv")]
    write_fields(path := tmp_path / f"f{suffix}", [fields[:1], fields[1:]], len(fields), MESH)
    read = open_fields(path, MESH, frames)
    assert len(read) == len(fields)
    assert_array_equal(read[:], fields)
    assert_array_equal(read[np.array([-1, 0, -1])], fields[[-1, 0, -1]])
    assert read[1:1].shape == fields[1:1].shape


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "f.npy").write_text("old")
    with pytest.raises(ValueError, match="off by 1"):
        write_fields(path, [FIELDS], 8, MESH)
    assert [p.read_text() for p in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_numpy_files_of_any_layout(tmp_path, save, order):
    save(tmp_path / "f", FIELDS.astype(">f4", order=order))
    fields = open_fields(tmp_path, MESH)
    assert_allclose(fields[[5, 2]], FIELDS[[5, 2]], rtol=1e-7)
    assert_allclose(fields[1], FIELDS[1], rtol=1e-7)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5"])
def test_only_the_fields_asked_for_are_read(tmp_path, suffix):
    write_fields(path := tmp_path / f"f{suffix}", [FIELDS] * 500, 3500, MESH)
    tracemalloc.start()
    assert_array_equal(open_fields(path, MESH)[700:707], FIELDS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


def test_folders_globs_and_lists_sort_naturally_and_name_their_fields(tmp_path):
    np.save(tmp_path / "run10.npy", FIELDS[1:3])
    table(tmp_path / "run2.csv", "Node,T", MESH.node_ids[::-1], FIELDS[0, ::-1])
    (tmp_path / "notes.txt").write_text("not a field")
    for source in (tmp_path, str(tmp_path / "run*")):
        fields = open_fields([source, FIELDS[3], list(FIELDS[4])], MESH)
        assert fields.names == ["run2.csv", "run10.npy[0]", "run10.npy[1]", "field 3", "field 4"]
        assert_array_equal(fields[:], FIELDS[:5])


def test_several_candidate_arrays_need_a_name(tmp_path):
    with h5py.File(path := tmp_path / "f.h5", "w") as file:
        file["runs/b10"], file["runs/b9"], file["time"] = FIELDS[1], FIELDS[0], [1.0, 2.0]
    with pytest.raises(InputError, match=r"f\.h5: several arrays .*'runs/b9', 'runs/b10'"):
        open_fields(path, MESH)
    assert_array_equal(open_fields(f"{path}:runs/*", MESH)[:], FIELDS[:2])
    assert_array_equal(open_fields(f"{path}:runs/*:last", MESH)[:], FIELDS[1:2])


@pytest.mark.parametrize("heading", ["Temperature [K]", "T_K", "temp (kelvin)"])
def test_a_stated_unit_is_converted(tmp_path, heading):
    path = table(tmp_path / "f.csv", f"node,p,{heading}", MESH.node_ids, *(FIELDS[:2] + 273.15))
    assert_allclose(open_fields(path, MESH, unit="C")[0], FIELDS[1])


def test_a_letter_that_may_be_a_unit_or_a_label_is_not_guessed(tmp_path):
    path = table(tmp_path / "f.csv", "node,case_f", MESH.node_ids, FIELDS[0])
    with pytest.raises(InputError, match="'case_f' may be a unit or a label"):
        open_fields(path, MESH, unit="C")
    path = table(path, "node,case_f [C]", MESH.node_ids, FIELDS[0])
    assert_allclose(open_fields(path, MESH, unit="C")[0], FIELDS[0])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (np.delete(USED, 200), f"node {MESH.node_ids[200]} is missing"),
        (WALL[1:], f"node {MESH.node_ids[0]} is missing"),
        (np.r_[USED, 9], f"node {MESH.node_ids[9]} is repeated"),
    ],
)
@pytest.mark.parametrize("header", ["node,T", "node,x,y,z,T"])
def test_missing_and_repeated_nodes_are_named(tmp_path, rows, words, header):
    xyz = MESH.xyz[rows, : header.count(",") - 1]
    path = table(tmp_path / "f.csv", header, MESH.node_ids[rows], xyz, FIELDS[0, rows])
    with pytest.raises(InputError, match=rf"f\.csv: {words}"):
        open_fields(path, MESH)


def test_bad_fields_are_named(tmp_path):
    spoilt = FIELDS.copy()
    spoilt[4, 9] = np.nan
    np.save(tmp_path / "nan.npy", spoilt)
    np.save(tmp_path / "turned.npy", FIELDS.T)
    np.save(tmp_path / "code.npy", np.array([{}]))
    np.savez(tmp_path / "order.npz", T=FIELDS, knoten=MESH.node_ids)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "nan.npy").read_bytes()[:-8])
    with h5py.File(tmp_path / "hollow.h5", "w") as file:
        file.create_dataset("T", (10**9, SIZE), "f4", chunks=(1, SIZE))[0] = 1
    table(tmp_path / "other.csv", "node,T", MESH.node_ids + 1, FIELDS[0])
    table(tmp_path / "unplaced.csv", "knoten,T", MESH.node_ids, FIELDS[0])
    for name, words in {
        "nan.npy": rf"field 4 .* NaN at node {MESH.node_ids[9]}",
        "turned.npy": f"7 values, but the mesh has {SIZE} nodes.*Transpose",
        "code.npy": "type object",
        "order.npz": "knoten may be node numbers",
        "cut.npy": "more than the file holds",
        "hollow.h5": "more data than it holds",
        "other.csv": "not in the mesh",
        "unplaced.csv": "no column says where",
        "absent.npy": "no such file",
    }.items():
        with pytest.raises(InputError, match=f"{name}: .*{words}"):
            open_fields(tmp_path / name, MESH)[:]
    with pytest.raises(InputError, match="7 times a field, but the study takes 3"):
        open_fields(FIELDS, MESH, 3)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_unit_saved_as_a_python_object_is_refused_and_not_unpickled(tmp_path, save):
    save(tmp_path / "f.npz", T=FIELDS, unit=np.array("K", dtype=object))
    with pytest.raises(InputError, match=r"f\.npz cannot be read: Object arrays"):
        open_fields(tmp_path / "f.npz", MESH)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.sampled_from([np.save, np.savez, np.savez_compressed]),
    st.integers(-120, 200),
    st.binary(min_size=1, max_size=3),
)
def test_a_damaged_file_is_refused_or_keeps_its_shape(tmp_path_factory, save, at, junk):
    save((folder := tmp_path_factory.mktemp("damaged")) / "f", FIELDS[:2])
    (path,) = folder.iterdir()
    data = bytearray(path.read_bytes())
    data[at : at + len(junk)] = junk
    path.write_bytes(data)
    try:
        assert open_fields(path, MESH)[:].shape == (2, SIZE)
    except InputError as error:
        assert path.name in str(error)


def test_wall_values_by_number_fill_the_inside_and_pass_through_ties(tmp_path):
    path = table(tmp_path / "f.csv", "node,T", MESH.node_ids[WALL], linear(MESH.xyz[WALL]))
    assert_allclose(open_fields(path, MESH)[0][USED], linear(MESH.xyz[USED]))
    mesh, nodes, faces = stacked(("hex8", (2, 2, 2)), ("hex8", (4, 4, 4)))
    wall = np.flatnonzero((np.abs(mesh.xyz - [0.5, 0.5, 1]) == [0.5, 0.5, 1]).any(axis=1))
    table(path, "node,T", mesh.node_ids[wall], linear(mesh.xyz[wall]))
    fields = open_fields(path, mesh, equations=(tie(mesh, "tie", nodes, faces),))
    assert_allclose(fields[0], linear(mesh.xyz), atol=0.1)


def test_clouds_in_the_volume_or_on_the_walls_give_a_linear_field_back(tmp_path):
    other = box("hex8", (11, 13, 9), (30, 40, 20))
    centres = other.xyz[other.blocks[0].nodes].mean(axis=1)
    scattered = np.random.default_rng(0).uniform(0, [30, 40, 20], (5000, 3))
    walls = other.xyz[other.nodes_of_faces(other.skin)]
    for xyz, tolerance in [(other.xyz, 1e-3), (walls, 1e-3), (centres, 1), (scattered, 2)]:
        field = open_fields(cloud(tmp_path / "f.csv", xyz), MESH)[0]
        assert_allclose(field[USED], linear(MESH.xyz[USED]), atol=tolerance)


def test_a_hot_core_in_a_cloud_is_not_replaced_by_conduction(tmp_path):
    xyz = box("hex8", (11, 13, 9), (30, 40, 20)).xyz
    bump = [100 * np.sin(np.pi * a / [30, 40, 20]).prod(axis=1) for a in (xyz, MESH.xyz[USED])]
    field = open_fields(table(tmp_path / "f.csv", "x,y,z,T", xyz, bump[0]), MESH)[0]
    assert_allclose(field[USED], bump[1], atol=3)


def test_another_mesh_of_a_curved_part_is_mapped_once(tmp_path, monkeypatch):
    part, other = sector("tet10", (2, 7, 2), 90)[0], sector("hex8", (3, 12, 3), 90)[0]
    built, build = [], mapping.from_mesh
    monkeypatch.setattr(mapping, "from_mesh", lambda *a: built.append(a) or build(*a))
    for run in range(3):
        vtu(tmp_path / f"{run}.vtu", other, p=other.xyz[:, 0], Temperature=linear(other.xyz) + run)
    assert_allclose(open_fields(tmp_path, part)[:], linear(part.xyz) + np.c_[:3])
    assert len(built) == 1


@pytest.mark.parametrize(
    "move",
    [
        lambda xyz: xyz / 1000,
        lambda xyz: xyz * 1000,
        lambda xyz: xyz * 25.4 - 100,
        lambda xyz: xyz + np.array([0, 0, 1]),
        lambda xyz: xyz * [1, 0.8, 1],
        lambda xyz: xyz[:, [1, 0, 2]],
    ],
)
def test_a_source_in_other_units_or_elsewhere_is_refused(tmp_path, move):
    other = box("hex8", (8, 9, 7), (30, 40, 20), warp=move)
    values = np.ones(len(other.xyz))
    for path in (cloud(tmp_path / "f.csv", other.xyz), vtu(tmp_path / "f.vtu", other, T=values)):
        with pytest.raises(InputError, match=r"does not cover the part.*unit of length"):
            open_fields(path, MESH)


def test_one_wall_of_a_thin_plate_is_not_enough(tmp_path):
    plate, top = box("tet4", (8, 8, 2), (40, 40, 3)), box("hex8", (9, 9, 1), (40, 40, 3)).xyz[1::2]
    with pytest.raises(InputError, match="out of its reach"):
        open_fields(cloud(tmp_path / "f.csv", top), plate)


def test_hdf5_links_to_other_files_are_followed(tmp_path):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["ids"], file["run/T"] = MESH.node_ids[::-1], FIELDS[:, ::-1]
        file["run/loop"] = file["run"]
    with h5py.File(path := tmp_path / "f.h5", "w") as file:
        file["node_ids"] = h5py.ExternalLink("data.h5", "ids")
        file["latest"] = h5py.ExternalLink("data.h5", "run")
        file["temperature"] = h5py.SoftLink("/latest/T")
    assert_array_equal(open_fields(path, MESH)[:], FIELDS)
    h5py.File(path, "r+").close()  # which fails if it was left open
    (tmp_path / "data.h5").unlink()
    with pytest.raises(InputError, match=r"f\.h5: latest is a link to run in data\.h5"):
        open_fields(path, MESH)


def test_a_virtual_dataset_never_gives_zeros_for_what_is_missing(tmp_path):
    layout = h5py.VirtualLayout((2, SIZE), float)
    for run in range(2):
        with h5py.File(tmp_path / f"{run}.h5", "w") as file:
            file["T"] = FIELDS[run]
        layout[run] = h5py.VirtualSource(f"{run}.h5", "T", (SIZE,))
        with h5py.File(path := tmp_path / f"first{run + 1}.h5", "w") as file:
            file.create_virtual_dataset("T", layout)
    assert_array_equal(open_fields(path, MESH)[:], FIELDS[:2])
    with pytest.raises(InputError, match="more data than it holds"):
        open_fields(tmp_path / "first1.h5", MESH)
    (tmp_path / "1.h5").unlink()
    with pytest.raises(InputError, match=r"takes values from T in .*1\.h5"):
        open_fields(path, MESH)


def test_the_unit_of_an_array_is_converted(tmp_path):
    mesh = box("hex8", (1, 1, 1))
    kelvin = linear(mesh.xyz) + 273.15
    vtu(tmp_path / "a.vtu", mesh, **{"Temperature [K]": kelvin})
    np.savez(tmp_path / "b.npz", T_K=kelvin)
    np.savez(tmp_path / "c.npz", case_f=linear(mesh.xyz))  # no unit
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.create_dataset("T", data=kelvin).attrs["units"] = np.bytes_("K")
    assert_allclose(open_fields(tmp_path, mesh, unit="C")[:], [linear(mesh.xyz)] * 4)


def test_points_that_resampling_missed_are_refused(tmp_path):
    mesh, valid = box("hex8", (1, 1, 1)), 1 * (np.arange(8) != 2)
    path = vtu(tmp_path / "f.vtu", mesh, T=600 * valid, vtkValidPointMask=valid)
    with pytest.raises(
        InputError, match="vtkValidPointMask is 0 at 1 of its points, such as point 2"
    ):
        open_fields(path, mesh)[0]


def test_xdmf_gives_each_time_once_also_through_a_glob(tmp_path):
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file.update(xyz=MESH.xyz, a=FIELDS[0], b=FIELDS[1])
    item = '<DataItem Format="HDF">run.h5:/{}</DataItem>'.format
    steps = "".join(
        f'<Grid CollectionType="Spatial"><Time Value="{time}"/><Grid><Geometry>{item("xyz")}'
        f'</Geometry><Attribute Name="T">{item(name)}</Attribute></Grid></Grid>'
        for time, name in enumerate("ab")
    )
    steps += f'<Grid><Time Value="7"/><Attribute Name="p">{item("a")}</Attribute></Grid>'
    text = f'<Xdmf><Domain><Grid CollectionType="Temporal">{steps}</Grid></Domain></Xdmf>'
    (tmp_path / "run.xdmf").write_text(text)
    assert_array_equal(open_fields(tmp_path / "run*", MESH)[:], FIELDS[:2])
    (tmp_path / "run.xdmf").write_text(text.replace('Value="1"', 'Value="0"'))
    with pytest.raises(InputError, match="several grids give 'T' for the same time"):
        open_fields(tmp_path, MESH)

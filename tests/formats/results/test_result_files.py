import csv
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from boxes import KINDS, box, together
from numpy.testing import assert_allclose, assert_array_equal
from outcomes import made_up

from romnet.errors import InputError, SolveError
from romnet.formats.fields import write_fields
from romnet.formats.meshes.vtu import read_vtu
from romnet.formats.meshes.xdmf import read_xdmf
from romnet.formats.results import Points, check_output, write_csv, write_results, write_vtu

MESH = together(
    *(box(kind, (1, 1, 1), origin=(2 * i, 0, 0)) for i, kind in enumerate(KINDS)), unused=1
)
MESH = replace(MESH, node_ids=3 * MESH.node_ids[::-1])
NAMES = ["=cold", 'hot <"é">', "last"]
SUFFIXES = [".npz", ".vtu", ".xdmf", ".csv"]


def written(path, **options):
    write_results(path, MESH, (made_up(MESH, f, **options) for f in ([0, 1], [2])), 3, NAMES)
    return path


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("options", [{}, {"predicted": True, "steps": 2}])
def test_npz_joins_the_chunks(tmp_path, options):
    whole = made_up(MESH, [0, 1, 2], **options).arrays()
    with np.load(written(tmp_path / "out.NPZ", **options)) as archive:
        assert set(archive) == set(whole)
        for key, values in whole.items():
            assert_array_equal(archive[key], values, strict=True)


def test_csv_has_a_row_a_field_with_the_place_of_its_peak(tmp_path):
    rows, truth = table(written(tmp_path / "out.csv", predicted=True)), made_up(MESH, [1])
    assert [row["field"] for row in rows] == ["'=cold", *NAMES[1:]]
    assert [(row["cluster"], row["fell_back"]) for row in rows] == [
        ("0", "0"),
        ("1", "1"),
        ("0", "0"),
    ]
    hottest = truth.point_xyz[:, 0].argmax()
    assert float(rows[1]["max_damage"]) == truth.damage.max()
    assert float(rows[1]["max_damage_x"]) == truth.point_xyz[hottest, 0]
    assert int(rows[1]["max_damage_element"]) == truth.point_element[hottest]
    assert float(rows[1]["plastic_volume"]) == pytest.approx(6)


def test_csv_of_an_elastic_part_without_damage_names_no_place(tmp_path):
    results = made_up(MESH, [0])
    results = replace(results, damage=None, plastic_strain=0 * results.plastic_strain)
    write_results(tmp_path / "out.csv", MESH, [results], 1, ["a"])
    (row,) = table(tmp_path / "out.csv")
    assert "max_damage" not in row
    assert (row["max_plastic_strain"], row["max_plastic_strain_element"]) == ("0.0", "")


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    write_csv(tmp_path / "a.csv", ["@a", "b"], [["-1+2", -1.5], ["\t=A1", np.float32(-0.1)]])
    assert table(tmp_path / "a.csv") == [
        {"'@a": "'-1+2", "b": "-1.5"},
        {"'@a": "'\t=A1", "b": "-0.1"},
    ]


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf"])
def test_paraview_files_read_back_with_the_users_numbers(tmp_path, suffix):
    path = written(tmp_path / f"out{suffix}", predicted=True)
    data = (read_vtu if suffix == ".vtu" else read_xdmf)(path, True)
    assert_array_equal(data.node_ids, MESH.node_ids)
    assert_array_equal(data.mesh(path).element_ids, MESH.element_ids)
    for read, block in zip(data.mesh(path).blocks, MESH.blocks, strict=True):
        assert_array_equal(read.nodes, block.nodes)
    results = made_up(MESH, [0, 1, 2])
    keys = [f"damage {name}" for name in NAMES] if suffix == ".vtu" else ["damage"]
    damage = np.vstack([data.arrays[key] for key in keys])
    assert_allclose(damage, Points(MESH, results).at_nodes(results.damage))


def test_xdmf_plays_the_steps_of_one_field_at_their_times(tmp_path):
    write_results(tmp_path / "out.xdmf", MESH, [made_up(MESH, [0], steps=2)], 1, ["a"])
    data = read_xdmf(tmp_path / "out.xdmf", True)
    assert data.array_times["plastic_strain"].tolist() == [5, 10]
    assert_allclose(data.arrays["plastic_strain"], [[2], [4]] * data.arrays["final_damage"])
    assert_allclose(data.arrays["von_mises"][:, 0], np.sqrt(363 + 3 * (12**2 + 13**2 + 23**2)))
    with h5py.File(tmp_path / "out.xdmf.h5") as file:
        assert_allclose(file["fields/0/steps/1/cell/stress"][0], [11, 12, 13, 22, 23, 33])


def test_vtu_takes_any_maps(tmp_path):
    write_vtu(tmp_path / "a.vtu", MESH, {"x": MESH.xyz[:, 0]}, {"odd": MESH.element_ids % 2 == 1})
    assert_array_equal(read_vtu(tmp_path / "a.vtu", True).arrays["x"], [MESH.xyz[:, 0]])
    cells = ElementTree.parse(tmp_path / "a.vtu").iterfind(".//CellData/DataArray")
    assert [array.get("Name") for array in cells] == ["element_id", "odd"]


@pytest.mark.parametrize("raised", [False, True])
def test_points_find_their_elements_though_numbers_repeat(raised):
    blocks = tuple(replace(block, ids=np.ones_like(block.ids)) for block in MESH.blocks)
    mesh = replace(MESH, blocks=blocks)
    results = made_up(mesh, [0], raised)
    points, x = Points(mesh, results), results.point_xyz[:, 0]
    centres = np.concatenate([mesh.xyz[block.nodes, 0].mean(axis=1) for block in blocks])
    assert_allclose(points.element_means(x), centres)
    assert_allclose(points.element_volumes, mesh.element_volumes())
    assert points.element_maxima(x).max() == x.max()
    assert_allclose(points.at_nodes(np.ones_like(x)), [1] * (len(mesh.xyz) - 1) + [0])


@pytest.mark.parametrize("kind", ["hex8", "hex20"])
def test_nodal_values_of_a_linear_field_are_exact_inside(kind):
    mesh = box(kind, (4, 4, 4))
    results = made_up(mesh, [0])
    inside = (abs(mesh.xyz - 0.5) < 0.3).all(axis=1)
    assert_allclose(Points(mesh, results).at_nodes(results.point_xyz.T).T[inside], mesh.xyz[inside])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_midway_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    def failing():
        yield made_up(MESH, [0])
        raise SolveError("no convergence")

    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(SolveError, match="no convergence"):
        write_results(path, MESH, failing(), 3, NAMES)
    with pytest.raises(ValueError, match="3 fields were announced, but 1 came"):
        write_results(path, MESH, [made_up(MESH, [0])], 3, NAMES)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_memory_does_not_grow_with_the_fields(tmp_path, suffix):
    mesh = box("tet10", (5, 5, 5))
    one = made_up(mesh, [0])
    write_results(tmp_path / f"warm{suffix}", mesh, [one], 1, ["a"])
    chunks = (replace(one, displacement=one.displacement.copy()) for _ in range(200))
    tracemalloc.start()
    write_results(tmp_path / f"out{suffix}", mesh, chunks, 200, ["a"] * 200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * one.displacement.nbytes


def test_a_bad_output_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"cannot be written as \.odb"):
        check_output(tmp_path / "out.odb")
    with pytest.raises(InputError, match="does not exist"):
        check_output(tmp_path / "absent" / "out.npz")


@pytest.mark.parametrize("name", ["fields.h5", *(f"out{suffix}" for suffix in SUFFIXES)])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_a_full_disk_gives_a_message_and_keeps_the_old_files(tmp_path, name, share):
    resource = pytest.importorskip("resource")

    def write():
        if name == "fields.h5":
            write_fields(tmp_path / name, [MESH.xyz.T] * 9, 27, MESH)
        else:
            written(tmp_path / name)

    write()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = int(share * max(map(len, before.values())))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(SolveError, match=r"could not be written \(File too large"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

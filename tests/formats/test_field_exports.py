"""The exports of thermal codes, and their times."""

import h5py
import numpy as np
import pytest
from boxes import box
from field_files import frd, table, vtp, vtu
from numpy.testing import assert_allclose

from romnet.errors import InputError
from romnet.formats.fields import open_fields
from romnet.formats.fields.frames import Frames

SIZE = (30, 40, 20)
MESH, GRID = box("tet10", (2, 2, 2), SIZE), box("hex8", (6, 6, 6), SIZE)
COMSOL = "% Model{0}a.mph\n% Dimension{0}3\n% Nodes{0}343\n% Length unit{0}mm\n% "


def linear(xyz):
    return 600 + xyz @ [1.0, -2.0, 3.0]


XYZ, KELVIN, RIGHT = GRID.xyz, linear(GRID.xyz) + 273.15, linear(MESH.xyz)


def read(source, frames=1):
    return open_fields(source, MESH, frames, unit="C")[:]


@pytest.mark.parametrize(
    ("name", "header", "delimiter"),
    [
        ("comsol.csv", COMSOL.format(",") + "x,y,z,V (V),T (K)", ","),
        ("comsol.txt", COMSOL.format(":   ") + "x   y   z   p (Pa) @ t=1   T (K) @ t=1", "   "),
        ("comsol.txt", COMSOL.format(":   ") + "x   y   z   V (V)   T (K) @ t=1, a=2", "   "),
        ("star.csv", '"X (m)","Y (m)","Z (m)","Pressure (Pa)","Temperature (K)"', ","),
        (
            "star.csv",
            "".join(f'"Centroid[{axis}] (m)",' for axis in "XYZ")
            + '"Wall Heat Transfer Coefficient (W/m^2-K)","Region: blade.wall: Temperature (K)"',
            ",",
        ),
        ("fluent.txt", " x-coordinate  y-coordinate  z-coordinate  pressure  T_K", "  "),
        ("paraview.csv", '"Points:0","Points:1","Points:2","vtkValidPointMask","T (K)"', ","),
    ],
)
def test_tables_of_points(tmp_path, name, header, delimiter):
    path = table(tmp_path / name, header, XYZ, np.ones(len(XYZ)), KELVIN, delimiter=delimiter)
    assert_allclose(read(path), [RIGHT], atol=0.01)


@pytest.mark.parametrize("header", ["# T  POINT_DATA 343\n#  x  y  z  T", "# T POINT_DATA 343"])
def test_openfoam_raw(tmp_path, header):
    path = table(tmp_path / "T_wall.raw", header, XYZ, linear(XYZ), delimiter=" ")
    assert_allclose(read(path), [RIGHT], atol=0.01)


def test_every_data_section_of_cfd_post_counts(tmp_path):
    header, text = "Node Number, X [ mm ], Y [ mm ], Z [ mm ], Temperature [ K ]", ""
    for name, rows in ("Hub 1", XYZ[:, 0] <= 15), ("Tip", XYZ[:, 0] >= 15):
        part = table(tmp_path / "f.csv", header, np.arange(rows.sum()), XYZ[rows], KELVIN[rows])
        text += f"\n[Name]\n{name}\n\n[Data]\n{part.read_text()}\n[Faces]\n0, 1, 2, 3, 4\n"
    part.write_text(text)
    assert_allclose(read(part), [RIGHT], atol=0.01)
    part.write_text(text.replace("[ K ]", "[ C ]", 1))
    with pytest.raises(InputError, match="section has other columns"):
        read(part)


def test_points_may_repeat_with_their_elements(tmp_path):
    rows = GRID.blocks[0].nodes.ravel()
    path = table(tmp_path / "f.csv", "x,y,z,T [K]", XYZ[rows], KELVIN[rows])
    assert_allclose(read(path), [RIGHT], atol=0.01)


def test_a_masked_point_of_a_table_is_refused(tmp_path):
    valid = XYZ[:, 0] < 30
    path = table(tmp_path / "f.csv", "T,vtkValidPointMask,x,y,z", KELVIN * valid, valid, XYZ)
    with pytest.raises(InputError, match="vtkValidPointMask is 0 at 49"):
        read(path)


@pytest.mark.parametrize("cells", [(2, 2, 2), (5, 4, 3)])
def test_cell_data_gives_a_linear_field_back_up_to_the_walls(tmp_path, cells):
    grid = box("hex8", cells, SIZE)
    centres = grid.xyz[grid.blocks[0].nodes].mean(axis=1)
    path = vtu(tmp_path / "f.vtu", grid, "Cell", p=centres[:, 0], T=linear(centres))
    assert_allclose(read(path), [RIGHT], atol=1e-6)


def test_cell_data_on_the_walls(tmp_path):
    grid = box("hex8", (12, 12, 12), SIZE)
    quads = np.vstack([nodes for _, _, nodes in grid.face_nodes(grid.skin)])
    path = vtp(tmp_path / "f.vtp", grid.xyz, quads, linear(grid.xyz[quads].mean(axis=1)))
    assert_allclose(read(path), [RIGHT], atol=1)


def test_frd_with_the_exponents_of_windows(tmp_path):
    mesh = box("hex8", (1, 1, 1), warp=lambda xyz: 50 * xyz - 30)
    values = linear(mesh.xyz) - 600
    path = frd(tmp_path / "f.frd", mesh, [(1, 1, values)], exponent=3)
    assert "-3.00000E+001-3.00000E+001" in path.read_text()
    assert_allclose(open_fields(path, mesh)[0], values)


TIMES, RISES = np.array([5.0, 25, 40]), np.array([0.0, 200, 50])
STUDY = Frames(3, np.array([10.0, 20, 30]))
SERIES = linear(XYZ) + RISES[:, None]


def write_series(folder, kind):
    if kind == "frd":
        return frd(folder / "f.frd", GRID, zip([1] * 3, TIMES, SERIES, strict=True))
    if "{" in kind:  # a column for each time, the last first
        names = ",".join(kind.format(time, ms=1000 * time) for time in TIMES[::-1])
        return table(folder / "f.csv", f"x,y,z,{names}", XYZ, SERIES[::-1].T)
    if kind == "rows":
        columns = np.repeat(TIMES, len(XYZ)), np.tile(XYZ, (3, 1)), SERIES.ravel()
        return table(folder / "f.csv", "Time [s],x,y,z,T", *columns)
    if kind == "npz":
        np.savez(folder / "f.npz", xyz=XYZ, t=TIMES, T=SERIES[None])
    elif kind == "h5":
        with h5py.File(folder / "f.h5", "w") as file:
            file.update({"xyz": XYZ, "run/time": TIMES, "run/temperature": SERIES})
    elif kind == "arrays":
        vtu(folder / "f.vtu", GRID, **{f"T_@_t={t:g}": SERIES[i] for i, t in enumerate(TIMES)})
    elif kind == "pvd":
        for index, values in enumerate(SERIES):
            vtu(folder / f"{index}.vtu", GRID, "Cell", T=values[GRID.blocks[0].nodes].mean(axis=1))
        sets = "".join(f'<DataSet timestep="{t}" file="{i}.vtu"/>' for i, t in enumerate(TIMES))
        (folder / "f.pvd").write_text(f"<VTKFile><Collection>{sets}</Collection></VTKFile>")
    else:
        points, *fields = (" ".join(map(str, values.ravel())) for values in (XYZ, *SERIES))
        grids = "".join(
            f'<Grid><Time Value="{time}"/><Geometry><DataItem>{points}</DataItem></Geometry>'
            f'<Attribute Name="T"><DataItem>{field}</DataItem></Attribute></Grid>'
            for time, field in zip(TIMES, fields, strict=True)
        )
        (folder / "f.xdmf").write_text(
            f'<Xdmf><Grid CollectionType="Temporal">{grids}</Grid></Xdmf>'
        )
    return folder


COLUMNS = ["T (degC) @ t={:g}", "Temperature(C)[t={:g}s]", "T_{:g}s", "T at {ms:g} ms"]


@pytest.mark.parametrize("kind", ["frd", "rows", "npz", "h5", "arrays", "pvd", "xdmf", *COLUMNS])
def test_a_files_times_are_interpolated_onto_the_studys(tmp_path, kind):
    source = write_series(tmp_path, kind)
    assert_allclose(read(source, STUDY), [RIGHT + np.c_[[50, 150, 150]]], atol=0.01)


@pytest.mark.parametrize("times", [[1.0, 20, 30], [10.0, 20, 41]])
def test_times_that_do_not_cover_the_studys_are_refused_unless_set_aside(tmp_path, times):
    path, frames = write_series(tmp_path, "frd"), Frames(3, np.array(times))
    with pytest.raises(InputError, match=r"from 5 to 40, and do not cover.*:untimed"):
        read(path, frames)
    assert_allclose(read(f"{path}:untimed", frames), [RIGHT + RISES[:, None]], atol=0.01)

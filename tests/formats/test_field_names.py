"""Units and quantities, wherever a file states them."""

import fcntl

import h5py
import numpy as np
import pytest
from boxes import box
from field_files import table, vtu
from numpy.testing import assert_allclose

from romnet.errors import InputError
from romnet.formats.fields import open_fields
from romnet.formats.units import units_in_prose

MESH = box("hex8", (1, 1, 1))
CELSIUS = 600 + 10.5 * np.arange(8)
IN = {"C": CELSIUS, "K": CELSIUS + 273.15, "F": 1.8 * CELSIUS + 32}


def kelvins(source):
    return open_fields(source, MESH, unit="K")[0]


@pytest.mark.parametrize(
    ("unit", "header"),
    [
        *(("C", f"node,{name}") for name in ("T [℃]", "T (degC) @ t=100", "T/°C", "T_degC")),
        *(("C", f"node,{name}") for name in ("TempC", "T in Celsius", "T [Grad C]", "T1_C")),
        *(("C", f"node,{name}") for name in ("Temperature °C", "T (metal) [oC]", "T(C)[t=1s]")),
        *(("F", f"node,{name}") for name in ("T [°F]", "T (deg. F)", "Blade temperature F")),
        ("C", "node,T_pressure_side [C]"),
        ("C", "node,take-off [C]"),
        ("C", "Temperatures in °C\nnode,T"),
        ("C", "Run 12 at 900 K; flux in W/m2\n# unit: C\nnode,T"),
        ("C", "# Temperature [C]"),
        ("F", "All values in degrees Fahrenheit,\nnode,T"),
        ("C", "Inlet in K\nnode,T [C]"),
        ("C", "node,T\n-,℃"),
        ("C", "node,T\n,Celsius"),
        ("C", "node,T [C]\n[-],[-]"),
        *(("C", f"{title}\nnode,T") for title in ("# units: mm, C", "Units: mm-N-s-C", "Temp, C")),
        ("F", "# Units: US (in, lbf, s, F)\nnode,T"),
        ("K", "Variant (C), copyright (C) 2024\nnode,T"),
    ],
)
def test_the_unit_of_a_table(tmp_path, unit, header):
    assert_allclose(kelvins(table(tmp_path / "f.csv", header, MESH.node_ids, IN[unit])), IN["K"])


def test_a_unit_below_the_numbers_or_in_its_own_column(tmp_path):
    rows = [f"{node},{value}" for node, value in zip(MESH.node_ids, CELSIUS, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["node,T", *rows, "", "T is in degC"]))
    (tmp_path / "b.csv").write_text("\n".join(["node,T,unit", *(f"{row},C" for row in rows)]))
    (tmp_path / "c.csv").write_bytes("\n".join(["node,T (°C)", *rows]).encode("cp1252"))
    assert_allclose(open_fields(tmp_path, MESH, unit="K")[:], [IN["K"]] * 3)


@pytest.mark.parametrize(
    "line",
    [
        *("Ambient 20 °C", "Expansion in 1/K", "Temperature, h in W/(m2 K)", "Temp. of blade C"),
        *("Temperature of blade_K", "Temperatures, rev: F", "Temperature file: K:/runs/a.rth"),
        *("Temperatures in C:\\runs", "Temperature, K. Smith", "Units: mm, rev C"),
    ],
)
def test_a_title_that_states_no_unit_of_temperature(line):
    assert units_in_prose([line]) == set()


def test_the_unit_among_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/T"], file.attrs["temperature_unit"] = CELSIUS, "degC"
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.create_dataset("T", data=IN["F"]).attrs["Unit"] = np.array([b"F"])
    with h5py.File(tmp_path / "c.h5", "w") as file:
        file["T"], file["units"] = CELSIUS, "Celsius"
    np.savez(tmp_path / "d.npz", T=CELSIUS, unit="C")
    text = vtu(tmp_path / "e.vtu", MESH, T=CELSIUS).read_text()
    (tmp_path / "e.vtu").write_text(text.replace('Name="T"', 'Name="T" Units="°C"'), "utf-8")
    vtu(tmp_path / "f.vtu", MESH, **{"T_(degC)_@_t=1": CELSIUS})
    item = "<DataItem>{}</DataItem>".format
    (tmp_path / "g.xdmf").write_text(
        f"<Xdmf><Domain><Grid><Geometry>{item(' '.join(map(str, MESH.xyz.ravel())))}</Geometry>"
        '<Attribute Name="T"><Information Name="Unit" Value="C"/>'
        f"{item(' '.join(map(str, CELSIUS)))}</Attribute></Grid></Domain></Xdmf>"
    )
    assert_allclose(open_fields(tmp_path, MESH, unit="K")[:], [IN["K"]] * 7)


OTHERS = ["pressure", "Static Pressure (Pa)", "Velocity", "q [W m^-2]", "temperature gradient"]
OTHERS += ["TemperatureError", "gradT"]


DOUBTFUL = ["p", "S_Mises", "nu_t", "dT", "Gas temperature", "Tgas", "porosity", "wallshear"]
DOUBTFUL += ["sigma_xx", "Spannung", "CSLIP1", "Soot [ppm]"]


@pytest.mark.parametrize(
    "header",
    [
        *(f"node,{name}" for name in ("run1", "value", "cruise", "case_A", "LC1", "Unnamed: 1")),
        *(f"node,{name}" for name in ("Tmax", "Tw", "T (hot/wet)", "Temp (Step-1/Frame 3)")),
        *(f"{title}\nnode,value" for title in ("High pressure turbine blade", "# full power")),
    ],
)
def test_the_only_column_is_taken_under_an_ordinary_name(tmp_path, header):
    assert_allclose(kelvins(table(tmp_path / "f.csv", header, MESH.node_ids, IN["K"])), IN["K"])


@pytest.mark.parametrize("name", [*OTHERS, "T [MPa]", "T [K/s]", *DOUBTFUL])
def test_another_quantity_is_never_the_temperature(tmp_path, name):
    table(tmp_path / "f.csv", f"node,{name}", MESH.node_ids, CELSIUS)
    vtu(tmp_path / "f.vtu", MESH, **{name: CELSIUS})
    np.savez(tmp_path / "f.npz", **{name: CELSIUS})
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file[name] = CELSIUS
    for path in tmp_path.iterdir():
        for source in [path, *([f"{path}:*"] * (name in OTHERS))]:
            with pytest.raises(InputError, match=name[:8].split(" [")[0]):
                kelvins(source)


def test_a_group_or_a_title_names_the_quantity(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file["pressure/0"] = CELSIUS
    for path in tmp_path / "f.h5", table(tmp_path / "f.csv", "# pressure", MESH.node_ids, CELSIUS):
        with pytest.raises(InputError, match="pressure"):
            kelvins(path)


def test_a_wildcard_leaves_other_quantities_and_a_name_chooses_an_unknown_one(tmp_path):
    path = table(tmp_path / "f.csv", "node,cruise,pressure", MESH.node_ids, CELSIUS, -CELSIUS)
    for source in f"{path}:*", f"{path}:cruise":
        assert_allclose(open_fields(source, MESH)[:], [CELSIUS])
    with pytest.raises(InputError, match="FILE:cruise"):  # among quantities, it may be one more
        open_fields(path, MESH)


def test_hdf5_is_read_where_it_cannot_be_locked(tmp_path):
    with h5py.File(data := tmp_path / "data.h5", "w") as file:
        file["T"] = CELSIUS
    layout = h5py.VirtualLayout((8,), float)
    layout[:] = h5py.VirtualSource("data.h5", "T", (8,))
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        file.create_virtual_dataset("T", layout)
    with h5py.File(tmp_path / "linked.h5", "w") as file:
        file["T"] = h5py.ExternalLink("data.h5", "T")
    with data.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert_allclose(open_fields(tmp_path, MESH)[:], [CELSIUS] * 3)
    with h5py.File(data, "r"):  # as the calling program may have it
        assert_allclose(open_fields(data, MESH)[0], CELSIUS)

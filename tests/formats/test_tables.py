from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from romnet.errors import InputError
from romnet.formats.tables import read_table


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t,e\n20,210000\n600.5,1.5e-5\n",
        "\ufeffT;E\r\n20;210000\r\n600,5;1,5E-05\r\n",
        "sep=;\nSteel, grade 355;\n;\nT [°C];E (MPa)\n\n20;210.000\n;\n600,5;0,000015\nA note\n",
        'T,E,\n20,"210,000",\n600.5,1.5e-5,\n',
        'T,E\n"20","210 000"\n"600,5","1,5e-5"',
        "2024,steel\nT,E\n°C,MPa\n20,210000\n600.5,1.5e-5\n",
        "Grade\t355\nT\tE\n20\t210000\n600,5\t1,5e-5\n",
        "#  T [C]   E\n  20   210000\n  600.5  1.5D-5\n",
        "name,T,E\nS355,20,210000\n# checked\nS355,600.5,1.5e-5\n",
        "% Nodes,2\n% Dimension,3\n% T,E\n20,210000\n\uff16\uff10\uff10\uff0e\uff15,1.5e-5\n",
        "T (°C),E\n20,210000\n600.5,1.5e-5\n".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(read, text):
    table = read(text)
    assert_array_equal([table.column("T"), table.column("e")], [[20, 600.5], [210000, 1.5e-5]])


def test_units_and_lines(read):
    table = read("Title\n\nT / K,Young's modulus,a\n,[MPa],1/K\n1,2,3\n\n4,5,6\n")
    assert table.units == ("K", "MPa", "1/K")
    assert (table.find("young_modulus"), table.lines.tolist()) == (1, [5, 7])


def test_a_table_without_header_loses_no_row(read):
    table = read("1,650.123\n2,651.456\n")
    assert table.names == ("", "")
    assert_array_equal(table.column(1), [650.123, 651.456])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('t,e\n20,"210,000"\n', "line 2, column 'e': '210,000' is ambiguous"),
        ("t;e\n20;210.000\n", "ambiguous"),
        ("t;e\n0.5;210,000\n1,5;3\n", "ambiguous"),
        ("t,e\n20,1\n30,1,5\n", "line 3 has 3 cells, but the header has 2"),
        ("t,e\n20,1\n30,\n", "line 3, column 'e' is empty"),
        ("t,e\n20,\n30,1\n40,2\n", "line 2, column 'e' is empty"),
        ("e,t\n1,20\n#DIV/0!,30\n2,40\n", "line 3.*not a finite number"),
        ("t,e\n20,1\n30,nan\n", "line 3.*not a finite number"),
        ("t,e\n20,1e999\n", "not a finite number"),
        ("t,e\n20,12 MPa\n30,4\n", "line 2.*its unit in the header"),
        ("t,e\n2O,1O\n30,4\n", "no column 'e'"),
        ('t,e,note\n1,2,"open\n3,4,\n', "Check its quotes"),
        ("e,E\n1,2\n", "both named"),
        ("t,x\n1,2\n", "no column 'e'. Its header has: t, x"),
        ("", "no row of numbers"),
        ("t,e\n1,2".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, expected):
    with pytest.raises(InputError, match=expected):
        read(content).column("e")


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "steel.xlsx"
    for row in ["Steel"], [], [None, "T (°C)", "E"], [None, 20, 1.234], [None, "600,5", 7]:
        book.active.append(row)
    book.create_sheet("Notes").append(["Ask the supplier"])
    book.save(path)
    table = read_table(path)
    assert_array_equal(
        [table.column("t"), table.column("e"), table.lines], [[20, 600.5], [1.234, 7], [4, 5]]
    )
    book["Notes"].append([1, 2])
    book.save(path)
    with pytest.raises(InputError, match=r"2 sheets of numbers.*Sheet, Notes"):
        read_table(path)
    assert read_table(path, "sheet").column("e")[0] == 1.234
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a valid workbook"):
        read_table(path)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from([",.", ";,", ";.", "\t.", "\t,", " ."]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["", "A title\n", "Run 7, 2024\n\n"]),
)
def test_any_dialect_gives_the_numbers_back(read, rows, dialect, newline, title):
    separator, mark = dialect
    rows = [*rows, [0.5, 0.5, 0.5]]  # which shows the decimal mark
    lines = [separator.join(repr(value).replace(".", mark) for value in row) for row in rows]
    table = read(title + newline.join([separator.join("abc"), *lines]))
    assert_array_equal(np.transpose([table.column(name) for name in "abc"]), rows)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text('012.,;\t\n\r" e-#(T)', max_size=40))
def test_any_text_is_read_or_refused(read, text):
    with suppress(InputError):
        table = read(text)
        assert table.values.shape == (len(table.lines), len(table.names))
        assert np.isfinite(table.column(0)).all()

"""Small files of temperatures, as other programs write them."""

import numpy as np


def table(path, header, *columns, delimiter=","):
    values = np.column_stack(columns)
    np.savetxt(path, values, "%.17g", delimiter, header=header, comments="", encoding="utf-8")
    return path


def _data(name, values, kind="Float64", width=1):
    text = " ".join(map(str, np.ravel(values)))
    tag = f'type="{kind}" Name="{name}" NumberOfComponents="{width}" format="ascii"'
    return f"<DataArray {tag}>{text}</DataArray>"


def vtu(path, mesh, on="Point", **arrays):
    """Of eight-node bricks, with the arrays on each "Point" or on each "Cell"."""
    cells = mesh.blocks[0].nodes
    path.write_text(
        '<VTKFile type="UnstructuredGrid"><UnstructuredGrid>'
        f'<Piece NumberOfPoints="{len(mesh.xyz)}" NumberOfCells="{len(cells)}">'
        f"<Points>{_data('Points', mesh.xyz, width=3)}</Points>"
        f"<Cells>{_data('connectivity', cells, 'Int64')}"
        f"{_data('offsets', 8 * np.arange(1, len(cells) + 1), 'Int64')}"
        f"{_data('types', [12] * len(cells), 'UInt8')}</Cells>"
        f"<{on}Data>{''.join(_data(*item) for item in arrays.items())}</{on}Data>"
        "</Piece></UnstructuredGrid></VTKFile>"
    )
    return path


def vtp(path, xyz, quads, values):
    """A surface with a temperature on each face."""
    path.write_text(
        f'<VTKFile type="PolyData"><PolyData><Piece NumberOfPoints="{len(xyz)}" '
        f'NumberOfPolys="{len(quads)}"><Points>{_data("Points", xyz, width=3)}</Points>'
        f"<Polys>{_data('connectivity', quads, 'Int64')}"
        f"{_data('offsets', 4 * np.arange(1, len(quads) + 1), 'Int64')}</Polys>"
        f"<CellData>{_data('T', values)}</CellData></Piece></PolyData></VTKFile>"
    )
    return path


def frd(path, mesh, blocks, exponent=2):
    """`blocks` holds a step, a time and the temperatures. Windows has an `exponent` of 3 digits."""

    def rows(values):
        for node, row in zip(mesh.node_ids, values, strict=True):
            parts = (f"{value:.5E}".split("E") for value in row)
            yield f" -1{node:10}" + "".join(
                f"{m}E{int(e):+0{exponent + 1}}".rjust(12) for m, e in parts
            )
        yield " -3"

    count = len(mesh.xyz)
    lines = ["    1C", f"    2C{count:30}{1:38}", *rows(mesh.xyz)]
    for number, (step, time, values) in enumerate(blocks, 1):
        lines += [f"    1PSTEP{number:26}{1:12}{step:12}"]
        lines += [f"  100CL  101{time:12.5f}{count:12}{0:22}{number:5}{1:12}"]
        lines += [" -4  NDTEMP      1    1", " -5  T           1    1    0    0"]
        lines += rows(np.broadcast_to(values, count)[:, None])
    path.write_text("\n".join([*lines, " 9999", ""]))
    return path

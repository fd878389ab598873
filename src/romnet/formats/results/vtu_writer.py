"""VTK's XML unstructured grid, with binary arrays."""

import base64
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from romnet.fem.mesh import Mesh
from romnet.formats.atomic import replacing
from romnet.formats.results.paraview import attribute, distinct, frames
from romnet.quantities.results import Results

Values = Mapping[str, NDArray[Any]]

_TYPES = {"tet4": 10, "tet10": 24, "hex8": 12, "hex20": 25, "wedge6": 13, "wedge15": 26}
_TENSOR = [0, 1, 2, 3, 5, 4]  # VTK ends with xy, yz, xz


def write_vtu(path: Path, mesh: Mesh, nodal: Values, elemental: Values) -> None:
    """Arrays are (nodes, ...) and (elements, ...). Tensors run xx, yy, zz, xy, xz, yz."""
    _write(path, mesh, [(nodal, elemental, {})])


def write_vtu_results(
    path: Path, mesh: Mesh, chunks: Iterator[Results], names: Sequence[str]
) -> None:
    """An array is named after its quantity, its field if there are several, and its step."""
    labels = distinct(names)

    def batches() -> Iterator[tuple[Values, Values, dict[str, float]]]:
        for frame in frames(mesh, chunks):
            tail = f" {labels[frame.field]}" if len(labels) > 1 else ""
            tail += f" step {frame.step:03}" if frame.step else ""
            yield (
                {key + tail: values for key, values in frame.nodal.items()},
                {key + tail: values for key, values in frame.elemental.items()},
                {"step_times": frame.time} if frame.step and not frame.field else frame.scalars,
            )

    _write(path, mesh, batches())


def _write(
    path: Path, mesh: Mesh, batches: Iterable[tuple[Values, Values, dict[str, float]]]
) -> None:
    """Batches hold nodal arrays, element arrays, and one more entry for some lists of numbers."""
    points, cells = len(mesh.xyz), len(mesh.element_ids)
    counts = [len(block.ids) for block in mesh.blocks]
    topology = {
        "connectivity": np.concatenate([block.nodes.ravel() for block in mesh.blocks]),
        "offsets": np.repeat([block.shape.size for block in mesh.blocks], counts).cumsum(),
        "types": np.repeat([_TYPES[block.kind] for block in mesh.blocks], counts).astype("u1"),
    }
    lists = defaultdict(list)
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        TemporaryFile(dir=path.parent) as spool,
    ):
        file.write(
            b'<?xml version="1.0" encoding="UTF-8"?>\n<VTKFile type="UnstructuredGrid" '
            b'version="1.0" byte_order="LittleEndian" header_type="UInt64">\n<UnstructuredGrid>\n'
            b'<Piece NumberOfPoints="%d" NumberOfCells="%d">\n<Points>\n' % (points, cells)
        )
        _arrays(file, {"Points": mesh.xyz}, points)
        file.write(b"</Points>\n<Cells>\n")
        _arrays(file, topology)
        file.write(b"</Cells>\n<PointData>\n")
        _arrays(file, {"node_id": mesh.node_ids}, points)
        _arrays(spool, {"element_id": mesh.element_ids}, cells)
        for nodal, elemental, scalars in batches:
            _arrays(file, nodal, points)
            _arrays(spool, elemental, cells)
            for key, value in scalars.items():
                lists[key].append(value)
        file.write(b"</PointData>\n<CellData>\n")
        spool.seek(0)
        shutil.copyfileobj(spool, file, 1 << 20)
        file.write(b"</CellData>\n</Piece>\n<FieldData>\n")
        _arrays(file, {key: np.array(values) for key, values in lists.items()})
        file.write(b"</FieldData>\n</UnstructuredGrid>\n</VTKFile>\n")


def _arrays(file: IO[bytes], arrays: Values, rows: int | None = None) -> None:
    for name, values in arrays.items():
        if rows not in (None, len(values)):
            raise ValueError(f"{name} has {len(values)} rows, and the mesh needs {rows}")
        if values.shape[1:] == (6,):
            values = values[:, _TENSOR]
        dtype = np.dtype("u1") if values.dtype == bool else values.dtype.newbyteorder("<")
        kind = {"f": "Float", "i": "Int", "u": "UInt"}[dtype.kind] + str(8 * dtype.itemsize)
        width = f' NumberOfComponents="{values[0].size}"' if values.ndim > 1 else ""
        file.write(
            f'<DataArray type="{kind}" Name={attribute(name)}{width} '
            f'NumberOfTuples="{len(values)}" format="binary">'.encode()
        )
        data = values.astype(dtype, copy=False).tobytes()
        file.write(base64.b64encode(len(data).to_bytes(8, "little") + data))
        file.write(b"</DataArray>\n")

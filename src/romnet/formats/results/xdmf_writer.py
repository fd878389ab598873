"""XDMF with its data in HDF5. ParaView's time runs through the fields, or through their steps."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.fem.mesh import Mesh
from romnet.formats.atomic import replacing, replacing_hdf5
from romnet.formats.results.paraview import Arrays, attribute, distinct, frames
from romnet.quantities.quantity import QUANTITIES
from romnet.quantities.results import Results

_TYPES = {
    "tet4": (6, "Tetrahedron"),
    "tet10": (38, "Tetrahedron_10"),
    "hex8": (9, "Hexahedron"),
    "hex20": (48, "Hexahedron_20"),
    "wedge6": (8, "Wedge"),
    "wedge15": (40, "Wedge_15"),
}
_RANKS = {(): "Scalar", (3,): "Vector", (6,): "Tensor6"}
_TENSOR = [0, 3, 4, 1, 5, 2]  # XDMF runs xx, xy, xz, yy, yz, zz


class _Heavy:
    """Stores arrays, and returns the XML that points to them."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, escape(name)

    def item(self, key: str, values: NDArray[Any]) -> str:
        self._file[key] = values
        return (
            f'<DataItem Dimensions="{" ".join(map(str, values.shape))}" '
            f'NumberType="{"Float" if values.dtype.kind == "f" else "Int"}" '
            f'Precision="{values.itemsize}" Format="HDF">{self._name}:/{key}</DataItem>'
        )

    def attributes(self, group: str, nodal: Arrays, elemental: Arrays) -> str:
        xml = ""
        for centre, arrays in (("Node", nodal), ("Cell", elemental)):
            for key, values in arrays.items():
                rank = _RANKS[values.shape[1:]]
                values = values[:, _TENSOR] if rank == "Tensor6" else values
                item = self.item(f"{group}/{centre.lower()}/{key}", values)
                xml += f'<Attribute Name="{key}" AttributeType="{rank}" Center="{centre}">'
                xml += f"{item}</Attribute>\n"
        return xml

    def mesh(self, mesh: Mesh) -> str:
        if len({block.kind for block in mesh.blocks}) == 1:
            kind, cells = _TYPES[mesh.blocks[0].kind][1], np.vstack([b.nodes for b in mesh.blocks])
        else:
            tables = [np.insert(b.nodes, 0, _TYPES[b.kind][0], axis=1) for b in mesh.blocks]
            kind, cells = "Mixed", np.concatenate(tables, axis=None)
        return (
            f'<Topology TopologyType="{kind}" NumberOfElements="{len(mesh.element_ids)}">'
            f"{self.item('mesh/cells', cells)}</Topology>\n"
            f'<Geometry GeometryType="XYZ">{self.item("mesh/xyz", mesh.xyz)}</Geometry>\n'
        ) + self.attributes("mesh", {"node_id": mesh.node_ids}, {"element_id": mesh.element_ids})


def write_xdmf(path: Path, mesh: Mesh, chunks: Iterator[Results], names: Sequence[str]) -> None:
    """The data go to NAME.xdmf.h5, since NAME.h5 could be one of the user's inputs."""
    data, labels = path.with_name(f"{path.name}.h5"), distinct(names)
    with (
        replacing(path) as light,
        replacing_hdf5(data) as file,
        light.open("w", encoding="utf-8", errors="surrogateescape") as xml,
    ):
        heavy = _Heavy(file, data.name)
        shared, series = heavy.mesh(mesh), False
        xml.write('<?xml version="1.0" encoding="UTF-8"?>\n<Xdmf Version="3.0">\n<Domain>\n')
        for frame in frames(mesh, chunks):
            group, time = f"fields/{frame.field}", float(frame.field)
            if frame.step is None:
                if not series and (series := len(names) > 1 or frame.end is not None):
                    xml.write('<Grid Name="all" GridType="Collection" CollectionType="Temporal">\n')
                file.require_group(group).attrs.update(frame.scalars)
                if frame.end is not None:  # its steps follow
                    final = heavy.attributes(group, *map(_final, (frame.nodal, frame.elemental)))
                    continue
                arrays = heavy.attributes(group, frame.nodal, frame.elemental)
            else:
                group += f"/steps/{frame.step}"
                arrays = heavy.attributes(group, frame.nodal, frame.elemental) + final
                time = time + frame.time / (frame.end or 1) if len(names) > 1 else frame.time
            xml.write(f'<Grid Name={attribute(labels[frame.field])} GridType="Uniform">\n')
            xml.write(f'<Time Value="{time}"/>\n' * series + f"{shared}{arrays}</Grid>\n")
        xml.write("</Grid>\n" * series + "</Domain>\n</Xdmf>\n")


def _final(arrays: Arrays) -> Arrays:
    """Of the results at the last time, those that no step has."""
    whole = set(QUANTITIES) - {"plastic_strain", "von_mises"}
    return {f"final_{key}": a for key, a in arrays.items() if key.removeprefix("max_") in whole}

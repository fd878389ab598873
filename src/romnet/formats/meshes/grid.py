"""What VTU and XDMF files have in common: points, cells in VTK's order, and arrays."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.fem.mesh import Mesh
from romnet.formats.mesh_checks import checked
from romnet.formats.meshes.cells import Cells, assemble

# Arrays that hold the user's numbers, in lower case and without separators.
_NUMBERS = {
    "node": "nodeid nodeids pedigreenodeid globalnodeid ansysnodenum nid",
    "cell": "elementid elementids pedigreeelementid globalelementid ansyselemnum eid",
}


@dataclass(frozen=True, eq=False)
class Grid:
    xyz: Floats
    cells: list[Cells]
    node_ids: Ints | None
    arrays: dict[str, Floats]  # (its own times, nodes)
    node_sets: dict[str, Ints] = field(default_factory=dict)
    cell_ids: Ints = field(default_factory=lambda: np.empty(0, int))  # in the order of the file
    cell_arrays: dict[str, Floats] = field(default_factory=dict)  # (its own times, cells)
    array_times: dict[str, Floats] = field(default_factory=dict)  # where the file states them
    units: dict[str, str] = field(default_factory=dict)  # of the arrays, as written
    valid: Floats | None = None  # ParaView's mask: 0 at the points that resampling missed

    def mesh(self, source: Path) -> Mesh:
        ids = np.arange(1, len(self.xyz) + 1) if self.node_ids is None else self.node_ids
        mesh = assemble(source, ids, self.xyz, self.cells, self.node_sets)
        return checked(mesh, source, mixed_handedness=True)


def stated_unit(item: Element) -> str:
    """The unit of an array: in an attribute, VTK's InformationKey or XDMF's Information."""
    stated = dict(item.attrib)
    for note in item:
        if note.tag.startswith("Information"):
            name = note.get("name") or note.get("Name", "")
            stated[name] = note.get("Value") or "".join(note.itertext()).strip()
    names = ("unit", "units", "units_label")
    return next((value for name, value in stated.items() if name.lower() in names), "")


def numbers_name(names: Iterable[str], centre: str) -> str | None:
    """Which of these arrays holds the user's numbers. `centre` is "node" or "cell"."""
    plain = {"".join(filter(str.isalnum, name.lower())): name for name in names}
    return next((plain[name] for name in _NUMBERS[centre].split() if name in plain), None)


def user_numbers(
    names: Iterable[str], centre: str, read: Callable[[str], NDArray[Any]], count: int
) -> Ints | None:
    """The stored numbers, unless they repeat, as those of several instances or pieces do."""
    if (name := numbers_name(names, centre)) is None:
        return None
    ids = read(name).reshape(count).astype(np.int64)
    return ids if np.diff(np.sort(ids)).all() else None

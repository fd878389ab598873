"""XDMF files: one mesh, its sets, and point arrays at one time or several."""

import math
import re
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.meshes.cells import (
    Cells,
    first_copy,
    like_records,
    parse_numbers,
    rows_by_value,
)
from romnet.formats.meshes.grid import Grid, numbers_name, stated_unit, user_numbers
from romnet.formats.meshes.hdf5 import as_text, attribute, open_hdf5_file, read_dataset

# The code in a mixed topology: family, number of nodes (0 if the file gives it), names.
_TYPES = {
    1: ("point", 0, "polyvertex"),
    2: ("line", 0, "polyline"),
    3: ("polygon", 0, "polygon"),
    4: ("tri", 3, "triangle"),
    5: ("quad", 4, "quadrilateral"),
    6: ("tet", 4, "tetrahedron"),
    7: ("pyramid", 5, "pyramid"),
    8: ("wedge", 6, "wedge"),
    9: ("hex", 8, "hexahedron"),
    34: ("line", 3, "edge_3"),
    35: ("quad", 9, "quadrilateral_9 quad_9"),
    36: ("tri", 6, "triangle_6 tri_6"),
    37: ("quad", 8, "quadrilateral_8 quad_8"),
    38: ("tet", 10, "tetrahedron_10 tet_10"),
    39: ("pyramid", 13, "pyramid_13"),
    40: ("wedge", 15, "wedge_15"),
    41: ("wedge", 18, "wedge_18"),
    48: ("hex", 20, "hexahedron_20 hex_20"),
    49: ("hex", 24, "hexahedron_24 hex_24"),
    50: ("hex", 27, "hexahedron_27 hex_27"),
}
_CODES = {name: code for code, (_, _, names) in _TYPES.items() for name in names.split()}
_DEEPEST_REFERENCE = 20
_Times = dict[Element, float]  # by Grid


class _Document(ExitStack):
    """The XML of a file, and the data that it points to."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.root = path, ElementTree.parse(path).getroot()
        self._files: dict[str, Any] = {}

    def resolved(self, item: Element) -> Element:
        for _ in range(_DEEPEST_REFERENCE):
            if not (target := item.get("Reference")):
                return item
            target = (item.text or "").strip() if target == "XML" else target
            if (found := self.root.find(re.sub("^/Xdmf|^(?=//)", ".", target))) is None:
                raise ValueError(f"the reference {target} leads nowhere")
            item = found
        raise ValueError("its references form a loop")

    def values(self, parent: Element) -> NDArray[Any]:
        """The flat data of a DataItem, or of the element that holds one."""
        item = self.resolved(parent if parent.tag == "DataItem" else parent.findall("DataItem")[0])
        if _option(item, "ItemType", "Type") != "hyperslab":
            return self._read(item).ravel()
        slab, source = map(self.resolved, item)
        starts = self._read(slab).reshape(3, -1).T.astype(int)
        return self._read(source, tuple(slice(a, a + n * by, by) for a, by, n in starts)).ravel()

    def unit(self, array: Element) -> str:
        """What an Attribute states, or else its HDF5 dataset."""
        item = self.resolved(array.findall("DataItem")[0])
        unit = stated_unit(array) or stated_unit(item)
        if unit or _option(item, "Format") != "hdf":
            return unit
        return as_text(attribute(self._dataset(item), "units?"))

    def _read(self, item: Element, selection: tuple[slice, ...] = ()) -> NDArray[Any]:
        text, form = (item.text or "").strip(), _option(item, "Format")
        shape = [int(size) for size in item.get("Dimensions", "").split()]
        if form == "hdf":
            data = self._dataset(item)
        elif form == "binary":
            kind = _option(item, "NumberType", "DataType") or "float"
            dtype = (">" if _option(item, "Endian") == "big" else "<") + kind[0]
            dtype += item.get("Precision", "4")
            raw = self._beside(text).read_bytes()[int(item.get("Seek", 0)) :]
            data = np.frombuffer(raw[: math.prod(shape) * np.dtype(dtype).itemsize], dtype)
        else:
            data = parse_numbers(text, float)
        if shape and math.prod(shape) != data.size:
            raise ValueError(f"a DataItem claims {math.prod(shape):,} values of {data.size:,}")
        if form == "hdf":
            return read_dataset(data, selection)
        return data.reshape(shape or -1)[selection]

    def _beside(self, name: str) -> Path:
        if not (heavy := self.path.parent / name).is_file():
            raise InputError(f"{self.path} keeps its data in {heavy}. Put that file there.")
        return heavy

    def _dataset(self, item: Element) -> Any:
        name, _, inner = (item.text or "").strip().rpartition(":")
        if name not in self._files:
            self._files[name] = self.enter_context(open_hdf5_file(self._beside(name)))
        return self._files[name][inner]


def _option(element: Element, *names: str) -> str:
    return next((element.attrib[name].lower() for name in names if name in element.attrib), "")


def read_xdmf(path: Path, with_arrays: bool) -> Grid:
    with _Document(path) as document:
        leaves = [grid for grid in document.root.iter("Grid") if grid.find("Grid") is None]
        time_of = _times(document)
        steps = [step for series in _time_series(document) for step in series.findall("Grid")[1:]]
        later = {grid for step in steps for grid in step.iter("Grid")}
        owners = [g for g in leaves if g not in later and g.find("Geometry") is not None]
        if not owners:
            raise InputError(f"{path} has no Grid with a Geometry. Export the mesh with it.")
        main, xyz = owners[0], _points(document, owners[0])
        if not all(np.array_equal(xyz, _points(document, grid)) for grid in owners[1:]):
            names = ", ".join(grid.get("Name", "unnamed") for grid in owners[:10])
            raise InputError(
                f"{path} holds {len(owners)} meshes ({names}), and romnet needs one. Export it "
                "alone, or join the parts (in ParaView, Merge Blocks) and save them as .vtu."
            )

        node_ids = _numbers(document, main, "node", len(xyz))
        parts = _topology(document, main)
        count = sum(len(places) for _, places, _ in parts)
        ids = _numbers(document, main, "cell", count)
        ids = np.arange(1, count + 1) if ids is None else ids
        cells = [Cells(family, ids[places], nodes) for family, places, nodes in parts]
        for name, members in _sets(document, main, "cell", count).items():
            for part, (_, places, _) in zip(cells, parts, strict=True):
                if len(rows := np.flatnonzero(np.isin(places, members))):
                    part.groups[name] = rows
        for grid in leaves:
            if grid not in time_of and grid is not main and grid.find("Topology") is not None:
                _add_tags(document, grid, cells)
        sets = _sets(document, main, "node", len(xyz))
        whole = Grid(xyz, cells, node_ids, {}, sets, cell_ids=ids)
        if with_arrays:
            _add_arrays(whole, document, leaves, time_of)
        return whole


def _time_series(document: _Document) -> list[Element]:
    return [g for g in document.root.iter("Grid") if _option(g, "CollectionType") == "temporal"]


def _times(document: _Document) -> _Times:
    """The time of each grid that has one: its own, or that of the collection that holds it."""
    time_of: _Times = {}
    for series in _time_series(document):
        steps = series.findall("Grid")
        times = np.arange(len(steps), dtype=float)
        if (listing := series.find("Time[DataItem]")) is not None:
            given = document.values(listing)
            slab = _option(listing, "TimeType", "Type") == "hyperslab"
            times = given[0] + given[1] * times if slab else given
        time_of.update(zip(steps, times.tolist(), strict=True))
    for grid in document.root.iter("Grid"):
        if (time := grid.find("Time[@Value]")) is not None:
            time_of[grid] = float(time.attrib["Value"])
        if grid in time_of:
            time_of |= {part: time_of[grid] for part in grid.findall("Grid") if part not in time_of}
    return time_of


def _points(document: _Document, grid: Element) -> Floats:
    geometry = document.resolved(grid.findall("Geometry")[0])
    kind = _option(geometry, "GeometryType", "Type") or "xyz"
    if kind in ("xyz", "xy"):
        xyz = document.values(geometry).reshape(-1, len(kind))
    elif kind in ("x_y_z", "x_y"):
        xyz = np.column_stack([document.values(axis) for axis in geometry])
    else:
        raise InputError(
            f"{document.path} is a structured grid ({kind}). Save it as an unstructured one."
        )
    return np.pad(xyz.astype(float), ((0, 0), (0, 3 - xyz.shape[1])))


def _topology(document: _Document, grid: Element) -> list[tuple[str, Ints, Ints]]:
    """For each kind of cell: its family, where its cells stand among all, and their nodes."""
    topology = grid.find("Topology")
    if topology is None or (topology := document.resolved(topology)).find("DataItem") is None:
        return []
    kind, base = _option(topology, "TopologyType", "Type"), int(topology.get("BaseOffset", 0))
    flat = document.values(topology).astype(np.int64)
    claimed = topology.get("NumberOfElements", topology.get("Dimensions", "")).split()[:1]
    if kind == "mixed":
        parts = _mixed(flat, base)
    else:
        family, size, _ = _TYPES.get(_CODES.get(kind, 0), (f"cell of type {kind}", 0, ""))
        size = size or int(topology.get("NodesPerElement", 1))
        nodes = flat.reshape(-1, size) - base
        parts = [(family, np.arange(len(nodes)), nodes)]
    if claimed and int(claimed[0]) > (count := sum(len(part[1]) for part in parts)):
        raise ValueError(f"a Topology claims {int(claimed[0]):,} cells of {count:,}")
    return parts


def _mixed(flat: Ints, base: int) -> list[tuple[str, Ints, Ints]]:
    tables: dict[tuple[str, int], list[Ints]] = defaultdict(list)
    at = count = 0
    while at < len(flat):
        if flat[at] not in _TYPES:  # its length is unknown, so nothing further can be read
            family = "polyhedron" if flat[at] == 16 else f"cell of XDMF type {flat[at]}"
            return [(family, np.arange(len(flat)), flat[:, None])]
        family, size, _ = _TYPES[flat[at]]
        head, size = (1, size) if size else (2, int(flat[at + 1]))
        run = like_records(flat, at, head + size, slice(0, head))
        places = count + np.arange(len(run))
        tables[family, size].append(np.column_stack([places, run[:, head:] - base]))
        at, count = at + run.size, count + len(run)
    joined = {family: np.vstack(parts) for family, parts in tables.items()}
    return [(family, table[:, 0], table[:, 1:]) for (family, _), table in joined.items()]


def _attributes(grid: Element, centre: str) -> dict[str, Element]:
    return {
        item.get("Name", ""): item
        for item in grid.iterfind("Attribute")
        if (_option(item, "Center") or "node") == centre
        and _option(item, "AttributeType", "Type") in ("", "scalar", "globalid", "none")
    }


def _numbers(document: _Document, grid: Element, centre: str, count: int) -> Ints | None:
    items = _attributes(grid, centre)
    return user_numbers(items, centre, lambda name: document.values(items[name]), count)


def _sets(document: _Document, grid: Element, centre: str, count: int) -> dict[str, Ints]:
    sets: dict[str, Ints] = {
        item.get("Name", "unnamed"): document.values(item).astype(np.int64)
        for item in grid.iterfind("Set")
        if _option(item, "SetType", "Type") == centre
    }
    for name, rows in sets.items():
        if ((rows < 0) | (rows >= count)).any():
            raise ValueError(f"the set {name!r} goes beyond the {count:,} {centre}s")
    return sets


def _add_tags(document: _Document, grid: Element, cells: list[Cells]) -> None:
    """FEniCSx keeps groups as further grids on the same points, with a number for each cell."""
    for name, item in _attributes(grid, "cell").items():
        tags = document.values(item)
        for family, places, nodes in _topology(document, grid) if tags.dtype.kind in "iu" else ():
            groups = {f"{name}_{tag}": rows for tag, rows in rows_by_value(tags[places]).items()}
            tagged = Cells(family, places, nodes, groups)
            if not tagged.solid:
                cells.append(tagged)
            for part in (part for part in cells if part.solid and part.kind == tagged.kind):
                same = first_copy(np.sort(np.vstack([part.nodes, nodes])))[len(part.ids) :]
                part.groups.update({group: same[rows] for group, rows in groups.items()})
                if same.max() >= len(part.ids):
                    raise ValueError(f"{name!r} marks cells that are not in the mesh")


def _add_arrays(whole: Grid, document: _Document, leaves: list[Element], time_of: _Times) -> None:
    """Of two arrays with one name, that on the nodes gives the unit and the times."""
    timed = document.root.find(".//Time") is not None  # otherwise `time_of` holds indices
    on_cells = "cell", whole.cell_arrays, len(whole.cell_ids)
    for centre, arrays, count in (on_cells, ("node", whole.arrays, len(whole.xyz))):
        items = {name: item for grid in leaves for name, item in _attributes(grid, centre).items()}
        for name, series in _series(document, leaves, time_of, centre, count).items():
            times = sorted(time for time in series if time is not None)
            arrays[name] = np.array([series[time] for time in times] or [series[None]], float)
            whole.units[name] = document.unit(items[name])
            whole.array_times.pop(name, None)
            if times and timed:
                whole.array_times[name] = np.array(times)


def _series(
    document: _Document, leaves: list[Element], time_of: _Times, centre: str, count: int
) -> dict[str, dict[float | None, Floats]]:
    """For each scalar array on the nodes or on the cells, its values at each time."""
    found: dict[str, dict[float | None, Floats]] = defaultdict(dict)
    for grid in leaves:
        items = _attributes(grid, centre)
        items.pop(numbers_name(items, "node") or numbers_name(items, "cell") or "", None)
        for name, item in items.items():
            if len(values := document.values(item)) == count:
                earlier = found[name].setdefault(time_of.get(grid), values)
                if not np.array_equal(earlier, values, equal_nan=True):
                    raise InputError(
                        f"{document.path}: several grids give {name!r} for the same time "
                        f"({time_of.get(grid, 'none stated')}). Give each its own time or name."
                    )
            elif centre == "node" and len(values) % count:
                raise ValueError(f"{name!r} has {len(values):,} values for {count:,} nodes")
    return found

"""Gmsh's MSH files, versions 2 and 4.1, as text or binary."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.meshes.cells import (
    Cells,
    Numbering,
    assemble,
    cell_types,
    dimension_of,
    first_copy,
    like_records,
    parse_numbers,
    rows_by_value,
)
from romnet.formats.node_orders import GMSH_ORDERS

_TYPES = cell_types(
    point={15: 1},
    line={1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    tri={2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    quad={3: 4, 16: 8, 10: 9, 39: 12, 36: 16, 40: 16, 37: 25},
    tet={4: 4, 11: 10, 137: 16, 29: 20, 30: 35, 31: 56},
    hex={5: 8, 17: 20, 12: 27, 99: 32, 92: 64, 93: 125},
    wedge={6: 6, 18: 15, 13: 18, 111: 24, 90: 40, 91: 75},
    pyramid={7: 5, 19: 13, 14: 14, 118: 30},
)
_UNNAMED = ("PhysicalPoint", "PhysicalLine", "PhysicalSurface", "PhysicalVolume")

# Element type, element numbers, node numbers, and the rows in each physical group.
_Elements = tuple[int, Ints, Ints, dict[int, Ints]]
# The NumPy types of "int", "size" and "real" in a binary file; None in a text file.
_Types = dict[str, str] | None


class _Numbers:
    """Hands out the numbers of one section, whether it is text or binary."""

    def __init__(self, body: bytes, types: _Types, whole: bool = False) -> None:
        self._at = 0
        self._types = types or dict.fromkeys(("int", "size", "real"), "i8" if whole else "f8")
        self._body = memoryview(body if types else parse_numbers(body, self._types["int"]).data)

    def take(self, kind: str, count: int = -1) -> NDArray[Any]:
        """`count` numbers, or all that are left, of a kind: int, size or real."""
        stored = np.dtype(self._types[kind])
        left = (self._body.nbytes - self._at) // stored.itemsize
        if not -1 <= count <= left:
            raise ValueError(f"a header claims {count:,} numbers where {left:,} are left")
        values = np.frombuffer(self._body, stored, left if count < 0 else count, self._at)
        self._at += values.nbytes
        return values.astype(float if kind == "real" else np.int64, copy=False)

    def counted(self) -> list[int]:
        """A size, then that many integers."""
        return self.take("int", self.take("size", 1).item()).tolist()


def read_gmsh(path: Path) -> Mesh:
    sections: dict[str, bytes] = {}
    for name, body in _sections(path.read_bytes()):
        if sections.setdefault(name, body) != body and name in ("Nodes", "Elements"):
            raise InputError(
                f"{path} holds several meshes, or one in several ${name} sections. Open it in "
                "Gmsh and save the one to use alone."
            )
    if "MeshFormat" not in sections:
        raise InputError(
            f"{path} has no $MeshFormat section, so it is not a Gmsh mesh of version 2 or 4.1. "
            "Fluent's and other programs' .msh files must be converted."
        )
    line, _, marker = sections["MeshFormat"].strip(b"\r\n ").partition(b"\n")
    version, binary, size_bytes = line.decode().split()
    if not (version == "4.1" or version.startswith("2")):
        raise InputError(
            f"{path} is in version {version} of Gmsh's format. Save it as 4.1 or 2.2: "
            f"gmsh {path.name} -save -format msh41 -o new.msh"
        )
    end = "<" if marker.startswith(b"\1") else ">"
    types = {"int": f"{end}i4", "size": f"{end}i{size_bytes}", "real": f"{end}f8"}
    if "Elements" not in sections or not sections.keys() & {"Nodes", "ParametricNodes"}:
        raise InputError(f"{path} has no $Nodes or no $Elements. Mesh the part, then save it.")
    read = _version_4 if version == "4.1" else _version_2
    node_ids, xyz, elements = read(sections, types if int(binary) else None)

    text = sections.get("PhysicalNames", b"").decode(errors="replace")
    named = re.findall(r'^\s*(\d)\s+(\d+)\s+"(.+)"', text, re.MULTILINE)
    names = {(int(dimension), int(tag)): name for dimension, tag, name in named}
    numbering, cells = Numbering(node_ids, path), []
    for code, ids, nodes, members in elements:
        family, size = _type(code)
        dimension = dimension_of(family)
        groups: dict[str, Ints] = {}
        for tag, rows in members.items():
            name = names.get((dimension, tag), f"{_UNNAMED[dimension]}{tag}")
            groups[name] = np.r_[groups.get(name, rows[:0]), rows]
        order = GMSH_ORDERS.get(f"{family}{size}", slice(None))
        cells.append(Cells(family, ids, numbering.rows(nodes[:, order]), groups))
    return assemble(path, node_ids, xyz, cells)


def _sections(data: bytes) -> Iterator[tuple[str, bytes]]:
    opening, at = re.compile(rb"\$(\w+)[ \t\r]*\n"), 0
    while found := opening.search(data, at):
        if (at := data.find(b"$End" + found[1], found.end())) < 0:
            raise ValueError(f"${found[1].decode()} has no end")
        yield found[1].decode(), data[found.end() : at]
        at += 4


def _type(code: int) -> tuple[str, int]:
    if code not in _TYPES:
        raise ValueError(f"element type {code} is unknown; mesh at order 1 or 2")
    return _TYPES[code]


def _expect(claimed: int, found: int, what: str) -> None:
    if claimed != found:
        raise ValueError(f"its header claims {claimed:,} {what}, but it holds {found:,}")


def _version_4(sections: dict[str, bytes], types: _Types) -> tuple[Ints, Floats, list[_Elements]]:
    physical: dict[tuple[int, int], list[int]] = {}
    for section in sections.keys() & {"Entities", "PartitionedEntities"}:
        numbers, partitioned = _Numbers(sections[section], types), section != "Entities"
        if partitioned:
            numbers.take("int", 2 * numbers.take("size", 2).item(1))  # skips the ghost entities
        for dimension, count in enumerate(numbers.take("size", 4).tolist()):
            for _ in range(count):
                tag, parent = numbers.take("int", 1).item(), dimension
                if partitioned:
                    parent = numbers.take("int", 2).item(0)
                    numbers.counted()
                numbers.take("real", 6 if dimension else 3)
                tags = numbers.counted()
                physical[dimension, tag] = tags if parent == dimension else []
                if dimension:
                    numbers.counted()

    numbers, ids, xyz = _Numbers(sections["Nodes"], types), [np.empty(0, int)], [np.empty((0, 3))]
    blocks, total = numbers.take("size", 4)[:2].tolist()
    for _ in range(blocks):
        dimension, _, parametric = numbers.take("int", 3).tolist()
        count, width = numbers.take("size", 1).item(), 3 + dimension * parametric
        ids.append(numbers.take("size", count))
        xyz.append(numbers.take("real", count * width).reshape(count, width)[:, :3])
    _expect(total, sum(map(len, ids)), "nodes")

    numbers, elements = _Numbers(sections["Elements"], types, whole=True), []
    blocks, total = numbers.take("size", 4)[:2].tolist()
    for _ in range(blocks):
        dimension, entity, code = numbers.take("int", 3).tolist()
        count, width = numbers.take("size", 1).item(), 1 + _type(code)[1]
        table = numbers.take("size", count * width).reshape(count, width)
        members = {abs(tag): np.arange(count) for tag in physical.get((dimension, entity), [])}
        elements.append((code, table[:, 0], table[:, 1:], members))
    _expect(total, sum(len(part[1]) for part in elements), "elements")
    return np.concatenate(ids), np.vstack(xyz), elements


def _version_2(sections: dict[str, bytes], types: _Types) -> tuple[Ints, Floats, list[_Elements]]:
    node_ids, xyz = _nodes_2(sections, types)
    claimed, _, body = sections["Elements"].lstrip().partition(b"\n")
    flat, at = _Numbers(body, types, whole=True).take("int"), 0
    tables: dict[int, list[Ints]] = defaultdict(list)  # number, physical group, nodes
    while at < len(flat):
        if types:  # type, count and number of tags; then each element's number, tags and nodes
            code, count, tags = flat[at : at + 3].tolist()
            width = 3 + count * (1 + tags + _type(code)[1])
            run = like_records(flat, at, width, slice(0, 3))
            table = run[:, 3:].reshape(len(run) * count, -1)
        else:  # number, type, number of tags, tags and nodes
            code, tags = flat[at + 1 : at + 3].tolist()
            table = run = like_records(flat, at, 3 + tags + _type(code)[1], slice(1, 3))
        size = _type(code)[1]
        group = table[:, -size - tags] if tags > 0 else np.zeros(len(table), dtype=int)
        tables[code].append(np.column_stack([table[:, 0], abs(group), table[:, -size:]]))
        at += run.size
    _expect(int(claimed), sum(len(part) for parts in tables.values() for part in parts), "elements")
    return node_ids, xyz, [_merged(code, np.vstack(parts)) for code, parts in tables.items()]


def _nodes_2(sections: dict[str, bytes], types: _Types) -> tuple[Ints, Floats]:
    parametric = "Nodes" not in sections
    section = sections["ParametricNodes" if parametric else "Nodes"]
    claimed, _, body = section.lstrip().partition(b"\n")
    if parametric:  # each node is followed by its entity, and its coordinates on a curve or face
        numbers, rows = _Numbers(body, types), []
        for _ in range(int(claimed)):
            rows.append([*numbers.take("int", 1), *numbers.take("real", 3)])
            numbers.take("real", numbers.take("int", 2).item(0) % 3)
        table = np.reshape(rows, (-1, 4))
    elif types:
        record = np.dtype([("id", types["int"]), ("xyz", types["real"], 3)])
        records = np.frombuffer(body, record, len(body) // record.itemsize)
        table = np.column_stack([records["id"], records["xyz"]])
    else:
        table = _Numbers(body, None).take("real").reshape(-1, 4)
    _expect(int(claimed), len(table), "nodes")
    return table[:, 0].astype(np.int64), table[:, 1:]


def _merged(code: int, table: Ints) -> _Elements:
    """Version 2 repeats an element, under a new number, for each further group that it is in."""
    members = rows_by_value(table[:, 1])
    if len(members) > 1:
        kept, row = np.unique(first_copy(table[:, 2:]), return_inverse=True)
        table, members = table[kept], {tag: row[rows] for tag, rows in members.items()}
    members.pop(0, None)
    return code, table[:, 0], table[:, 2:], members

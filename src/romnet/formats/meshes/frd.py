"""The mesh at the top of a CalculiX result file, text or binary."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.meshes.cells import SIDES_FIRST, Cells, Numbering, assemble, run_length
from romnet.mechanics.mesh import Mesh

_KINDS = "hex8 wedge6 tet4 hex20 wedge15 tet10 tri3 tri6 quad4 quad8 line2 line3"
_TYPES = dict(enumerate(((f, int(n)) for f, n in re.findall(r"([a-z]+)(\d+)", _KINDS)), start=1))


def read_frd(path: Path) -> Mesh:
    data = path.read_bytes()
    node_ids, xyz, end = _nodes(data, *_header(data, b"2C", 0, path))
    count, form, start = _header(data, b"3C", end, path)
    if form >= 2:
        flat = np.frombuffer(data, "<i4", (len(data) - start) // 4, start)
    else:
        flat = _integers(data[start : data.index(b"\n -3", start - 1)], 10 if form else 5)

    tables, at = defaultdict(list), 0  # number, type, group, material, nodes
    while count > 0:
        if at >= len(flat):
            raise ValueError(f"its header claims {count:,} more elements than it holds")
        width = 4 + _TYPES[flat[at + 1]][1]
        run = min(count, run_length(flat, at, width, slice(1, 2)))
        tables[flat[at + 1]].append(flat[at : at + run * width].reshape(run, width))
        at, count = at + run * width, count - run
    numbering, cells = Numbering(node_ids, path), []
    for code, parts in tables.items():
        (family, size), table = _TYPES[code], np.vstack(parts)
        nodes = table[:, 4:][:, SIDES_FIRST.get(f"{family}{size}", slice(None))]
        cells.append(Cells(family, table[:, 0], numbering.rows(nodes)))
    return assemble(path, node_ids, xyz, cells)


def _header(data: bytes, key: bytes, start: int, path: Path) -> tuple[int, int, int]:
    """A block's count, its format (short, long, single or double binary), and where it starts."""
    if not (found := re.compile(rb"    %b +(\d+) *(\d?) *\r?\n" % key).search(data, start)):
        raise InputError(f"{path} has no {key.decode()} block, so no mesh. Give the deck instead.")
    return int(found[1]), int(found[2] or 0), found.end()


def _nodes(data: bytes, count: int, form: int, start: int) -> tuple[Ints, Floats, int]:
    if form >= 2:
        record = np.dtype([("id", "<i4"), ("xyz", "<f4" if form == 2 else "<f8", 3)])
        end = start + count * record.itemsize
        nodes = np.frombuffer(data[start:end], record)
    else:
        record = np.dtype([("key", "S3"), ("id", "S10" if form else "S5"), ("xyz", "S12", 3)])
        end = data.index(b"\n -3", start - 1)
        nodes = np.array(data[start:end].splitlines(), dtype=f"S{record.itemsize}").view(record)
    if len(nodes) != count:
        raise ValueError(f"its header claims {count:,} nodes, but it holds {len(nodes):,}")
    return nodes["id"].astype(np.int64), nodes["xyz"].astype(float), end


def _integers(text: bytes, width: int) -> Ints:
    """The numbers of the element block, as a binary file holds them."""
    wide = (
        line[3 : 3 + width] + b"".join(line[3 + width + at :][:5].rjust(width) for at in (0, 5, 10))
        if line.startswith(b" -1")
        else line[3:].rstrip()
        for line in text.splitlines()
    )
    return np.frombuffer(b"".join(wide), f"S{width}").astype(np.int64)

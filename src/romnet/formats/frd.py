"""CalculiX results (.frd), text or binary."""

import io
import re
import struct
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Block, Mesh
from romnet.formats.node_orders import NASTRAN_ORDERS
from romnet.formats.read_errors import reading

_SIZES = dict(enumerate([8, 6, 4, 20, 15, 10, 3, 6, 4, 8, 2, 3], start=1))  # nodes, by element type
_SOLIDS = {1: "hex8", 2: "wedge6", 3: "tet4", 4: "hex20", 5: "wedge15", 6: "tet10"}
# Some Windows builds write exponents of three digits, which push a negative number out of its 12
# columns. A number that follows directly has one digit before its point.
_NUMBER = re.compile(rb"[-+]?\d\.\d+[Ee][-+]\d{2,3}(?!\.)|[-+]?(?:NaN|INF)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class NodalBlock:
    name: str  # DISP, NDTEMP, STRESS...
    time: float
    node_ids: Ints  # (rows,)
    values: Floats  # (rows, components)
    step: int = 1


@dataclass(frozen=True, eq=False)
class Frd:
    node_ids: Ints  # (nodes,)
    xyz: Floats  # (nodes, 3)
    blocks: tuple[NodalBlock, ...]  # in the order of the file
    elements: tuple[bytes, int]  # the element records, unparsed, and their format
    titles: tuple[str, ...] = ()  # the deck's *HEADING among them

    def rows(self, ids: Ints) -> Ints | None:
        """The rows of `xyz` for these node numbers, or None if the file lacks one of them."""
        if not np.isin(ids, self.node_ids).all():
            return None
        order = np.argsort(self.node_ids)
        return order[np.searchsorted(self.node_ids, ids, sorter=order)]

    def solids(self) -> Mesh | None:
        """The mesh of the solid elements, if there are any."""
        found, blocks = _elements(io.BytesIO(self.elements[0]), self.elements[1]), []
        for code, kind in _SOLIDS.items():
            if rows := [row for row in found if row[1] == code]:
                table = np.array(rows)
                nodes = self.rows(table[:, 2:][:, NASTRAN_ORDERS.get(kind, slice(None))])
                if nodes is None:
                    raise InputError("an element uses a node that the file lacks.")
                blocks.append(Block(kind, table[:, 0], nodes))
        return Mesh(self.node_ids, self.xyz, tuple(blocks)) if blocks else None


def read_frd(path: Path, names: Collection[str] | None = None) -> Frd:
    """The nodes, and the nodal blocks: all of them, or those that `names` lists."""
    with reading(path):
        data = path.read_bytes()
    stream, blocks = io.BytesIO(data), []
    node_ids, xyz = _rows(b"", 2, 3, 0)
    elements, step = (b"", 1), 1
    titles = []
    try:
        while (line := stream.readline()).strip() != b"9999":
            if not line:
                raise ValueError("the closing line 9999 is missing")
            if line.startswith(b"    1U"):
                titles.append(line[6:].decode(errors="replace").strip())
            elif line.startswith(b"    1PSTEP"):
                step = int(line.split()[-1])
            elif line.startswith(b"    2C"):
                node_ids, xyz = _rows(_body(stream, line, 3), _form(line), 3, int(line[24:36]))
            elif line.startswith(b"    3C"):
                start, form = stream.tell(), _form(line)
                if form >= 2:
                    _elements(stream, form, int(line[24:36]))
                    elements = data[start : stream.tell()], form
                else:
                    elements = _body(stream, line, 0), form
            elif line.startswith(b"  100C"):
                title = stream.readline()
                components = [stream.readline() for _ in range(min(int(title[13:18]), 9999))]
                width = sum(component[33:38].strip() != b"1" for component in components)
                name, body = title[5:13].decode("ascii").strip(), _body(stream, line, width)
                if names is None or name in names:
                    rows = _rows(body, _form(line), width, int(line[24:36]))
                    blocks.append(NodalBlock(name, float(line[12:24]), *rows, step))
    except (ValueError, KeyError, struct.error) as error:
        raise InputError(
            f"{path} is cut short or is no CalculiX result file: near byte {stream.tell()}, "
            f"{error}. Check that the run finished."
        ) from error
    return Frd(node_ids, xyz, tuple(blocks), elements, tuple(titles))


def _form(header: bytes) -> int:
    """0 and 1: text with node numbers 5 and 10 wide. 2 and 3: single and double precision."""
    if (form := int(header[73:75])) not in range(4):
        raise ValueError(f"format {form} is unknown")
    return form


def _body(stream: io.BytesIO, header: bytes, width: int) -> bytes:
    """The data of the block that `header` opens, which has `width` values a node."""
    start, form = stream.tell(), _form(header)
    data = stream.getvalue()
    if form < 2:
        stop = data.find(b"\n -3", start - 1) + 1
    else:
        stop = start + int(header[24:36]) * (4 + 4 * (form - 1) * width)
    if not start <= stop <= len(data):
        raise ValueError("a block runs past the end of the file")
    return stream.read(stop - start)


def _rows(body: bytes, form: int, width: int, count: int) -> tuple[Ints, Floats]:
    if form >= 2:
        rows = np.frombuffer(body, [("id", "<i4"), ("values", f"<f{4 * form - 4}", (width,))])
    else:
        digits = 5 + 5 * form
        text = body.replace(b"\r", b"").replace(b"\n -2" + b" " * digits, b"")
        lines = text.splitlines()
        size = 3 + digits + 12 * width
        layout = [("key", "S3"), ("id", f"S{digits}"), ("values", "S12", (width,))]
        if all(len(line.rstrip()) == size for line in lines):
            rows = np.array(lines, f"S{size}").view(layout)
        else:
            found = [(line[3 : 3 + digits], _NUMBER.findall(line, 3 + digits)) for line in lines]
            if any(len(values) != width for _, values in found):
                raise ValueError(f"a block has lines that do not hold {width} numbers")
            rows = np.array(found, [layout[1], ("values", "S16", (width,))])
    if len(rows) != count:
        raise ValueError(f"a block has {len(rows)} of its {count} nodes")
    return rows["id"].astype(int), rows["values"].astype(float)


def _elements(stream: io.BytesIO, form: int, count: int | None = None) -> list[list[int]]:
    """Number, type and nodes of each."""
    found: list[list[int]] = []
    if form >= 2:
        while len(found) != count and (head := stream.read(16)):
            number, code, _, _ = struct.unpack("<4i", head)
            nodes = struct.unpack(f"<{_SIZES[code]}i", stream.read(4 * _SIZES[code]))
            found.append([number, code, *nodes])
        return found
    digits = 5 + 5 * form
    for line in map(bytes.rstrip, stream):
        if line.startswith(b" -1") or not found:
            found.append([int(line[3 : 3 + digits]), int(line[3 + digits : 8 + digits])])
        else:
            found[-1] += [int(line[at : at + digits]) for at in range(3, len(line), digits)]
    return found

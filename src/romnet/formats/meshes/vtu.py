"""VTK's XML files: text, inline or appended binary, compressed or not, in one piece or several."""

import base64
import lzma
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.meshes.cells import Cells, first_copy, parse_numbers, rows_by_value
from romnet.formats.meshes.grid import Grid, numbers_name, stated_unit, user_numbers

# Up to the second order, VTK's Lagrange cells (68 and on) order their nodes as its plain ones do.
_FAMILIES = {
    "point": (0, 1, 2),
    "line": (3, 4, 21, 35, 68),
    "polygon": (6, 7, 8, 30, 36),
    "tri": (5, 22, 34, 69),
    "quad": (9, 23, 28, 70),
    "tet": (10, 24, 71),
    "hex": (11, 12, 25, 29, 33, 72),
    "wedge": (13, 26, 31, 32, 73),
    "pyramid": (14, 27, 37, 74),
    "polyhedron": (15, 16, 41, 42),
}
_FAMILY = {code: family for family, codes in _FAMILIES.items() for code in codes}
_VOXEL, _POLYGON = 11, 7
_OTHER_POLY_CELLS = ("NumberOfVerts", "NumberOfLines", "NumberOfStrips")
_VALID = "vtkValidPointMask"  # 0 where resampling found no source, and wrote 0 for every value
_DECOMPRESSORS: dict[str, Any] = {
    "vtkZLibDataCompressor": zlib.decompressobj,
    "vtkLZMADataCompressor": lzma.LZMADecompressor,
}


class _Document:
    """The XML of a file, and the decoding of its arrays."""

    def __init__(self, path: Path) -> None:
        data, self._appended = path.read_bytes(), memoryview(b"")
        if (start := data.find(b"<AppendedData")) >= 0:  # raw bytes are not XML
            end = data.index(b">", start) + 1
            self._appended = memoryview(data)[data.index(b"_", end) + 1 : data.rindex(b"</App")]
            data = data[:end] + b"</AppendedData></VTKFile>"
        self.root = ElementTree.fromstring(data)
        self._raw = self.root.find("AppendedData[@encoding='raw']") is not None
        self._big_endian = self.root.get("byte_order") == "BigEndian"
        self._size = self._dtype(self.root.get("header_type", "UInt32"))
        self._compressor = self.root.get("compressor")
        self._offsets = {int(item.attrib["offset"]) for item in self.root.iterfind(".//*[@offset]")}
        self._path = path

    def _dtype(self, name: str) -> np.dtype[Any]:
        return np.dtype(name.lower()).newbyteorder(">" if self._big_endian else "<")

    def read(self, item: Element, count: int) -> NDArray[Any]:
        dtype = self._dtype(item.attrib["type"])
        text = "".join([item.text or "", *(child.tail or "" for child in item)])
        if item.get("format", "ascii") == "ascii":
            values = parse_numbers(text, float if dtype.kind == "f" else np.int64)
        else:
            data = self._decompressed(self._stream(item, text), count * dtype.itemsize)
            values = np.frombuffer(data, dtype, len(data) // dtype.itemsize)
        if len(values) != count:
            raise ValueError(
                f"the header claims {count:,} values for {item.get('Name', 'Points')!r}, "
                f"which holds {len(values):,}"
            )
        return values.astype(float if dtype.kind == "f" else np.int64)

    def _stream(self, item: Element, text: str) -> memoryview:
        encoded = text.encode()
        if item.get("format") == "appended":
            start = int(item.attrib["offset"])
            end = min((at for at in self._offsets if at > start), default=None)
            if self._raw:
                return self._appended[start:end]
            encoded = bytes(self._appended[start:end])
        # Header and data may have been encoded apart, each with its own padding.
        return memoryview(b"".join(map(base64.b64decode, re.findall(rb"[^=]+=*", encoded))))

    def _decompressed(self, stream: memoryview, expected: int) -> bytes | memoryview:
        word = self._size.itemsize
        first = np.frombuffer(stream, self._size, 1).item() if expected else 0
        if not self._compressor or not first:
            return stream[word : word + first]
        if self._compressor not in _DECOMPRESSORS:
            raise InputError(
                f"{self._path} is compressed by {self._compressor}. Save it again with the "
                "compressor ZLib, LZMA or None."
            )
        header = np.frombuffer(stream, self._size, 3 + first).tolist()
        blocks, at, room = [], len(header) * word, expected + word
        for size in header[3:]:
            if room > 0:
                unpack = _DECOMPRESSORS[self._compressor]().decompress
                blocks.append(unpack(stream[at : at + size], room))
                at, room = at + size, room - len(blocks[-1])
        return b"".join(blocks)


def read_vtu(path: Path, with_arrays: bool) -> Grid:
    document = _Document(path)
    root = document.root
    pieces = root.findall("UnstructuredGrid/Piece") or root.findall("PolyData/Piece")
    if not (pieces := [piece for piece in pieces if int(piece.attrib["NumberOfPoints"])]):
        raise InputError(f"{path} holds no points of an unstructured grid. Save the mesh as one.")
    points = [int(piece.attrib["NumberOfPoints"]) for piece in pieces]
    surface = pieces[0].find("Polys") is not None
    # A .vtp file's faces are read only to place its cell data, and only if it has no other cells.
    faces = with_arrays and not any(int(p.get(n, 0)) for p in pieces for n in _OTHER_POLY_CELLS)
    part, counter = ("Polys", "NumberOfPolys") if surface and faces else ("Cells", "NumberOfCells")
    cells = [int(piece.get(counter, 0)) for piece in pieces]

    def joined(part: str, name: str | None, counts: list[int]) -> NDArray[Any]:
        return np.concatenate(
            [
                document.read(_arrays(piece, part)[name], count) if count else np.empty(0, int)
                for piece, count in zip(pieces, counts, strict=True)
            ]
        )

    xyz = joined("Points", None, [3 * count for count in points]).reshape(-1, 3).astype(float)
    names = _scalars(pieces[0], "PointData")
    node_ids = user_numbers(names, "node", lambda n: joined("PointData", n, points), len(xyz))

    def scalars(part: str, counts: list[int], centre: str) -> dict[str, Floats]:
        names = _scalars(pieces[0], part) if with_arrays else []
        return {
            name: joined(part, name, counts).astype(float)[None]
            for name in names
            if name != numbers_name(names, centre) and not name.startswith("vtk")
        }

    items = _arrays(pieces[0], "CellData") | _arrays(pieces[0], "PointData")
    grid = Grid(
        xyz,
        [],
        node_ids,
        scalars("PointData", points, "node"),
        units={name: stated_unit(item) for name, item in items.items() if name},
        valid=joined("PointData", _VALID, points) if _VALID in names else None,
    )
    if not sum(cells):
        return grid

    sizes, nodes = [], []
    for piece, count, own, end in zip(pieces, cells, points, np.cumsum(points), strict=True):
        if count:
            ends = document.read(_arrays(piece, part)["offsets"], count)
            flat = document.read(_arrays(piece, part)["connectivity"], int(ends[-1]))
            sizes.append(np.diff(ends, prepend=0))
            if sizes[-1].min() < 0 or ((flat < 0) | (flat >= own)).any():
                raise ValueError(f"a cell uses a point beyond the {own:,} that it holds")
            nodes.append(end - own + flat)
    flat, wanted = np.concatenate(nodes), np.ones(sum(cells), dtype=bool)
    names = _scalars(pieces[0], "CellData")
    if len(pieces) > 1:  # where pieces meet, they repeat the points and may add ghost cells
        same, piece_of = first_copy(xyz), np.repeat(range(len(pieces)), points)
        flat = np.where(piece_of[same] < piece_of, same, np.arange(len(xyz)))[flat]
        if "vtkGhostType" in names:
            wanted = joined("CellData", "vtkGhostType", cells) & 1 == 0
    ids = user_numbers(names, "cell", lambda n: joined("CellData", n, cells), sum(cells))
    ids = np.arange(1, sum(cells) + 1) if ids is None else ids
    types = (joined(part, "types", cells) if part == "Cells" else _POLYGON) * wanted
    return replace(
        grid,
        cells=_cells(types, np.concatenate(sizes), flat, ids),
        cell_ids=ids,
        cell_arrays=scalars("CellData", cells, "cell"),
    )


def _arrays(piece: Element, part: str) -> dict[str | None, Element]:
    items = piece.iterfind(f"{part}/DataArray")
    return {None if part == "Points" else item.get("Name"): item for item in items}


def _scalars(piece: Element, part: str) -> list[str]:
    return [
        name
        for name, item in _arrays(piece, part).items()
        if name
        and int(item.get("NumberOfComponents") or 1) == 1
        and item.get("type") not in ("String", "Bit")
    ]


def _cells(types: Ints, sizes: Ints, flat: Ints, ids: Ints) -> list[Cells]:
    cells, starts = [], np.cumsum(sizes) - sizes
    for rows in rows_by_value(sizes * 256 + types).values():
        code, size = int(types[rows[0]]), sizes[rows[0]]
        nodes = flat[starts[rows, None] + np.arange(size)]
        if code == _VOXEL:
            nodes = nodes[:, [0, 1, 3, 2, 4, 5, 7, 6]]
        cells.append(Cells(_FAMILY.get(code, f"cell of VTK type {code}"), ids[rows], nodes))
    return cells

"""From the cells and groups of any mesh file to a `Mesh`."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.mesh_checks import listed, refuse_repeats

Code = TypeVar("Code")

_DIMENSIONS = {"point": 0, "line": 1, "tri": 2, "quad": 2, "polygon": 2}
_SOLIDS = {"tet": "tetrahedron", "hex": "hexahedron", "wedge": "wedge", "pyramid": "pyramid"}


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells of one kind and any dimension. Solids have the node order of `fem.shapes`."""

    family: str  # point, line, polygon, tri, quad, or the name of a solid
    ids: Ints  # (cells,) the user's numbers
    nodes: Ints  # (cells, nodes of one) rows of the coordinates, corners first
    groups: dict[str, Ints] = field(default_factory=dict)  # rows of `ids`

    @property
    def kind(self) -> str:
        return f"{self.family}{self.nodes.shape[1]}"

    @property
    def solid(self) -> bool:
        return dimension_of(self.family) == 3


def dimension_of(family: str) -> int:
    return _DIMENSIONS.get(family, 3)


def cell_types(**families: dict[Code, int]) -> dict[Code, tuple[str, int]]:
    """A format's table from its code for a type of cell to the family and the number of nodes."""
    return {code: (name, n) for name, sizes in families.items() for code, n in sizes.items()}


class Numbering:
    """Finds the rows of nodes from the user's numbers."""

    def __init__(self, ids: Ints, source: Path, what: str = "node") -> None:
        refuse_repeats(ids, what, source)
        self._source, self._order = source, np.argsort(ids)
        self._sorted = ids[self._order]

    def rows(self, numbers: Ints) -> Ints:
        """`numbers` is (cells, nodes of one), or flat."""
        if not len(known := self._sorted):
            raise InputError(f"{self._source} has no nodes. Export the mesh again.")
        gapless = int(known[-1]) - int(known[0]) == len(known) - 1
        at = numbers - known[0] if gapless else known.searchsorted(numbers)
        at = at.clip(0, len(known) - 1)
        if (missing := known[at] != numbers).any():
            raise InputError(
                f"{self._source}: node {listed(np.unique(numbers[missing]))} is used but never "
                "defined. Export the whole mesh again."
            )
        return self._order[at]

    def within(self, ranges: Ints) -> Ints:
        """The rows of all numbers in `ranges`, (ranges, 2), which holds first and last numbers."""
        bounds = self._sorted.searchsorted(ranges + np.array([0, 1])).tolist()
        return np.concatenate([self._order[:0], *(self._order[a:b] for a, b in bounds)])


def parse_numbers(text: str | bytes, dtype: DTypeLike) -> NDArray[Any]:
    """The numbers of a text that has only white space between them."""
    with warnings.catch_warnings(action="error"):  # NumPy before 2.3 only warns of other text
        try:
            return np.fromstring(text.strip(), dtype, sep=" ")
        except (ValueError, DeprecationWarning):
            raise ValueError("there is other text where numbers belong") from None


def like_records(flat: Ints, start: int, width: int, columns: slice) -> Ints:
    """The records of `width` numbers from `start` on, until one differs in `columns`.

    Files list elements of mixed types one after the other. This takes a run of one type at once.
    """
    if width < 1 or start + width > len(flat):
        raise ValueError("the last element is cut short")
    records = flat[start : len(flat) - (len(flat) - start) % width].reshape(-1, width)
    count = 1
    while count < len(records):  # in growing steps, so that a short run costs little
        differs = (records[count : 8 * count, columns] != records[0, columns]).any(axis=1)
        if differs.any():
            return records[: count + differs.argmax()]
        count *= 8
    return records


def rows_by_value(values: Ints) -> dict[int, Ints]:
    """Where each distinct value stands, in order of first appearance."""
    order = np.argsort(values, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else []
    return {int(values[rows[0]]): rows for rows in sorted(parts, key=lambda rows: rows[0])}


def first_copy(table: Ints | Floats) -> Ints:
    """For each row, the first row that equals it."""
    order = np.lexsort(table.T)
    new = np.r_[True, np.diff(table[order], axis=0).any(axis=1)][: len(table)]
    first = np.empty(len(table), dtype=int)
    first[order] = order[new][np.cumsum(new) - 1]
    return first


def assemble(
    source: Path,
    node_ids: Ints,
    xyz: Floats,
    cells: Sequence[Cells],
    node_sets: dict[str, Ints] | None = None,
) -> Mesh:
    """A group of solids becomes an element set, one of faces a surface, any other a node set."""
    cells = [part for part in cells if len(part.ids)]
    if lacking := [part for part in cells if part.solid and part.kind not in SHAPES]:
        first, name = lacking[0], lacking[0].family
        if name in _SOLIDS:
            name = f"{_SOLIDS[name]} of {first.nodes.shape[1]} nodes ({first.kind})"
        raise InputError(
            f"{source}: element {first.ids[0]} is a {name}, which romnet lacks. Mesh with "
            "tetrahedra of 4 or 10 nodes, hexahedra of 8 or 20, or wedges of 6 or 15. In Gmsh, "
            "Mesh.SecondOrderIncomplete = 1 gives those of 20 and 15."
        )
    kinds: dict[str, list[Cells]] = defaultdict(list)
    nodes, elements, faces = (defaultdict[str, list[Ints]](list) for _ in range(3))
    for name, rows in (node_sets or {}).items():
        nodes[name].append(rows)
    for part in cells:
        if part.nodes.size and not 0 <= part.nodes.min() <= part.nodes.max() < len(xyz):
            raise ValueError(f"a cell uses a node beyond the {len(xyz):,} that it holds")
        if part.solid:
            kinds[part.kind].append(part)
        else:
            for name, rows in part.groups.items():
                (faces if part.family in ("tri", "quad") else nodes)[name].append(part.nodes[rows])

    blocks, start = [], 0
    for kind, parts in kinds.items():
        ids = np.concatenate([part.ids for part in parts], dtype=np.int64)
        blocks.append(Block(kind, ids, np.vstack([part.nodes for part in parts], dtype=np.int64)))
        for part in parts:
            for name, rows in part.groups.items():
                elements[name].append(start + rows)
            start += len(part.ids)
    mesh = Mesh(node_ids.astype(np.int64), np.array(xyz, dtype=float, order="C"), tuple(blocks))

    if faces and blocks:
        corners = {
            name: np.vstack([_corners(part) for part in parts]) for name, parts in faces.items()
        }
        found = _match_faces(mesh, np.vstack(list(corners.values())))
        ends = np.cumsum([len(group) for group in corners.values()])
        for name, group in zip(corners, np.split(found, ends[:-1]), strict=True):
            touching = group[:, 0] >= 0
            # A face on the part's nodes that no solid has, such as half a quadrangle, would leave a
            # hole in the surface and lose its load. The group then becomes a node set.
            others = corners[name][~touching]
            holes = len(others) and np.isin(others, np.r_[-1, mesh.used_nodes]).all(axis=1).any()
            if surface := touching.any() and not holes:
                mesh.surfaces[name] = np.unique(group[touching], axis=0)
            else:
                nodes[name] += faces[name]
            if not touching.all():
                warnings.warn(
                    f"{source}: {(~touching).sum():,} of the {len(group):,} faces of {name!r} are "
                    "not faces of a solid, so "
                    + ("the surface leaves them out." if surface else "it is a node set."),
                    stacklevel=1,
                )
    for sets, members in ((mesh.node_sets, nodes), (mesh.element_sets, elements)):
        for name, parts_of_set in members.items():
            sets[name] = np.flatnonzero(np.bincount(np.concatenate(parts_of_set, axis=None)))
    return mesh


def _corners(nodes: Ints) -> Ints:
    """(faces, 4); a triangle ends with -1. Faces of 4, 8, 9 or 16 nodes are quadrangles."""
    if nodes.shape[1] in (4, 8, 9, 16):
        return nodes[:, :4]
    return np.c_[nodes[:, :3], np.full(len(nodes), -1)]


def _match_faces(mesh: Mesh, corners: Ints) -> Ints:
    """The element and side of each face, or -1. An inner face goes to the solid behind it."""
    marked = np.zeros(len(mesh.xyz) + 1, dtype=bool)
    marked[corners] = True
    candidates, start = [], 0
    for block in mesh.blocks:
        touched = marked[block.nodes[:, : block.shape.corners]]
        for side, local in enumerate(block.shape.linear.faces):
            rows = np.flatnonzero(touched[:, local].all(axis=1))
            candidates.append(np.c_[start + rows, np.full(len(rows), side)])
        start += len(block.ids)
    faces = np.vstack(candidates)
    label = first_copy(np.vstack([mesh.face_keys(faces), np.sort(corners, axis=1)]))
    own, wanted = label[: len(faces)], label[len(faces) :]
    first, last = np.full((2, len(label)), -1)
    first[own[::-1]], last[own] = np.arange(len(own))[::-1], np.arange(len(own))

    choice = first[wanted]
    (inner,) = np.nonzero(choice != last[wanted])
    a, b, c = mesh.xyz[corners[inner, :3].T]
    normals = np.cross(b - a, c - a)
    for block, where, members in mesh.split(faces[choice[inner], 0]):
        centres = mesh.xyz[block.nodes[members]].mean(axis=1)
        ahead = inner[where[np.einsum("ij,ij->i", centres - a[where], normals[where]) > 0]]
        choice[ahead] = last[wanted[ahead]]
    return np.vstack([faces, [-1, -1]])[choice]

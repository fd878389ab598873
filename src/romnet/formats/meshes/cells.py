"""From the cells and groups of any mesh file to a `Mesh`."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.mesh_checks import listed, refuse_repeats

_FACES = ("tri", "quad")
_SOLIDS = {"tet": "tetrahedron", "hex": "hexahedron", "wedge": "wedge", "pyramid": "pyramid"}
_LOOSE = ("point", "line", "polygon")


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells of one kind and any dimension. Solids have the node order of `mechanics.shapes`."""

    family: str  # point, line, polygon, tri, quad, or the name of a solid
    ids: Ints  # (cells,) the user's numbers
    nodes: Ints  # (cells, nodes of one) rows of the coordinates, corners first
    groups: dict[str, Ints] = field(default_factory=dict)  # rows of `ids`

    @property
    def kind(self) -> str:
        return f"{self.family}{self.nodes.shape[1]}"

    @property
    def solid(self) -> bool:
        return self.family not in (*_LOOSE, *_FACES)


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
        at = (numbers - known[0] if gapless else known.searchsorted(numbers)).clip(
            0, len(known) - 1
        )
        if (missing := known[at] != numbers).any():
            raise InputError(
                f"{self._source}: node {listed(np.unique(numbers[missing]))} is used but never "
                "defined. Export the whole mesh again."
            )
        return self._order[at]

    def within(self, ranges: Ints) -> Ints:
        """The rows of the numbers that exist from each first to each last, (ranges, 2)."""
        bounds = self._sorted.searchsorted(ranges + np.array([0, 1])).tolist()
        return np.concatenate([self._order[:0], *(self._order[a:b] for a, b in bounds)])


def middle_order(kind: str, edges: str) -> Ints:
    """The columns that give romnet's node order, for a file with mid-side nodes on `edges`."""
    shape, theirs = SHAPES[kind], [set(map(int, edge)) for edge in edges.split()]
    middles = [shape.corners + theirs.index(set(edge)) for edge in shape.edges.tolist()]
    return np.array([*range(shape.corners), *middles])


def parsed(text: str | bytes, dtype: DTypeLike) -> NDArray[Any]:
    """Numbers between blanks."""
    with warnings.catch_warnings(action="error"):  # NumPy before 2.3 only warns of other text
        try:
            return np.fromstring(text.strip(), dtype, sep=" ")
        except (ValueError, DeprecationWarning):
            raise ValueError("there is other text where numbers belong") from None


def run_length(flat: Ints, start: int, width: int, columns: slice) -> int:
    """How many records of `width` numbers, from `start` on, repeat the first one's `columns`."""
    if width < 1 or start + width > len(flat):
        raise ValueError("the last element is cut short")
    heads = flat[start : len(flat) - (len(flat) - start) % width].reshape(-1, width)[:, columns]
    count = 1
    while count < len(heads):
        differs = (heads[count : 8 * count] != heads[0]).any(axis=1)
        if differs.any():
            return count + int(differs.argmax())
        count *= 8
    return len(heads)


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
        if not part.solid:
            for name, rows in part.groups.items():
                if part.family in _FACES:
                    faces[name].append(part.nodes[rows])
                else:
                    nodes[name].append(part.nodes[rows].ravel())
        else:
            kinds[part.kind].append(part)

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
            # Faces on the part that match none, as split quadrangles do, would lose their load.
            strays = corners[name][~touching]
            holed = len(strays) and np.isin(strays, np.r_[-1, mesh.used_nodes]).all(axis=1).any()
            if surface := touching.any() and not holed:
                mesh.surfaces[name] = np.unique(group[touching], axis=0)
            else:
                nodes[name] += [part.ravel() for part in faces[name]]
            if not touching.all():
                warnings.warn(
                    f"{source}: {(~touching).sum():,} of the {len(group):,} faces of {name!r} are "
                    "not faces of a solid, so "
                    + ("the surface leaves them out." if surface else "it is a node set."),
                    stacklevel=1,
                )
    for sets, members in ((mesh.node_sets, nodes), (mesh.element_sets, elements)):
        for name, parts_of_set in members.items():
            sets[name] = np.flatnonzero(np.bincount(np.concatenate(parts_of_set)))
    return mesh


def _corners(nodes: Ints) -> Ints:
    """(faces, 4); a triangle ends with -1. Faces of 4, 8, 9 or 16 nodes are quadrangles."""
    if nodes.shape[1] in (4, 8, 9, 16):
        return nodes[:, :4]
    return np.c_[nodes[:, :3], np.full(len(nodes), -1)]


def _match_faces(mesh: Mesh, corners: Ints) -> Ints:
    """The element and side of each face, or -1. Of two solids, the one behind its normal."""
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

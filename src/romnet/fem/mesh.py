"""A solid mesh with the user's own numbers and names."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import scipy  # which loads `sparse` only when it is used

from romnet.arrays import Floats, Ints
from romnet.fem.shapes import SHAPES, Shape

# "default" uses B-bar where an element would lock. "full" and "reduced" are the plain Gauss rules.
# "raised" asks for linear elements to be solved as quadratic ones.
Integration = Literal["default", "full", "reduced", "raised"]


@dataclass(frozen=True, eq=False)
class Block:
    """Elements of one kind: tet4, tet10, hex8, hex20, wedge6 or wedge15."""

    kind: str
    ids: Ints  # (elements,) the user's numbers
    nodes: Ints  # (elements, nodes of one) rows of `Mesh.xyz`
    # Mean dilatation alone, which is too stiff in bending, is the brick of models of format 1.
    integration: Integration | Literal["mean dilatation"] = "default"

    @property
    def shape(self) -> Shape:
        return SHAPES[self.kind]


@dataclass(frozen=True, eq=False)
class Mesh:
    """Nodes are in the order of the file, unused ones too. Elements count through the blocks."""

    node_ids: Ints  # (nodes,) the user's numbers
    xyz: Floats  # (nodes, 3)
    blocks: tuple[Block, ...]
    node_sets: dict[str, Ints] = field(default_factory=dict)  # rows of `xyz`
    element_sets: dict[str, Ints] = field(default_factory=dict)  # element indices
    surfaces: dict[str, Ints] = field(default_factory=dict)  # (faces, 2): element index, its face

    @cached_property
    def element_ids(self) -> Ints:
        return np.concatenate([block.ids for block in self.blocks])

    def split(self, elements: Ints) -> Iterator[tuple[Block, Ints, Ints]]:
        """For each block: where its members stand in `elements`, and their rows in the block."""
        start = 0
        for block in self.blocks:
            (where,) = np.nonzero((elements >= start) & (elements < start + len(block.ids)))
            if len(where):
                yield block, where, elements[where] - start
            start += len(block.ids)

    def face_nodes(self, faces: Ints) -> Iterator[tuple[Shape, Ints, Ints]]:
        """For each group of like faces: its shape, where it stands in `faces`, and its nodes."""
        for block, where, rows in self.split(faces[:, 0]):
            for side, local in enumerate(block.shape.faces):
                if (chosen := faces[where, 1] == side).any():
                    nodes = block.nodes[rows[chosen][:, None], local]
                    yield block.shape.face_shape(side), where[chosen], nodes

    def nodes_of_faces(self, faces: Ints) -> Ints:
        return _distinct([nodes for _, _, nodes in self.face_nodes(faces)])

    def nodes_of_elements(self, elements: Ints) -> Ints:
        return _distinct([block.nodes[rows] for block, _, rows in self.split(elements)])

    @cached_property
    def used_nodes(self) -> Ints:
        return _distinct([block.nodes for block in self.blocks])

    def element_nodes(self) -> "scipy.sparse.csr_array":
        """(elements, nodes): true where the element has the node."""
        return incidence([block.nodes for block in self.blocks], len(self.xyz))

    def all_faces(self) -> Ints:
        """Every face of every element, (faces, 2)."""
        sides = np.concatenate([np.full(len(b.ids), len(b.shape.faces)) for b in self.blocks])
        return np.argwhere(np.arange(6) < sides[:, None])

    def face_keys(self, faces: Ints) -> Ints:
        """The sorted corners of each face, (faces, 4); a triangle starts with -1."""
        keys = np.full((len(faces), 4), -1)
        for shape, where, nodes in self.face_nodes(faces):
            keys[where, : shape.corners] = nodes[:, : shape.corners]
        return np.sort(keys, axis=1)

    @cached_property
    def skin(self) -> Ints:
        """The faces that belong to one element only, (faces, 2)."""
        faces = self.all_faces()
        keys = self.face_keys(faces)
        order = np.lexsort(keys.T)
        differs = np.r_[True, np.diff(keys[order], axis=0).any(axis=1), True]
        return faces[np.sort(order[differs[:-1] & differs[1:]])]

    def jacobians(self, block: Block, points: Floats) -> Floats:
        """d x_j / d xi_i at reference points, (elements, points, i, j)."""
        slopes = block.shape.derivatives(points).reshape(-1, block.shape.size)
        return (slopes @ self.xyz[block.nodes]).reshape(len(block.ids), len(points), 3, 3)

    def element_volumes(self) -> Floats:
        """Signed: an inverted element has a negative volume."""
        rules = [(block, *block.shape.rule) for block in self.blocks]
        return np.concatenate([determinants(self.jacobians(b, xi)) @ w for b, xi, w in rules])


def determinants(matrices: Floats) -> Floats:
    """Of a stack of 3 x 3 matrices, several times faster than LAPACK's."""
    cross = np.cross(matrices[..., 1, :], matrices[..., 2, :])
    return np.einsum("...i,...i", matrices[..., 0, :], cross)


def incidence(tables: list[Ints], size: int) -> "scipy.sparse.csr_array":
    """A row of `size` columns for each row of the tables, true at the nodes that it lists."""
    sizes = np.repeat([table.shape[1] for table in tables], list(map(len, tables)))
    nodes = np.concatenate([table.ravel() for table in tables], dtype=np.int32)
    entries = np.ones(len(nodes), bool), nodes, np.r_[0, np.cumsum(sizes)].astype(np.int32)
    return scipy.sparse.csr_array(entries, (len(sizes), size))


def row_means(members: "scipy.sparse.csr_array", values: Floats) -> Floats:
    """The mean of the `values` that each row of an incidence matrix lists."""
    return members @ values / members.sum(axis=1)[:, None]


def _distinct(parts: list[Ints]) -> Ints:
    return np.flatnonzero(np.bincount(np.concatenate([np.empty(0, int), *map(np.ravel, parts)])))

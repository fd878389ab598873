"""Box meshes of every element kind, for tests of fields and geometry."""

from itertools import permutations, product

import numpy as np

from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import SHAPES

KINDS = ["tet4", "tet10", "hex8", "hex20", "wedge6", "wedge15"]


def _unit_cells(family):
    if family == "tet":
        walks = [np.cumsum([np.zeros(3), *np.eye(3)[list(p)]], 0) for p in permutations(range(3))]
        return np.array([w if np.linalg.det(w[1:]) > 0 else w[[0, 2, 1, 3]] for w in walks])
    cube = (SHAPES["hex8"].reference + 1) / 2
    return cube[None] if family == "hex" else cube[[[0, 1, 2, 4, 5, 6], [0, 2, 3, 4, 6, 7]]]


def box(kind, cells, size=(1, 1, 1), origin=(0, 0, 0), warp=lambda xyz: xyz):
    shape = SHAPES[kind]
    offsets = np.array(list(product(*map(range, cells))))
    corners = (offsets[:, None, None] + _unit_cells(shape.family)).reshape(-1, shape.corners, 3)
    points = np.rint(2 * shape.linear.values(shape.reference) @ corners).reshape(-1, 3)
    points, nodes = np.unique(points, axis=0, return_inverse=True)
    block = Block(kind, np.arange(len(corners)) + 1, nodes.reshape(-1, shape.size))
    return Mesh(np.arange(len(points)) + 1, warp(points / 2 / cells * size + origin), (block,))


def together(*meshes, unused=0):
    """Separate bodies in one mesh, followed by nodes that no element uses."""
    xyz, blocks = np.empty((0, 3)), []
    for mesh in meshes:
        first = sum(len(block.ids) for block in blocks)
        blocks += [Block(b.kind, b.ids + first, b.nodes + len(xyz)) for b in mesh.blocks]
        xyz = np.r_[xyz, mesh.xyz]
    xyz = np.r_[xyz, np.full((unused, 3), 99.0)]
    return Mesh(np.arange(len(xyz)) + 1, xyz, tuple(blocks))


def faces_on(mesh, nodes):
    return mesh.skin[np.isin(mesh.face_keys(mesh.skin), [-1, *nodes]).all(axis=1)]


def stacked(lower, upper, gap=0.0):
    """Two unit cubes along z: the mesh, the upper one's bottom nodes, the lower one's top faces."""
    below, above = box(*lower), box(*upper, origin=(0, 0, 1 + gap))
    mesh = together(below, above)
    nodes = len(below.xyz) + np.flatnonzero(np.isclose(above.xyz[:, 2], 1 + gap))
    return mesh, nodes, faces_on(mesh, np.flatnonzero(below.xyz[:, 2] == 1))


def sector(kind, cells, degrees, inner=1.0, matching=True, twist=0.0):
    """A sector of a ring about z: the mesh, and the nodes of its last and its first cut."""
    r, turn, z = box(kind, cells).xyz.T
    stretched = r if matching else r + 0.3 * turn * r * (1 - r)
    around = (inner + stretched) * np.exp(1j * np.radians(degrees * turn + twist * z))
    mesh = box(kind, cells, warp=lambda _: np.c_[around.real, around.imag, z])
    return mesh, np.flatnonzero(turn == 1), np.flatnonzero(turn == 0)

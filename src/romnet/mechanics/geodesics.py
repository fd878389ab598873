"""Distances along the exposed surface of a part.

They are shortest paths in a graph that joins the corners of touching, nearly coplanar faces by
straight lines. On well-shaped faces that is within 2 % of the geodesic on average. Unlike a
method that unfolds triangles, a graph also passes through ties and cyclic cuts.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from romnet.arrays import Floats, Ints
from romnet.mechanics.joints import Joints
from romnet.mechanics.mesh import Mesh

_COPLANAR = np.cos(np.radians(35))


@dataclass(frozen=True, eq=False)
class Surface:
    nodes: Ints  # (points,) its corner nodes
    areas: Floats  # (points,) the share of each
    graph: sparse.csr_array  # (points, points) lengths, symmetric

    @classmethod
    def of(cls, mesh: Mesh, joints: Joints) -> "Surface":
        corners = np.empty((len(joints.exposed), 4), int)  # a triangle repeats its first
        areas, normals = np.zeros(len(mesh.xyz)), np.empty((len(corners), 3))
        for shape, where, nodes in mesh.face_nodes(joints.exposed):
            corners[where] = nodes[:, np.arange(4) % shape.corners]
            a, b, c, d = mesh.xyz[corners[where].T]
            normal = np.cross(c - a, d - b) / 2
            area = np.linalg.norm(normal, axis=1, keepdims=True)
            np.add.at(areas, nodes[:, : shape.corners], area / shape.corners)
            normals[where] = normal / np.maximum(area, 1e-300)

        entries = np.repeat(np.arange(len(corners)), 4), corners.ravel()
        touches = sparse.csr_array((np.ones(corners.size), entries), (len(corners), len(areas)))
        pairs = (touches @ touches.T).tocoo()
        pairs.data = np.vecdot(normals[pairs.row], normals[pairs.col]) > _COPLANAR
        lines = (touches.T @ pairs.tocsr() @ touches).tocoo()
        lines.data = np.linalg.norm(mesh.xyz[lines.row] - mesh.xyz[lines.col], axis=1)

        joint, partner = (joints.weights > 1e-6).nonzero()
        lengths = np.linalg.norm((joints.weights @ mesh.xyz)[joint] - mesh.xyz[partner], axis=1)
        lengths += 1e-9 * lines.data.max()  # a zero would be no edge
        bridges = sparse.csr_array((lengths, (joints.nodes[joint], partner)), shape=lines.shape)
        graph = lines.tocsr().maximum(bridges).maximum(bridges.T)
        nodes = np.flatnonzero(areas)
        return cls(nodes, areas[nodes], graph[nodes][:, nodes])

    def landmarks(self, count: int) -> tuple[Ints, Floats, Floats]:
        """Evenly spread points, the area nearest to each, and their distances, (count, points).

        Between surfaces that do not touch, the distance is infinite.
        """
        size = len(self.nodes)
        if count >= size:
            return np.arange(size), self.areas, dijkstra(self.graph).astype(np.float32)
        chosen, distances = np.empty(count, int), np.empty((count, size), np.float32)
        nearest, owner = np.full(size, np.inf, np.float32), np.zeros(size, int)
        for index, row in enumerate(distances):
            chosen[index] = nearest.argmax()
            row[:] = dijkstra(self.graph, indices=chosen[index])
            owner[row < nearest] = index
            np.minimum(nearest, row, out=nearest)
        return chosen, np.bincount(owner, self.areas, count), distances

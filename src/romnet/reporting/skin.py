"""The outside of a mesh as triangles, few enough for a web page."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.fem.mesh import Mesh

MOST_TRIANGLES = 50_000

_TRIANGLES = {
    "tri3": [[0, 1, 2]],
    "quad4": [[0, 1, 2], [0, 2, 3]],
    "tri6": [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]],
    "quad8": [[0, 4, 7], [4, 1, 5], [5, 2, 6], [6, 3, 7], [4, 5, 6], [4, 6, 7]],
}


@dataclass(frozen=True, eq=False)
class Skin:
    xyz: Floats  # (vertices, 3)
    triangles: Ints  # (triangles, 3) vertices; their right-hand normals point outwards
    nodes: Ints  # the mesh's nodes that are drawn
    vertex: Ints  # for each of those, the vertex that stands for it

    @classmethod
    def of(cls, mesh: Mesh, most: int = MOST_TRIANGLES) -> "Skin":
        """Above `most` triangles, mid-side nodes are dropped; then close nodes are merged."""
        faces = [(shape, nodes) for shape, _, nodes in mesh.face_nodes(mesh.skin)]
        fine = sum(len(_TRIANGLES[shape.name]) * len(nodes) for shape, nodes in faces) <= most
        parts = [n[:, _TRIANGLES[(s if fine else s.linear).name]].reshape(-1, 3) for s, n in faces]
        nodes, inverse = np.unique(np.vstack(parts)[:, ::-1], return_inverse=True)
        skin = cls(mesh.xyz[nodes], inverse.reshape(-1, 3), nodes, np.arange(len(nodes)))
        return skin if len(skin.triangles) <= most else skin._thinned(most)

    def values(self, nodal: Floats) -> Floats:
        """A merged vertex takes the value furthest from zero, so that thinning hides no peak."""
        values = np.asarray(nodal, np.float32)[self.nodes]
        order = np.lexsort((abs(values), self.vertex))
        return values[order[np.cumsum(np.bincount(self.vertex)) - 1]]

    def _thinned(self, most: int) -> "Skin":
        """Merge the nodes in each cell of a grid that face one way: a thin wall keeps two sides."""
        a, b, c = self.xyz[self.triangles.T]
        areas = np.cross(b - a, c - a)
        normals = np.zeros_like(self.xyz)
        np.add.at(normals, self.triangles, areas[:, None])
        facing = np.hstack([normals, -normals]).argmax(axis=1)
        # From the size of the smaller triangles, since a graded mesh has most of them in one spot.
        size = np.sqrt(np.quantile(np.linalg.norm(areas, axis=1), 0.25))
        triangles, vertex = self.triangles, self.vertex
        while len(triangles) > most:
            size *= max(1.1, (len(triangles) / most) ** 0.4)
            cells = ((self.xyz - self.xyz.min(axis=0)) // size).astype(np.int64)
            vertex = np.unique(np.c_[cells, facing], axis=0, return_inverse=True)[1].ravel()
            merged = vertex[self.triangles]
            triangles = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
            if not cells.any():
                break
        sums = np.stack([np.bincount(vertex, weights=axis) for axis in self.xyz.T], axis=1)
        return Skin(sums / np.bincount(vertex)[:, None], triangles, self.nodes, vertex)

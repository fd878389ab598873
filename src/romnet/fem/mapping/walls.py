"""The walls of a meshed part, and how far the true, smooth walls may lie from their faces."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.fem.locate import Places, interpolation
from romnet.fem.mesh import Mesh
from romnet.fem.shapes import unit

_SMOOTH = np.cos(np.radians(50))  # faces whose normals differ by more meet at a sharp edge
_DIGITS = 1e-5  # of the largest coordinate: what two files of six digits may differ by


@dataclass(frozen=True, eq=False)
class Walls:
    """Every face has four corners here: a triangle repeats its last one."""

    mesh: Mesh
    faces: Ints  # (faces, 2)
    corners: Ints  # (faces, 4) nodes
    normals: Floats  # (faces, 4, 3) outward, at the corners
    kinks: Floats  # (faces, 4, 3) the smooth wall's normals minus those
    curvatures: Floats  # (faces,) of the smooth wall
    sags: Floats  # (faces,) how far the smooth wall lies from the face, at most
    sizes: Floats  # (faces,)

    @classmethod
    def of(cls, mesh: Mesh, faces: Ints) -> "Walls":
        corners, normals = np.empty((len(faces), 4), int), np.empty((len(faces), 4, 3))
        for shape, where, nodes in mesh.face_nodes(faces):
            four = np.minimum(np.arange(4), shape.corners - 1)
            corners[where], normals[where] = nodes[:, four], shape.normals(mesh.xyz[nodes])[:, four]
        flat, count = normals.reshape(-1, 3), corners.size
        at_node = sparse.csr_array(
            (np.ones(count), (np.arange(count), corners.ravel())), shape=(count, len(mesh.xyz))
        )
        pairs = (at_node @ at_node.T).tocoo()
        pairs.data = 1.0 * (np.vecdot(flat[pairs.row], flat[pairs.col]) > _SMOOTH)
        smooth = unit(pairs @ flat).reshape(normals.shape)
        arms = mesh.xyz[corners] - mesh.xyz[corners].mean(axis=1, keepdims=True)
        squares = np.vecdot(arms, arms).max(axis=1)
        turns = np.vecdot(smooth - unit(normals.mean(axis=1, keepdims=True)), arms)
        sags = np.abs(np.vecdot(smooth - normals, arms)).max(axis=1) / 2
        curvatures = 2 * np.abs(turns).max(axis=1) / np.maximum(squares, 1e-300)
        sizes = 2 * np.sqrt(squares)
        return cls(mesh, faces, corners, normals, smooth - normals, curvatures, sags, sizes)

    @property
    def rounding(self) -> float:
        """The distance within which a point in a text file is on the wall."""
        largest = np.abs(self.mesh.xyz[self.corners]).max(initial=0)
        return float(min(_DIGITS * largest, 0.01 * self.sizes.min(initial=np.inf)))

    def at(self, places: Places) -> tuple[Floats, Floats, Floats]:
        """For places on the faces: their points, normals, and the smooth wall's height there."""
        weights = interpolation(self.mesh, places)
        feet, corners = weights @ self.mesh.xyz, self.corners[places.faces]
        arms = self.mesh.xyz[corners] - feet[:, None]
        shares = 1 / (np.linalg.norm(arms, axis=2) + 1e-150)
        shares /= shares.sum(axis=1, keepdims=True)
        heights = np.vecdot(shares, np.vecdot(arms, self.kinks[places.faces])) / 2
        return feet, unit((shares[:, None] @ self.normals[places.faces])[:, 0]), heights

    def at_nodes(self, values: Floats) -> Floats:
        """The largest of the faces' values at each node; zero off the walls."""
        largest = np.zeros(len(self.mesh.xyz))
        for _, where, nodes in self.mesh.face_nodes(self.faces):
            np.maximum.at(largest, nodes, values[where, None])
        return largest

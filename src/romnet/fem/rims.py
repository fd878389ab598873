"""Whether a point lies over a surface, or beside it, beyond its rim."""

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.locate import Places, interpolation
from romnet.fem.mesh import Mesh
from romnet.fem.shapes import unit


def gaps_and_overhangs(
    mesh: Mesh, faces: Ints, points: Floats, places: Places
) -> tuple[Floats, Floats]:
    """Split each point's distance from its place on `faces`: along the normal, and past the rim."""
    weights = interpolation(mesh, places)
    at_rim = abs(weights) @ ~_on_rim(mesh, faces) < 1e-6
    (beside,) = np.nonzero(at_rim & ~places.facing & (places.elements >= 0))
    normals = unit(weights[beside] @ _normals(mesh, faces))
    offsets = points[beside] - weights[beside] @ mesh.xyz
    gaps, overhangs = places.distances.copy(), np.zeros(len(points))
    gaps[beside] = abs(np.vecdot(offsets, normals))
    overhangs[beside] = np.sqrt((np.vecdot(offsets, offsets) - gaps[beside] ** 2).clip(min=0))
    return gaps, overhangs


def _on_rim(mesh: Mesh, faces: Ints) -> Bools:
    """(nodes,): those on an edge that only one of `faces` has."""
    groups = []
    for shape, _, nodes in mesh.face_nodes(faces):
        ends = np.sort(nodes[:, shape.edges], axis=2)
        middles = nodes[:, shape.corners :] if shape.quadratic else ends[:, :, 0]
        groups.append(np.dstack([ends, middles]).reshape(-1, 3))
    edges = np.concatenate(groups)
    _, first, counts = np.unique(edges[:, :2], axis=0, return_index=True, return_counts=True)
    return np.isin(np.arange(len(mesh.xyz)), edges[first[counts == 1]])


def _normals(mesh: Mesh, faces: Ints) -> Floats:
    """(nodes, 3): the mean normal of the faces at each node."""
    normals = np.zeros_like(mesh.xyz, dtype=float)
    for shape, _, nodes in mesh.face_nodes(faces):
        np.add.at(normals, nodes, shape.normals(mesh.xyz[nodes]))
    return unit(normals)

"""Where points lie in a mesh, and the nodal weights that interpolate there."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Bools, Floats, Ints
from romnet.mechanics.mesh import Mesh
from romnet.mechanics.shapes import Shape

_CHUNK = 4096  # points searched at once


@dataclass(frozen=True, eq=False)
class Places:
    """For each point, the place in the mesh that stands for it."""

    elements: Ints  # (points,) -1 where there is none
    reference: Floats  # (points, 3) coordinates in that element
    distances: Floats  # (points,) from the point; infinite where there is none
    sizes: Floats  # (points,) the extent of the element or face
    facing: Bools  # (points,) false where the place is on an edge of a face, beside the point

    @classmethod
    def nowhere(cls, count: int) -> "Places":
        far, sizes = np.full(count, np.inf), np.zeros(count)
        return cls(np.full(count, -1), np.zeros((count, 3)), far, sizes, np.zeros(count, bool))

    def _improve(self, points: Ints, offer: "Places") -> None:
        """Take the nearest offer for each of `points`, if it beats the place that it has."""
        order = np.argsort(offer.distances, kind="stable")
        best = order[np.unique(points[order], return_index=True)[1]]
        best = best[offer.distances[best] < (1 - 1e-9) * self.distances[points[best]]]
        for name, values in vars(self).items():
            values[points[best]] = getattr(offer, name)[best]


def locate(mesh: Mesh, points: Floats) -> Places:
    """The element that holds each point. Points on the skin count as inside."""
    places, start = Places.nowhere(len(points)), 0
    for block in mesh.blocks:
        cells = mesh.xyz[block.nodes]
        for point, cell, size in _candidates(cells, points, np.zeros(len(points))):
            reference, distance = _project(block.shape, cells[cell], points[point])
            distance[~_within(block.shape, reference) | (distance > 1e-6 * size)] = np.inf
            places._improve(point, Places(start + cell, reference, distance, size, size > 0))
        start += len(cells)
    return places


def nearest_on_faces(mesh: Mesh, faces: Ints, points: Floats, reach: float) -> Places:
    """The nearest place on `faces`. Points farther off than `reach` may get none."""
    places = Places.nowhere(len(points))
    if not len(faces):
        return places
    bounds = np.minimum(
        scipy.spatial.KDTree(mesh.xyz[mesh.nodes_of_faces(faces)]).query(points)[0], reach
    )
    for shape, where, nodes in mesh.face_nodes(faces):
        block, _, _ = next(mesh.split(faces[where, 0]))
        face_reference = block.shape.reference[block.shape.faces[faces[where[0], 1]]]
        cells = mesh.xyz[nodes]
        for point, cell, size in _candidates(cells, points, bounds):
            for edge in (None, *shape.reference[shape.edges]):
                on_face, distance = _project(shape, cells[cell], points[point], edge)
                distance[~_within(shape, on_face)] = np.inf
                reference = shape.values(on_face) @ face_reference
                elements, facing = faces[where[cell], 0], np.full(len(cell), edge is None)
                places._improve(point, Places(elements, reference, distance, size, facing))
    return places


def interpolation(mesh: Mesh, places: Places, points: Floats | None = None) -> sparse.csr_array:
    """(points, nodes): the shape functions at `places`; an empty row where there is none.

    With `points`, the gradient carries values on from each place to its point, so that a linear
    field stays exact across a gap.
    """
    total = sparse.csr_array((len(places.elements), len(mesh.xyz)))
    for block, where, rows in mesh.split(places.elements):
        nodes, weights = block.nodes[rows], block.shape.values(places.reference[where])
        if points is not None:
            (off,) = np.nonzero(places.distances[where] > 1e-6 * places.sizes[where])
            xyz, slopes = (
                mesh.xyz[nodes[off]],
                block.shape.derivatives(places.reference[where[off]]),
            )
            gaps = points[where[off], None] - weights[off, None] @ xyz
            weights[off] += (gaps @ np.linalg.pinv(slopes @ xyz, rtol=1e-6) @ slopes)[:, 0]
        weights[np.abs(weights) < 1e-9] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        entries = np.repeat(where, block.shape.size), nodes.ravel()
        total += sparse.csr_array((weights.ravel(), entries), shape=total.shape)
    return total


def _candidates(
    cells: Floats, points: Floats, margins: Floats
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Batches of (point, cell, its size) where the point is within its margin of the cell's box."""
    low, high = cells.min(axis=1), cells.max(axis=1)
    sizes = (high - low).max(axis=1)
    bulge = 0.1 if cells.shape[1] > 4 else 1e-5  # a curved edge leaves the box of its nodes
    centres, halves = (low + high) / 2, (high - low) / 2 + bulge * sizes[:, None]
    levels = np.frexp(sizes)[1]  # like sizes are searched together, or graded meshes would be slow
    for level in np.unique(levels):
        (members,) = np.nonzero(levels == level)
        tree, radius = scipy.spatial.KDTree(centres[members]), halves[members].max()
        for start in range(0, len(points), _CHUNK):
            part = slice(start, start + _CHUNK)
            found = tree.query_ball_point(points[part], radius + margins[part], p=np.inf)
            point = start + np.repeat(np.arange(len(found)), list(map(len, found)))
            cell = members[np.fromiter(chain.from_iterable(found), int, len(point))]
            beyond = np.maximum(np.abs(points[point] - centres[cell]) - halves[cell], 0)
            if (near := np.linalg.norm(beyond, axis=1) <= margins[point]).any():
                yield point[near], cell[near], sizes[cell[near]]


def _project(
    shape: Shape, cells: Floats, points: Floats, edge: Floats | None = None
) -> tuple[Floats, Floats]:
    """Reference coordinates nearest to each point, by Gauss-Newton, and the distance left.

    They may lie outside the cell, unless the search is held on `edge`, (2, dimension).
    """
    if edge is None:
        origin, axes = shape.reference.mean(axis=0), np.eye(shape.reference.shape[1])
        limit = 2.0
    else:
        origin, axes, limit = edge.mean(axis=0), np.diff(edge, axis=0) / 2, 1.0
    cells = cells - points[:, None]
    along, active = np.zeros((len(points), len(axes))), np.arange(len(points))
    for _ in range(20):
        reference, xyz = origin + along[active] @ axes, cells[active]
        tangents = axes @ (shape.derivatives(reference) @ xyz)
        metric = tangents @ tangents.mT
        metric += (1e-14 * np.linalg.trace(metric) + 1e-300)[:, None, None] * np.eye(len(axes))
        step = np.linalg.solve(metric, tangents @ (shape.values(reference)[:, None] @ xyz).mT)
        moved = (along[active] - step[..., 0]).clip(-limit, limit)
        moving = np.abs(moved - along[active]).max(axis=1) > 1e-10
        along[active] = moved
        if not len(active := active[moving]):
            break
    reference = origin + along @ axes
    return reference, np.linalg.norm(shape.values(reference)[:, None] @ cells, axis=(1, 2))


def _within(shape: Shape, reference: Floats) -> Bools:
    return shape.linear.values(reference).min(axis=1) > -1e-6

"""Where points lie in a mesh, and the nodal weights that interpolate there."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.mesh import Mesh
from romnet.fem.shapes import Shape

_CHUNK = 8192  # points searched at once


class PerPoint:
    """For dataclasses whose arrays all have one row a point."""

    def only(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(values[chosen] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Places(PerPoint):
    """For each point, the place in the mesh that stands for it."""

    elements: Ints  # (points,) -1 where there is none
    reference: Floats  # (points, 3) coordinates in that element
    distances: Floats  # (points,) from the point; infinite where there is none
    sizes: Floats  # (points,) the extent of the element or face
    facing: Bools  # (points,) false where the place is on an edge of a face, beside the point
    faces: Ints  # (points,) which of the faces that were searched; -1 for none

    @classmethod
    def nowhere(cls, count: int) -> "Places":
        elements, faces = np.full((2, count), -1)
        far, sizes, facing = np.full(count, np.inf), np.zeros(count), np.zeros(count, bool)
        return cls(elements, np.zeros((count, 3)), far, sizes, facing, faces)

    def improve(self, points: Ints, offer: "Places") -> None:
        """Give each of `points` the nearest of its candidates in `offer`, if that is nearer."""
        order = np.argsort(offer.distances, kind="stable")
        best = order[np.unique(points[order], return_index=True)[1]]
        best = best[offer.distances[best] < (1 - 1e-9) * self.distances[points[best]]]
        for name, values in vars(self).items():
            values[points[best]] = getattr(offer, name)[best]


def locate(mesh: Mesh, points: Floats) -> Places:
    """The element that holds each point. Points on the skin count as inside."""
    places, start = Places.nowhere(len(points)), 0
    for block in mesh.blocks:
        shape, middle, cells = block.shape, block.shape.centre, mesh.xyz[block.nodes]
        # Each element's tangent map at its centre rules out most candidates before Newton's method.
        centres = shape.values(middle) @ cells
        inverses = np.linalg.pinv(shape.derivatives(middle) @ cells)
        errors = np.abs((cells - centres) @ inverses + middle - shape.reference).max(axis=(1, 2))
        for point, cell, size in _candidates(shape, cells, points, np.zeros(len(points))):
            guess = ((points[point, None] - centres[cell]) @ inverses[cell])[:, 0] + middle
            kept = _excess(shape, guess) < 3 * errors[cell] + 1e-5
            point, cell, size = point[kept], cell[kept], size[kept]
            reference, distance = _project(shape, cells[cell], points[point], start=guess[kept])
            distance[(_excess(shape, reference) > 1e-6) | (distance > 1e-6 * size)] = np.inf
            none = np.full_like(cell, -1)
            places.improve(point, Places(start + cell, reference, distance, size, size > 0, none))
        start += len(cells)
    return places


def nearest_on_faces(mesh: Mesh, faces: Ints, points: Floats, reach: float) -> Places:
    """The nearest place on `faces`. Points farther off than `reach` may get none."""
    places = Places.nowhere(len(points))
    if not len(faces):
        return places
    bounds = np.minimum(to_nearest_node(mesh, faces, points), reach)
    for shape, where, nodes in mesh.face_nodes(faces):
        block, _, _ = next(mesh.split(faces[where, 0]))
        face_reference = block.shape.reference[block.shape.faces[faces[where[0], 1]]]
        cells = mesh.xyz[nodes]
        for point, cell, size in _candidates(shape, cells, points, bounds):
            for edge in (None, *shape.reference[shape.edges]):
                on_face, distance = _project(shape, cells[cell], points[point], edge)
                beside = _excess(shape, on_face) > 1e-6
                distance[beside] = np.inf
                reference = shape.values(on_face) @ face_reference
                face, facing = where[cell], np.full(len(cell), edge is None)
                offer = Places(faces[face, 0], reference, distance, size, facing, face)
                places.improve(point, offer)
                if edge is None:  # only a point beside the face may be nearest to its rim
                    point, cell, size = point[beside], cell[beside], size[beside]
    return places


def to_nearest_node(mesh: Mesh, faces: Ints, points: Floats) -> Floats:
    """The distance of each point from the nearest node of `faces`."""
    return scipy.spatial.KDTree(mesh.xyz[mesh.nodes_of_faces(faces)]).query(points)[0]


def projected(mesh: Mesh, places: Places, points: Floats) -> Places:
    """Where other `points` lie in the elements of `places`, or just outside them."""
    reference = places.reference.copy()
    for block, where, rows in mesh.split(places.elements):
        reference[where] = _project(block.shape, mesh.xyz[block.nodes[rows]], points[where])[0]
    return replace(places, reference=reference)


def interpolation(mesh: Mesh, places: Places, points: Floats | None = None) -> sparse.csr_array:
    """(points, nodes): the shape functions at `places`; an empty row where there is none.

    With `points`, values are extrapolated by their gradient from each place to its point, so that
    a linear field stays exact across a gap.
    """
    total = sparse.csr_array((len(places.elements), len(mesh.xyz)))
    for block, where, rows in mesh.split(places.elements):
        nodes, weights = block.nodes[rows], block.shape.values(places.reference[where])
        if points is not None:
            (off,) = np.nonzero(places.distances[where] > 1e-6 * places.sizes[where])
            xyz = mesh.xyz[nodes[off]]
            slopes = block.shape.derivatives(places.reference[where[off]])
            gaps = points[where[off], None] - weights[off, None] @ xyz
            weights[off] += (gaps @ np.linalg.pinv(slopes @ xyz, rtol=1e-6) @ slopes)[:, 0]
        weights[np.abs(weights) < 1e-9] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        entries = np.repeat(where, block.shape.size), nodes.ravel()
        total += sparse.csr_array((weights.ravel(), entries), shape=total.shape)
    return total


def _candidates(
    shape: Shape, cells: Floats, points: Floats, margins: Floats
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Batches of (point, cell, its size) where the point is within its margin of the cell's box.

    The boxes follow the cells' own axes, so a flat cell has a flat box however it is turned.
    """
    sizes, hulls = np.ptp(cells, axis=1).max(axis=1), cells
    if shape.quadratic:  # a curved edge stays within its ends and its Bezier point
        beziers = 2 * cells[:, shape.corners :] - cells[:, shape.edges].mean(axis=2)
        hulls = np.hstack([cells, beziers])
    arms = hulls - hulls.mean(axis=1, keepdims=True)
    axes = np.linalg.eigh(arms.mT @ arms)[1]
    middles, halves = _box(hulls @ axes, sizes, shape)
    centres, radii = _box(hulls, sizes, shape)
    # Cells of similar size are searched together, or graded meshes would be slow.
    levels, margin_levels = np.frexp(sizes)[1], np.frexp(margins + sizes.min())[1]
    order = np.argsort(margin_levels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(margin_levels[order])) + 1)
    chunks = [group[at : at + _CHUNK] for group in groups for at in range(0, len(group), _CHUNK)]
    trees = [scipy.spatial.KDTree(points[chunk]) for chunk in chunks]
    for level in np.unique(levels):
        (members,) = np.nonzero(levels == level)
        tree, radius = scipy.spatial.KDTree(centres[members]), radii[members].max()
        for chunk, chunk_tree in zip(chunks, trees, strict=True):
            reach = radius + margins[chunk].max()
            pairs = chunk_tree.sparse_distance_matrix(tree, reach, np.inf, output_type="ndarray")
            point, cell = chunk[pairs["i"]], members[pairs["j"]]
            local = np.einsum("pi,pij->pj", points[point], axes[cell]) - middles[cell]
            beyond = np.maximum(np.abs(local) - halves[cell], 0)
            (near,) = np.nonzero(np.vecdot(beyond, beyond) <= margins[point] ** 2)
            if len(near):
                near = near[np.lexsort((cell[near], point[near]))]  # of equals, the first wins
                yield point[near], cell[near], sizes[cell[near]]


def _box(hulls: Floats, sizes: Floats, shape: Shape) -> tuple[Floats, Floats]:
    """Centres and half widths, with room for rounding and for the bulge of a curved face."""
    low, high = hulls.min(axis=1), hulls.max(axis=1)
    bulge = 1.2 if shape.quadratic else 1.0
    return (low + high) / 2, bulge * (high - low) / 2 + 1e-5 * sizes[:, None]


def _project(
    shape: Shape,
    cells: Floats,
    points: Floats,
    edge: Floats | None = None,
    start: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Reference coordinates nearest to each point, by Gauss-Newton, and the distance left.

    They may lie outside the cell, unless the search is held on `edge`, (2, dimension).
    """
    if edge is None:
        origin, axes = shape.centre[0], np.eye(shape.reference.shape[1])
        limit = 2.0
    else:
        origin, axes, limit = edge.mean(axis=0), np.diff(edge, axis=0) / 2, 1.0
    cells = cells - points[:, None]
    along, active = np.zeros((len(points), len(axes))), np.arange(len(points))
    if start is not None:
        along = (start - origin).clip(-1, 1)
    for _ in range(20 if len(points) else 0):
        reference, xyz = origin + along[active] @ axes, cells[active]
        tangents = axes @ (shape.derivatives(reference) @ xyz)
        metric = tangents @ tangents.mT
        metric += (1e-14 * np.linalg.trace(metric) + 1e-300)[:, None, None] * np.eye(len(axes))
        step = np.linalg.solve(metric, tangents @ (shape.values(reference)[:, None] @ xyz).mT)
        moved = (along[active] - step[..., 0]).clip(-limit, limit)
        moving = np.abs(moved - along[active]).max(axis=1) > 1e-8
        along[active] = moved
        if not len(active := active[moving]):
            break
    reference = origin + along @ axes
    return reference, np.linalg.norm(shape.values(reference)[:, None] @ cells, axis=(1, 2))


def _excess(shape: Shape, reference: Floats) -> Floats:
    """How far reference coordinates lie outside the cell; negative inside."""
    simplex = {"tri": 2, "wedge": 2, "tet": 3}.get(shape.family, 0)
    sides = [*(np.abs(reference[:, simplex:]) - 1).T, *-reference[:, :simplex].T]
    return np.max([*sides, reference[:, :simplex].sum(axis=1) - 1], axis=0)

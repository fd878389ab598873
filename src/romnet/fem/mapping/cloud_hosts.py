"""Which points of a cloud belong to the part, and to which of its elements or faces.

The other points belong to the gas or to a neighbouring part. The part's faces and the source's
cells both approximate a curved wall, so a thin band along it may hold points of either side.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # which loads `spatial` only when it is used

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.locate import PerPoint, locate, nearest_on_faces
from romnet.fem.mapping.moving_least_squares import cell_of
from romnet.fem.mapping.walls import Walls
from romnet.fem.mesh import Mesh, incidence

GAP = 0.15  # how far two models of one wall may differ, over the source's spacing
_SAGS = 2.5  # the band's width over the sag, whose estimate is half the truth at a wall's edges
_ALIGNED = 0.9  # two directions with a larger cosine count as parallel
_AROUND = 96  # points examined at each face: more than a boundary layer has along one normal
_SAMPLES = 500  # elements tested to tell a cloud in the volume from one on the walls
_DEEP_SHARE = 0.04  # with fewer deep points it is on the walls; a 3 x 3 x 3 grid has 1 / 8


@dataclass(frozen=True, eq=False)
class Hosts(PerPoint):
    """Pairs of a point and the element, or face, that it lies in."""

    points: Ints
    cells: Ints
    on_wall: Bools
    shared: Bools  # on a wall with another body or gas beyond it, to which the point may belong


def fills_volume(walls: Walls, tree: scipy.spatial.KDTree) -> bool:
    """Whether the points nearest to the elements' centres are about as deep in the part as they."""
    mesh, volumes = walls.mesh, np.cumsum(walls.mesh.element_volumes())
    sample = np.searchsorted(volumes, (np.arange(_SAMPLES) + 0.5) * volumes[-1] / _SAMPLES)
    centres = element_centres(mesh)[sample]
    nearest = tree.data[tree.query(centres)[1]]
    depths = nearest_on_faces(mesh, walls.faces, np.r_[centres, nearest], np.inf).distances
    deep = (locate(mesh, nearest).elements >= 0) & (depths[_SAMPLES:] > depths[:_SAMPLES] / 3)
    return bool(deep.mean() > _DEEP_SHARE)


def in_elements(walls: Walls, tree: scipy.spatial.KDTree) -> Hosts:
    """The points in the solids. Those in the band count only where no gas is near."""
    points, elements = tree.data, locate(walls.mesh, tree.data).elements
    around, _, source_sags = _cloud_at_faces(walls, tree)
    widths = _SAGS * walls.sags + source_sags + walls.rounding
    near = _Band.of(walls, points, widths)
    allowed = _SAGS * np.abs(near.smooth) + source_sags[near.faces] + walls.rounding
    near = near.only(near.distances <= allowed)
    gas = elements < 0
    gas[near.points] = False
    wetted = gas[around].sum(axis=1) > 0
    near = near.only(~wetted[near.faces] | (near.distances <= walls.rounding))
    elements[near.points] = walls.faces[near.faces, 0]

    # Curved wetted walls get their own search: a point on an edge may be nearer to a flat wall.
    wet = _Band.of(walls, points, widths, wetted & (widths > 2 * walls.rounding))
    limits = np.minimum(_SAGS * wet.smooth, 0) - source_sags[wet.faces] + walls.rounding
    elements[wet.points[wet.heights > limits]] = -1

    contact, across = _contacts(walls, points, widths)
    kept = elements[contact.points] >= 0
    elements[contact.points] = -1
    (single,), twice = np.nonzero(elements >= 0), np.tile(contact.points[kept], 2)
    cells = np.r_[elements[single], walls.faces[contact.faces[kept], 0], across[kept]]
    # The first cells of a boundary layer may be thinner than the rounding of their coordinates.
    blurred = near.points[wetted[near.faces] & (near.distances > 1e-3 * walls.rounding)]
    shared = np.r_[np.isin(single, blurred), np.ones(len(twice), bool)]
    hosted = np.r_[single, twice]
    return Hosts(hosted, cells, np.isin(hosted, near.points) | shared, shared)


def on_faces(walls: Walls, tree: scipy.spatial.KDTree) -> Hosts:
    """The points on the walls. Where the cloud goes on into the gas, only its innermost layer."""
    points = tree.data
    around, spacings, source_sags = _cloud_at_faces(walls, tree)
    widths = _SAGS * walls.sags + source_sags + walls.rounding
    near = _Band.of(walls, points, widths + GAP * spacings)
    normals, gas = np.zeros_like(points), np.ones(len(points), bool)
    normals[near.points], gas[near.points] = near.normals, False
    # A point with another right behind it, on the same side of the wall, is in a boundary layer.
    behind = tree.query(points[near.points], [2, 3])[1] % len(points)
    arms = points[near.points, None] - points[behind]
    stacked = np.vecdot(arms, near.normals[:, None]) > _ALIGNED * np.linalg.norm(arms, axis=2)
    stacked &= np.vecdot(normals[behind], near.normals[:, None]) > _ALIGNED
    gas[near.points[stacked.any(axis=1)]] = True
    astray = (near.distances > widths[near.faces]) & (gas[around].mean(axis=1) > 0.5)[near.faces]
    near = near.only(~gas[near.points] & ~astray)

    contact, across = _contacts(walls, points, widths)
    kept = np.isin(contact.points, near.points)
    contact, near = contact.only(kept), near.only(~np.isin(near.points, contact.points))
    faces_of = incidence([walls.faces[:, :1]], len(walls.mesh.element_ids)).T.tocsr()
    rows, faces = faces_of[across[kept]].nonzero()
    facing = np.vecdot(walls.normals[faces, 0], contact.normals[rows]) < -_ALIGNED
    cells = np.r_[near.faces, contact.faces, faces[facing]]
    hosted = np.r_[near.points, contact.points, contact.points[rows[facing]]]
    return Hosts(hosted, cells, np.ones(len(cells), bool), np.arange(len(cells)) >= len(near.faces))


def element_centres(mesh: Mesh) -> Floats:
    parts = [b.shape.values(b.shape.centre)[0] @ mesh.xyz[b.nodes] for b in mesh.blocks]
    return np.concatenate(parts)


def _cloud_at_faces(walls: Walls, tree: scipy.spatial.KDTree) -> tuple[Ints, Floats, Floats]:
    """The points around each face, their spacing, and the sag of a cell that wide."""
    centres = walls.mesh.xyz[walls.corners].mean(axis=1)
    around = tree.query(centres, range(1, min(_AROUND, tree.n) + 1))[1]
    spacings = np.empty(len(centres))
    for start in range(0, len(centres), 2048):
        part = slice(start, start + 2048)
        offsets = tree.data[around[part]] - centres[part, None]
        spacings[part] = cell_of(offsets, np.ones(offsets.shape[:2], bool), 2).spacing
    return around, spacings, walls.curvatures * spacings**2 / 4


@dataclass(frozen=True, eq=False)
class _Band(PerPoint):
    """The points that are close to the walls."""

    points: Ints
    faces: Ints
    distances: Floats
    feet: Floats  # the nearest places on the faces
    normals: Floats
    heights: Floats  # of the points above the faces
    smooth: Floats  # of the smooth wall above the faces

    @classmethod
    def of(
        cls, walls: Walls, points: Floats, widths: Floats, chosen: Bools | slice = slice(None)
    ) -> "_Band":
        """Those within the width of the nearest of the `chosen` faces."""
        faces = np.arange(len(widths))[chosen]
        reach = widths[faces].max(initial=0)
        places = nearest_on_faces(walls.mesh, walls.faces[faces], points, reach)
        places = replace(places, faces=np.r_[faces, -1][places.faces])
        (near,) = np.nonzero(places.distances <= np.r_[widths, 0][places.faces])
        places = places.only(near)
        feet, normals, smooth = walls.at(places)
        heights = np.copysign(places.distances, np.vecdot(points[near] - feet, normals))
        return cls(near, places.faces, places.distances, feet, normals, heights, smooth)


def _contacts(walls: Walls, points: Floats, widths: Floats) -> tuple[_Band, Ints]:
    """The points where a wall touches another, and the element on the other side of each."""
    corners, nodes = walls.mesh.xyz[walls.corners], walls.mesh.element_nodes()

    def across(faces: Ints, feet: Floats, normals: Floats, heights: Floats) -> Ints:
        feet = feet + 0.01 * (corners[faces].mean(axis=1) - feet)  # off the face's rim
        beyond = locate(walls.mesh, feet + (widths[faces] + heights)[:, None] * normals).elements
        (found,) = np.nonzero(beyond >= 0)
        common = nodes[beyond[found]] * nodes[walls.faces[faces[found], 0]]
        beyond[
            found[common.sum(axis=1) > 0]
        ] = -1  # a neighbour round an inner corner, not a contact
        return beyond

    faces = np.repeat(np.arange(len(widths)), 4)
    beyond = across(faces, corners.reshape(-1, 3), walls.normals.reshape(-1, 3), widths[faces])
    near = _Band.of(walls, points, widths, beyond.reshape(-1, 4).max(axis=1) >= 0)
    beyond = across(near.faces, near.feet, near.normals, near.heights)
    return near.only(beyond >= 0), beyond[beyond >= 0]

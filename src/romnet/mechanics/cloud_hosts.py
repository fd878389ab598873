"""Which points of a cloud belong to the part, and to which of its elements or faces.

The others are the gas's or a neighbour's. Where a wall is curved, its faces and the source's cells
each cut corners, so a thin band along it may hold points of either side.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Bools, Floats, Ints
from romnet.mechanics.cloud_fit import cell_of
from romnet.mechanics.locate import Places, locate, nearest_on_faces
from romnet.mechanics.mesh import Mesh
from romnet.mechanics.walls import Walls

GAP = 0.15  # how far two models of one wall may differ, over the source's spacing
_AROUND = 96  # points that show the cloud at a face; a boundary layer has fewer in one stack
_SAMPLES = 500  # elements that tell a cloud in the volume from one on the walls
_DEEP_SHARE = 0.04  # the one inner point of a 3 x 3 x 3 grid stands for an eighth of the volume


@dataclass(frozen=True, eq=False)
class Hosts:
    """Pairs of a point and the element, or face, that it lies in."""

    points: Ints
    cells: Ints
    on_wall: Bools
    shared: Bools  # on a wall that touches another, so it may be the other side's

    def only(self, chosen: Bools) -> "Hosts":
        return Hosts(*(values[chosen] for values in vars(self).values()))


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
    mesh, points = walls.mesh, tree.data
    elements = locate(mesh, points).elements
    around, _, source_sags = _cloud_at_faces(walls, tree)
    near = _Band.of(walls, points, 2 * walls.sags + source_sags + walls.rounding)
    widths = 2 * np.abs(near.smooth) + source_sags[near.faces] + walls.rounding
    banded = near.distances <= widths
    gas = elements < 0
    gas[near.points[banded]] = False
    sure = near.heights <= np.minimum(2 * near.smooth, 0) - source_sags[near.faces] + walls.rounding
    doubtful = banded & ~sure & gas[around].any(axis=1)[near.faces]
    elements[near.points[banded]] = -1
    (inside,) = np.nonzero(elements >= 0)

    kept = np.flatnonzero(banded & ~doubtful)
    own, across = walls.faces[near.faces[kept], 0], near.across(walls, kept, widths[kept])
    shared = across >= 0
    count = len(inside)
    return Hosts(
        np.r_[inside, near.points[kept], near.points[kept][shared]],
        np.r_[elements[inside], own, across[shared]],
        np.r_[np.zeros(count, bool), np.ones(len(kept) + shared.sum(), bool)],
        np.r_[np.zeros(count, bool), shared, shared[shared]],
    )


def on_faces(walls: Walls, tree: scipy.spatial.KDTree) -> Hosts:
    """The points on the walls. Where the cloud goes on into the gas, only its innermost layer."""
    points = tree.data
    around, spacings, source_sags = _cloud_at_faces(walls, tree)
    tight = 2 * walls.sags + source_sags + walls.rounding
    near = _Band.of(walls, points, tight + GAP * spacings)
    normals, gas = np.zeros_like(points), np.ones(len(points), bool)
    normals[near.points], gas[near.points] = near.normals, False
    # A point with another right behind it, on the same side of the wall, is in a boundary layer.
    behind = tree.query(points[near.points], [2, 3])[1] % len(points)
    arms = points[near.points, None] - points[behind]
    stacked = np.vecdot(arms, near.normals[:, None]) > 0.9 * np.linalg.norm(arms, axis=2)
    stacked &= np.vecdot(normals[behind], near.normals[:, None]) > 0.9
    gas[near.points[stacked.any(axis=1)]] = True
    astray = (near.distances > tight[near.faces]) & (gas[around].mean(axis=1) > 0.5)[near.faces]
    kept = np.flatnonzero(~gas[near.points] & ~astray)

    across = near.across(walls, kept, tight[near.faces[kept]])
    (shared,) = np.nonzero(across >= 0)
    shape = len(walls.mesh.element_ids), len(walls.faces)
    faces_of = sparse.csr_array((np.ones(shape[1]), (walls.faces[:, 0], np.arange(shape[1]))), shape)
    rows, faces = faces_of[across[shared]].nonzero()
    rows = kept[shared[rows]]
    facing = np.vecdot(walls.normals[faces, 0], near.normals[rows]) < -0.5
    return Hosts(
        near.points[np.r_[kept, rows[facing]]],
        np.r_[near.faces[kept], faces[facing]],
        np.ones(len(kept) + facing.sum(), bool),
        np.r_[across >= 0, facing[facing]],
    )


def element_centres(mesh: Mesh) -> Floats:
    middles = [b.shape.values(b.shape.reference.mean(axis=0)[None])[0] for b in mesh.blocks]
    return np.concatenate([m @ mesh.xyz[b.nodes] for m, b in zip(middles, mesh.blocks, strict=True)])


def element_nodes(mesh: Mesh) -> sparse.csr_array:
    """(elements, nodes): which nodes each element has."""
    sizes = np.repeat([b.shape.size for b in mesh.blocks], [len(b.ids) for b in mesh.blocks])
    nodes = np.concatenate([block.nodes.ravel() for block in mesh.blocks])
    entries = np.ones(len(nodes), bool), nodes, np.r_[0, np.cumsum(sizes)]
    return sparse.csr_array(entries, shape=(len(sizes), len(mesh.xyz)))


def _cloud_at_faces(walls: Walls, tree: scipy.spatial.KDTree) -> tuple[Ints, Floats, Floats]:
    """The points around each face, their spacing, and how far cells that wide cut its curve."""
    centres = walls.mesh.xyz[walls.corners].mean(axis=1)
    around = tree.query(centres, range(1, min(_AROUND, tree.n) + 1))[1]
    spacings = np.empty(len(centres))
    for start in range(0, len(centres), 2048):
        part = slice(start, start + 2048)
        offsets = tree.data[around[part]] - centres[part, None]
        spacings[part] = cell_of(offsets, np.ones(offsets.shape[:2], bool), 2).spacing
    return around, spacings, walls.curvatures * spacings**2 / 4


@dataclass(frozen=True, eq=False)
class _Band:
    """The points that are close to the walls."""

    points: Ints
    faces: Ints
    distances: Floats
    feet: Floats  # the nearest places on the faces
    normals: Floats
    heights: Floats  # of the points above the faces
    smooth: Floats  # of the smooth wall above the faces

    @classmethod
    def of(cls, walls: Walls, points: Floats, widths: Floats) -> "_Band":
        places = nearest_on_faces(walls.mesh, walls.faces, points, widths.max(initial=0))
        (near,) = np.nonzero(places.distances <= np.r_[widths, 0][places.faces])
        places = Places(*(values[near] for values in vars(places).values()))
        feet, normals, smooth = walls.at(places)
        heights = np.copysign(places.distances, np.vecdot(points[near] - feet, normals))
        return cls(near, places.faces, places.distances, feet, normals, heights, smooth)

    def across(self, walls: Walls, rows: Ints, widths: Floats) -> Ints:
        """The element that lies just beyond the wall, or -1. One round a corner does not count."""
        probes = self.feet[rows] + (widths + walls.rounding)[:, None] * self.normals[rows]
        beyond = locate(walls.mesh, probes).elements
        (found,) = np.nonzero(beyond >= 0)
        nodes, own = element_nodes(walls.mesh), walls.faces[self.faces[rows[found]], 0]
        beyond[found[(nodes[beyond[found]] * nodes[own]).sum(axis=1) > 0]] = -1
        return beyond

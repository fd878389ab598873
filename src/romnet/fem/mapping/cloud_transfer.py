"""Weights that carry the values of a point cloud to the nodes of a mesh.

A node is fitted to the points in the elements around it, and if need be in their neighbours, ring
by ring. So no value crosses a gap or a slot, however narrow.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.mapping.cloud_hosts import GAP, Hosts, in_elements, on_faces
from romnet.fem.mapping.moving_least_squares import cell_of, fitted_weights
from romnet.fem.mapping.walls import Walls
from romnet.fem.mesh import row_means

# How many points a fit takes in each try. While a gradient is undetermined, the next adds a ring.
_STENCILS = 40, 40, 40, 80, 192
_COVERED = 1.3  # a node may lie this far from a point, over the radius of that point's neighbours
_PAIRS = 1 << 18  # of a node and a candidate point, at once


@dataclass(frozen=True, eq=False)
class _Fits:
    weights: sparse.csr_array  # (nodes, points)
    strays: Floats  # (nodes,) above 1 where the cloud does not cover the node
    exact: Bools  # (nodes,) whether the weights reproduce a linear field


def from_cloud(
    walls: Walls, tree: scipy.spatial.KDTree, nodes: Ints, solid: bool, agreed: Floats
) -> tuple[sparse.csr_array, Floats]:
    """Weights (nodes, points), and how far each node strays from the cloud, with 1 as the limit.

    The cloud fills the volume if it is `solid`, and otherwise lies on the walls. `agreed` is 1 for
    a point that the source repeats with one value, -1 if with several, and else 0. A point on a
    wall, which may belong to the other side, is used only for nodes that have no fit without it.
    """
    hosts = (in_elements if solid else on_faces)(walls, tree)
    doubtful = hosts.on_wall & (agreed[hosts.points] < hosts.shared)
    first = _fit_nodes(walls, tree.data, hosts.only(~doubtful), nodes, solid)
    (again,) = np.nonzero((~first.exact | (first.strays > 1)) & doubtful.any())
    if not len(again):
        return first.weights, first.strays
    second = _fit_nodes(walls, tree.data, hosts, nodes[again], solid)
    (better,) = np.nonzero(second.exact | (first.strays[again] > 1))
    rows = np.arange(len(nodes))
    rows[again[better]] = len(nodes) + better
    weights = sparse.vstack([first.weights, second.weights], format="csr")
    return weights[rows], np.r_[first.strays, second.strays][rows]


def _fit_nodes(walls: Walls, points: Floats, hosts: Hosts, nodes: Ints, solid: bool) -> _Fits:
    xyz, shape = walls.mesh.xyz, (len(nodes), len(points))
    strays, exact = np.full(len(nodes), np.inf), np.zeros(len(nodes), bool)
    if not len(hosts.points):
        return _Fits(sparse.csr_array(shape), strays, exact)
    members, contents = _patches(walls, points, hosts, solid)
    neighbours, counts = members @ members.T, np.diff(contents.indptr)
    sags, curvatures = walls.at_nodes(walls.sags), walls.at_nodes(walls.curvatures)
    patches, left = sparse.csr_array(members.T)[nodes], np.arange(len(nodes))
    entries = [(np.empty(0), np.empty(0, int), np.empty(0, int))]
    for ring, size in enumerate(_STENCILS, start=1):
        last, totals = ring == len(_STENCILS), patches @ counts
        (ready,) = np.nonzero(totals >= (1 if last else size))
        done = np.zeros(len(left), bool)
        for batch in _batches(ready, totals[ready]):
            near, valid = _padded(patches[batch] @ contents)
            own, every = nodes[left[batch]], np.arange(len(batch))
            offsets = points[near] - xyz[own, None]
            cell = cell_of(offsets, valid, 3 if solid else 2)
            measured = cell.measured(offsets)
            distances = np.where(valid, np.vecdot(measured, measured), np.inf)
            chosen = every[:, None], np.argsort(distances, axis=1)[:, :size]
            weights = fitted_weights(measured[chosen], valid[chosen])
            misses = np.linalg.norm(weights[:, None] @ offsets[chosen], axis=(1, 2))

            slack = 2 * sags[own] + (GAP / 3 + curvatures[own] * cell.spacing / 4) * cell.spacing
            gaps = np.abs(measured[every, cell.nearest]) - slack[:, None] / cell.steps
            stray = np.linalg.norm(np.maximum(gaps, 0), axis=1) / (_COVERED * cell.ring + 1e-100)
            if not solid:  # off the sheet that the points form
                stray = np.maximum(stray, misses / (GAP * cell.ring * cell.spacing + 1e-100))
            strays[left[batch]], exact[left[batch]] = stray, misses <= walls.rounding
            done[batch] = final = last | (exact[left[batch]] & (stray <= 1))
            kept = final[:, None] & valid[chosen]
            entries.append((weights[kept], left[batch][kept.nonzero()[0]], near[chosen][kept]))
        if last or not len(left := left[~done]):
            break
        patches = patches[np.flatnonzero(~done)] @ neighbours
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return _Fits(sparse.csr_array((values, (rows, columns)), shape=shape), strays, exact)


def _patches(
    walls: Walls, points: Floats, hosts: Hosts, solid: bool
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The nodes and the points of each patch: an element or face with points, and the empty ones
    that are nearest to it through the mesh. A patch has points however coarse the cloud is.
    """
    xyz, cells = walls.mesh.xyz, walls.mesh.element_nodes() if solid else _face_nodes(walls)
    count = cells.shape[0]
    cell, node = cells.nonzero()
    lengths = np.linalg.norm(row_means(cells, xyz)[cell] - xyz[node], axis=1)
    ends = cell.astype(np.int32), (count + node).astype(np.int32)
    graph = sparse.csr_array((lengths, ends), shape=(count + len(xyz),) * 2)
    owners = dijkstra(graph, False, np.unique(hosts.cells), True, min_only=True)[2][cell]
    reached = owners >= 0
    members = np.ones(reached.sum(), bool), (owners[reached], node[reached])
    contents = np.ones(len(hosts.cells), bool), (hosts.cells, hosts.points)
    return (
        sparse.csr_array(members, shape=cells.shape),
        sparse.csr_array(contents, shape=(count, len(points))),
    )


def _face_nodes(walls: Walls) -> sparse.csr_array:
    groups = list(walls.mesh.face_nodes(walls.faces))
    rows = np.concatenate([np.repeat(where, shape.size) for shape, where, _ in groups])
    nodes = np.concatenate([nodes.ravel() for _, _, nodes in groups])
    shape = len(walls.faces), len(walls.mesh.xyz)
    return sparse.csr_array((np.ones(len(rows), bool), (rows, nodes)), shape=shape)


def _batches(rows: Ints, sizes: Ints) -> Iterator[Ints]:
    """Rows of like size together, so that little of a batch is padding."""
    order = np.argsort(-sizes, kind="stable")
    while len(order):
        count = _PAIRS // sizes[order[0]] + 1
        yield rows[order[:count]]
        order = order[count:]


def _padded(matrix: sparse.csr_array) -> tuple[Ints, Bools]:
    """The columns of each row, and which of them are real."""
    counts = np.diff(matrix.indptr)
    valid = np.arange(counts.max()) < counts[:, None]
    columns = np.zeros(valid.shape, int)
    columns[valid] = matrix.indices
    return columns, valid

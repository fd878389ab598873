"""Geodesic distances along the exposed surface of a part, by fast marching.

Each triangle is unfolded into a plane, where the distances at two of its corners locate the source,
and so give the distance at the third. That is exact on a developable surface. Unlike the libraries'
methods, the front also passes through ties and cyclic cuts.
"""

import heapq
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from romnet.arrays import Floats, Ints
from romnet.compute.compiler import loops
from romnet.fem.mesh import Mesh
from romnet.fem.thermal_ties import Joints


@dataclass(frozen=True, eq=False)
class Surface:
    """A step leads from a point to a target, with the third corner of their triangle beside it."""

    nodes: Ints  # (points,) the corner nodes
    areas: Floats  # (points,) the share of each
    starts: Ints  # (points + 1,) the first step of each point
    steps: Ints  # (steps, 2) target and third corner
    layout: Floats  # (steps, 4) length; x of the third corner; x and y of the target

    @classmethod
    def of(cls, mesh: Mesh, joints: Joints) -> "Surface":
        triangles = [
            nodes[:, corners]
            for shape, _, nodes in mesh.face_nodes(joints.exposed)
            for corners in ([0, 1, 2], [0, 2, 3])[: shape.corners - 2]
        ]
        steps = np.concatenate(triangles)[:, list(permutations(range(3)))].reshape(-1, 3)
        ahead, beside = mesh.xyz[steps[:, 1:].T] - mesh.xyz[steps[:, 0]]
        length, base, twice = np.linalg.norm([ahead, beside, np.cross(ahead, beside)], axis=2)
        areas = np.bincount(steps[:, 0], twice / 12, len(mesh.xyz)).astype(float)
        target = np.c_[np.vecdot(ahead, beside), twice] / np.maximum(base, 1e-300)[:, None]

        joint, partner = (joints.weights > 1e-6).nonzero()
        spans = np.linalg.norm((joints.weights @ mesh.xyz)[joint] - mesh.xyz[partner], axis=1)
        bridges = np.c_[joints.nodes[joint], partner]
        steps = np.r_[steps, bridges[:, [0, 1, 1]], bridges[:, [1, 0, 0]]]
        layout = np.r_[np.c_[length, base, target], np.outer(np.r_[spans, spans], [1, 0, 0, 0])]

        nodes = np.flatnonzero(areas)
        kept = np.flatnonzero(areas[steps].all(axis=1))
        kept = kept[np.argsort(steps[kept, 0], kind="stable")]
        steps = np.searchsorted(nodes, steps[kept])
        starts = np.searchsorted(steps[:, 0], np.arange(len(nodes) + 1))
        return cls(nodes, areas[nodes], starts, steps[:, 1:].copy(), layout[kept])

    def pieces(self) -> tuple[int, Ints]:
        """The number of surfaces that do not touch, and the one that each point is on."""
        entries = np.ones(len(self.steps)), self.steps[:, 0].copy(), self.starts.copy()
        return connected_components(sparse.csr_array(entries), directed=False)

    def distances(self, point: int) -> Floats:
        """To every point; infinite on other pieces."""
        return _march(int(point), self.starts, self.steps, self.layout)

    def landmarks(self, count: int) -> tuple[Ints, Floats, Floats]:
        """Farthest-point samples, the area nearest to each, and distances, (count, points)."""
        size = len(self.nodes)
        chosen, distances = [], np.empty((min(count, size), size), np.float32)
        nearest, owner = np.full(size, np.inf, np.float32), np.zeros(size, int)
        for index, row in enumerate(distances):
            chosen.append(int(nearest.argmax()))
            row[:] = self.distances(chosen[-1])
            owner[row < nearest] = index
            np.minimum(nearest, row, out=nearest)
            nearest[chosen[-1]] = -1
        areas = np.bincount(owner, self.areas, len(chosen)).astype(float)
        return np.array(chosen), areas, distances


@loops
def _march(source: int, starts: Ints, steps: Ints, layout: Floats) -> Floats:
    found = np.full(len(starts) - 1, np.inf)
    found[source] = 0.0
    front = [(0.0, source)]
    while front:
        here, point = heapq.heappop(front)
        if here > found[point]:
            continue
        for step in range(starts[point], starts[point + 1]):
            target, there = steps[step, 0], found[steps[step, 1]]
            distance, base = here + layout[step, 0], layout[step, 1]
            if base > 0 and there <= here:
                # The source lies at (a, -b), and its ray must cross the base to reach (x, y).
                x, y = layout[step, 2], layout[step, 3]
                a = (here**2 - there**2 + base**2) / (2 * base)
                b = np.sqrt(max(here**2 - a**2, 0.0))
                if b > 0 and 0 <= a * y + x * b <= base * (y + b):
                    distance = np.sqrt((x - a) ** 2 + (y + b) ** 2)
            if distance < (1 - 1e-4) * found[target]:  # obtuse triangles can revise a point
                found[target] = distance
                heapq.heappush(front, (distance, target))
    return found

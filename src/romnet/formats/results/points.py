"""From values at integration points to values on elements and nodes."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.fem.mesh import Block, Mesh
from romnet.quantities.results import Results

_MOST_POINTS = 64  # of one element


class Points:
    """The integration points of some results. Values have their points on the last axis."""

    def __init__(self, mesh: Mesh, results: Results) -> None:
        self._mesh, self._xyz, self._weight = mesh, results.point_xyz, results.point_weight
        self._blocks: list[tuple[Block, slice, int]] = []  # its points, and how many an element
        start = element = 0
        for block in (block for block in mesh.blocks if len(block.ids)):
            count = self._count(block, element, results.point_element, start)
            self._blocks.append((block, slice(start, start + count * len(block.ids)), count))
            start, element = start + count * len(block.ids), element + len(block.ids)
        counts = np.concatenate([np.full(len(b.ids), count) for b, _, count in self._blocks])
        self.element: Ints = np.repeat(np.arange(element), counts)  # the index of each point's
        if not np.array_equal(mesh.element_ids[self.element], results.point_element):
            raise ValueError("the points of these results do not follow the elements of this mesh")
        self._starts = np.cumsum(counts) - counts
        self.element_volumes: Floats = np.add.reduceat(self._weight, self._starts)

    def _count(self, block: Block, element: int, numbers: Ints, start: int) -> int:
        ahead = slice(start, start + _MOST_POINTS)
        if block.ids[0] not in self._mesh.element_ids[element + 1 : element + 2]:
            return int(np.cumprod(numbers[ahead] == block.ids[0]).sum())
        # The next element, of another instance, has the same number: go by volume.
        alone = replace(block, ids=block.ids[:1], nodes=block.nodes[:1])
        volume = replace(self._mesh, blocks=(alone,)).element_volumes()
        return 1 + int(np.abs(np.cumsum(self._weight[ahead]) - volume).argmin())

    def element_means(self, values: Floats) -> Floats:
        """Weighted by volume, (..., elements)."""
        sums = np.add.reduceat(values * self._weight, self._starts, axis=-1)
        return (sums / self.element_volumes).astype(values.dtype)

    def element_maxima(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self._starts, axis=-1)

    def at_nodes(self, values: Floats) -> Floats:
        """(..., nodes), zero at unused ones.

        A corner takes the mean over its elements of each one's nearest point, and a mid-side node
        the mean of its two corners. Nothing is extrapolated, so no damage is negative or made up.
        """
        nodal = (self._to_nodes @ values.reshape(-1, values.shape[-1]).T).T
        return nodal.reshape(*values.shape[:-1], -1).astype(values.dtype)

    @cached_property
    def _to_nodes(self) -> Any:
        from scipy.sparse import coo_array

        size = len(self._mesh.xyz)
        corners, nearest, links = [], [], []
        for block, points, count in self._blocks:
            xyz, shape = self._xyz[points].reshape(-1, count, 3), block.shape
            for nodes in block.nodes[:, : shape.corners].T:
                gaps = ((xyz - self._mesh.xyz[nodes, None]) ** 2).sum(axis=2)
                nearest.append(np.arange(points.start, points.stop, count) + gaps.argmin(axis=1))
                corners.append(nodes)
                links.append([nodes, nodes])
            for middle, edge in zip(block.nodes.T[shape.corners :], shape.edges, strict=False):
                links += [[middle, block.nodes[:, end]] for end in edge]

        def averaging(rows: Ints, columns: Ints, width: int) -> Any:
            shares = 1 / np.bincount(rows)[rows]
            return coo_array((shares, (rows, columns)), shape=(size, width)).tocsr()

        rows, columns = np.hstack(links)
        at_corners = averaging(np.hstack(corners), np.hstack(nearest), len(self._weight))
        return averaging(rows, columns, size) @ at_corners

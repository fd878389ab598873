"""The matrix of each multigrid level, from the finer one's. Shared between solves and threads."""

from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike

from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned_copy
from romnet.fem.linear.blocks import Blocks, add_transpose, galerkin, project
from romnet.fem.linear.sparsity import Level, Sparse, blocks_of, lower_part, zero_blocks

_ROW_GRAIN, _COPY_GRAIN = 30_000, 50_000  # blocks: less work than this is not worth a thread


class Transfer(Protocol):
    level: Level

    def reduce(self, above: Blocks) -> Blocks:
        """P^T A P, made regular by a diagonal entry in each direction that carries no unknown."""


def _padded(level: Level, matrix: Blocks) -> Blocks:
    slots = level.diagonal[level.padded]
    own = np.trace(matrix.data[slots], axis1=1, axis2=2)
    matrix.data[slots] += np.where(own > 0, own, 1)[:, None, None] * level.padding
    return matrix


class Projection:
    """Supports alone: P is block-diagonal, and the matrix is changed in place."""

    def __init__(self, level: Level, dtype: DTypeLike) -> None:
        self.level = level
        place = np.zeros(len(level.order), int)
        place[level.padded] = 1 + np.arange(len(level.padded))
        projectors = np.eye(3) - np.concatenate([np.zeros((1, 3, 3)), level.padding])
        sides = np.repeat(place, np.diff(level.lower.indptr)), place[level.lower.indices]
        self._slots = np.flatnonzero(sides[0] + sides[1])
        self._sides = [aligned_copy(projectors[side[self._slots]], dtype) for side in sides]

    def reduce(self, above: Blocks) -> Blocks:
        project(above.data, self._slots, *self._sides)
        return _padded(self.level, above)


class Galerkin:
    """The Galerkin product for any P, whose columns are as before the level's renumbering."""

    def __init__(self, level: Level, prolongation: Sparse, dtype: DTypeLike) -> None:
        self.level, graph = level, level.graph
        ordered = prolongation[:, level.dofs]
        self.down, self.up = blocks_of(ordered.T, dtype), blocks_of(ordered, dtype)
        slots = Sparse(
            (np.arange(graph.nnz, dtype=np.int32), graph.indices, graph.indptr), graph.shape
        )
        self._pairs = np.column_stack([lower_part(s).data for s in (slots, slots.T.tocsr())])

    def reduce(self, above: Blocks) -> Blocks:
        dtype, size = above.data.dtype, len(self.level.order)
        half, matrix = zero_blocks(self.level.graph, dtype), zero_blocks(self.level.lower, dtype)

        def rows(start: int, stop: int) -> None:
            most = max(len(above.starts), size)
            place, found = np.full(most, -1, np.int32), np.empty(most, np.int32)
            partial, total = (np.empty((most, WIDTH), dtype) for _ in range(2))
            galerkin(start, stop, self.down, above, self.up, half, (place, found, partial, total))

        threads.split(rows, size, grain=1 + _ROW_GRAIN * size // len(above.columns))
        lower = matrix.data
        threads.split(add_transpose, len(lower), half.data, self._pairs, lower, grain=_COPY_GRAIN)
        return _padded(self.level, matrix)

"""Values at the centres of cells, as finite-volume codes write them."""

from functools import cached_property

import numpy as np
from scipy import sparse

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.formats.meshes.cells import dimension_of, first_copy
from romnet.formats.meshes.grid import Grid

# In a wall one cell thick, a cell's neighbours lie almost in a plane and give no slope across it.
# The fit ignores directions whose moment is under this share of the largest.
_FLAT = 0.02


class CellCentres:
    """The centres of a grid's solid cells, or of its faces if it has no solids."""

    def __init__(self, grid: Grid) -> None:
        faces = [part for part in grid.cells if dimension_of(part.family) == 2]
        if not (cells := [part for part in grid.cells if part.solid] or faces):
            raise InputError("the values are on cells that are neither solids nor faces.")
        ids = np.concatenate([part.ids for part in cells])
        order = np.argsort(grid.cell_ids)
        self.places = order[np.searchsorted(grid.cell_ids, ids, sorter=order)]  # rows of values
        sizes = np.concatenate([np.full(len(part.ids), part.nodes.shape[1]) for part in cells])
        self._owners = np.repeat(np.arange(len(ids)), sizes)
        self._vertices = np.concatenate([part.nodes.ravel() for part in cells])
        self._points = grid.xyz
        shared = self._vertices
        if len(np.unique(shared)) == len(shared):  # each cell has its own copy of its vertices
            shared = first_copy(grid.xyz)[shared]
        self._incidence = sparse.csr_array(
            (np.ones(sizes.sum()), (self._owners, shared)), (len(ids), len(grid.xyz))
        )
        self.xyz = self._incidence @ grid.xyz / sizes[:, None]

    def at_vertices(self, values: Floats) -> Floats:
        """From (fields, cells) to (fields, points), exactly for a linear field.

        Each cell extrapolates to its vertices along its gradient, and a vertex takes their mean.
        """
        counts = np.bincount(self._vertices, minlength=len(self._points))
        reach = self._points[self._vertices] - self.xyz[self._owners]
        fields = np.empty((len(values), len(counts)))
        for field, row in zip(fields, values, strict=True):
            slopes = np.column_stack([gradient @ row for gradient in self._gradients])
            each = row[self._owners] + (slopes[self._owners] * reach).sum(axis=1)
            field[:] = np.bincount(self._vertices, each, len(counts)) / np.maximum(counts, 1)
            field[counts == 0] = row.mean()
        return fields

    @cached_property
    def _gradients(self) -> list[sparse.csr_array]:
        """For each axis, (cells, cells): the least-squares slope over cells that share a vertex."""
        count = len(self.xyz)
        cell, other = (self._incidence @ self._incidence.T).nonzero()
        offsets = self.xyz[other] - self.xyz[cell]
        weighted = offsets / np.maximum((offsets**2).sum(axis=1, keepdims=True), 1e-300)
        moments = [np.bincount(cell, a * b, count) for a in weighted.T for b in offsets.T]
        inverse = np.linalg.pinv(np.transpose(moments).reshape(-1, 3, 3), _FLAT, hermitian=True)
        gradients = []
        for axis in range(3):
            weights = (inverse[cell, axis] * weighted).sum(axis=1)
            own = sparse.diags_array(np.bincount(cell, weights, count))
            gradients.append(sparse.csr_array((weights, (cell, other)), (count, count)) - own)
        return gradients

"""Strain and material at a few integration points: what a hyper-reduced model evaluates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import WIDTH, aligned
from romnet.materials.point import response_slots
from romnet.solid.geometry import Geometry, Group
from romnet.solid.reduced.batch_kernels import flatten, point_stresses
from romnet.solid.structure import Structure

# Strain components from the displacement gradient, with shears times sqrt(2): (6, of u, along).
_PAIRS = np.eye(3)[[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]]
_SYMMETRIC = np.einsum("ci,cj->cij", *_PAIRS) + np.einsum("cj,ci->cij", *_PAIRS)
_SYMMETRIC /= np.linalg.norm(_SYMMETRIC, axis=(1, 2), keepdims=True)


def _locate(geometry: Geometry, points: Ints) -> Iterator[tuple[Group, Ints, Ints, Ints, Ints]]:
    """For each group: where its points stand in `points`, and their pack, point and lane."""
    for group in geometry.groups:
        place = np.full(len(geometry.point_weight), -1)
        place[group.points.ravel()] = np.arange(group.points.size)
        if len(rows := np.flatnonzero(place[points] >= 0)):
            element, point = np.divmod(place[points[rows]], group.points.shape[1])
            yield group, rows, element // WIDTH, point, element % WIDTH


def _rows_to_sparse(
    parts: Sequence[tuple[Ints, Ints, Floats]], shape: tuple[int, int]
) -> sparse.csr_array:
    rows, columns, values = (
        np.concatenate([a.ravel() for a in arrays])
        for arrays in zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
    )
    kept = values != 0
    return sparse.csr_array((values[kept], (rows[kept], columns[kept])), shape)


def strain_operator(geometry: Geometry, points: Ints) -> sparse.csr_array:
    parts = []
    for group, rows, pack, point, lane in _locate(geometry, points):
        packs = group.packs
        values = np.einsum(
            "cij,paj->pcai", _SYMMETRIC, packs.gradients[pack, point, :, :, lane], optimize=True
        )
        if len(packs.dilatation):
            values[:, :3] += packs.dilatation[pack, point, :, :, lane][:, None]
        dofs = 3 * packs.nodes[pack, :, lane][:, None, :, None] + np.arange(3)
        parts.append(((6 * rows[:, None] + np.arange(6))[..., None, None], dofs, values))
    return _rows_to_sparse(parts, (6 * len(points), 3 * geometry.size))


@dataclass(frozen=True, eq=False)
class _Part:
    rows: Ints
    group: Group
    table: Floats
    initial_strain: Floats
    nodes: Ints  # whose temperatures the points take
    temperature_shapes: sparse.csr_array  # from those to the points


class SampledPoints:
    """The material at some points of a structure: the method's `Points`."""

    def __init__(self, structure: Structure, points: Ints) -> None:
        self.structure, self.parts = structure, []
        self._amplitudes = structure.temperature.amplitudes[1:].astype(np.float32)
        self._durations = np.diff(structure.clock)
        for group, rows, pack, point, lane in _locate(structure.geometry, points):
            packs = group.packs
            nodes, columns = np.unique(
                packs.nodes[pack, : packs.temperature_shapes.shape[1], lane], return_inverse=True
            )
            entries = (
                np.arange(len(rows))[:, None],
                columns,
                packs.temperature_shapes[point].astype(np.float32),
            )
            part = _Part(
                rows=rows,
                group=group,
                table=packs.table.astype(np.float32),
                initial_strain=packs.initial_strain[pack, point, lane].astype(np.float32),
                nodes=nodes,
                temperature_shapes=_rows_to_sparse([entries], (len(rows), len(nodes))),
            )
            self.parts.append(part)

    def start(self, inputs: Floats) -> Floats:
        frames = self._amplitudes.shape[1]
        count, slots = (
            sum(len(p.rows) for p in self.parts),
            max(p.group.state_size for p in self.parts),
        )
        state = np.zeros((count, frames + 1 + slots, len(inputs)), np.float32)
        for part in self.parts:
            nodal = self.structure.batch_frames(inputs, part.nodes).reshape(len(part.nodes), -1)
            state[part.rows, :frames] = (part.temperature_shapes @ nodal).reshape(
                len(part.rows), frames, -1
            )
            state[part.rows, frames] = part.initial_strain[:, None]
        return state

    def stress(self, step: int, strain: Floats, state: Floats) -> Floats:
        return self._update(
            step, strain, state, False, aligned(strain.shape, np.float32, zeros=False)
        )

    def advance(self, step: int, strain: Floats, state: Floats) -> Floats:
        return self._update(step, strain, state, True, state.copy())

    def _update(
        self, step: int, strain: Floats, state: Floats, advance: bool, out: Floats
    ) -> Floats:
        strain, state = (np.ascontiguousarray(array, np.float32) for array in (strain, state))
        for part in self.parts:
            sizes = part.group.state_size, response_slots(part.group.material.law)
            scratch = [aligned((size, WIDTH), np.float32) for size in sizes]
            constants = (
                part.group.packs.law,
                part.table,
                self._amplitudes[step],
                self._durations[step],
            )
            if strain.shape[2] % WIDTH == 0:
                point_stresses(part.rows, *constants, strain, state, advance, out, *scratch)
                continue
            # A batch too small for the lanes goes as one point, with many cases.
            count = len(part.rows) * strain.shape[2]
            lanes = [
                np.empty((1, a.shape[1], count - count % -WIDTH), "f") for a in (strain, state)
            ]
            for array, flat in zip((strain, state), lanes, strict=True):
                flatten(part.rows, array, flat[0], False)
            point_stresses(np.zeros(1, int), *constants, *lanes, advance, lanes[advance], *scratch)
            flatten(part.rows, out, lanes[advance][0], True)
        return out

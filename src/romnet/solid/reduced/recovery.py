"""From the displacements of up to 16 cases to their whole results and equilibrium residuals."""

from functools import reduce
from operator import iadd

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned, aligned_copy
from romnet.materials.point import response_slots
from romnet.method.protocol import Outputs, Trajectories
from romnet.quantities.quantity import Quantity
from romnet.quantities.request import Request
from romnet.solid.element_kernels import Packs
from romnet.solid.reduced.batch_kernels import recover
from romnet.solid.reduced.probes import Probes
from romnet.solid.structure import Structure

_CHUNK_BYTES = 150e6  # of displacements held at once
_SHARED_ELEMENTS = 1000  # fewer are not worth a thread


def _filled(batch: Floats) -> Floats:
    """With its last case repeated to fill the lanes."""
    if batch.shape[-1] < WIDTH:
        batch = np.take(batch, np.minimum(np.arange(WIDTH), batch.shape[-1] - 1), axis=-1)
    return np.ascontiguousarray(batch, np.float32)


class Recovery:
    def __init__(self, structure: Structure) -> None:
        self._structure, self._groups = structure, structure.geometry.groups
        self._packs = [
            Packs._make(aligned_copy(a, np.float32) if a.dtype == float else a for a in group.packs)
            for group in self._groups
        ]
        self._restriction = structure.constraints.expansion.T.tocsr().astype(np.float32)
        self._forces = structure.forces.astype(np.float32)
        self._weights = structure.geometry.point_weight.astype(np.float32)
        volumes = np.zeros(structure.geometry.size)  # of the elements around each node
        for group in self._groups:
            np.add.at(volumes, group.packs.nodes, group.packs.weights.sum(axis=1, keepdims=True))
        self._volumes = volumes.astype(np.float32)[:, None]
        self._reach = self._volumes ** (5 / 6)

    def outputs(
        self,
        cases: Floats,
        trajectories: Trajectories,
        request: Request,
        quantity: Quantity,
        probes: Probes | None,
    ) -> tuple[Outputs, Floats]:
        """The outputs, and an indicator of their error: two, given `probes`."""
        steps, count = len(self._structure.problem.times), len(cases)
        spread = np.linspace(steps - 1, 0, max(3, steps // 4), endpoint=False).round().astype(int)
        watched = probes.steps if probes else np.unique(spread)
        kept, displacement, forces = self._run(cases, trajectories, watched, request)
        lanes, nodes = request.named(kept.T), len(self._structure.given.mesh.xyz)
        outputs = {"displacement": displacement[:nodes, :, :count].transpose(2, 0, 1)}
        outputs |= {name: values[:count] for name, values in lanes.items()}
        unbalanced = [self._unbalanced(*pair) for pair in zip(forces, watched, strict=True)]
        flow, plastic = lanes["plastic_strain"].T, quantity.driven_by_plasticity
        stress = lanes["von_mises" if plastic else quantity.yardstick].T
        indicator = self._local_indicator(flow if plastic else 0 * flow, stress, forces, unbalanced)
        if probes:
            indicator = np.c_[indicator, probes.indicator(unbalanced, flow, self._weights)]
        return outputs, indicator[:count]

    def residuals(self, cases: Floats, trajectories: Trajectories, request: Request) -> Floats:
        steps = np.arange(len(self._structure.problem.times))
        forces = self._run(cases, trajectories, steps, request)[2]
        found = [self._restriction @ self._unbalanced(forces[k], k) for k in steps.tolist()]
        return np.array(found)[:, :, : len(cases)]

    def _local_indicator(
        self, flow: Floats, stress: Floats, forces: Floats, unbalanced: list[Floats]
    ) -> Floats:
        """The strain that would take up the residual locally, over the plastic strain `flow`.

        A force r on a node with the volume V around it, where the material now has the shear
        stiffness G, strains that volume by about r / (G V^(2/3)). Without flow, it is over the
        elastic strain of the `stress`. It needs no training, but misses soft global modes.
        """
        volumes, missed = self._volumes, np.zeros(WIDTH)
        for row, force in zip(forces, unbalanced, strict=True):
            compliance = self._reach / np.maximum(row[:, 3], 1e-30)
            strain = (self._restriction @ force).reshape(-1, 3, WIDTH)
            strain *= compliance[:, None]
            missed += np.einsum("naf,naf->f", strain, strain)
        plastic, squares = self._weights @ flow**2, self._weights @ stress**2
        elastic = squares * (volumes.sum() / forces[-1, :, 3].sum(axis=0) / 3) ** 2
        return (
            np.sqrt(missed / len(forces) / (np.where(plastic > 0, plastic, elastic) + 1e-30))
            + 1e-12
        )

    def _unbalanced(self, forces: Floats, step: int) -> Floats:
        """Internal less external forces, (unknowns, 16), reactions included."""
        external = self._structure.force_amplitudes[step + 1].astype(np.float32) @ self._forces
        return (forces[:, :3] - external.reshape(-1, 3, 1)).reshape(-1, WIDTH)

    def _run(
        self, cases: Floats, trajectories: Trajectories, watched: Ints, request: Request
    ) -> tuple[Floats, Floats, Floats]:
        """`kept` as `batch_kernels.recover` fills it, the last displacement, and its `forces`."""
        structure = self._structure
        nodes, steps = structure.geometry.size, len(structure.problem.times)
        chunk = max(1, int(_CHUNK_BYTES / (12 * WIDTH * nodes)))
        frames = _filled(structure.batch_frames(cases, slice(None)))
        amplitudes, durations = (
            structure.temperature.amplitudes[1:].astype(np.float32),
            np.diff(structure.clock),
        )
        rows = np.full(steps, -1)
        rows[watched] = range(len(watched))
        kept = aligned((request.slots, len(self._weights), WIDTH), np.float32)
        whole, states = steps <= chunk, []
        for group in self._groups:
            elements, points = group.points.shape
            shape = 1 if whole else elements, points, group.state_size, WIDTH
            states.append(aligned(shape, np.float32))
        forces: dict[int, Floats] = {}  # one a thread, since neighbouring elements share nodes

        def integrate(first: int, last: int, index: int, *loading: object) -> None:
            group, packs, state = self._groups[index], self._packs[index], states[index]
            points, size = packs.gradients.shape[1:3]
            response = response_slots(group.material.law)
            shapes = (size, 3), (points, frames.shape[1]), (points,), (points, response)
            scratch = [aligned((*shape, WIDTH), np.float32) for shape in shapes]
            if first not in forces:
                forces[first] = aligned((len(watched), nodes, 4, WIDTH), np.float32)
            arrays = aligned_copy(state, np.float32) if whole else state, forces[first], kept
            recover(first, last, packs, group.points, *loading, *arrays, *scratch)

        for start in range(0, steps, chunk):
            part = slice(start, start + chunk)
            displacement = np.ascontiguousarray(trajectories(part), np.float32)
            displacement = displacement if len(cases) == 1 else _filled(displacement)
            loading = displacement, frames, amplitudes[part], durations[part], rows[part], whole
            ending = start + chunk >= steps, request.tag
            for index, group in enumerate(self._groups):
                threads.split(
                    integrate, len(group.points), index, *loading, *ending, grain=_SHARED_ELEMENTS
                )
        last = displacement[:, -1].reshape(nodes, 3, -1)
        return kept, last, reduce(iadd, (forces[first] for first in sorted(forces)))

"""Assembly of the tangent stiffness, and the multigrid hierarchy that solves with it."""

import threading

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from romnet import threads
from romnet.arrays import Floats, Ints
from romnet.mechanics.kernels import plasticity
from romnet.mechanics.kernels.blocks import Blocks, find_slots
from romnet.mechanics.kernels.elements import add_stiffness
from romnet.mechanics.kernels.lanes import WIDTH, aligned
from romnet.mechanics.linear.multigrid import Transfer, coarsen
from romnet.mechanics.linear.structure import Level, Sparse, by_axis, rigid_modes, zero_blocks
from romnet.mechanics.raising import from_corners
from romnet.mechanics.structure import Structure

_DIRECT_BUDGET = 3e8  # operations: any band factorisation this cheap is taken
_BUDGET_PER_BLOCK = 1000


class Stiffness:
    """The pattern of a structure's matrices. Shared between solves and threads."""

    def __init__(self, structure: Structure) -> None:
        self._structure, self._groups = structure, structure.geometry.groups
        self.graph = structure.geometry.node_graph()
        constraints = structure.constraints
        constraints.check_held(structure.problem, self.graph)
        self._slots = []
        for group in self._groups:
            nodes = group.packs.nodes
            self._slots.append(np.empty((*nodes.shape[:2], *nodes.shape[1:]), np.int32))
            find_slots(*zero_blocks(self.graph, bool)[:2], nodes, self._slots[-1])
        self._budget = max(_DIRECT_BUDGET, _BUDGET_PER_BLOCK * self.graph.nnz)
        self.top = Level.build(self.graph, constraints.expansion, constraints.free, self._budget)
        self._rank = np.argsort(reverse_cuthill_mckee(self.graph, symmetric_mode=True))
        self._shares: dict[tuple[int, int], tuple[Ints, list[Ints]]] = {}
        self._transfers: dict[np.dtype, list[Transfer]] = {}
        self._lock = threading.Lock()

    def assemble(self, responses: list[Floats], matrix: Blocks) -> None:
        """Overwrite `matrix`. Each thread owns a slab of rows, and takes the packs that touch it."""

        def slab(start: int, stop: int) -> None:
            if (start, stop) not in self._shares:
                owned = ((self._rank >= start) & (self._rank < stop)).view(np.int8)
                touch = [
                    np.flatnonzero(owned[g.packs.nodes].any(axis=(1, 2))) for g in self._groups
                ]
                self._shares[start, stop] = owned, touch
            owned, touch = self._shares[start, stop]
            for group, chosen, response, slots in zip(
                self._groups, touch, responses, self._slots, strict=True
            ):
                scratch = aligned((group.values.size, 12, WIDTH)), aligned((9, WIDTH))
                add_stiffness(chosen, owned, group.packs, response, slots, matrix.data, *scratch)

        threads.split(lambda a, b: matrix.data[a:b].fill(0), len(matrix.data), grain=200_000)
        threads.split(slab, len(self._rank), grain=1000)

    def uniform(self, bulk: float, shear: float, dtype: DTypeLike) -> Blocks:
        """The stiffness of the mesh if it were all of one elastic material."""
        responses = [new_response(group.packs.weights) for group in self._groups]
        for response in responses:
            response[:, :, plasticity.BULK], response[:, :, plasticity.SHEAR] = bulk, shear
        self.assemble(responses, matrix := zero_blocks(self.graph, dtype))
        return matrix

    def transfers(self, dtype: DTypeLike) -> list[Transfer]:
        with self._lock:
            if np.dtype(dtype) not in self._transfers:
                self._transfers[np.dtype(dtype)] = self._hierarchy(dtype)
        return self._transfers[np.dtype(dtype)]

    def _hierarchy(self, dtype: DTypeLike) -> list[Transfer]:
        mesh, constraints = self._structure.problem.mesh, self._structure.constraints
        levels, modes = [self.top], constraints.free @ rigid_modes(mesh.xyz)
        spread = from_corners(mesh)
        corners = np.flatnonzero(spread.diagonal() == 1)
        if not self.top.bandwidth and len(corners) < len(mesh.xyz) / 2:
            pick = by_axis(sparse.eye_array(len(mesh.xyz), format="csr")[:, corners])
            free, linear = constraints.free, by_axis(spread)
            # Mid-side nodes follow their ends, also ends that an equation ties to other nodes.
            prolongation = free @ linear @ constraints.expansion @ linear @ free @ pick
            coarse_free = Sparse(pick.T @ free @ pick)
            levels.append(
                Level.build(self.top.graph, prolongation[self.top.dofs], coarse_free, self._budget)
            )
            modes = pick.T @ modes
        transfers = [Transfer.build(level, dtype) for level in levels]
        if not levels[-1].bandwidth:
            coarsen(transfers, self.uniform(4.0, 1.0, dtype), modes, self._budget)
        return transfers


def new_response(weights: Floats) -> Floats:
    return aligned((*weights.shape[:2], plasticity.RESPONSE, WIDTH))

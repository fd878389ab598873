"""Assembly of the tangent stiffness, and the solvers of its equations."""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.compute.lanes import WIDTH, aligned
from romnet.fem.linear import sparsity
from romnet.fem.linear.blocks import Blocks, find_slots
from romnet.fem.linear.direct import Direct
from romnet.fem.linear.dissection import Dissection, dissect
from romnet.fem.linear.level_transfers import Galerkin, Projection, Transfer
from romnet.fem.linear.multifrontal import Fronts, entries_and_operations
from romnet.fem.linear.multigrid import Multigrid
from romnet.fem.linear.sparsity import Level, Sparse
from romnet.fem.rigid_body_check import check_held
from romnet.materials.point import BULK, SHEAR
from romnet.solid.element_kernels import add_stiffness
from romnet.solid.full.coarsening import to_corners
from romnet.solid.full.hourglass import check_hourglass
from romnet.solid.structure import Structure

_DIRECT_BUDGET = 6e8  # operations: any band factorisation this cheap is taken
_BUDGET_PER_BLOCK = 1000
_BUDGET_WITH_MODES = 0.02  # incompatible modes widen the band, and two levels are nearly exact
# Costs, in the operations of a sparse factorisation that take as long.
_CYCLE_PER_BLOCK, _SUBSTITUTION_PER_ENTRY, _FACTOR_PER_ENTRY = 500, 40, 500
_SUBSTITUTIONS_A_STEP = 12
# A factor that costs fewer cycles than this is taken sooner in proportion: little is lost if wrong.
_COSTLY = 1500
_MOST_ENTRIES = 1e9  # of a factor: 4 GB


class Stiffness:
    """The pattern of a structure's matrices, in the order of `top`. Shared between threads."""

    def __init__(self, structure: Structure) -> None:
        self._structure, self._groups = structure, structure.geometry.groups
        graph, constraints = structure.geometry.node_graph(), structure.constraints
        own = structure.problem.mesh.xyz.size
        check_held(structure.problem, constraints.expansion[:own, :own])
        check_hourglass(structure)
        self._budget = max(_DIRECT_BUDGET, _BUDGET_PER_BLOCK * graph.nnz)
        self._tied = any(len(equations.rows) for equations in structure.problem.equations)
        # The level's graph covers the matrix before the equations too, so its strips suit both.
        coupled = (
            graph + sparsity.coarse_graph(graph, constraints.expansion) if self._tied else graph
        )
        with_modes = 3 * structure.geometry.size > own
        budget = self._budget * (_BUDGET_WITH_MODES if with_modes else 1)
        self.top = Level.build(coupled, constraints.free, budget)
        self.expansion = constraints.expansion[:, self.top.dofs]
        self.restriction = Sparse(self.expansion.T)
        rank = np.argsort(self.top.order).astype(np.int32)
        self._slots = []
        for group in self._groups:
            packs, size, _ = group.packs.nodes.shape
            self._slots.append(np.empty((packs, size * (size + 1) // 2, WIDTH), np.int32))
            find_slots(*self.new_matrix(bool)[:2], rank[group.packs.nodes], self._slots[-1])
        self._touching: dict[tuple[int, int], list[Ints]] = {}
        self._hierarchies: dict[np.dtype, tuple[Transfer, list[Galerkin]]] = {}
        self._lock = threading.Lock()

    def new_matrix(self, dtype: DTypeLike) -> Blocks:
        return sparsity.zero_blocks(self.top.lower, dtype)

    def assemble(self, responses: list[Floats], matrix: Blocks) -> None:
        """Overwrite `matrix`. Each thread fills some strips, from the packs that touch them."""

        def fill(first: int, last: int, strips: Ints) -> None:
            start, stop = map(int, matrix.starts[strips[[first, last]]])
            matrix.data[start:stop] = 0
            for group, chosen, response, slots in zip(
                self._groups, self._packs_touching(start, stop), responses, self._slots, strict=True
            ):
                points, size = group.packs.gradients.shape[1:3]
                vectors = 6 * (1 + group.material.law.tangent_terms) * points * size
                scratch = [aligned((n, WIDTH), matrix.data.dtype) for n in (vectors, 9)]
                add_stiffness(
                    start, stop, chosen, group.packs, response, slots, matrix.data, *scratch
                )

        even, odd = self.top.strips
        if threads.available() == 1 or len(odd) < 3:
            fill(0, 1, np.array([0, odd[-1]]))
        else:
            for strips in even, odd:
                threads.split(fill, len(strips) - 1, strips)

    def _packs_touching(self, start: int, stop: int) -> list[Ints]:
        if (start, stop) not in self._touching:
            places = [np.maximum(slots, ~slots) for slots in self._slots]
            inside = [((place >= start) & (place < stop)).any(axis=(1, 2)) for place in places]
            self._touching[start, stop] = list(map(np.flatnonzero, inside))
        return self._touching[start, stop]

    def uniform(self, bulk: float, shear: float, dtype: DTypeLike) -> Blocks:
        """The stiffness of the mesh if it were all of one elastic material."""
        responses = [group.new_response() for group in self._groups]
        for response in responses:
            response[:, :, BULK], response[:, :, SHEAR] = bulk, shear
        self.assemble(responses, matrix := self.new_matrix(dtype))
        return matrix

    def solver(self, dtype: DTypeLike, patience: Callable[[], float]) -> Multigrid:
        with self._lock:
            if np.dtype(dtype) not in self._hierarchies:
                self._hierarchies[np.dtype(dtype)] = self._hierarchy(dtype)
        return Multigrid(*self._hierarchies[np.dtype(dtype)], dtype, patience)

    def direct_solver(self) -> Direct:
        entries, cost = self._factor_cost
        return Direct(*self._direct, cost / (_SUBSTITUTION_PER_ENTRY * entries))

    @cached_property
    def _tree(self) -> Dissection:
        geometry = self._structure.geometry
        members = geometry.members()
        if self._tied:
            members += members @ sparsity.graph_of(self._structure.constraints.expansion)
        centres = [geometry.point_xyz[group.points].mean(axis=1) for group in self._groups]
        return dissect(members[:, self.top.order], np.concatenate(centres))

    @cached_property
    def _factor_cost(self) -> tuple[float, float]:
        """The entries of a sparse factor, and its cost in operations."""
        entries, operations = entries_and_operations(self._tree)
        return entries, operations + _FACTOR_PER_ENTRY * entries

    @cached_property
    def _direct(self) -> tuple[Transfer, Fronts]:
        return self._constrained(np.float64), Fronts(self._tree, self.top.lower)

    def patience(self, done: float, left: float) -> float:
        """The cycles lost in `done` steps at whose pace a factor would be quicker for the rest."""
        entries, cost = self._factor_cost
        cost += left * _SUBSTITUTIONS_A_STEP * _SUBSTITUTION_PER_ENTRY * entries
        cycles = cost / (_CYCLE_PER_BLOCK * self.top.lower.nnz)
        return (
            cycles * done / left * min(cycles / _COSTLY, 1) if entries <= _MOST_ENTRIES else np.inf
        )

    def _constrained(self, dtype: DTypeLike) -> Transfer:
        if self._tied:
            return Galerkin(self.top, self._structure.constraints.expansion[self.top.dofs], dtype)
        return Projection(self.top, dtype)

    def _hierarchy(self, dtype: DTypeLike) -> tuple[Transfer, list[Galerkin]]:
        geometry, constraints = self._structure.geometry, self._structure.constraints
        top, level, free, coarse = self._constrained(dtype), self.top, constraints.free, []
        if level.bandwidth:
            return top, []

        def below(prolongation: Sparse, free: Sparse) -> Level:
            graph = sparsity.coarse_graph(level.graph, prolongation)
            coarse.append(Galerkin(Level.build(graph, free, self._budget), prolongation, dtype))
            return coarse[-1].level

        modes: Floats = np.zeros((3 * geometry.size, 6))
        modes[: geometry.mesh.xyz.size] = sparsity.rigid_modes(geometry.mesh.xyz)
        modes = free @ modes
        if coarsened := to_corners(geometry, constraints):
            prolongation, pick = coarsened
            level = below(prolongation[level.dofs], Sparse(pick.T @ free @ pick))
            modes = pick.T @ modes
        if not level.bandwidth:
            matrix = self.uniform(4.0, 1.0, dtype)
            for transfer in top, *coarse:
                matrix = transfer.reduce(matrix)
        while not level.bandwidth:
            prolongation, free, modes = sparsity.aggregation(level, matrix, modes[level.dofs])
            level = below(prolongation, free)
            matrix = coarse[-1].reduce(matrix)
        return top, coarse

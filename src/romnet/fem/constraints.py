"""Supports and multi-point constraints, by master-slave elimination: u = expansion q + imposed."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Conditions, Equations, NodalForce, Support

Combination = dict[int, float]
_NEGLIGIBLE = 1e-4  # of its largest term: an equation with less left after elimination is dropped


@dataclass(frozen=True, eq=False)
class Constraints:
    """`q` has three components a node, like u; `free` projects it on those that are unknowns."""

    expansion: csr_array
    free: csr_array
    imposed: csr_array  # (unknowns, 1 + steps), from time 0

    @classmethod
    def build(cls, conditions: Conditions) -> "Constraints":
        frames, fixed, imposed = _supports(conditions)
        count = len(frames)
        turn = csr_array(sparse.bsr_array((frames, np.arange(count), np.arange(count + 1))))
        turn.eliminate_zeros()
        dependent = eliminate(conditions, frames, fixed, imposed)
        independent = np.ones(3 * count)
        independent[list(dependent)] = 0
        rows = np.repeat(np.array(list(dependent), int), list(map(len, dependent.values())))
        columns = np.array([dof for terms in dependent.values() for dof in terms], int)
        factors = np.array([factor for terms in dependent.values() for factor in terms.values()])
        local = csr_array((factors, (rows, columns)), turn.shape) + sparse.diags_array(independent)
        unknown = sparse.diags_array(independent * ~fixed, format="csr") @ turn.T
        return cls(
            csr_array(turn @ local @ unknown), csr_array(turn @ unknown), turn @ local @ imposed
        )

    def widened(self, size: int) -> "Constraints":
        """For `size` nodes, of which those after the mesh's are free."""
        if not (added := 3 * size - self.free.shape[0]):
            return self
        expansion, free = (
            sparse.block_diag([matrix, sparse.eye_array(added)], "csr")
            for matrix in (self.expansion, self.free)
        )
        still = csr_array((added, self.imposed.shape[1]))
        return Constraints(expansion, free, sparse.vstack([self.imposed, still], "csr"))


def _idle_directions(conditions: Conditions) -> Support:
    """Hold the nodes outside the solids in the directions that nothing acts on."""
    outside = np.ones(len(conditions.mesh.xyz), bool)
    outside[conditions.mesh.used_nodes] = False
    acting = [(support.nodes, support.directions) for support in conditions.supports]
    for item in (*conditions.equations, *conditions.loads):
        if isinstance(item, Equations | NodalForce):
            acting.append((item.nodes, item.vectors))
    spans = np.zeros((len(outside), 3, 3))
    for nodes, vectors in acting:
        chosen = outside[nodes] & vectors.any(axis=1)
        units = vectors[chosen] / np.linalg.norm(vectors[chosen], axis=1, keepdims=True)
        np.add.at(spans, nodes[chosen], units[:, :, None] * units[:, None])
    nodes = np.flatnonzero(spans.any(axis=(1, 2)))
    values, axes = np.linalg.eigh(spans[nodes])
    row, axis = np.nonzero(values < 1e-8)
    return Support("no equation", nodes[row], axes[row, :, axis])


def _supports(conditions: Conditions) -> tuple[Floats, Bools, csr_array]:
    """A frame for each node, which of its axes are fixed, and their motion at each time."""
    count, times = len(conditions.mesh.xyz), np.r_[0, conditions.times]
    supports = (*conditions.supports, _idle_directions(conditions))
    nodes = np.concatenate([support.nodes for support in supports])
    directions = np.concatenate([support.directions for support in supports])
    owner = np.repeat(np.arange(len(supports)), [len(support.nodes) for support in supports])
    wanted = np.zeros((len(nodes), len(times)))
    for index, support in enumerate(supports):
        for motion in support.motions:
            wanted[owner == index] += np.outer(motion.values, motion.amplitude(times))

    held, row = np.unique(nodes, return_inverse=True)
    normal, right = np.zeros((len(held), 3, 3)), np.zeros((len(held), 3, len(times)))
    np.add.at(normal, row, directions[:, :, None] * directions[:, None])
    np.add.at(right, row, directions[:, :, None] * wanted[:, None])
    values, axes = np.linalg.eigh(normal)
    stiff = values > 1e-8
    motion = axes.transpose(0, 2, 1) @ right / np.where(stiff, values, np.inf)[:, :, None]
    miss = abs(np.einsum("ci,cit->ct", directions, (axes @ motion)[row]) - wanted).max(1, initial=0)
    if (wrong := miss > 1e-6 * abs(wanted).max(initial=0)).any():
        node = nodes[np.argmax(wrong)]
        names = dict.fromkeys(supports[index].name for index in owner[wrong & (nodes == node)])
        number = conditions.mesh.node_ids[node]
        raise InputError(
            f"Contradictory supports at node {number}: {' and '.join(names)} "
            "impose different displacements there. Change a value, or take the node out of one set."
        )
    frames, fixed = np.tile(np.eye(3), (count, 1, 1)), np.ones((count, 3), bool)
    fixed[conditions.mesh.used_nodes] = False
    for equations in conditions.equations:  # a reference node, outside the solids, may move
        fixed[equations.nodes] = False
    frames[held], fixed[held] = axes, stiff | fixed[held]
    moved, axis, time = np.nonzero(motion)
    entries = motion[moved, axis, time], (3 * held[moved] + axis, time)
    return frames, fixed.ravel(), csr_array(entries, (3 * count, len(times)))


def eliminate(
    conditions: Conditions, frames: Floats, fixed: Bools, imposed: csr_array
) -> dict[int, Combination]:
    """Gaussian elimination of the equations: each dependent unknown in terms of the others."""
    dependent: dict[int, Combination] = {}
    users: dict[int, set[int]] = defaultdict(set)
    is_fixed, largest_motion = fixed.tolist(), abs(imposed.data).max(initial=0)
    for equations in conditions.equations:
        local = np.einsum("ti,tij->tj", equations.vectors, frames[equations.nodes])
        for dofs, factors in _rows(equations.rows, equations.nodes, local):
            row: Combination = defaultdict(float)
            for dof, factor in zip(dofs, factors, strict=True):
                for other, share in dependent.get(dof, {dof: 1.0}).items():
                    row[other] += factor * share
            size = max(map(abs, factors))
            best = max((abs(factor) for dof, factor in row.items() if not is_fixed[dof]), default=0)
            if best <= _NEGLIGIBLE * size:
                miss = np.array(list(row.values())) @ imposed[list(row)] if row else 0
                if np.abs(miss).max() > 10 * _NEGLIGIBLE * size * largest_motion:
                    raise InputError(
                        f"{equations.name} contradicts the supports at node "
                        f"{conditions.mesh.node_ids[dofs[0] // 3]}. Take the node out of one of "
                        "them."
                    )
                continue
            pivot = next(d for d, f in row.items() if not is_fixed[d] and abs(f) >= 0.3 * best)
            scale = -1 / row.pop(pivot)
            terms = {d: scale * f for d, f in row.items() if abs(f) > 1e-13 * size}
            for user in users.pop(pivot, ()):
                share = dependent[user].pop(pivot)
                for dof, factor in terms.items():
                    dependent[user][dof] = dependent[user].get(dof, 0.0) + share * factor
                    users[dof].add(user)
            dependent[pivot] = terms
            for dof in terms:
                users[dof].add(pivot)
    return dependent


def _rows(rows: Ints, nodes: Ints, vectors: Floats) -> list[tuple[list[int], list[float]]]:
    """The unknowns and factors of each equation, in the order given."""
    grouped: dict[int, tuple[list[int], list[float]]] = defaultdict(lambda: ([], []))
    term, axis = np.nonzero(vectors)
    columns = rows[term].tolist(), (3 * nodes[term] + axis).tolist(), vectors[term, axis].tolist()
    for row, dof, factor in zip(*columns, strict=True):
        grouped[row][0].append(dof)
        grouped[row][1].append(factor)
    return list(grouped.values())

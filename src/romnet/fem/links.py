"""Rigid (RBE2) and averaging (RBE3) links between nodes, as equations between displacements alone.

The nodes of solids have no rotations, so nothing resists those of a link but other links. They
are eliminated, which leaves exactly the conditions that the link puts on the displacements.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from romnet.arrays import Floats
from romnet.fem.conditions import Equations

Row = dict[int, float]  # by unknown: 6 * node + (x, y, z, then the rotations times `length`)
Members = Sequence[tuple[int, Sequence[int]]]  # nodes, each with its components from 0 to 5

_ROUNDING = 1e-5  # of the largest coordinate: a shorter lever arm comes from rounding in the file
_NOISE = 1e-10  # smaller factors are dropped from an equation, whose largest is about 1


class Links:
    """Collects equations. `axes(node)` gives the directions of a node's components, as rows."""

    def __init__(self, xyz: Floats, axes: Callable[[int], Floats]) -> None:
        self._xyz, self._axes, self._length = xyz, axes, float(np.abs(xyz).max())
        self._rows: list[Row] = []
        self._count = len(xyz)  # spare nodes are numbered after the mesh's
        self.nodes: set[int] = set()

    def spare_node(self) -> int:
        """Six unknowns that are eliminated, as the rotations are."""
        self._count += 1
        return self._count - 1

    def equation(self, terms: Sequence[tuple[int, int, float]]) -> None:
        """The sum of factor times component is zero, over (node, component, factor)."""
        row = []
        for node, component, factor in terms:
            scale = self._length if component >= 3 else 1  # a rotation is given in radians
            row.append((node, self._component(node, component) * factor / scale))
        self._add_row(*row)

    def rigid(self, members: Members) -> None:
        """These components follow one rigid motion. The first node is the independent one."""
        body, origin = self.spare_node(), self._xyz[members[0][0]]
        for node, components in members:
            for component in components:
                motion = self._rigid_motion(node, component, origin)
                self._add_row((node, self._component(node, component)), (body, -motion))

    def rod(self, first: int, second: int) -> None:
        """The distance between two nodes stays the same."""
        along = self._xyz[second] - self._xyz[first]
        self._add_row((first, along), (second, -along))

    def average(
        self, node: int, components: Sequence[int], members: Members, weights: Sequence[float]
    ) -> None:
        """The node follows the rigid motion that fits the members' displacements best."""
        terms = [(m, c, w) for (m, own), w in zip(members, weights, strict=True) for c in own]
        roots = np.sqrt([weight for _, _, weight in terms])
        motions = np.array([self._rigid_motion(m, c, self._xyz[node]) for m, c, _ in terms])
        fit = np.linalg.pinv(roots[:, None] * motions, rtol=_ROUNDING) * roots
        for component in components:
            own = self._component(node, component)
            shares = zip(terms, own @ fit, strict=True)
            others = [(m, -share * self._component(m, c)) for (m, c, _), share in shares]
            self._add_row((node, own), *others)

    def equations(self, name: str) -> Equations:
        rows = _eliminated([dict(row) for row in self._rows], len(self._xyz))
        unknowns = np.array([unknown for row in rows for unknown in row], int)
        factors = np.array([factor for row in rows for factor in row.values()], float)
        numbers = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        return Equations(name, numbers, unknowns // 6, np.eye(3)[unknowns % 6] * factors[:, None])

    def _component(self, node: int, component: int) -> Floats:
        """One component, as a combination of the node's six unknowns."""
        vector, start = np.zeros(6), component - component % 3
        axes = self._axes(node) if node < len(self._xyz) else np.eye(3)
        vector[start : start + 3] = axes[component % 3]
        return vector

    def _rigid_motion(self, node: int, component: int, origin: Floats) -> Floats:
        """That component in each of the six rigid motions about `origin`."""
        vector, (x, y, z) = self._component(node, component), self._xyz[node] - origin
        vector[3:] += np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ vector[:3] / self._length
        return vector

    def _add_row(self, *terms: tuple[int, Floats]) -> None:
        """One equation, from nodes and the factors of their unknowns."""
        row: Row = defaultdict(float)
        for node, factors in terms:
            self.nodes.add(node)
            for index, factor in enumerate(factors.tolist()):
                if factor:
                    row[6 * node + index] += factor
        if largest := max(map(abs, row.values()), default=0):
            self._rows.append({unknown: factor / largest for unknown, factor in row.items()})


def _eliminated(rows: list[Row], nodes: int) -> list[Row]:
    """Gaussian elimination of every unknown but the displacements of the first `nodes` nodes."""
    users: dict[int, set[int]] = defaultdict(set)
    for index, row in enumerate(rows):
        for unknown in row:
            if unknown % 6 >= 3 or unknown >= 6 * nodes:
                users[unknown].add(index)
    # Translations first, which keeps each link's independent node; then the least used.
    for unknown in sorted(users, key=lambda key: (key % 6 >= 3, len(users[key]))):
        factors = {
            i: rows[i].pop(unknown) for i in sorted(users.pop(unknown)) if unknown in rows[i]
        }
        if max(map(abs, factors.values()), default=0) < _ROUNDING:
            continue
        best = max(factors, key=lambda index: round(abs(factors[index]), 9))
        pivot, rows[best], scale = rows[best], {}, factors.pop(best)
        for index, factor in factors.items():
            for other, value in pivot.items():
                rows[index][other] = rows[index].get(other, 0) - factor / scale * value
                if other in users:
                    users[other].add(index)
    rows = [row for row in rows if max(map(abs, row.values()), default=0) > _ROUNDING]
    return [{key: value for key, value in row.items() if abs(value) > _NOISE} for row in rows]

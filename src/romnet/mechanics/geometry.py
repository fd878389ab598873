"""Elements in packs of 16, with their integration points, ready for the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.lanes import WIDTH, aligned, aligned_copy
from romnet.mechanics import law
from romnet.mechanics.kernels.elements import Packs
from romnet.mechanics.material import Material
from romnet.mechanics.mesh import Block, Mesh
from romnet.mechanics.problem import Problem
from romnet.mechanics.shapes import Rule, gauss


@dataclass(frozen=True, eq=False)
class Group:
    """Elements of one block and material. Neighbours share a pack."""

    block: Block
    material: Material
    elements: Ints  # element indices, in the order of the packs
    points: Ints  # (elements, points) their numbers in the results
    values: Floats  # (points, nodes) shape functions
    packs: Packs

    def unpack(self, packed: NDArray[Any]) -> NDArray[Any]:
        """(packs, ..., 16) to (elements, ...)."""
        return np.moveaxis(packed, -1, 1).reshape(-1, *packed.shape[1:-1])[: len(self.elements)]

    def new_state(self) -> Floats:
        return aligned((*self.packs.weights.shape[:2], law.state_size(self.material), WIDTH))


def _rule(block: Block) -> Rule:
    reduced = block.kind == "hex20" and block.integration == "reduced"
    return gauss(2, 3) if reduced else block.shape.rule


def _pressure_space(block: Block, points: Floats) -> Floats | None:
    """The functions on which the volume change is projected, where the element would lock."""
    if not block.shape.quadratic:
        return np.ones((len(points), 1))
    if block.kind != "tet10" and block.integration == "default":
        return np.column_stack([np.ones(len(points)), points])
    return None


def _compact_order(centres: Floats) -> Ints:
    """Morton order, in which elements that follow each other are close."""
    cells = (centres - centres.min(axis=0)) / (np.ptp(centres, axis=0).max() or 1) * 1023
    bits = (cells.astype(np.int64)[..., None] >> np.arange(10)) & 1
    return np.argsort((bits << np.arange(30).reshape(10, 3).T).sum(axis=(1, 2)), kind="stable")


def _pack(problem: Problem, block: Block, rows: Ints, material: Material) -> Packs:
    shape, (points, rule) = block.shape, _rule(block)
    padded = np.r_[rows, np.full(-len(rows) % WIDTH, rows[-1])].reshape(-1, WIDTH)
    nodes = np.ascontiguousarray(block.nodes[padded].transpose(0, 2, 1), np.int32)
    slopes = shape.derivatives(points)
    xyz = problem.mesh.xyz[nodes].transpose(0, 1, 3, 2).reshape(len(nodes), shape.size, -1)
    jacobian = (slopes.reshape(-1, shape.size) @ xyz).reshape(len(nodes), -1, 3, 3, WIDTH)
    cofactors = np.cross(jacobian[:, :, [1, 2, 0]], jacobian[:, :, [2, 0, 1]], axis=3)
    volume = (jacobian[:, :, 0] * cofactors[:, :, 0]).sum(axis=2)
    if len(bad := np.unique(block.ids[padded[~(volume > 0).all(axis=1)]])):
        raise InputError(
            f"Element {', '.join(map(str, bad[:5]))} ({len(bad)} in all) is inverted or so "
            "distorted that its volume is not positive at an integration point. Repair the mesh."
        )
    inverse = (cofactors / volume[:, :, None, None]).reshape(len(nodes), -1, 3, 3 * WIDTH)
    gradients = aligned((len(nodes), len(points), shape.size, 3, WIDTH))
    np.matmul(slopes.transpose(0, 2, 1), inverse, out=gradients.reshape(*gradients.shape[:3], -1))
    weights = volume * rule[:, None]
    dilatation = gradients[:0]
    if (space := _pressure_space(block, points)) is not None:
        weighted = space.T * weights.transpose(0, 2, 1)[:, :, None]
        projector = space @ np.linalg.solve(weighted @ space, weighted) - np.eye(len(points))
        by_element = np.moveaxis(gradients, -1, 1).reshape(len(nodes), WIDTH, len(points), -1)
        added = np.moveaxis(projector @ by_element / 3, 1, -1)
        dilatation = aligned_copy(added.reshape(gradients.shape))
    weights *= (np.arange(padded.size) < len(rows)).reshape(-1, 1, WIDTH)
    # One order below the displacement, like the strain: a richer thermal strain gives false stress.
    heat = shape.linear.values(points)
    if not shape.quadratic:
        heat = np.full_like(heat, 1 / shape.corners)
    initial = law.thermal_strain(
        material, heat @ problem.heating.initial[nodes[:, : shape.corners]]
    )
    return Packs(
        nodes, gradients, dilatation, aligned_copy(weights), initial, heat, law.pack(material)
    )


def _groups(problem: Problem) -> Iterator[Group]:
    mesh, element, point = problem.mesh, 0, 0
    for block in mesh.blocks:
        reference, _ = _rule(block)
        owners = problem.element_material[element : element + len(block.ids)]
        for index in np.unique(owners):
            (rows,) = np.nonzero(owners == index)
            rows = rows[_compact_order(mesh.xyz[block.nodes[rows, :4]].mean(axis=1))]
            points = point + len(reference) * rows[:, None] + np.arange(len(reference))
            material = problem.materials[index]
            packs = _pack(problem, block, rows, material)
            yield Group(
                block, material, element + rows, points, block.shape.values(reference), packs
            )
        element, point = element + len(block.ids), point + len(block.ids) * len(reference)


@dataclass(frozen=True, eq=False)
class Geometry:
    mesh: Mesh
    groups: tuple[Group, ...]
    point_element: Ints  # element indices
    point_xyz: Floats
    point_weight: Floats

    @classmethod
    def build(cls, problem: Problem) -> "Geometry":
        groups = tuple(_groups(problem))
        count = sum(group.points.size for group in groups)
        element, xyz, weight = np.empty(count, int), np.empty((count, 3)), np.empty(count)
        for group in groups:
            element[group.points] = group.elements[:, None]
            xyz[group.points] = group.values @ problem.mesh.xyz[group.unpack(group.packs.nodes)]
            weight[group.points] = group.unpack(group.packs.weights)
        return cls(problem.mesh, groups, element, xyz, weight)

    def at_points(self, packed: list[Floats]) -> Floats:
        """One (packs, points, ..., 16) array a group, to (points, ...) in the results' order."""
        values = np.empty((len(self.point_weight), *packed[0].shape[2:-1]), packed[0].dtype)
        for group, part in zip(self.groups, packed, strict=True):
            values[group.points] = group.unpack(part)
        return values

    def node_graph(self) -> sparse.csr_array:
        """Which nodes share an element."""
        blocks = self.mesh.blocks
        sizes = np.repeat([block.shape.size for block in blocks], [len(b.ids) for b in blocks])
        nodes = np.concatenate([block.nodes.ravel() for block in blocks], dtype=np.int32)
        starts = np.r_[0, np.cumsum(sizes)].astype(np.int32)
        shape = len(sizes), len(self.mesh.xyz)
        members = sparse.csr_array((np.ones(len(nodes), bool), nodes, starts), shape)
        return sparse.csr_array((sparse.csr_array(members.T) @ members).tocsc().T)

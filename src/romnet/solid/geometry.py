"""Elements in packs of 16, with their integration points, ready for the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import WIDTH, aligned, aligned_copy
from romnet.compute.tags import tag
from romnet.errors import InputError
from romnet.fem.formulation import Formulation, formulation
from romnet.fem.mesh import Block, Mesh, incidence
from romnet.materials.material import Material
from romnet.materials.point import OWN_STATE, response_slots
from romnet.materials.table import tabulate
from romnet.solid.element_kernels import Packs
from romnet.solid.problem import Problem


@dataclass(frozen=True, eq=False)
class Group:
    """Elements of one block and material. Neighbours share a pack."""

    block: Block
    material: Material
    elements: Ints  # element indices, in the order of the packs
    points: Ints  # (elements, points) their numbers in the results
    values: Floats  # (points, nodes) shape functions
    packs: Packs
    state_size: int  # of a point

    def unpack(self, packed: NDArray[Any]) -> NDArray[Any]:
        """(packs, ..., 16) to (elements, ...)."""
        return np.moveaxis(packed, -1, 1).reshape(-1, *packed.shape[1:-1])[: len(self.elements)]

    @property
    def nodes(self) -> Ints:
        """(elements, nodes of one), without the incompatible modes."""
        return self.unpack(self.packs.nodes)[:, : self.block.shape.size]

    def temperatures(self, nodal: Floats) -> Floats:
        """(..., nodes) to (..., elements, points)."""
        shapes = self.packs.temperature_shapes
        return nodal[..., self.nodes[:, : shapes.shape[1]]] @ shapes.T

    def new_state(self) -> Floats:
        return aligned((*self.packs.weights.shape[:2], self.state_size, WIDTH))

    def new_response(self) -> Floats:
        return aligned((*self.packs.weights.shape[:2], response_slots(self.material.law), WIDTH))


def _compact_order(centres: Floats) -> Ints:
    """Morton order, in which elements that follow each other are close."""
    cells = (centres - centres.min(axis=0)) / (np.ptp(centres, axis=0).max() or 1) * 1023
    bits = (cells.astype(np.int64)[..., None] >> np.arange(10)) & 1
    return np.argsort((bits << np.arange(30).reshape(10, 3).T).sum(axis=(1, 2)), kind="stable")


def _cofactors(slopes: Floats, xyz: Floats) -> tuple[Floats, Floats]:
    """Of the Jacobian, (packs, points, 3, 3, 16), and its determinant."""
    jacobian = (slopes.reshape(-1, slopes.shape[2]) @ xyz).reshape(len(xyz), -1, 3, 3, WIDTH)
    cofactors = np.cross(jacobian[:, :, [1, 2, 0]], jacobian[:, :, [2, 0, 1]], axis=3)
    return cofactors, (jacobian[:, :, 0] * cofactors[:, :, 0]).sum(axis=2)


def _pack(
    problem: Problem, block: Block, form: Formulation, rows: Ints, material: Material, spare: int
) -> Packs:
    """`spare` is the number of the first node of the block's incompatible modes."""
    shape, (points, rule) = block.shape, form.rule
    padded = np.r_[rows, np.full(-len(rows) % WIDTH, rows[-1])].reshape(-1, WIDTH)
    internal = spare + form.modes * padded[..., None] + np.arange(form.modes)
    nodes = np.ascontiguousarray(np.dstack([block.nodes[padded], internal]).mT, np.int32)
    xyz = problem.mesh.xyz[nodes[:, : shape.size]].mT.reshape(len(nodes), shape.size, -1)
    slopes = shape.derivatives(points)
    cofactors, volume = _cofactors(slopes, xyz)
    if len(bad := np.unique(block.ids[padded[~(volume > 0).all(axis=1)]])):
        raise InputError(
            f"Element {', '.join(map(str, bad[:5]))} ({len(bad)} in all) is inverted or so "
            "distorted that its volume is not positive at an integration point. Repair the mesh."
        )
    inverse = (cofactors / volume[:, :, None, None]).reshape(len(nodes), -1, 3, 3 * WIDTH)
    gradients = aligned((len(nodes), len(points), nodes.shape[1], 3, WIDTH))
    by_node = gradients.reshape(*gradients.shape[:3], -1)
    np.matmul(slopes.mT, inverse, out=by_node[:, :, : shape.size])
    if form.modes:  # Taylor's correction: the centre's cofactors make a uniform stress do no work
        inverse = _cofactors(shape.derivatives(np.zeros((1, 3))), xyz)[0] / volume[:, :, None, None]
        by_node[:, :, shape.size :] = form.mode_slopes.mT @ inverse.reshape(
            *volume.shape[:2], 3, -1
        )
    weights = volume * rule[:, None]
    dilatation = gradients[:0]
    if (space := form.pressure_space) is not None:  # B-bar
        weighted = space.T * weights.transpose(0, 2, 1)[:, :, None]
        projector = space @ np.linalg.solve(weighted @ space, weighted) - np.eye(len(points))
        by_element = np.moveaxis(gradients, -1, 1).reshape(len(nodes), WIDTH, len(points), -1)
        added = np.moveaxis(projector @ by_element / 3, 1, -1)
        dilatation = aligned_copy(added.reshape(gradients.shape))
    weights *= (np.arange(padded.size) < len(rows)).reshape(-1, 1, WIDTH)
    shapes, table = form.temperature_shapes, tabulate(material, problem.second_order)
    initial = material.thermal_strain(shapes @ problem.heating.initial[nodes[:, : shapes.shape[1]]])
    weights, law = aligned_copy(weights), tag(type(material.law))
    return Packs(nodes, gradients, dilatation, weights, initial, shapes, table, law)


def _groups(problem: Problem) -> Iterator[Group]:
    mesh, element, point, spare = problem.mesh, 0, 0, len(problem.mesh.xyz)
    for block in mesh.blocks:
        raised = block.nodes.max(initial=0) >= len(problem.heating.initial)
        form = formulation(block, problem.mid_side_temperatures and not raised)
        reference, _ = form.rule
        owners = problem.element_material[element : element + len(block.ids)]
        for index in np.unique(owners):
            (rows,) = np.nonzero(owners == index)
            rows = rows[_compact_order(mesh.xyz[block.nodes[rows, :4]].mean(axis=1))]
            points = point + len(reference) * rows[:, None] + np.arange(len(reference))
            material = problem.materials[index]
            packs = _pack(problem, block, form, rows, material, spare)
            slots = OWN_STATE + material.law.own_state(problem.second_order)
            values = block.shape.values(reference)
            yield Group(block, material, element + rows, points, values, packs, slots)
        element, point = element + len(block.ids), point + len(block.ids) * len(reference)
        spare += form.modes * len(block.ids)


@dataclass(frozen=True, eq=False)
class Geometry:
    mesh: Mesh
    groups: tuple[Group, ...]
    size: int  # the mesh's nodes, and after them one for each incompatible mode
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
            xyz[group.points] = group.values @ problem.mesh.xyz[group.nodes]
            weight[group.points] = group.unpack(group.packs.weights)
        size = max(len(problem.mesh.xyz), *(int(g.packs.nodes.max()) + 1 for g in groups))
        return cls(problem.mesh, groups, size, element, xyz, weight)

    def at_points(self, packed: list[Floats]) -> Floats:
        """One (packs, points, ..., 16) array a group, to (points, ...) in the results' order."""
        values = np.empty((len(self.point_weight), *packed[0].shape[2:-1]), packed[0].dtype)
        for group, part in zip(self.groups, packed, strict=True):
            values[group.points] = group.unpack(part)
        return values

    def members(self) -> sparse.csr_array:
        """(elements, size): the nodes of each element, group by group."""
        return incidence([group.unpack(group.packs.nodes) for group in self.groups], self.size)

    def node_graph(self) -> sparse.csr_array:
        """Which nodes share an element."""
        members = self.members()
        return sparse.csr_array((sparse.csr_array(members.T) @ members).tocsc().T)

"""What every mesh must satisfy, whatever file it came from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Block, Mesh
from romnet.fem.shapes import Shape
from romnet.formats.node_orders import mirror_order

_BATCH = 2048  # elements at a time, to stay in the cache


class DistortionError(InputError):
    """A `mesh` that can be described but not solved, and the numbers of the `elements` at fault."""

    mesh: Mesh
    elements: Ints


def checked(mesh: Mesh, source: Path, *, mixed_handedness: bool = False) -> Mesh:
    """Return the mesh with every volume positive, or raise an InputError that names the fault.

    A block whose elements are all left-handed is renumbered to be right-handed, with its surfaces.
    `mixed_handedness` is for formats that allow both: there single elements are renumbered too,
    unless they then overlap their neighbours.
    """
    if not any(len(block.ids) for block in mesh.blocks):
        raise InputError(
            f"{source} has no solid elements. Mesh the volume with tetrahedra, hexahedra or "
            "wedges; in Gmsh, put it in a physical group too, or it is not saved."
        )
    if not (finite := np.isfinite(mesh.xyz).all(axis=1)).all():
        raise InputError(
            f"{source}: node {listed(mesh.node_ids[~finite])} has a coordinate that is not a "
            f"finite number, {mesh.xyz[~finite][0].tolist()}. Correct it."
        )
    refuse_repeats(mesh.node_ids, "node", source)
    refuse_repeats(mesh.element_ids, "element", source)

    turn, mixed, inverted, scrambled = [], False, [], []
    for block in mesh.blocks:
        right, mirrored, misplaced = _handedness(mesh.xyz, block)
        mirrored &= mixed_handedness or mirrored.all()
        inverted.append(~(right | mirrored))
        scrambled.append(misplaced)
        mixed |= bool(right.any() and mirrored.any())
        turn.append(mirrored)
    faulty, misplaced, chosen = map(np.concatenate, (inverted, scrambled, turn))
    if chosen.any():
        mesh = _turned(mesh, turn)
    if mixed:
        faulty |= _overlapping(mesh) & chosen
    if misplaced.any():
        error = DistortionError(
            f"{source}: the mid-side nodes of element {listed(mesh.element_ids[misplaced])} lie "
            "on other edges than the format puts them on. Correct their order, or export the "
            "mesh in another format."
        )
    elif faulty.any():
        error = DistortionError(
            f"{source}: element {listed(mesh.element_ids[faulty])} is inverted, flat or badly "
            "distorted (its Jacobian is not positive). Correct the order of its nodes, or mesh "
            "that region again."
        )
    else:
        return mesh
    error.mesh, error.elements = mesh, mesh.element_ids[faulty | misplaced]
    raise error


def listed(numbers: Ints) -> str:
    """The first few numbers, for a message."""
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return ", ".join(map(str, numbers[:5])) + more


def refuse_repeats(ids: Ints, what: str, source: Path) -> None:
    ordered = np.sort(ids)
    if len(twice := np.unique(ordered[1:][ordered[1:] == ordered[:-1]])):
        raise InputError(
            f"{source}: {what} number {listed(twice)} is used more than once. Renumber the mesh."
        )


def _handedness(xyz: Floats, block: Block) -> tuple[Bools, Bools, Bools]:
    """Which elements have a positive Jacobian, a negative one, and misplaced mid-side nodes."""
    shape, axes = block.shape, np.ascontiguousarray(xyz.T)
    slopes = shape.derivatives(shape.rule[0]).transpose(1, 0, 2).reshape(-1, shape.size)
    right, mirrored, misplaced = np.zeros((3, len(block.ids)), dtype=bool)
    for start in range(0, len(block.ids), _BATCH):
        batch = slice(start, start + _BATCH)
        nodes = axes.take(block.nodes[batch].T, axis=1)  # (3, nodes, elements)
        nodes -= nodes[:, :1].copy()
        if shape.quadratic:
            misplaced[batch] = _misplaced_middles(shape, nodes)
        x, y, z = (slopes @ nodes).reshape(3, 3, -1, nodes.shape[-1])
        volume = sum(x[i - 2] * (y[i - 1] * z[i] - y[i] * z[i - 1]) for i in range(3))
        flat = 1e-13 * np.abs(nodes).max(axis=(0, 1)) ** 3  # round-off
        right[batch], mirrored[batch] = (volume > flat).all(axis=0), (volume < -flat).all(axis=0)
    return right, mirrored, misplaced


def _misplaced_middles(shape: Shape, nodes: Floats) -> Bools:
    """Elements with a mid-side node far from the middle of its edge and close to another's.

    Curved edges and quarter-point elements are within the 0.3 edge lengths allowed.
    """
    first, second = nodes[:, shape.edges[:, 0]], nodes[:, shape.edges[:, 1]]
    middles, given = (first + second) / 2, nodes[:, shape.corners :]
    offset = ((given - middles) ** 2).sum(axis=0)
    edge, element = np.nonzero(offset > 0.3**2 * ((first - second) ** 2).sum(axis=0))
    nearest = ((middles[:, :, element] - given[:, None, edge, element]) ** 2).sum(axis=0).min(0)
    return np.isin(np.arange(nodes.shape[-1]), element[nearest < offset[edge, element] / 4])


def _turned(mesh: Mesh, turn: list[Bools]) -> Mesh:
    """The mesh with the elements that `turn` marks in each block mirrored, and their faces too."""
    blocks, surfaces = [], {name: faces.copy() for name, faces in mesh.surfaces.items()}
    start = 0
    for block, chosen in zip(mesh.blocks, turn, strict=True):
        order = mirror_order(block.shape)
        nodes = np.where(chosen[:, None], block.nodes[:, order], block.nodes)
        blocks.append(replace(block, nodes=nodes))
        sides = [set(face) for face in block.shape.faces]
        new_side = np.array([sides.index(set(order[face])) for face in block.shape.faces])
        for faces in surfaces.values():
            moved = np.isin(faces[:, 0], start + np.flatnonzero(chosen))
            faces[moved, 1] = new_side[faces[moved, 1]]
        start += len(chosen)
    return replace(mesh, blocks=tuple(blocks), surfaces=surfaces)


def _overlapping(mesh: Mesh) -> Bools:
    """Elements on the same side of a face as a neighbour: both run round it the same way."""
    faces = mesh.all_faces()
    keys = np.empty((len(faces), 3), dtype=np.int64)  # the lowest corner, the next, the previous
    for shape, where, nodes in mesh.face_nodes(faces):
        ring = nodes[:, : shape.corners].argmin(axis=1)[:, None] + [0, 1, -1]
        keys[where] = np.take_along_axis(nodes, ring % shape.corners, axis=1)
    order = np.lexsort(keys.T)
    same = ~np.diff(keys[order], axis=0).any(axis=1)
    same &= (keys[:, 1:] != keys[:, :1]).all(axis=1)[order[1:]]  # not collapsed
    culprits = faces[np.r_[order[1:][same], order[:-1][same]], 0]
    return np.isin(np.arange(len(mesh.element_ids)), culprits)

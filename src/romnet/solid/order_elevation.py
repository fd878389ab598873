"""Linear elements that would lock under plastic flow are solved as quadratic ones.

The new mid-side nodes follow the user's nodes and stay hidden from them. Along the skin, an edge
whose two ends are both supported, tied or loaded at their nodes stays straight in the directions
concerned, so those conditions mean what they mean on the user's mesh.
"""

from dataclasses import replace

import numpy as np

from romnet.arrays import Ints
from romnet.fem.conditions import Equations, NodalForce
from romnet.fem.mesh import Block, Mesh
from romnet.solid.problem import Problem

_WEDGE_SHARE = 0.1  # up to this share of linear wedges does not lock a mesh of hexahedra


def needs_elevation(mesh: Mesh) -> bool:
    wedges = sum(len(block.ids) for block in mesh.blocks if block.kind == "wedge6")
    orders = np.zeros((2, len(mesh.xyz)), bool)
    for block in mesh.blocks:
        orders[int(block.shape.quadratic), block.nodes] = True
    return (
        wedges > _WEDGE_SHARE * len(mesh.element_ids)
        or any(block.kind == "tet4" or block.integration == "raised" for block in mesh.blocks)
        or bool(orders.all(axis=0).any())  # mid-side nodes would hang on a linear neighbour
    )


def _edge_keys(mesh: Mesh, nodes: Ints, edges: Ints) -> Ints:
    ends = np.sort(nodes[:, edges], axis=-1).astype(np.int64)
    return ends[..., 0] * len(mesh.xyz) + ends[..., 1]


def elevated(problem: Problem) -> Problem:
    mesh, count = problem.mesh, len(problem.mesh.xyz)
    keys = [_edge_keys(mesh, block.nodes, block.shape.edges) for block in mesh.blocks]
    edges = np.unique(np.concatenate([key.ravel() for key in keys]))
    places = [np.searchsorted(edges, key) for key in keys]
    middle = np.full(len(edges), -1)
    for block, place in zip(mesh.blocks, places, strict=True):
        if block.shape.quadratic:
            middle[place] = block.nodes[:, block.shape.corners :]
    new = middle < 0
    middle[new] = count + np.arange(new.sum())
    ends = np.column_stack(np.divmod(edges, count))
    blocks = tuple(
        block
        if block.shape.quadratic
        else Block(block.shape.elevated.name, block.ids, np.hstack([block.nodes, middle[place]]))
        for block, place in zip(mesh.blocks, places, strict=True)
    )
    on_skin = np.zeros(len(edges), bool)
    for shape, _, nodes in mesh.face_nodes(mesh.skin):
        on_skin[np.searchsorted(edges, _edge_keys(mesh, nodes, shape.edges))] = True
    return replace(
        problem,
        mesh=replace(
            mesh,
            node_ids=np.r_[mesh.node_ids, mesh.node_ids[ends[new, 0]]],
            xyz=np.vstack([mesh.xyz, mesh.xyz[ends[new]].mean(axis=1)]),
            blocks=blocks,
        ),
        equations=(
            _straight(problem, ends[new & on_skin], middle[new & on_skin]),
            *problem.equations,
        ),
    )


def _straight(problem: Problem, ends: Ints, middle: Ints) -> Equations:
    held = np.zeros((len(problem.mesh.xyz), 3, 3))
    for support in problem.supports:
        np.add.at(held, support.nodes, support.directions[:, :, None] * support.directions[:, None])
    for item in (*problem.equations, *problem.loads):
        if isinstance(item, Equations | NodalForce):
            held[item.nodes] = np.eye(3)
    values, vectors = np.linalg.eigh(held[ends])
    projectors = (vectors * (values > 1e-8)[..., None, :]) @ vectors.swapaxes(-1, -2)
    values, vectors = np.linalg.eigh(projectors.mean(axis=1))
    edge, axis = np.nonzero(values > 0.85)
    return Equations(
        name="the straight edges of linear elements",
        rows=np.repeat(np.arange(len(edge)), 3),
        nodes=np.column_stack([middle[edge], ends[edge]]).ravel(),
        vectors=(vectors[edge, :, axis][:, None] * np.array([1, -0.5, -0.5])[:, None]).reshape(
            -1, 3
        ),
    )

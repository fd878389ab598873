"""What a mesh file has besides its solids: what joins, holds and loads them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from romnet.arrays import Bools, Ints
from romnet.fem.conditions import Equations
from romnet.fem.mesh import Mesh

TIE_REMEDY = "If the faces are bonded, write a [[tie]] between them in the study"
ELEMENT_REMEDY = "Mesh that piece with solids, or delete the cards if it carries no load"


@dataclass(frozen=True, eq=False)
class Joint:
    """Cards that join the solids. Without `equations` romnet refuses them, and gives `remedy`."""

    name: str
    equations: Callable[[Ints], Sequence[Equations]] | None = None  # given the supported nodes
    remedy: str = ""
    sides: Sequence[tuple[Ints, Ints]] = ()  # the nodes of the surfaces that it pairs


@dataclass(frozen=True, eq=False)
class Attachments:
    joints: list[Joint] = field(default_factory=list)
    supports: dict[str, Ints] = field(default_factory=dict)  # the nodes whose displacement is held
    masses: list[str] = field(default_factory=list)
    loads: list[str] = field(default_factory=list)


def bridging(mesh: Mesh, elements: Ints) -> Bools:
    """Which of these shells or beams join the solids, and do not just mark a face or an edge.

    `elements` holds their nodes, padded with -1. One that lies within a single solid only marks it.
    The others form connected groups, and a group joins if it touches two nodes of the solids.
    """
    rows, places = np.nonzero(elements >= 0)
    shape = len(elements), len(mesh.xyz)
    members = sparse.csr_array((np.ones(len(rows), bool), (rows, elements[rows, places])), shape)
    members, marks = members.astype(int), np.zeros(len(elements), bool)
    for block in mesh.blocks:
        owners = np.repeat(np.arange(len(block.ids)), block.shape.size)
        entries = np.ones(len(owners), bool), (block.nodes.ravel(), owners)
        shared = members @ sparse.csr_array(entries, (len(mesh.xyz), len(block.ids)))
        marks |= shared.max(axis=1).toarray().ravel() == members.sum(axis=1)
    others = members * ~marks[:, None]
    others.eliminate_zeros()
    count, groups = connected_components(sparse.block_array([[None, others], [others.T, None]]))
    touched = np.bincount(groups[len(elements) + mesh.used_nodes], minlength=count)
    return touched[groups[: len(elements)]] > 1

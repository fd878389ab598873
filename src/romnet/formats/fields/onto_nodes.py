"""From the values in a file to the nodes of the mesh."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.corners import corner_nodes, from_corners
from romnet.fem.laplace import Conduction
from romnet.fem.locate import locate
from romnet.fem.mapping.cloud_hosts import element_centres, fills_volume
from romnet.fem.mapping.cloud_transfer import from_cloud
from romnet.fem.mapping.mesh_transfer import from_mesh
from romnet.fem.mapping.walls import Walls
from romnet.fem.mesh import Mesh
from romnet.fem.thermal_ties import Joints, find_joints
from romnet.formats.fields.placement import refuse_misplaced, uncovered
from romnet.formats.fields.source import Source
from romnet.formats.mesh_checks import listed
from romnet.formats.meshes.cells import first_copy

_KEPT = 32  # mappings kept in memory, each for another set of points
_JUMP = 1.0  # degrees: two values at one point that differ by more belong to two bodies in contact


@dataclass(frozen=True, eq=False)
class Mapping:
    size: int
    known: Ints  # the nodes that the source gives
    weights: sparse.csr_array  # (known, source points)
    conduction: Conduction | None  # fills the other nodes of the solids
    spare: Ints  # nodes that neither the source nor an element has; they get the mean

    def __call__(self, values: Floats) -> Floats:
        """From (fields, source points) to (fields, nodes)."""
        given = self.weights @ values.T
        if self.conduction:
            fields = self.conduction(given)
        else:
            fields = np.empty((self.size, len(values)))
            fields[self.known] = given
        fields[self.spare] = given.mean(axis=0)
        return fields.T


class Mapper:
    """Builds each mapping once, for all sources with the same node numbers and points."""

    def __init__(self, mesh: Mesh, equations: tuple[Equations, ...]) -> None:
        self.mesh, self._equations = mesh, equations
        self._mappings: dict[bytes, Mapping | None] = {}
        self._conductions: dict[bytes, Conduction] = {}
        self._copies: dict[bytes, Ints] = {}

    def __call__(self, source: Source) -> Mapping | None:
        """None if the values are those of the nodes, in order."""
        if source.node_ids is None and source.points is None:
            if source.shape[-1] != (size := len(self.mesh.xyz)):
                turned = " Transpose the array." if size in source.shape else ""
                raise InputError(
                    f"a field has {source.shape[-1]} values, but the mesh has {size} nodes. Give "
                    f"one for each, in the mesh's order, or add node numbers or points.{turned}"
                )
            return None
        points = source.points
        places = [a.tobytes() for a in (source.node_ids, points) if a is not None]
        key = hashlib.sha256(b"".join(places)).digest()
        if key not in self._copies:
            self._copies = {key: first_copy(np.empty((0, 3)) if points is None else points)}
        copies = self._copies[key]
        two_valued = _two_valued(source, copies)
        if (key := key + two_valued.tobytes()) not in self._mappings:
            if len(self._mappings) == _KEPT:
                self._mappings.popitem()
            self._mappings[key] = self._build(source, copies, two_valued)
        return self._mappings[key]

    @cached_property
    def _joints(self) -> Joints:
        return find_joints(self.mesh, self._equations)

    @cached_property
    def _wall(self) -> Ints:
        return self.mesh.nodes_of_faces(self._joints.exposed)

    @cached_property
    def _corners(self) -> Ints:
        return corner_nodes(self.mesh)

    def _build(self, source: Source, copies: Ints, two_valued: Ints) -> Mapping | None:
        mesh, ids, points = self.mesh, source.node_ids, source.points
        every = np.arange(len(mesh.xyz))
        if points is not None and len(points) == len(every) and self._at_nodes(points, every):
            return None
        if ids is not None:
            _, known, rows = np.intersect1d(mesh.node_ids, ids, return_indices=True)
            if points is None or (
                2 * len(rows) > len(self._corners) and self._at_nodes(points[rows], known)
            ):
                self._check_numbers(ids, known, allow_unknown=points is not None)
                return self._mapping(known, sparse.eye_array(len(ids), format="csr")[rows])
        assert points is not None
        return self._by_position(points, source.solids(), copies, two_valued)

    def _at_nodes(self, points: Floats, nodes: Ints) -> bool:
        """Whether the points are at these nodes. Tied nodes are skipped: a tie may move them."""
        firsts = (one.nodes[np.unique(one.rows, return_index=True)[1]] for one in self._equations)
        fixed = ~np.isin(nodes, np.concatenate([nodes[:0], *firsts]))
        fixed |= not fixed.any()
        return _coincide(points[fixed], self.mesh.xyz[nodes[fixed]])

    def _check_numbers(self, ids: Ints, known: Ints, allow_unknown: bool) -> None:
        mesh = self.mesh
        numbers, counts = np.unique(ids, return_counts=True)
        if (counts > 1).any():
            raise InputError(
                f"{_nodes_are(numbers[counts > 1])} repeated. Give each node one value."
            )
        if not allow_unknown and len(unknown := np.setdiff1d(ids, mesh.node_ids)):
            raise InputError(
                f"{_nodes_are(unknown)} not in the mesh. Use the mesh's own node numbers, or add "
                "x, y and z to map values from another mesh."
            )
        given = np.intersect1d(known, mesh.used_nodes)
        if len(given) == len(mesh.used_nodes):
            return
        # A file may give all nodes, those of the walls or of the skin, or only their corner nodes.
        complete = [mesh.used_nodes, self._wall, mesh.nodes_of_faces(mesh.skin)]
        complete += [np.intersect1d(nodes, self._corners) for nodes in complete]
        fitting = [nodes for nodes in complete if np.isin(given, nodes).all()]
        if len(missing := np.setdiff1d(min(fitting, key=len), given)):
            raise InputError(
                f"{_nodes_are(mesh.node_ids[missing])} missing. Give a value at every node of the "
                "solids, or at every node of their walls."
            )

    def _by_position(
        self, points: Floats, solids: Mesh | None, copies: Ints, two_valued: Ints
    ) -> Mapping:
        mesh, nodes = self.mesh, self.mesh.used_nodes
        refuse_misplaced(points, mesh.xyz[nodes])
        if solids and self._overlaps(solids):
            weights, strays = from_mesh(solids, Walls.of(mesh, mesh.skin), nodes)
        else:
            # A cloud of points. Of a mesh of the fluid around the part, only the skin is used.
            given = solids.nodes_of_faces(solids.skin) if solids else np.arange(len(points))
            distinct, rows, counts = np.unique(
                copies[given], return_inverse=True, return_counts=True
            )
            tree = scipy.spatial.KDTree(points[distinct])
            walls = Walls.of(mesh, self._joints.exposed)
            if solid := not solids and fills_volume(walls, tree):
                walls = Walls.of(mesh, mesh.skin)
            else:
                nodes = self._wall
            agreed = np.where(np.isin(distinct, two_valued), -1.0, counts > 1)
            weights, strays = from_cloud(walls, tree, nodes, solid, agreed)
            shape = len(distinct), len(points)
            weights @= sparse.csr_array((1 / counts[rows], (rows, given)), shape=shape)
        # `strays` is the distance from the source, with 1 as the limit. If under 1 % of the corner
        # nodes exceed it, as at sharp edges, the limit is doubled.
        needed = np.isin(nodes, self._corners)
        reached = strays <= (2 if (strays[needed] > 1).mean() < 0.01 else 1)
        if len(missed := nodes[needed & ~reached]):
            gaps = scipy.spatial.KDTree(points).query(mesh.xyz[missed])[0]
            cause = (
                f"{len(missed)} nodes are out of its reach, such as node "
                f"{mesh.node_ids[missed[gaps.argmax()]]}, {gaps.max():.3g} from any point"
            )
            if not solids:
                cause += " (points outside the part do not count, since they may be gas)"
            raise uncovered(cause, points, mesh.xyz[mesh.used_nodes])
        if not needed.all() and self._same(points[np.unique(weights.indices)], nodes[needed]):
            reached = needed  # the source has only the corner nodes of this mesh
        return self._mapping(nodes[reached], weights[np.flatnonzero(reached)])

    def _overlaps(self, solids: Mesh) -> bool:
        """Whether the source has elements where the part has, and is not just the fluid's mesh."""
        centres = element_centres(self.mesh)
        sample = centres[:: len(centres) // 500 + 1]
        return bool((locate(solids, sample).elements >= 0).mean() > 0.5)

    def _same(self, points: Floats, nodes: Ints) -> bool:
        """Whether each point is at one of the nodes, and each node at a point."""
        xyz = self.mesh.xyz[nodes]
        return all(
            _coincide(a[scipy.spatial.KDTree(a).query(b)[1]], b)
            for a, b in ((points, xyz), (xyz, points))
        )

    def _mapping(self, known: Ints, weights: sparse.csr_array) -> Mapping:
        mesh, conduction = self.mesh, None
        # A mid-side node with no value takes the mean of its edge's ends. If only the walls are
        # given, that holds only on the walls: steady heat conduction fills the inside.
        given = mesh.used_nodes if np.isin(self._corners, known).all() else self._wall
        middles = np.setdiff1d(given, known)
        means = from_corners(mesh)[middles][:, known]
        (whole,) = np.nonzero(means.sum(axis=1) == 1)
        known = np.r_[known, middles[whole]]
        weights = sparse.vstack([weights, means[whole] @ weights], format="csr")
        if not np.isin(mesh.used_nodes, known).all():
            if (key := known.tobytes()) not in self._conductions:
                self._conductions = {key: Conduction(mesh, known, self._joints.jumps)}
            conduction = self._conductions[key]
        spare = np.setdiff1d(np.arange(len(mesh.xyz)), np.r_[known, mesh.used_nodes])
        return Mapping(len(mesh.xyz), known, weights, conduction, spare)


def _coincide(points: Floats, nodes: Floats) -> bool:
    """Whether they agree, to the six digits that text files often have."""
    return bool(np.abs(points - nodes).max() <= 1e-5 * np.abs(nodes).max())


def _two_valued(source: Source, copies: Ints) -> Ints:
    """The points that the source repeats with different values, in its first or its last field."""
    (repeats,) = np.nonzero(copies != np.arange(len(copies)))
    if not len(repeats) or not source.shape[0]:
        return repeats
    values = np.asarray(source.read(np.unique([0, source.shape[0] - 1])), float)
    values = values.reshape(-1, len(copies))
    differs = np.abs(values[:, repeats] - values[:, copies[repeats]]) > _JUMP
    return np.unique(copies[repeats[differs.any(axis=0)]])


def _nodes_are(numbers: Ints) -> str:
    return f"nodes {listed(numbers)} are" if len(numbers) > 1 else f"node {listed(numbers)} is"

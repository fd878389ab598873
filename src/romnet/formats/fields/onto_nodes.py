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
from romnet.formats.meshes.cells import first_copy

_KEPT = 32  # mappings, for as many different sets of points
_DISPUTE = 1.0  # degrees between two values at one point, above which they are two bodies'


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
        self._mesh, self._equations = mesh, equations
        self._mappings: dict[bytes, Mapping | None] = {}
        self._conductions: dict[bytes, Conduction] = {}
        self._copies: dict[bytes, Ints] = {}

    def __call__(self, source: Source) -> Mapping | None:
        """None if the values are those of the nodes, in order."""
        if source.node_ids is None and source.points is None:
            if source.shape[-1] != (size := len(self._mesh.xyz)):
                turned = " Transpose the array." if size in source.shape else ""
                raise InputError(
                    f"a field has {source.shape[-1]} values, but the mesh has {size} nodes. Give "
                    f"one for each, in the mesh's order, or add node numbers or points.{turned}"
                )
            return None
        if (points := source.points) is not None and not np.isfinite(points).all():
            raise InputError("a point has a coordinate that is not a number. Correct or remove it.")
        places = [a.tobytes() for a in (source.node_ids, points) if a is not None]
        key = hashlib.sha256(b"".join(places)).digest()
        if key not in self._copies:
            self._copies = {key: first_copy(np.empty((0, 3)) if points is None else points)}
        copies = self._copies[key]
        disputed = _disputed(source, copies)
        if (key := key + disputed.tobytes()) not in self._mappings:
            if len(self._mappings) == _KEPT:
                self._mappings.popitem()
            self._mappings[key] = self._build(source, copies, disputed)
        return self._mappings[key]

    @cached_property
    def _joints(self) -> Joints:
        return find_joints(self._mesh, self._equations)

    @cached_property
    def _wall(self) -> Ints:
        return self._mesh.nodes_of_faces(self._joints.exposed)

    @cached_property
    def _corners(self) -> Ints:
        return corner_nodes(self._mesh)

    def _build(self, source: Source, copies: Ints, disputed: Ints) -> Mapping | None:
        mesh, ids, points = self._mesh, source.node_ids, source.points
        every = np.arange(len(mesh.xyz))
        if points is not None and len(points) == len(every) and self._at_nodes(points, every):
            return None
        if ids is not None:
            _, known, rows = np.intersect1d(mesh.node_ids, ids, return_indices=True)
            if points is None or (
                2 * len(rows) > len(self._corners) and self._at_nodes(points[rows], known)
            ):
                self._check_numbers(ids, known, strangers=points is not None)
                return self._mapping(known, sparse.eye_array(len(ids), format="csr")[rows])
        assert points is not None
        return self._by_position(points, source.solids(), copies, disputed)

    def _at_nodes(self, points: Floats, nodes: Ints) -> bool:
        """A tie may have moved its dependent nodes from where other programs have them."""
        firsts = (one.nodes[np.unique(one.rows, return_index=True)[1]] for one in self._equations)
        fixed = ~np.isin(nodes, np.concatenate([nodes[:0], *firsts]))
        fixed |= not fixed.any()
        return self._at(points[fixed], self._mesh.xyz[nodes[fixed]])

    def _at(self, points: Floats, nodes: Floats) -> bool:
        """Whether they agree, to the six digits that text files often have."""
        return bool(np.abs(points - nodes).max() <= 1e-5 * np.abs(nodes).max())

    def _check_numbers(self, ids: Ints, known: Ints, strangers: bool) -> None:
        mesh = self._mesh
        numbers, counts = np.unique(ids, return_counts=True)
        if (counts > 1).any():
            raise InputError(f"{_some(numbers[counts > 1])} repeated. Give each node one value.")
        if not strangers and len(unknown := np.setdiff1d(ids, mesh.node_ids)):
            raise InputError(
                f"{_some(unknown)} not in the mesh. Use the mesh's own node numbers, or add "
                "x, y and z to map values from another mesh."
            )
        given = np.intersect1d(known, mesh.used_nodes)
        if len(given) == len(mesh.used_nodes):
            return
        wholes = [mesh.used_nodes, self._wall, mesh.nodes_of_faces(mesh.skin)]
        wholes += [np.intersect1d(nodes, self._corners) for nodes in wholes]
        fitting = [nodes for nodes in wholes if np.isin(given, nodes).all()]
        if len(missing := np.setdiff1d(min(fitting, key=len), given)):
            raise InputError(
                f"{_some(mesh.node_ids[missing])} missing. Give a value at every node of the "
                "solids, or at every node of their walls."
            )

    def _by_position(
        self, points: Floats, solids: Mesh | None, copies: Ints, disputed: Ints
    ) -> Mapping:
        mesh, nodes = self._mesh, self._mesh.used_nodes
        refuse_misplaced(points, mesh.xyz[nodes])
        if solids and self._overlaps(solids):
            weights, strays = from_mesh(solids, Walls.of(mesh, mesh.skin), nodes)
        else:
            # The mesh of the fluid around a part gives its walls, as a cloud on the walls does.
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
            agreed = np.where(np.isin(distinct, disputed), -1.0, counts > 1)
            weights, strays = from_cloud(walls, tree, nodes, solid, agreed)
            shape = len(distinct), len(points)
            weights @= sparse.csr_array((1 / counts[rows], (rows, given)), shape=shape)
        # A few sharp corners may stick out of a source that otherwise fits.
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
            reached = needed  # a linear mesh of the same part, which knows nothing between corners
        return self._mapping(nodes[reached], weights[np.flatnonzero(reached)])

    def _overlaps(self, solids: Mesh) -> bool:
        """Whether the source has elements where the part has, and is not just the fluid's mesh."""
        centres = element_centres(self._mesh)
        return bool(
            (locate(solids, centres[:: len(centres) // 500 + 1]).elements >= 0).mean() > 0.5
        )

    def _same(self, points: Floats, nodes: Ints) -> bool:
        """Whether each point is at one of the nodes, and each node at a point."""
        xyz = self._mesh.xyz[nodes]
        return all(
            self._at(a[scipy.spatial.KDTree(a).query(b)[1]], b)
            for a, b in ((points, xyz), (xyz, points))
        )

    def _mapping(self, known: Ints, weights: sparse.csr_array) -> Mapping:
        mesh, conduction = self._mesh, None
        # A mid-side node with no value lies between its ends, unless heat flows in to set it.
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


def _disputed(source: Source, copies: Ints) -> Ints:
    """The points that the source repeats with different values, in its first or its last field."""
    (repeats,) = np.nonzero(copies != np.arange(len(copies)))
    if not len(repeats) or not source.shape[0]:
        return repeats
    values = np.asarray(source.read(np.unique([0, source.shape[0] - 1])), float)
    values = values.reshape(-1, len(copies))
    differs = np.abs(values[:, repeats] - values[:, copies[repeats]]) > _DISPUTE
    return np.unique(copies[repeats[differs.any(axis=0)]])


def _some(numbers: Ints) -> str:
    more = f" and {len(numbers) - 5} more" if len(numbers) > 5 else ""
    listed = ", ".join(map(str, numbers[:5]))
    return f"nodes {listed}{more} are" if len(numbers) > 1 else f"node {listed} is"

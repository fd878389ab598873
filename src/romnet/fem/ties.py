"""Tied surfaces and cyclic symmetry, as equations between displacements.

These are node-to-surface ties: a dependent (slave) node follows the nearest place on the other
side. They pass the patch test where the dependent mesh matches or subdivides the other one.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.locate import interpolation, nearest_on_faces, to_nearest_node
from romnet.fem.mesh import Mesh
from romnet.fem.rims import gaps_and_overhangs

# Gaps, over the size of the face. Up to the first a node is tied; up to the second, the user says.
_TOUCHING, _DOUBTFUL = 0.1, 0.3
# A node stays free if it lies beyond the other side's rim by more than this share of its spacing.
_OVERHANG = 1 / 3
_ROUNDING = 1e-8  # of the size of the part: a smaller gap is none


def tie(
    mesh: Mesh,
    name: str,
    nodes: Ints,
    faces: Ints,
    tolerance: float | None = None,
    *,
    overhang: float | None = None,
    warn: bool = False,
) -> Equations:
    """Tie those of `nodes` that lie over `faces` and within `tolerance`; the others stay free.

    The default is a tenth of the face's size. It refuses nodes that hover just beyond that,
    where only the user knows whether the gap is meant; `warn` reports them for a given tolerance.
    A node may lie beyond the rim of `faces` by `overhang`: by default, as far as two meshes of
    one curved outline differ.
    """
    if not len(faces) or not len(nodes):
        raise InputError(f"{name}: one side of the tie is empty. Check its sets.")
    nodes = np.setdiff1d(nodes, mesh.nodes_of_faces(faces))
    if not len(nodes):
        return _following(name, nodes, sparse.csr_array((0, len(mesh.xyz))), np.eye(3))
    points = mesh.xyz[nodes]
    reach = _DOUBTFUL * _largest_face(mesh, faces) + (tolerance or 0)
    places = nearest_on_faces(mesh, faces, points, reach)
    gaps, beyond = gaps_and_overhangs(mesh, faces, points, places)
    limits = _TOUCHING * places.sizes if tolerance is None else tolerance + 1e-9 * places.sizes
    spacings = scipy.spatial.KDTree(points).query(points, k=2)[0][:, 1]
    usual = np.minimum(_TOUCHING * places.sizes, _OVERHANG * spacings)
    weights = interpolation(mesh, places)
    # A node must not belong to the very element that it would follow.
    apart = interpolation(mesh, places, points)[:, nodes].diagonal() == 0
    over = apart & (beyond <= (usual if overhang is None else overhang))
    caught = over & (gaps <= limits)
    if not caught.any():
        if not over.any():
            raise InputError(
                f"{name}: the tie catches no node; none lies over the other side. Check both sides."
            )
        nearest = to_nearest_node(mesh, faces, points[over])
        raise InputError(
            f"{name}: the tie catches no node; the nearest is "
            f"{min(nearest.min(), gaps[over].min()):.3g} from the other side. "
            "Check both sides, or give a larger tolerance."
        )
    if len(close := np.flatnonzero(over & ~caught & (gaps < _DOUBTFUL * places.sizes))):
        worst = close[gaps[close].argmax()]
        doubt = (
            f"{name}: {len(close)} nodes face the other side across a gap, of up to "
            f"{gaps[worst]:.3g} at node {mesh.node_ids[nodes[worst]]}."
        )
        if tolerance is None:
            raise InputError(
                f"{doubt} Give a tolerance: larger than that to tie them, smaller to leave them "
                "free."
            )
        if warn:
            advice = f"They stay free, since the default tolerance is {tolerance:.3g}."
            warnings.warn(f"{doubt} {advice} Give a larger one to tie them.", stacklevel=1)
    return _following(name, nodes[caught], weights[np.flatnonzero(caught)], np.eye(3))


def without_gaps(mesh: Mesh, joints: Sequence[Equations]) -> Mesh:
    """With the nodes of ties moved onto the places that they follow.

    A tie across a gap cannot both pass a uniform stress and let the part expand freely.
    """
    xyz = mesh.xyz.copy()
    for joint in joints:  # each row, applied to the coordinates, gives a component of a gap
        gaps = np.bincount(joint.rows, np.vecdot(joint.vectors, xyz[joint.nodes])).reshape(-1, 3)
        nodes = joint.nodes[np.searchsorted(joint.rows, 3 * np.arange(len(gaps)))]
        xyz[nodes] -= gaps * (abs(gaps) > _ROUNDING * np.ptp(xyz, axis=0).max())
    return replace(mesh, xyz=xyz)


def cyclic(
    mesh: Mesh,
    name: str,
    nodes: Ints,
    other: Ints,
    point: Floats,
    axis: Floats,
    sectors: int | None = None,
) -> Equations:
    """Make the cut `nodes` move as the cut `other` does, turned about the axis.

    Without `sectors`, the angle is measured. Nodes on the axis can only move along it.
    """
    if not np.any(axis) or (sectors is not None and sectors < 2):
        raise InputError(f"{name}: give an axis of non-zero length, and 2 sectors or more.")
    axis = np.asarray(axis) / np.linalg.norm(axis)
    across = np.linalg.svd(axis[None])[2][1]
    frame = np.array([across, np.cross(axis, across), axis])
    x, y, z = frame @ (mesh.xyz - point).T
    polar, meridian = x + 1j * y, np.c_[np.hypot(x, y), z]
    both = np.union1d(nodes, other)
    central = both[meridian[both, 0] <= 1e-6 * meridian[both, 0].max(initial=0)]
    nodes, other = np.setdiff1d(nodes, central), np.setdiff1d(other, central)
    if not len(nodes) or not len(other):
        raise InputError(f"{name}: one of the two cuts has no node off the axis. Check its set.")
    if len(shared := np.intersect1d(nodes, other)):
        raise InputError(
            f"{name}: node {mesh.node_ids[shared[0]]} is on both cuts but not on the axis. "
            "Check the two sets and the axis."
        )

    twins = other[scipy.spatial.KDTree(meridian[other]).query(meridian[nodes])[1]]
    turns = polar[nodes] / polar[twins]
    middle = np.angle((turns / np.abs(turns)).sum())
    measured = float(middle + np.median(np.angle(turns * np.exp(-1j * middle))))
    if sectors is None:
        count = round(2 * np.pi / max(abs(measured), 1e-9))
        counts = [n for n in (count, count - 1, count + 1) if n >= 2]
        angles = [*(np.copysign(2 * np.pi / n, measured) for n in counts), measured]
    else:
        angles = [np.copysign(2 * np.pi / sectors, measured)]
    rotations = scipy.spatial.transform.Rotation.from_rotvec(np.outer(angles, axis)).as_matrix()
    fits = [
        _fit(mesh, np.union1d(other, central), (mesh.xyz[nodes] - point) @ rotation + point)
        for rotation in rotations
    ]
    best = int(np.argmin([max(gaps.mean(), 1e-4) for _, gaps in fits]))
    weights, gaps = fits[best]
    if gaps.max() > _TOUCHING:
        raise InputError(
            f"{name}: turned by {abs(np.degrees(angles[best])):.6g} degrees, "
            f"{(gaps > _TOUCHING).sum()} nodes of one cut, such as "
            f"{mesh.node_ids[nodes[gaps.argmax()]]}, miss the other cut, which is about "
            f"{abs(np.degrees(measured)):.4g} degrees away. "
            "Check the axis, the number of sectors and the two sets."
        )
    cut = _following(name, nodes, weights, rotations[best])
    return Equations(
        name,
        np.r_[cut.rows, 3 * len(nodes) + np.arange(2 * len(central))],
        np.r_[cut.nodes, np.repeat(central, 2)],
        np.r_[cut.vectors, np.tile(frame[:2], (len(central), 1))],
    )


def _fit(mesh: Mesh, cut: Ints, points: Floats) -> tuple[sparse.csr_array, Floats]:
    """Weights that interpolate on the nodes `cut` at `points`, and the gaps over the local size."""
    distances, nearest = scipy.spatial.KDTree(mesh.xyz[cut]).query(points, k=2)
    spacings = np.minimum(distances[:, 1], np.ptp(mesh.xyz, axis=0).max())
    if (distances[:, 0] < 1e-3 * spacings).all():
        matched = sparse.eye_array(len(mesh.xyz), format="csr")[cut[nearest[:, 0]]]
        return matched, distances[:, 0] / spacings
    faces = mesh.skin[np.isin(mesh.face_keys(mesh.skin), np.r_[-1, cut]).all(axis=1)]
    places = nearest_on_faces(mesh, faces, points, _TOUCHING * _largest_face(mesh, faces))
    gaps = np.ones(len(points))
    np.divide(places.distances, places.sizes, out=gaps, where=places.elements >= 0)
    return interpolation(mesh, places, points), gaps


def _largest_face(mesh: Mesh, faces: Ints) -> float:
    groups = mesh.face_nodes(faces)
    return max((np.ptp(mesh.xyz[nodes], axis=1).max() for _, _, nodes in groups), default=0.0)


def _following(name: str, nodes: Ints, weights: sparse.csr_array, rotation: Floats) -> Equations:
    """Three rows a node: u(node) = rotation . (weights @ u)."""
    terms = weights.tocoo()
    rows = (3 * np.r_[np.arange(len(nodes)), terms.row][:, None] + np.arange(3)).ravel()
    own, others = np.tile(np.eye(3), (len(nodes), 1)), np.kron(-terms.data[:, None], rotation)
    order = np.argsort(rows, kind="stable")
    members = np.repeat(np.r_[nodes, terms.col], 3)
    return Equations(name, rows[order], members[order], np.r_[own, others][order])

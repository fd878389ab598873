"""The supports, loads and constraints of a study."""

from collections.abc import Iterator

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import (
    Equations,
    Gravity,
    Load,
    NodalForce,
    Pressure,
    Rotation,
    Scaled,
    Support,
    Traction,
    cylindrical_axes,
)
from romnet.fem.mesh import Mesh
from romnet.fem.ties import cyclic, tie, without_gaps
from romnet.formats.meshes import read_attachments
from romnet.study import schema, sets
from romnet.study.history import Timeline
from romnet.study.keys import Key
from romnet.study.mesh_joints import check_load_case, file_equations

_CARTESIAN = ("ux", "uy", "uz")
_CYLINDRICAL = ("radial", "tangential", "axial")


def build_supports(
    mesh: Mesh, key: Key, keys: schema.Boundary, timeline: Timeline
) -> Iterator[Support]:
    nodes = sets.nodes(mesh, key / "set", keys.set)
    if keys.cylinder is not None:
        key.only(keys, ("set", "amplitude", "cylinder", *_CYLINDRICAL), "`cylinder`")
        names, axes = _CYLINDRICAL, _cylindrical_axes(mesh, key, keys, keys.cylinder, nodes)
    else:
        for name in keys.model_fields_set.intersection(_CYLINDRICAL):
            raise (key / name).error("needs an axis. Add cylinder = { axis = [0, 0, 1] }.")
        frame = np.eye(3) if keys.frame is None else _frame_axes(key / "frame", keys.frame)
        names, axes = _CARTESIAN, np.repeat(frame[:, None], len(nodes), axis=1)
    if not keys.model_fields_set.intersection(names):
        raise key.error(f"imposes nothing. Give at least one of {', '.join(names)}.")
    for name, directions in zip(names, axes, strict=True):
        if (value := getattr(keys, name)) is None:
            continue
        motions: tuple[Scaled, ...] = ()
        if value:
            amplitude = timeline.amplitude(key / "amplitude", keys.amplitude)
            motions = (Scaled(np.full(len(nodes), float(value)), amplitude),)
        yield Support(_label(key / name, keys.set), nodes, directions, motions)


def _frame_axes(key: Key, frame: schema.Frame) -> Floats:
    x = sets.direction(key / "x", frame.x)
    z = np.cross(x, sets.direction(key / "y", frame.y))
    if np.linalg.norm(z) < 1e-6:
        raise key.error("has x and y on one line. Give two different directions.", frame)
    z /= np.linalg.norm(z)
    return np.array([x, np.cross(z, x), z])


def _cylindrical_axes(
    mesh: Mesh, key: Key, keys: schema.Boundary, cylinder: schema.Axis, nodes: Ints
) -> Floats:
    axis = sets.direction(key / "cylinder" / "axis", cylinder.axis)
    if keys.axial is not None and keys.radial is None and keys.tangential is None:
        (key / "cylinder").only(cylinder, ("axis",), "`axial` alone, which needs only the axis")
    tolerance = 1e-8 * np.ptp(mesh.xyz, axis=0).max()
    axes, on_axis = cylindrical_axes(mesh.xyz[nodes] - cylinder.origin, axis, tolerance)
    if on_axis.any() and {keys.radial, keys.tangential} not in ({None}, {0}):
        raise (key / "set").error(
            f"has node {mesh.node_ids[nodes[on_axis.argmax()]]} on the cylinder's axis, where "
            "radial and tangential have no direction. Hold it by ux, uy and uz.",
            keys.set,
        )
    return axes


def build_load(mesh: Mesh, key: Key, keys: schema.Load, timeline: Timeline) -> Load:
    kind = key.one_of(keys, "pressure", "traction", "force", "gravity", "rotation")
    name = _label(key / kind, keys.set)
    amplitude = timeline.amplitude(key / "amplitude", keys.amplitude)
    if keys.gravity is not None:
        elements = sets.elements(mesh, key / "set", keys.set)
        return Gravity(name, elements, np.array(keys.gravity), amplitude)
    if (spin := keys.rotation) is not None:
        (key / kind).one_of(spin, "speed", "rpm")
        speed = spin.speed or (spin.rpm or 0) * np.pi / 30
        axis = sets.direction(key / kind / "axis", spin.axis)
        elements = sets.elements(mesh, key / "set", keys.set)
        return Rotation(name, elements, np.array(spin.origin), axis, speed * speed, amplitude)
    if keys.set is None:
        raise (key / "set").error(f"is missing. Say where the {kind} acts.")
    if keys.force is not None:
        nodes = sets.nodes(mesh, key / "set", keys.set)
        return NodalForce(name, nodes, np.tile(keys.force, (len(nodes), 1)), amplitude)
    faces = sets.faces(mesh, key / "set", keys.set)
    if keys.traction is not None:
        return Traction(name, faces, np.array(keys.traction), amplitude)
    return Pressure(name, faces, np.full(len(faces), keys.pressure), amplitude)


def build_equations(
    mesh: Mesh, root: Key, keys: schema.StudyFile
) -> tuple[tuple[Equations, ...], Mesh]:
    """The study's constraints, then its mesh file's; and the mesh with the gaps of ties closed."""
    found = [_equation(mesh, root / "equation" / i, one) for i, one in enumerate(keys.equation)]
    tied = []
    for index, pair in enumerate(keys.tie):
        key = root / "tie" / index
        nodes = sets.nodes(mesh, key / "set", pair.set)
        faces = sets.faces(mesh, key / "to", pair.to)
        found.append(tie(mesh, _label(key, pair.set), nodes, faces, pair.tolerance))
        if not len(found[-1].rows):
            raise key.error(
                "has no effect, since every node of `set` is a node of `to`. Name the two bodies' "
                "own sides, or remove it."
            )
        tied.append((nodes, mesh.nodes_of_faces(faces)))
    tied_mesh = without_gaps(mesh, found[len(keys.equation) :])
    for index, sector in enumerate(keys.cyclic):
        key = root / "cyclic" / index
        cuts = sets.nodes(mesh, key / "set", sector.set), sets.nodes(mesh, key / "to", sector.to)
        origin, axis = np.array(sector.origin), sets.direction(key / "axis", sector.axis)
        found.append(cyclic(mesh, _label(key, sector.set), *cuts, origin, axis, sector.sectors))
        tied.append(cuts)

    boundaries = {root / "boundary" / i / "set": one.set for i, one in enumerate(keys.boundary)}
    supported = [sets.nodes(mesh, key, where) for key, where in boundaries.items()]
    held = np.concatenate([np.empty(0, int), *supported])
    attachments = read_attachments((root / "mesh").path(keys.mesh or ""), mesh)
    found += file_equations(root / "mesh", attachments, tied, held)
    check_load_case(root / "mesh", attachments, keys, held)

    attached = np.concatenate([mesh.used_nodes, *(item.nodes for item in found)])
    for key, nodes in zip(boundaries, supported, strict=True):
        if not np.isin(nodes, attached).any():
            raise _unattached(mesh, key, nodes)
    for index, one in enumerate(keys.load):
        if one.force is not None and one.set is not None:
            key = root / "load" / index / "set"
            if len(loose := np.setdiff1d(sets.nodes(mesh, key, one.set), attached)):
                raise _unattached(mesh, key, loose)
    return tuple(found), tied_mesh


def _unattached(mesh: Mesh, key: Key, nodes: Ints) -> InputError:
    return key.error(
        f"has node {mesh.node_ids[nodes[0]]}, where it has no effect: no solid element has that "
        "node, and nothing joins it to one. Choose nodes of the solids."
    )


def _equation(mesh: Mesh, key: Key, keys: schema.Equation) -> Equations:
    """One row for each node of the first term; every other term is a single node."""
    terms = keys.terms
    members = [sets.nodes(mesh, key / "terms" / i / "set", t.set) for i, t in enumerate(terms)]
    vectors = np.array([[term.ux, term.uy, term.uz] for term in terms])
    for index, (term, nodes) in enumerate(zip(terms, members, strict=True)):
        if not vectors[index].any():
            raise (key / "terms" / index).error("has no coefficient. Give ux, uy or uz.")
        if index and len(nodes) > 1:
            raise (key / "terms" / index / "set").error(
                f"has {len(nodes)} nodes. Only the first term may have several.", term.set
            )
    grid = np.stack(np.broadcast_arrays(*members), axis=1)
    # When a set follows one of its own nodes, the row of that node reads 0 = 0.
    grid = grid[(grid != grid[:, :1]).any(axis=1) | vectors.sum(axis=0).any()]
    if not len(grid):
        raise key.error("cancels out. Name different nodes in its terms.")
    rows, vectors = np.arange(len(grid)).repeat(len(terms)), np.tile(vectors, (len(grid), 1))
    return Equations(_label(key, terms[0].set), rows, grid.ravel(), vectors)


def _label(key: Key, where: sets.Where | None) -> str:
    names = [repr(item) for item in where or () if isinstance(item, str)]
    return f"{key.file.name}: {key.name}" + (f" on {', '.join(names)}" if names else "")

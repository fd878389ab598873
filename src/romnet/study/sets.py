"""From a set's name or a place in space to nodes, faces or elements."""

from collections.abc import Iterable, Sequence

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import suggestion
from romnet.fem.mesh import Mesh
from romnet.study.keys import Key, listing
from romnet.study.schema import Place

Where = Sequence[str | Place]
RELATIVE_TOLERANCE = 1e-5  # times the part's size, which is above the rounding of six-digit files


def direction(key: Key, vector: list[float]) -> Floats:
    largest = max(map(abs, vector))
    if not largest:
        raise key.error("has no direction. Give a vector that is not zero.", vector)
    scaled = np.array(vector) / largest
    return scaled / np.linalg.norm(scaled)


def nodes(mesh: Mesh, key: Key, where: Where) -> Ints:
    """Rows of `mesh.xyz`. A surface or an element set stands for its nodes."""
    parts = []
    found: Ints
    for item in where:
        if isinstance(item, Place):
            found = np.flatnonzero(_within(mesh, key, item))
        else:
            kind, found = _named(mesh, key, item, "node_sets", "surfaces", "element_sets")
            if kind == "surfaces":
                found = mesh.nodes_of_faces(found)
            elif kind == "element_sets":
                found = mesh.nodes_of_elements(found)
        parts.append(_not_empty(mesh, key, item, found, "node"))
    together = np.concatenate(parts)
    return together[np.sort(np.unique(together, return_index=True)[1])]


def faces(mesh: Mesh, key: Key, where: Where) -> Ints:
    """(faces, 2). Nodes, elements or a place stand for the outer faces that they cover."""
    parts = []
    found: Ints
    for item in where:
        if isinstance(item, Place):
            found = _covered(mesh, _within(mesh, key, item))
        else:
            kind, found = _named(mesh, key, item, "surfaces", "node_sets", "element_sets")
            if kind == "node_sets":
                found = _covered(mesh, np.bincount(found, minlength=len(mesh.xyz)) > 0)
            elif kind == "element_sets":
                found = mesh.skin[np.isin(mesh.skin[:, 0], found)]
        parts.append(_not_empty(mesh, key, item, found, "whole face on the surface"))
    return np.unique(np.concatenate(parts), axis=0)


def elements(mesh: Mesh, key: Key, where: Where | None) -> Ints:
    """Element indices; all if `where` is None. A box holds the elements whose centre it holds."""
    if where is None:
        return np.arange(len(mesh.element_ids))
    parts = []
    found: Ints
    for item in where:
        if isinstance(item, Place):
            key.only(item, ("box", "tolerance"), "a set of elements, which is a name or a box")
            corners = [block.nodes[:, : block.shape.corners] for block in mesh.blocks]
            centres = np.concatenate([mesh.xyz[rows].mean(axis=1) for rows in corners])
            found = np.flatnonzero(_inside(mesh, key, item, centres))
        else:
            kind, found = _named(mesh, key, item, "element_sets", "node_sets")
            if kind == "node_sets":
                whole = [np.isin(block.nodes, found).all(axis=1) for block in mesh.blocks]
                found = np.flatnonzero(np.concatenate(whole))
        parts.append(_not_empty(mesh, key, item, found, "element"))
    return np.unique(np.concatenate(parts))


def _named(mesh: Mesh, key: Key, name: str, *kinds: str) -> tuple[str, Ints]:
    """The set of this name, from the first of `kinds` with one; exact letter case is preferred."""
    sets: dict[str, dict[str, Ints]] = {kind: getattr(mesh, kind) for kind in kinds}
    for kind in kinds:
        if name in sets[kind]:
            return kind, sets[kind][name]
    for kind in kinds:
        alike = [other for other in sets[kind] if other.casefold() == name.casefold()]
        if len(alike) == 1:
            return kind, sets[kind][alike[0]]
    known = " ".join(f"{k.replace('_', ' ').capitalize()}: {listing(sets[k])}." for k in kinds)
    if name in mesh.surfaces:
        raise key.error(f"is a surface, and elements are needed. {known}", name)
    near = suggestion(name, (other for kind in kinds for other in sets[kind]))
    raise key.error(f"is not a set of the mesh.{near} {known}", name)


def _not_empty(mesh: Mesh, key: Key, item: str | Place, found: Ints, what: str) -> Ints:
    if len(found):
        return found
    if isinstance(item, str):
        raise key.error(f"holds no {what}. Choose another set.", item)
    xyz = mesh.xyz[mesh.used_nodes]
    hint = f"The mesh spans {point_text(xyz.min(axis=0))} to {point_text(xyz.max(axis=0))}"
    if item.point is not None and item.normal is None:
        nearest = xyz[np.linalg.norm(xyz - item.point, axis=1).argmin()]
        hint = f"The nearest is at {point_text(nearest)}"
    raise key.error(f"holds no {what}. {hint}. Move it, or give it a wider tolerance.", item)


def point_text(xyz: Iterable[float], digits: int = 7) -> str:
    return f"[{', '.join(f'{value:.{digits}g}' for value in xyz)}]"


def _covered(mesh: Mesh, chosen: Bools) -> Ints:
    whole = np.zeros(len(mesh.skin), dtype=bool)
    for shape, where, rows in mesh.face_nodes(mesh.skin):
        whole[where] = chosen[rows[:, : shape.corners]].all(axis=1)
    return mesh.skin[whole]


def _within(mesh: Mesh, key: Key, place: Place) -> Bools:
    """For each node, whether it lies in `place`. One that no solid uses needs its number."""
    chosen = np.zeros(len(mesh.xyz), dtype=bool)
    if place.nodes is None:
        chosen[mesh.used_nodes] = True
    else:
        if missing := set(place.nodes) - set(mesh.node_ids.tolist()):
            raise key.error(f"names node {min(missing)}, which the mesh does not have.", place)
        chosen = np.isin(mesh.node_ids, place.nodes)
    return chosen & _inside(mesh, key, place, mesh.xyz)


def _inside(mesh: Mesh, key: Key, place: Place, xyz: Floats) -> Bools:
    if not place.model_fields_set - {"tolerance"}:
        raise key.error("says nowhere. Give x, y, z, point, box or nodes.", place)
    size = np.linalg.norm(np.ptp(mesh.xyz[mesh.used_nodes], axis=0))
    gaps: list[Floats] = [np.zeros(len(xyz))]
    for axis, level in enumerate((place.x, place.y, place.z)):
        if level is not None:
            gaps.append(abs(xyz[:, axis] - level))
    if place.normal is not None:
        if place.point is None:
            raise key.error("has a normal alone. Add a point of the plane.", place)
        gaps.append(abs((xyz - place.point) @ direction(key / "normal", place.normal)))
    elif place.point is not None:
        gaps.append(np.linalg.norm(xyz - place.point, axis=1))
    if place.box is not None:
        low, high = np.sort(place.box, axis=0)
        gaps.append(np.maximum(low - xyz, xyz - high).max(axis=1))
    return np.max(gaps, axis=0) <= (place.tolerance or RELATIVE_TOLERANCE * size)

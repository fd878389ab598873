"""*TIE and *CYCLIC SYMMETRY MODEL, with each program's default position tolerance."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.mesh import Mesh
from romnet.fem.ties import cyclic, tie, without_gaps
from romnet.formats.deck.cards import Card, Place
from romnet.formats.deck.mesh.assembly import two_points, unit
from romnet.formats.deck.mesh.deck_mesh import Model

_QUADRATIC_SHARE = 0.55  # CalculiX's triangles on a quadratic face, over those on a linear one


def read_ties(model: Model) -> Iterator[Equations]:
    for card, place, dependent, other in _pairs(model):
        read = _cyclic if "CYCLICSYMMETRY" in card.options else _glued
        yield read(model, card, place, dependent, other)


def close_gaps(model: Model) -> None:
    """Move the tied nodes onto the other side, as both programs do unless ADJUST=NO."""
    with suppress(InputError):  # `read_ties` reports it, unless a study replaces that tie
        for card, place, dependent, other in _pairs(model):
            if "CYCLICSYMMETRY" not in card.options and card.choice("ADJUST") != "NO":
                nodes, faces = model.surface_nodes(dependent, place), model.faces(other, place)
                tolerance, overhang = _reach(model, card, dependent, faces)
                joint = tie(model.mesh, card.label, nodes, faces, tolerance, overhang=overhang)
                model.mesh.xyz[:] = without_gaps(model.mesh, [joint]).xyz


def _pairs(model: Model) -> Iterator[tuple[Card, Place, str, str]]:
    for scope, card in model.each("TIE"):
        rows = list(card.rows())
        if not rows or any(len(fields) != 2 for _, fields in rows):
            raise card.place.error("*TIE takes lines of the dependent surface, then the other.")
        for place, (dependent, other) in rows:
            yield card, place, scope.qualified(dependent), scope.qualified(other)


def _glued(model: Model, card: Card, place: Place, dependent: str, other: str) -> Equations:
    nodes, faces = model.surface_nodes(dependent, place), model.faces(other, place)
    tolerance, overhang = _reach(model, card, dependent, faces)
    warn = not _stated_tolerance(card)
    return tie(
        model.mesh,
        card.label,
        nodes,
        faces,
        tolerance,
        overhang=overhang,
        warn=warn,
    )


def _reach(model: Model, card: Card, dependent: str, faces: Ints) -> tuple[float, float | None]:
    """How far a node may lie off the other side, and beyond its rim."""
    if model.for_abaqus:
        by_nodes = card.choice("TYPE") == "NODETOSURFACE" or model.lists_nodes(dependent)
        default, overhang = (0.05 if by_nodes else 0.1) * _diagonal(model.mesh, faces), None
    else:
        default = overhang = 0.025 * _triangle_radius(model.mesh, faces)
    return _stated_tolerance(card) or default, overhang


def _stated_tolerance(card: Card) -> float | None:
    given = card.place.number(card.options.get("POSITIONTOLERANCE", ""))
    return given if given >= 1e-10 else None  # CalculiX's own limit


def _cyclic(model: Model, card: Card, place: Place, dependent: str, other: str) -> Equations:
    nodes, others = model.surface_nodes(dependent, place), model.surface_nodes(other, place)
    for _, sector in model.each("CYCLICSYMMETRYMODEL"):
        if sector.choice("TIE") in ("", card.choice("NAME")):
            a, b = two_points(sector)
            count = sector.place.whole(sector.required("N"))
            return cyclic(model.mesh, card.label, nodes, others, a, unit(b - a, place), count)
    raise card.place.error("this tie has no *CYCLIC SYMMETRY MODEL to give its axis. Add one.")


def _diagonal(mesh: Mesh, faces: Ints) -> float:
    """The mean of the longest distance between the corners of a face."""
    total = 0.0
    for shape, _, nodes in mesh.face_nodes(faces):
        corners = mesh.xyz[nodes[:, : shape.corners]]
        total += np.linalg.norm(corners[:, None] - corners[:, :, None], axis=3).max((1, 2)).sum()
    return total / len(faces)


def _triangle_radius(mesh: Mesh, faces: Ints) -> float:
    """The mean distance from centre to side, in the triangles that CalculiX cuts faces into."""
    total = 0.0
    for shape, _, nodes in mesh.face_nodes(faces):
        sides = mesh.xyz[nodes[:, [1, 2, 0]]] - mesh.xyz[nodes[:, :3]]
        twice_area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
        radii = twice_area / np.linalg.norm(sides, axis=2).sum(axis=1)
        total += radii.sum() * (_QUADRATIC_SHARE if shape.quadratic else 1)
    return total / len(faces)

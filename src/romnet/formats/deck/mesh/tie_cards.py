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
from romnet.formats.deck.mesh.assembly import Scope, two_points, unit
from romnet.formats.deck.mesh.deck_mesh import ModelData

_QUADRATIC_RATIO = 0.55  # the size of CalculiX's triangles on a quadratic face; 1 on a linear one


def read_tie(model: ModelData, scope: Scope, card: Card, warn: bool = True) -> Iterator[Equations]:
    """The equations of each pair of surfaces."""
    rows = list(card.rows())
    if not rows or any(len(fields) != 2 for _, fields in rows):
        raise card.place.error("*TIE takes lines of the dependent surface, then the other.")
    for place, fields in rows:
        dependent, other = map(scope.qualified, fields)
        nodes = model.surface_nodes(dependent, place)
        if "CYCLICSYMMETRY" in card.options:
            yield _cyclic(model, card, place, nodes, model.surface_nodes(other, place))
            continue
        faces = model.faces(other, place)
        # How far a node may lie off the other surface, and beyond its edge.
        if model.for_abaqus:
            by_nodes = card.choice("TYPE") == "NODETOSURFACE" or model.lists_nodes(dependent)
            tolerance, overhang = (0.05 if by_nodes else 0.1) * _diagonal(model.mesh, faces), None
        else:
            tolerance = overhang = 0.025 * _triangle_radius(model.mesh, faces)
        if (stated := card.number("POSITIONTOLERANCE")) >= 1e-10:  # CalculiX's own limit
            tolerance, warn = stated, False
        yield tie(model.mesh, card.label, nodes, faces, tolerance, overhang=overhang, warn=warn)


def close_gaps(model: ModelData) -> None:
    """Move the tied nodes onto the other side, as both programs do unless ADJUST=NO."""
    with suppress(InputError):  # a faulty tie is reported when its equations are needed
        for scope, card in model.each("TIE"):
            if "CYCLICSYMMETRY" not in card.options and card.choice("ADJUST") != "NO":
                for joint in read_tie(model, scope, card, warn=False):
                    model.mesh.xyz[:] = without_gaps(model.mesh, [joint]).xyz


def _cyclic(model: ModelData, card: Card, place: Place, nodes: Ints, others: Ints) -> Equations:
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
        total += radii.sum() * (_QUADRATIC_RATIO if shape.quadratic else 1)
    return total / len(faces)

"""Reference elements: shape functions, faces and quadrature.

Nodes, faces and integration points are numbered as in Abaqus and CalculiX, from 0. The nodes of a
face run so that its right-hand normal points into the solid.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from romnet.arrays import Floats, Ints

Rule = tuple[Floats, Floats]  # points (points, dimension) and weights (points,)


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    family: str  # tri, quad, tet, hex or wedge
    reference: Floats  # (nodes, dimension): the corners, then one node an edge if quadratic
    powers: Ints  # (nodes, dimension): the monomials that the shape functions span
    corners: int
    edges: Ints  # (edges, 2) corners, in the order of the mid-side nodes
    faces: tuple[Ints, ...]  # the nodes of each face, corners first
    rule: Rule  # full integration

    @property
    def size(self) -> int:
        return len(self.reference)

    @property
    def quadratic(self) -> bool:
        return self.size > self.corners

    @property
    def centre(self) -> Floats:
        """In reference coordinates, (1, dimension)."""
        return self.reference.mean(axis=0, keepdims=True)

    @property
    def linear(self) -> "Shape":
        return SHAPES[f"{self.family}{self.corners}"]

    @property
    def elevated(self) -> "Shape":
        return SHAPES[f"{self.family}{self.corners + len(self.edges)}"]

    def face_shape(self, face: int) -> "Shape":
        return SHAPES[{3: "tri3", 6: "tri6", 4: "quad4", 8: "quad8"}[len(self.faces[face])]]

    @cached_property
    def _coefficients(self) -> Floats:
        return np.linalg.inv(_monomials(self.reference, self.powers))

    def values(self, points: Floats) -> Floats:
        """Shape functions, (points, nodes), at reference coordinates (points, dimension)."""
        return _monomials(points, self.powers) @ self._coefficients

    def derivatives(self, points: Floats) -> Floats:
        """Their derivatives in reference coordinates, (points, dimension, nodes)."""
        slopes = [
            _monomials(points, np.maximum(self.powers - axis, 0)) * (self.powers @ axis)
            for axis in np.eye(self.powers.shape[1], dtype=int)
        ]
        return np.stack(slopes, axis=1) @ self._coefficients

    def normals(self, xyz: Floats) -> Floats:
        """Of faces with the nodes `xyz`, (faces, nodes, 3): the outward unit normal at each."""
        tangents = self.derivatives(self.reference) @ xyz[:, None]
        return unit(np.cross(tangents[:, :, 1], tangents[:, :, 0]))


def unit(vectors: Floats) -> Floats:
    """Scaled to length one. Zero stays zero, as at the collapsed corner of a face."""
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-300)


def _monomials(points: Floats, powers: Ints) -> Floats:
    ladder = np.stack([np.ones_like(points), points, points**2], axis=-1)
    return np.prod([ladder[:, axis, power] for axis, power in enumerate(powers.T)], axis=0)


def gauss(count: int, dimension: int) -> Rule:
    """The Gauss rule on [-1, 1]^dimension; the first coordinate varies fastest."""
    x, w = np.polynomial.legendre.leggauss(count)
    index = np.array(list(product(range(count), repeat=dimension)))[:, ::-1]
    return x[index], w[index].prod(axis=1)


def _simplex_orbit(a: float, dimension: int, weight: float) -> Rule:
    points = np.full((dimension + 1, dimension), a)
    points[1:] += (1 - (dimension + 1) * a) * np.eye(dimension)
    return points, np.full(dimension + 1, weight)


def _extruded(triangle: Rule, count: int) -> Rule:
    z, w = gauss(count, 1)
    points = [[*point, height] for height in z[:, 0] for point in triangle[0]]
    return np.array(points), np.outer(w, triangle[1]).ravel()


def _digits(words: str) -> list[list[int]]:
    return [[int(digit) for digit in word] for word in words.split()]


def _family(
    family: str,
    corners: list[list[int]],
    edge_list: str,
    face_list: str,
    powers: tuple[str, str],
    rules: tuple[Rule, Rule],
) -> list[Shape]:
    """The linear and the quadratic shape. Each word of a string is an edge or a face, by its
    corners, or a monomial that an order adds, by its exponents: "201" is x^2 z."""
    xyz, edges, count = np.array(corners, dtype=float), np.array(_digits(edge_list)), len(corners)
    middle = {frozenset(edge): count + index for index, edge in enumerate(edges.tolist())}
    flat = _digits(face_list)
    curved = [
        face + [middle[frozenset(edge)] for edge in zip(face, face[1:] + face[:1], strict=True)]
        for face in flat
    ]
    orders = [
        (xyz, powers[0], flat, rules[0]),
        (np.vstack([xyz, xyz[edges].mean(axis=1)]), " ".join(powers), curved, rules[1]),
    ]
    return [
        Shape(
            name=f"{family}{len(nodes)}",
            family=family,
            reference=nodes,
            powers=np.array(_digits(span)),
            corners=count,
            edges=edges,
            faces=tuple(map(np.array, faces)),
            rule=rule,
        )
        for nodes, span, faces, rule in orders
    ]


_TRIANGLE = [[0, 0], [1, 0], [0, 1]]
_SQUARE = [[-1, -1], [1, -1], [1, 1], [-1, 1]]
_TRI_3 = _simplex_orbit(1 / 6, 2, 1 / 6)  # the rules, by their number of points
_INNER = _simplex_orbit(0.445948490915965, 2, 0.223381589678011 / 2)
_OUTER = _simplex_orbit(0.091576213509771, 2, 0.109951743655322 / 2)
_TRI_6 = np.vstack([_INNER[0], _OUTER[0]]), np.hstack([_INNER[1], _OUTER[1]])
_TET_1 = np.full((1, 3), 0.25), np.array([1 / 6])
_TET_4 = _simplex_orbit((5 - 5**0.5) / 20, 3, 1 / 24)

SHAPES: dict[str, Shape] = {
    shape.name: shape
    for shape in (
        *_family("tri", _TRIANGLE, "01 12 20", "", ("00 10 01", "20 11 02"), (_TRI_3, _TRI_6)),
        *_family(
            "quad",
            _SQUARE,
            "01 12 23 30",
            "",
            ("00 10 01 11", "20 02 21 12"),
            (gauss(2, 2), gauss(3, 2)),
        ),
        *_family(
            "tet",
            [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]],
            "01 12 20 03 13 23",
            "012 031 132 230",
            ("000 100 010 001", "200 020 002 110 101 011"),
            (_TET_1, _TET_4),
        ),
        *_family(
            "hex",
            [[*corner, z] for z in (-1, 1) for corner in _SQUARE],
            "01 12 23 30 45 56 67 74 04 15 26 37",
            "0123 4765 0451 1562 2673 3740",
            ("000 100 010 001 110 101 011 111", "200 020 002 210 201 120 021 102 012 211 121 112"),
            (gauss(2, 3), gauss(3, 3)),
        ),
        *_family(
            "wedge",
            [[*corner, z] for z in (-1, 1) for corner in _TRIANGLE],
            "01 12 20 34 45 53 03 14 25",
            "012 354 0341 1452 2530",
            ("000 100 010 001 101 011", "200 110 020 201 111 021 002 102 012"),
            (_extruded(_TRI_3, 2), _extruded(_TRI_3, 3)),
        ),
    )
}

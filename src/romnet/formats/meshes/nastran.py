"""The mesh in Nastran bulk data. Properties, constraints and sets give it its named groups."""

import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.meshes.bulk import Bulk, Fields
from romnet.formats.meshes.cells import Cells, Numbering, assemble, middle_order, rows_by_value
from romnet.mechanics.mesh import Mesh

# Card: family, number of corners, most nodes.
_ELEMENTS = {
    "CTETRA": ("tet", 4, 10),
    "CHEXA": ("hex", 8, 20),
    "CPENTA": ("wedge", 6, 15),
    "CPYRAM": ("pyramid", 5, 13),
    "CPYRA": ("pyramid", 5, 13),
    **dict.fromkeys(("CTRIA3", "CTRIAR"), ("tri", 3, 3)),
    "CTRIA6": ("tri", 3, 6),
    **dict.fromkeys(("CQUAD4", "CQUADR"), ("quad", 4, 4)),
    "CQUAD8": ("quad", 4, 8),
}
_ORDER = {
    "hex20": middle_order("hex20", "01 12 23 30 04 15 26 37 45 56 67 74"),
    "wedge15": middle_order("wedge15", "01 12 20 03 14 25 34 45 53"),
}


def read_nastran(path: Path) -> Mesh:
    bulk = Bulk(path)
    grids = bulk.table("GRID", 5)
    if not len(grids):
        raise InputError(f"{path} has no GRID cards, so it holds no Nastran mesh.")
    for defaults in bulk.table("GRDSET", 2):
        grids[grids[:, 1] == b"", 1] = defaults[1]
    node_ids, systems = bulk.integers(grids[:, :2], "GRID").T
    numbering = Numbering(node_ids, path)
    xyz = _positions(bulk, numbering, systems, bulk.reals(grids[:, 2:], "GRID"))
    cells = [part for card in _ELEMENTS for part in _elements(bulk, numbering, card)]

    node_sets: dict[str, list[Ints]] = defaultdict(list)
    for card, skip in (("SPC1", 2), ("SET1", 1), ("SET3", 2)):
        for fields in bulk.cards(card):
            name, ranges = f"{card}_{fields[0].decode()}", _ranges(bulk, fields[skip:], card)
            if card != "SET3" or fields[1] == b"GRID":
                node_sets[name].append(numbering.within(ranges))
            elif fields[1] == b"ELEM":
                for part in cells:
                    if len(rows := Numbering(part.ids, path, "element").within(ranges)):
                        part.groups[name] = rows
    held = bulk.integers(bulk.table("SPC", 5)[:, [0, 1, 4]], "SPC")
    for number, rows in rows_by_value(held[:, 0]).items():
        numbers = held[rows, 1:]
        node_sets[f"SPC_{number}"].append(numbering.rows(numbers[numbers > 0]))

    others = {name.decode() for name in set(bulk.names.tolist())} - set(_ELEMENTS)
    joints = [n for n in others if n.startswith(("C", "RB", "MPC")) and not n.startswith("CORD")]
    if joints:
        message = f"{path}: only solids are read, so {', '.join(sorted(joints))} is left out."
        warnings.warn(message, stacklevel=1)
    sets = {name: np.concatenate(rows) for name, rows in node_sets.items()}
    return assemble(path, node_ids, xyz, cells, sets)


def _elements(bulk: Bulk, numbering: Numbering, card: str) -> list[Cells]:
    family, corners, most = _ELEMENTS[card]
    table, cells = bulk.integers(bulk.table(card, 2 + most), card), []
    shell = family in ("tri", "quad")
    for size, rows in rows_by_value(np.count_nonzero(table[:, 2:], axis=1)).items():
        ids, nodes = table[rows, 0], table[rows, 2 : 2 + size]
        if size not in (corners, most) or not nodes.all():
            raise InputError(
                f"{bulk.path}: {card} {ids[0]} has {size} nodes. romnet needs {corners}, or all "
                f"{most}: give every mid-side node or none."
            )
        properties = rows_by_value(table[rows, 1])
        groups = {f"{'PSHELL' if shell else 'PSOLID'}_{n}": at for n, at in properties.items()}
        order = _ORDER.get(f"{family}{size}", slice(None))
        cells.append(Cells(family, ids, numbering.rows(nodes[:, order]), groups))
    return cells


def _ranges(bulk: Bulk, fields: Fields, card: str) -> Ints:
    """A list such as `1 4 THRU 9` as the first and last number of each range, (ranges, 2)."""
    fields = fields[(fields != b"") & (fields != b"SKIN")]
    through = fields == b"THRU"
    numbers = bulk.integers(np.where(through, b"", fields), card)
    (at,) = np.nonzero(through)
    return np.vstack([np.c_[numbers, numbers][~through], np.c_[numbers[at - 1], numbers[at + 1]]])


def _positions(bulk: Bulk, numbering: Numbering, systems: Ints, given: Floats) -> Floats:
    """Coordinates in the basic system. Others are defined by points, or by grids, of yet others."""
    cards: dict[int, tuple[str, Fields]] = {}
    for kind in "RCS":
        for card, width in ((f"CORD2{kind}", 11), (f"CORD1{kind}", 8)):
            for fields in bulk.table(card, width).reshape(-1, 11 if width == 11 else 4):
                cards[bulk.integers(fields[:1], card).item()] = card, fields
    pending = set()

    @cache
    def frame(system: int) -> tuple[Floats, Floats]:
        if system not in cards or system in pending:
            fault = "is defined through itself" if system in cards else "has no CORD1 or CORD2 card"
            raise InputError(f"{bulk.path}: coordinate system {system} {fault}. Correct it.")
        pending.add(system)
        card, fields = cards[system]
        if card.startswith("CORD2"):
            points = bulk.reals(fields[2:], card).reshape(3, 3)
            origin, on_z, in_xz = basic(bulk.integers(fields[1:2], card).item(), points)
        else:
            rows = numbering.rows(bulk.integers(fields[1:], card))
            origin, on_z, in_xz = (basic(int(systems[row]), given[[row]])[0] for row in rows)
        z = on_z - origin
        if not (y := np.cross(z, in_xz - origin)).any():
            raise InputError(f"{bulk.path}: the points of {card} {system} lie on a line. Move one.")
        axes = np.array([np.cross(y, z), y, z])
        return origin, axes / np.linalg.norm(axes, axis=1, keepdims=True)

    def basic(system: int, points: Floats) -> Floats:
        if system == 0:
            return points
        origin, axes = frame(system)
        r, theta, phi = points[:, 0], np.radians(points[:, 1]), np.radians(points[:, 2])
        if (kind := cards[system][0][-1]) == "C":
            points = np.c_[r * np.cos(theta), r * np.sin(theta), points[:, 2]]
        elif kind == "S":
            across = r * np.sin(theta)
            points = np.c_[across * np.cos(phi), across * np.sin(phi), r * np.cos(theta)]
        return origin + points @ axes

    xyz = np.empty_like(given)
    for system, rows in rows_by_value(systems).items():
        xyz[rows] = basic(system, given[rows])
    return xyz

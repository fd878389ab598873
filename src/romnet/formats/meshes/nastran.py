"""The mesh in Nastran bulk data. Properties, constraints and sets give it its named groups."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.meshes.bulk import Bulk
from romnet.formats.meshes.cells import Cells, Numbering, assemble, rows_by_value
from romnet.formats.meshes.nastran_grids import Grids
from romnet.formats.node_orders import NASTRAN_ORDERS

# Card: family, number of corners, most nodes.
ELEMENTS = {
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
SHELLS = {card for card, (family, _, _) in ELEMENTS.items() if family in ("tri", "quad")}


def read_nastran(path: Path) -> Mesh:
    bulk = Bulk(path)
    grids = Grids(bulk)
    numbering = grids.numbering
    cells = [part for card in ELEMENTS for part in _elements(bulk, numbering, card)]

    node_sets: dict[str, list[Ints]] = defaultdict(list)
    for card, skip in (("SPC1", 2), ("SET1", 1), ("SET3", 2)):
        for fields in bulk.cards(card):
            name, ranges = f"{card}_{fields[0].decode()}", bulk.ranges(fields[skip:], card)
            if card != "SET3" or fields[1] == b"GRID":
                node_sets[name].append(numbering.within(ranges))
            elif fields[1] == b"ELEM":
                for part in cells:
                    if len(rows := Numbering(part.ids, path, "element").within(ranges)):
                        part.groups[name] = rows
    held = bulk.integers(bulk.table("SPC", 5)[:, [0, 1, 4]], "SPC")
    for number, rows in rows_by_value(held[:, 0]).items():
        node_sets[f"SPC_{number}"].append(grids.among(held[rows, 1:].ravel()))
    sets = {name: np.concatenate(rows) for name, rows in node_sets.items()}
    return assemble(path, grids.ids, grids.xyz, cells + _regions(bulk, numbering, cells), sets)


def _regions(bulk: Bulk, numbering: Numbering, cells: list[Cells]) -> list[Cells]:
    """The faces of each BSURFS card, which gives an element and three corners for each."""
    regions = []
    for fields in bulk.cards("BSURFS"):
        numbers = bulk.integers(fields[4:][fields[4:] != b""], "BSURFS")
        table = numbers[: len(numbers) // 4 * 4].reshape(-1, 4)
        for part in (part for part in cells if part.solid and part.kind in SHAPES):
            own = table[np.isin(table[:, 0], part.ids)]
            if not len(own):
                continue
            nodes = part.nodes[Numbering(part.ids, bulk.path, "element").rows(own[:, 0])]
            for local in SHAPES[part.kind].linear.faces:
                given = numbering.rows(own[:, 1:, None]) == nodes[:, None, local]
                faces = nodes[given.any(axis=2).all(axis=1)][:, local[::-1]]
                rows, family = np.arange(len(faces)), "tri" if len(local) == 3 else "quad"
                regions.append(Cells(family, rows, faces, {f"BSURFS_{fields[0].decode()}": rows}))
    return regions


def _elements(bulk: Bulk, numbering: Numbering, card: str) -> list[Cells]:
    family, corners, most = ELEMENTS[card]
    table, cells = bulk.integers(bulk.table(card, 2 + most), card), []
    prefix = "PSHELL" if card in SHELLS else "PSOLID"
    for size, rows in rows_by_value(np.count_nonzero(table[:, 2:], axis=1)).items():
        ids, nodes = table[rows, 0], table[rows, 2 : 2 + size]
        if size not in (corners, most) or not nodes.all():
            raise InputError(
                f"{bulk.path}: {card} {ids[0]} has {size} nodes. romnet needs {corners}, or all "
                f"{most}: give every mid-side node or none."
            )
        properties = rows_by_value(table[rows, 1])
        groups = {f"{prefix}_{n}": at for n, at in properties.items()}
        order = NASTRAN_ORDERS.get(f"{family}{size}", slice(None))
        cells.append(Cells(family, ids, numbering.rows(nodes[:, order]), groups))
    return cells

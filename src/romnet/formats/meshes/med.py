"""MED files, as Salome, Gmsh and code_aster write them."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from romnet.arrays import Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.meshes.cells import Cells, assemble, cell_types, dimension_of, rows_by_value
from romnet.formats.meshes.hdf5 import open_hdf5_file, read_dataset
from romnet.formats.node_orders import mirror_order

_TYPES = cell_types(
    point={"PO1": 1},
    line={"SE2": 2, "SE3": 3, "SE4": 4},
    tri={"TR3": 3, "TR6": 6, "TR7": 7},
    quad={"QU4": 4, "QU8": 8, "QU9": 9},
    tet={"TE4": 4, "T10": 10},
    pyramid={"PY5": 5, "P13": 13},
    wedge={"PE6": 6, "P15": 15, "P18": 18},
    hex={"HE8": 8, "H20": 20, "H27": 27},
)


def read_med(path: Path) -> Mesh:
    with open_hdf5_file(path) as file:
        if len(names := list(file.get("ENS_MAA", ()))) != 1:
            raise InputError(
                f"{path} holds {len(names)} meshes ({', '.join(names)}), and romnet needs one. "
                "In Salome, select the one to use and export it alone."
            )
        whole = file["ENS_MAA"][names[0]]
        mesh = whole if "NOE" in whole else whole[min(whole)]  # since MED 3, a group a time step
        if "MAI" not in mesh or "COO" not in mesh["NOE"]:
            raise InputError(f"{path}: {names[0]} has no cells. Compute the mesh, then export it.")
        families = whole.get("FAS") or file.get(f"FAS/{names[0]}", {})
        space = int(whole.attrs.get("ESP", whole.attrs["DIM"]))
        xyz = np.pad(read_dataset(mesh["NOE/COO"]).reshape(space, -1).T, ((0, 0), (0, 3 - space)))
        node_ids, node_sets = _labels(mesh["NOE"], _groups(families, "NOEUD"), 1, len(xyz))

        if lacking := set(mesh["MAI"]) - set(_TYPES):
            raise InputError(
                f"{path} has cells of MED type {', '.join(sorted(lacking))} (polygons, polyhedra "
                "or structural elements), which romnet lacks. Mesh with tetrahedra, hexahedra or "
                "wedges."
            )
        cells, first, groups = [], 1, _groups(families, "ELEME")
        kinds = [name for name in _TYPES if name in mesh["MAI"]]
        # Cells without stored numbers count through the types by dimension, then by size.
        for name in sorted(kinds, key=lambda n: (dimension_of(_TYPES[n][0]), _TYPES[n][1])):
            (family, size), part = _TYPES[name], mesh["MAI"][name]
            nodes = read_dataset(part["NOD"]).reshape(size, -1).T.astype(np.int64) - 1
            if (shape := SHAPES.get(f"{family}{size}")) and shape.faces:
                nodes = nodes[:, mirror_order(shape)]  # MED's solids are left-handed
            ids, members = _labels(part, groups, first, len(nodes))
            cells.append(Cells(family, ids, nodes, members))
            first += len(nodes)
    return assemble(path, node_ids, xyz, cells, node_sets)


def _groups(families: Any, entity: str) -> dict[int, list[str]]:
    """The groups of each family. A node or cell has one family, and so any number of groups."""
    return {
        int(family.attrs["NUM"]): [
            name.tobytes().split(b"\0")[0].decode(errors="replace").strip()
            for name in read_dataset(family["GRO/NOM"]).view("u1").reshape(-1, 80)
        ]
        for family in families.get(entity, {}).values()
        if "GRO/NOM" in family
    }


def _labels(
    part: Any, groups: dict[int, list[str]], first: int, count: int
) -> tuple[Ints, dict[str, Ints]]:
    """The numbers of some nodes or cells, and the rows in each group."""
    ids = read_dataset(part["NUM"]).reshape(count) if "NUM" in part else first + np.arange(count)
    members = defaultdict(list)
    if "FAM" in part:
        for family, rows in rows_by_value(read_dataset(part["FAM"]).reshape(count)).items():
            for name in groups.get(family, ()):
                members[name].append(rows)
    return ids, {name: np.concatenate(rows) for name, rows in members.items()}

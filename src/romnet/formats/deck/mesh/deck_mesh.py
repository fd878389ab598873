"""The mesh of a deck, with the means to look up what its other cards refer to."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Block, Integration, Mesh
from romnet.fem.shapes import SHAPES
from romnet.formats.deck.cards import Card, Place, key
from romnet.formats.deck.keywords import MESH_GENERATORS, only_abaqus_knows
from romnet.formats.deck.mesh.assembly import GLOBAL_SYSTEM, Scope, coordinate_system, split_scopes
from romnet.formats.deck.mesh.listings import (
    connectivity,
    made_unique,
    node_numbers,
    other_elements,
    solid_kind,
)
from romnet.formats.deck.mesh.lookup import EMPTY, MISSING, Numbering


class ModelData:
    """Abaqus's name for what stands above the steps: nodes, elements, sets and surfaces."""

    def __init__(self, path: Path, cards: list[Card]) -> None:
        for card in cards:
            if card.keyword in MESH_GENERATORS or (
                card.keyword == "NODE" and card.choice("SYSTEM", "R") != "R"
            ):
                raise card.place.error(
                    f"romnet cannot place the nodes and elements of this *{card.title}. "
                    "Write the deck with every node and element listed, in x, y and z."
                )
        self.path = path
        self.for_abaqus = any(map(only_abaqus_knows, cards))  # or else CalculiX's meanings hold
        self.scopes = split_scopes(cards)
        self.nodes, self.elements = Numbering("node", "NSET"), Numbering("element", "ELSET")
        self._faces: dict[str, Ints] = {}  # by key
        self._surface_nodes: dict[str, Ints] = {}  # of surfaces with TYPE=NODE
        self._others: list[Ints] = []  # the nodes of each shell or beam, indexed after the solids
        self.mesh = Mesh(*self._read_nodes(), self._read_elements())
        self._read_sets()
        self._read_surfaces()

    def each(self, *keywords: str) -> Iterator[tuple[Scope, Card]]:
        for scope in self.scopes:
            yield from ((scope, card) for card in scope.cards if card.keyword in keywords)

    def faces(self, name: str, place: Place) -> Ints:
        if key(name) not in self._faces:
            raise place.unknown("surface", name, self.mesh.surfaces)
        if not len(faces := self._faces[key(name)]):
            raise place.error(f"the surface {name} has no faces of solids. Give it some.")
        return faces

    def lists_nodes(self, surface: str) -> bool:
        return key(surface) in self._surface_nodes

    def surface_nodes(self, name: str, place: Place) -> Ints:
        if self.lists_nodes(name):
            return self._surface_nodes[key(name)]
        return self.mesh.nodes_of_faces(self.faces(name, place))

    def sides(self, elements: Ints, label: str, place: Place) -> Ints:
        """The faces that a label such as S2 or P2 picks."""
        side = int(label[1]) - 1 if re.fullmatch("[SP][1-6]", label) else 6
        if any(side >= len(block.shape.faces) for block, _, _ in self.mesh.split(elements)):
            raise place.error(f"these elements have no face {label}. Check the label.")
        return np.column_stack([elements, np.full(len(elements), side)])

    def _read_nodes(self) -> tuple[Ints, Floats]:
        numbers, count = [], 0
        points: list[Floats] = [np.empty((0, 3))]
        for scope in self.scopes:
            cards: dict[Card, tuple[Ints, Ints]] = {}
            origin, frame = GLOBAL_SYSTEM
            for card in scope.cards:
                if card.keyword == "SYSTEM":
                    origin, frame = coordinate_system(card)
                elif card.keyword == "NODE":
                    table = card.numbers(1, 7)  # a shell's normal may follow the position
                    rows = np.arange(count, count := count + len(table))
                    cards[card] = node_numbers(card, table), rows
                    points.append(scope.placed(table[:, 1:4] @ frame + origin))
            self.nodes.enter(scope, cards)
            numbers.append(np.concatenate([EMPTY, *(ids for ids, _ in cards.values())]))
        return made_unique(numbers, list(range(len(numbers)))), np.concatenate(points)

    def _read_elements(self) -> tuple[Block, ...]:
        tables: dict[tuple[Scope, Card], Ints] = {}  # each element's number, then its nodes
        groups: dict[tuple[str, Integration], list[tuple[Scope, Card]]] = {}  # one for each block
        for scope, card in self.each("ELEMENT"):
            kind = solid_kind(card)
            table = connectivity(card, SHAPES[kind[0]].size) if kind else other_elements(card)
            tables[scope, card] = table
            if kind and len(table):
                groups.setdefault(kind, []).append((scope, card))
        if not groups:
            types = ", ".join(sorted({card.choice("TYPE") for _, card in tables}))
            raise InputError(
                f"{self.path} has no solid elements{f', only {types}' if types else ''}. "
                "romnet needs a deck with C3D4, C3D6, C3D8, C3D10, C3D15 or C3D20 elements."
            )
        solids = [item for group in groups.values() for item in group]
        rows, count = {}, 0
        for item in solids:
            rows[item] = np.arange(count, count := count + len(tables[item]))
        for (scope, card), table in tables.items():
            if (scope, card) not in rows:
                rows[scope, card] = np.arange(count, count := count + len(table))
                self._others += [row[row >= 0] for row in self.nodes.rows(scope.name, table[:, 1:])]
        for scope in self.scopes:
            own = [card for card in scope.cards if card.keyword == "ELEMENT"]
            self.elements.enter(scope, {c: (tables[scope, c][:, 0], rows[scope, c]) for c in own})
        instances = [self.scopes.index(scope) for scope, _ in solids]
        ids = made_unique([tables[item][:, 0] for item in solids], instances)
        return tuple(
            Block(
                kind,
                ids[np.concatenate([rows[item] for item in group])],
                np.concatenate([self._node_rows(*item, tables[item]) for item in group]),
                integration,
            )
            for (kind, integration), group in groups.items()
        )

    def _node_rows(self, scope: Scope, card: Card, table: Ints) -> Ints:
        rows = self.nodes.rows(scope.name, table[:, 1:])
        if (rows == MISSING).any():
            element, corner = np.argwhere(rows == MISSING)[0]
            raise card.place.error(
                f"element {table[element, 0]} uses node {table[element, 1 + corner]}, "
                "which is not defined. Is a *NODE block or an *INCLUDE missing?"
            )
        return rows

    def _read_sets(self) -> None:
        for scope, card in self.each("ELSET", "NSET"):
            register = self.nodes if card.keyword == "NSET" else self.elements
            name = scope.qualified(card.required(card.keyword))
            if card.keyword == "NSET" and "ELSET" in card.options:
                elements = self.elements.find(scope.name, card.required("ELSET"), card.place)
                register.add(name, self.mesh.nodes_of_elements(elements))
            register.add(name, register.listed(scope, card))
        self.mesh.node_sets.update({n: self.nodes.members(n) for n in self.nodes.written.values()})
        count = len(self.mesh.element_ids)
        for name in self.elements.written.values():
            members = self.elements.members(name)
            if len(members) and members[0] >= count:
                self._add_boundary_group(name, [self._others[index - count] for index in members])
            else:
                self.mesh.element_sets[name] = members[members < count]

    def _add_boundary_group(self, name: str, elements: list[Ints]) -> None:
        """Gmsh writes a group of faces as plane elements, and a group of edges as trusses."""
        nodes = np.unique(np.concatenate(elements))
        faces, wanted = self._faces_within(nodes), {frozenset(row.tolist()) for row in elements}
        listed = np.zeros(len(faces), dtype=bool)
        for _, where, rows in self.mesh.face_nodes(faces):
            listed[where] = [frozenset(row) in wanted for row in rows.tolist()]
        if listed.any():
            self.mesh.surfaces[name] = faces[listed]
        else:
            self.mesh.node_sets.setdefault(name, nodes)

    def _read_surfaces(self) -> None:
        written: dict[str, str] = {}
        for scope, card in self.each("SURFACE"):
            name = scope.qualified(card.required("NAME"))
            name = written.setdefault(key(name), name)
            if card.choice("TYPE") == "NODE":
                found = [self.nodes.target(scope.name, row[0], at) for at, row in card.rows()]
                found.append(self._surface_nodes.get(key(name), EMPTY))
                nodes = self._surface_nodes[key(name)] = np.unique(np.concatenate(found))
                parts = [self._faces_within(nodes)]
            elif card.choice("TYPE", "ELEMENT") == "ELEMENT" and "COMBINE" not in card.options:
                parts = [self._listed_faces(scope, *row) for row in card.rows()]
            else:
                continue
            earlier = self._faces.get(key(name), EMPTY.reshape(0, 2))
            faces = np.unique(np.concatenate([earlier, *parts]), axis=0)
            self._faces[key(name)] = faces
            if len(faces) or key(name) not in self._surface_nodes:
                self.mesh.surfaces[name] = faces
            else:
                self.mesh.node_sets.setdefault(name, self._surface_nodes[key(name)])

    def _listed_faces(self, scope: Scope, place: Place, fields: list[str]) -> Ints:
        """With no label, the free faces of the elements; with no elements either, all of them."""
        if not fields[0]:
            return self.mesh.skin
        elements = self.elements.target(scope.name, fields[0], place)
        elements = elements[elements < len(self.mesh.element_ids)]
        if len(fields) == 1:
            return self.mesh.skin[np.isin(self.mesh.skin[:, 0], elements)]
        return self.sides(elements, key(fields[1]), place)

    def _faces_within(self, nodes: Ints) -> Ints:
        """The outer faces that lie wholly on these nodes. Quicker than finding all outer faces."""
        inside = np.zeros(len(self.mesh.xyz), dtype=bool)
        inside[nodes] = True
        found, start = [], 0
        for block in self.mesh.blocks:
            marked = inside[block.nodes]
            whole = np.column_stack([marked[:, face].all(axis=1) for face in block.shape.faces])
            found.append(np.argwhere(whole) + np.array([start, 0]))
            start += len(block.ids)
        faces = np.concatenate(found)
        _, first, count = np.unique(
            self.mesh.face_keys(faces), axis=0, return_index=True, return_counts=True
        )
        return faces[first[count == 1]]

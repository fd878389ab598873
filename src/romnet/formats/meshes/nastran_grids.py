"""Nastran's grid points, with the coordinate systems of their positions and their motions."""

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.meshes.bulk import Bulk, Fields
from romnet.formats.meshes.cells import Numbering, rows_by_value


class Grids:
    def __init__(self, bulk: Bulk) -> None:
        self._bulk, table = bulk, bulk.table("GRID", 7)
        if not len(table):
            raise InputError(f"{bulk.path} has no GRID cards, so it holds no Nastran mesh.")
        for defaults in bulk.table("GRDSET", 7):
            for column in (1, 5, 6):
                table[table[:, column] == b"", column] = defaults[column]
        self.ids, self._placed_in = bulk.integers(table[:, :2], "GRID").T
        self._moving_in = table[:, 5]
        self.held: Fields = table[:, 6]  # the components of each grid's permanent constraint
        self.numbering = Numbering(self.ids, bulk.path)
        self._given = bulk.reals(table[:, 2:5], "GRID")
        self._cards: dict[int, tuple[str, Fields]] = {}
        for kind in "RCS":
            for card, width in ((f"CORD2{kind}", 11), (f"CORD1{kind}", 8)):
                for fields in bulk.table(card, width).reshape(-1, 11 if width == 11 else 4):
                    self._cards[bulk.integer(fields[0], card)] = card, fields
        self._frames: dict[int, tuple[Floats, Floats] | None] = {}  # None while it is worked out
        self.xyz = np.empty_like(self._given)
        for system, rows in rows_by_value(self._placed_in).items():
            self.xyz[rows] = self._basic(system, self._given[rows])

    def axes(self, row: int) -> Floats:
        """The directions of a grid's components 1, 2 and 3, as rows."""
        if (field := self._moving_in[row]) in (b"", b"0"):
            return np.eye(3)
        origin, axes = self._frame(system := self._bulk.integer(field, "GRID"))
        if (kind := self._cards[system][0][-1]) == "R":
            return axes
        x, y, z = axes @ (self.xyz[row] - origin)
        turn, tilt = np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)
        out = np.cos(turn) * axes[0] + np.sin(turn) * axes[1]
        around = np.cos(turn) * axes[1] - np.sin(turn) * axes[0]
        if kind == "C":
            return np.array([out, around, axes[2]])
        radial = np.sin(tilt) * out + np.cos(tilt) * axes[2]
        return np.array([radial, np.cross(around, radial), around])

    def _frame(self, system: int) -> tuple[Floats, Floats]:
        """The origin and axes of a coordinate system, which may be defined in another system."""
        if known := self._frames.get(system):
            return known
        bulk, cards = self._bulk, self._cards
        if system not in cards or system in self._frames:
            fault = "is defined through itself" if system in cards else "has no CORD1 or CORD2 card"
            raise InputError(f"{bulk.path}: coordinate system {system} {fault}. Correct it.")
        self._frames[system] = None
        card, fields = cards[system]
        if card.startswith("CORD2"):
            points = bulk.reals(fields[2:], card).reshape(3, 3)
            origin, on_z, in_xz = self._basic(bulk.integer(fields[1], card), points)
        else:
            origin, on_z, in_xz = (
                self._basic(int(self._placed_in[row]), self._given[[row]])[0]
                for row in self.numbering.rows(bulk.integers(fields[1:], card))
            )
        z = on_z - origin
        if not (y := np.cross(z, in_xz - origin)).any():
            raise InputError(f"{bulk.path}: the points of {card} {system} lie on a line. Move one.")
        axes = np.array([np.cross(y, z), y, z])
        frame = self._frames[system] = origin, axes / np.linalg.norm(axes, axis=1, keepdims=True)
        return frame

    def _basic(self, system: int, points: Floats) -> Floats:
        """From the coordinates of a system to the basic, Cartesian ones."""
        if system == 0:
            return points
        origin, axes = self._frame(system)
        r, theta, phi = points[:, 0], np.radians(points[:, 1]), np.radians(points[:, 2])
        if (kind := self._cards[system][0][-1]) == "C":
            points = np.c_[r * np.cos(theta), r * np.sin(theta), points[:, 2]]
        elif kind == "S":
            across = r * np.sin(theta)
            points = np.c_[across * np.cos(phi), across * np.sin(phi), r * np.cos(theta)]
        return origin + points @ axes

    def among(self, numbers: Ints) -> Ints:
        """The rows of those numbers that are grids; the others are blank or scalar points."""
        return self.numbering.within(np.c_[numbers, numbers])

"""Boundary conditions as plain data: supports, equations between displacements, and loads.

`nodes` are rows of `Mesh.xyz`, `elements` are element indices, and `faces` are (faces, 2) arrays
as in `Mesh.surfaces`. An `amplitude` is a function of time that scales its load. Each `name` says
where the item was defined, for error messages.
"""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.curve import Curve
from romnet.fem.mesh import Mesh


@dataclass(frozen=True, eq=False)
class Scaled:
    """One value a node, times an amplitude."""

    values: Floats
    amplitude: Curve


@dataclass(frozen=True, eq=False)
class Support:
    """direction . u = the sum of `motions` at each node; zero if there is none."""

    name: str
    nodes: Ints
    directions: Floats  # (nodes, 3) unit vectors
    motions: tuple[Scaled, ...] = ()


@dataclass(frozen=True, eq=False)
class Equations:
    """For each row number, the sum over its terms of vector . u(node) is zero."""

    name: str
    rows: Ints  # (terms,) from 0; the first term of a row is its preferred dependent one
    nodes: Ints  # (terms,)
    vectors: Floats  # (terms, 3)


@dataclass(frozen=True, eq=False)
class Pressure:
    name: str
    faces: Ints
    values: Floats  # (faces,) positive pushes into the solid
    amplitude: Curve


@dataclass(frozen=True, eq=False)
class Traction:
    name: str
    faces: Ints
    vector: Floats  # (3,) force per area
    amplitude: Curve


@dataclass(frozen=True, eq=False)
class NodalForce:
    name: str
    nodes: Ints
    vectors: Floats  # (nodes, 3)
    amplitude: Curve


@dataclass(frozen=True, eq=False)
class Gravity:
    name: str
    elements: Ints
    acceleration: Floats  # (3,)
    amplitude: Curve


@dataclass(frozen=True, eq=False)
class Rotation:
    """Centrifugal force. The amplitude scales the force, that is the square of the speed."""

    name: str
    elements: Ints
    point: Floats  # (3,) on the axis
    axis: Floats  # (3,) unit vector
    speed_squared: float  # (radians per unit time) squared
    amplitude: Curve


Load = Pressure | Traction | NodalForce | Gravity | Rotation


@dataclass(frozen=True, eq=False, kw_only=True)
class Conditions:
    """A mesh with what holds and loads it."""

    mesh: Mesh
    supports: tuple[Support, ...]
    equations: tuple[Equations, ...] = ()
    loads: tuple[Load, ...] = ()
    times: Floats  # (steps,) the end of each step, increasing, after 0


def cylindrical_axes(points: Floats, axis: Floats, tolerance: float) -> tuple[Floats, Bools]:
    """Radial, tangential and axial unit vectors, (3, points, 3), about `axis` through the origin.

    Also which points lie on the axis, within `tolerance`. Those get an arbitrary radial direction.
    """
    around = np.cross(axis, points)
    on_axis = np.linalg.norm(around, axis=1) <= tolerance
    around[on_axis] = np.cross(axis, np.eye(3)[abs(axis).argmin()])
    around /= np.linalg.norm(around, axis=1, keepdims=True)
    return np.stack([np.cross(around, axis), around, np.broadcast_to(axis, around.shape)]), on_axis

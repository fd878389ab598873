"""A thermo-mechanical problem, as plain data. Study files and decks both become one.

`nodes` are rows of `Mesh.xyz`, `elements` are element indices, and `faces` are (faces, 2) arrays
as in `Mesh.surfaces`. An `amplitude` is a function of time that scales its load. Each `name` says
where the item was defined, for error messages.
"""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.mechanics.curve import Curve
from romnet.mechanics.material import Material
from romnet.mechanics.mesh import Mesh

MOST_STEPS = 100_000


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


@dataclass(frozen=True, eq=False)
class Heating:
    """T(t) = initial + sum of amplitude(t) (frame - initial), over input and fixed frames.

    A field, the input of a solve, has one frame for each of `amplitudes`: one as a rule, several
    for a transient. Its shape is (nodes,) for one frame and (frames, nodes) for several.
    """

    initial: Floats  # (nodes,)
    mean: Floats  # the field that is used when none is given
    amplitudes: tuple[Curve, ...]
    fixed: tuple[Scaled, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    mesh: Mesh
    materials: tuple[Material, ...]
    element_material: Ints  # (elements,) index into `materials`
    supports: tuple[Support, ...]
    equations: tuple[Equations, ...] = ()
    loads: tuple[Load, ...] = ()
    heating: Heating
    times: Floats  # (steps,) the end of each step, increasing, after 0
    # The time that Norton's law sees, against time; None is time itself. Over a step in which it
    # stands still, materials are rate-independent.
    creep_clock: Curve | None = None
    creep_power: float = 0.0  # the m of its pace t^m, by which a step is split
    pace_at_ends: bool = False  # a new step takes that pace at its end, as CalculiX does
    # (steps,): those that the user left to romnet, which `time_steps.refined` may split.
    open_steps: Bools | None = None
    second_order: bool = False  # for creep and recall; otherwise backward Euler, as in CalculiX
    mid_side_temperatures: bool = True  # models of format 1 interpolate from the corners

    @property
    def inelastic(self) -> bool:
        return any(material.yield_stress or material.norton for material in self.materials)

    @property
    def awaits_refinement(self) -> bool:
        """An elastic answer does not depend on the steps."""
        return self.inelastic and self.open_steps is not None and bool(self.open_steps.any())

    def on_steps(self, times: Floats) -> "Problem":
        """The same history, on other steps within it."""
        if clock := self.creep_clock:
            old, new, power = np.r_[0, self.times], np.r_[0, times], self.creep_power + 1
            readings = np.interp(new**power, old**power, clock(old))
            if self.pace_at_ends:
                gains = times**self.creep_power * np.diff(new) * (np.diff(readings) > 0)
                readings = np.r_[0, np.cumsum(gains)]
            clock = Curve(new, readings)
        opened = self.open_steps
        opened = None if opened is None else opened[np.searchsorted(self.times, times)]
        return replace(self, times=times, open_steps=opened, creep_clock=clock)

"""For each kind of element: its quadrature, its cures for locking, and its temperature field."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.fem.mesh import Block
from romnet.fem.shapes import Rule, gauss


@dataclass(frozen=True, eq=False)
class Formulation:
    """An element's incompatible modes count as further nodes of it, which no neighbour shares."""

    rule: Rule
    # The derivatives of the incompatible modes in reference coordinates, (points, 3, modes).
    mode_slopes: Floats
    # B-bar: the functions on which the volume change is projected, (points, functions).
    pressure_space: Floats | None
    # (points, first nodes): from nodal temperatures to the points.
    temperature_shapes: Floats

    @property
    def modes(self) -> int:
        return self.mode_slopes.shape[2]


def formulation(block: Block, mid_side_temperatures: bool) -> Formulation:
    shape = block.shape
    reduced = block.kind == "hex20" and block.integration == "reduced"
    points, weights = rule = gauss(2, 3) if reduced else shape.rule
    constant = np.ones((len(points), 1))
    linear, no_modes = np.hstack([constant, points]), np.empty((len(points), 3, 0))

    def fitted(space: Floats) -> Floats:
        """Temperatures projected on the space of the strains, to avoid spurious thermal stress."""
        weighted = space.T * weights
        return space @ np.linalg.solve(weighted @ space, weighted @ shape.values(points))

    if block.kind == "hex8" and block.integration != "mean dilatation":
        # Wilson's incompatible modes 1 - xi^2, 1 - eta^2 and 1 - zeta^2 prevent shear locking.
        return Formulation(rule, -2 * points[:, None] * np.eye(3), linear, fitted(linear))
    if not shape.quadratic:
        return Formulation(rule, no_modes, constant, fitted(constant))
    locks = block.kind != "tet10" and block.integration == "default"
    if not mid_side_temperatures:
        temperatures = shape.linear.values(points)
    elif block.kind == "hex20":  # as CalculiX; at the 8 reduced points the fit changes nothing
        temperatures = fitted(shape.linear.values(points))
    else:
        temperatures = shape.values(points)
    return Formulation(rule, no_modes, linear if locks else None, temperatures)

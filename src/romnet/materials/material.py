"""What a material is. Every `Curve` here is a function of temperature."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import Curve
from romnet.materials.law import Law


@dataclass(frozen=True, eq=False)
class Expansion:
    """The thermal strain is e(T) - e(initial temperature).

    e is curve(T) (T - datum) if secant, the integral of the curve if instantaneous, and the curve
    itself if elongation.
    """

    kind: Literal["secant", "instantaneous", "elongation"]
    curve: Curve
    datum: float = 0.0

    def __call__(self, temperature: Floats) -> Floats:
        """e(T), up to a constant."""
        curve = self.curve
        if self.kind == "secant":
            return curve(temperature) * (temperature - self.datum)
        if self.kind == "elongation":
            return curve(temperature)
        row = np.maximum(np.searchsorted(curve.x, temperature) - 1, 0)
        whole_rows = np.r_[0, np.cumsum(np.diff(curve.x) * (curve.y[1:] + curve.y[:-1]) / 2)][row]
        return whole_rows + (curve.y[row] + curve(temperature)) / 2 * (temperature - curve.x[row])


@dataclass(frozen=True, eq=False, kw_only=True)
class Material:
    name: str
    law: Law
    expansion: Expansion | None = None
    density: Curve | None = None  # taken at the initial temperature
    failure_strain: float | None = None
    coldest: float = float("-inf")  # temperatures outside this range are refused
    hottest: float = float("inf")

    def thermal_strain(self, temperature: Floats) -> Floats:
        """Up to a constant, which cancels against the strain at the initial temperature."""
        return self.expansion(temperature) if self.expansion else np.zeros_like(temperature)

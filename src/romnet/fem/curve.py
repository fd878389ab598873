"""Piecewise-linear functions of temperature or time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats


@dataclass(frozen=True, eq=False)
class Curve:
    """Linear between its points and constant beyond them."""

    x: Floats  # increasing
    y: Floats

    @classmethod
    def through(cls, x: ArrayLike, y: ArrayLike) -> "Curve":
        return cls(np.asarray(x, dtype=float), np.asarray(y, dtype=float))

    @classmethod
    def constant(cls, value: float) -> "Curve":
        return cls.through([0.0], [value])

    def __call__(self, x: ArrayLike) -> Floats:
        return np.interp(np.asarray(x, dtype=float), self.x, self.y)


RAMP = Curve.through([0, 1], [0, 1])


def knots(*curves: Curve | None) -> Floats:
    """The `x` of all those curves that vary, or else 0 alone."""
    varying = [curve.x for curve in curves if curve and len(curve.x) > 1]
    return np.unique(np.concatenate(varying)) if varying else np.zeros(1)

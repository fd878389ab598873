"""What a material is. Every `Curve` here is a function of temperature."""

from dataclasses import dataclass
from typing import Literal

from romnet.arrays import Floats
from romnet.mechanics.curve import Curve


@dataclass(frozen=True, eq=False)
class Expansion:
    """The thermal strain is e(T) - e(initial temperature).

    e is curve(T) (T - datum) if secant, the integral of the curve if instantaneous, and the curve
    itself if elongation.
    """

    kind: Literal["secant", "instantaneous", "elongation"]
    curve: Curve
    datum: float = 0.0


@dataclass(frozen=True, eq=False)
class Voce:
    """R(p) = saturation (1 - exp(-rate p))."""

    saturation: Curve
    rate: Curve


@dataclass(frozen=True, eq=False)
class HardeningTable:
    """R(p), linear between strains and between temperatures, level beyond the last strain."""

    temperatures: Floats  # (temperatures,) increasing
    strains: Floats  # (strains,) increasing from 0
    hardening: Floats  # (temperatures, strains) flow stress less the yield stress


@dataclass(frozen=True, eq=False)
class Backstress:
    """Chaboche: X = 2/3 modulus a, with da = d(plastic strain) - recall a dp."""

    modulus: Curve
    recall: Curve


@dataclass(frozen=True, eq=False)
class Norton:
    """dp/dt = (overstress / drag) ** exponent."""

    drag: Curve
    exponent: Curve


@dataclass(frozen=True, eq=False, kw_only=True)
class Material:
    """Von Mises plasticity. The isotropic hardening is the sum of the laws given.

    With no yield stress it is elastic or, given `norton`, creeps at any stress.
    """

    name: str
    young_modulus: Curve
    poisson_ratio: Curve
    expansion: Expansion | None = None
    density: Curve | None = None  # taken at the initial temperature
    yield_stress: Curve | None = None
    linear_hardening: Curve | None = None  # dR/dp
    voce: Voce | None = None
    hardening_table: HardeningTable | None = None
    backstresses: tuple[Backstress, ...] = ()
    norton: Norton | None = None
    failure_strain: float | None = None
    coldest: float = float("-inf")  # temperatures outside this range are refused
    hottest: float = float("inf")

"""Von Mises plasticity and creep: the coefficients. `radial_return` integrates them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from romnet.arrays import Floats
from romnet.fem.curve import Curve
from romnet.materials.law import Law

_ZERO = Curve.constant(0.0)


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

    def packed(self) -> Floats:
        """A size that is a power of two, so many strains, then each cell's value and slope."""
        count = len(self.strains)
        size = 1 << count.bit_length()
        cells = np.zeros((len(self.temperatures) + 1, size, 2))
        cells[:-1, :count, 0] = self.hardening
        cells[:-1, : count - 1, 1] = np.diff(self.hardening) / np.diff(self.strains)
        cells[-1] = cells[-2]  # a spare row, which the last temperature reads with no weight
        return np.r_[size, self.strains, np.full(size - count, 1e30), cells.ravel()]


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
class VonMises(Law):
    """The isotropic hardening is the sum of the laws given.

    With no yield stress it is elastic or, given `norton`, creeps at any stress.
    """

    young_modulus: Curve
    poisson_ratio: Curve
    yield_stress: Curve | None = None
    linear_hardening: Curve | None = None  # dR/dp
    voce: Voce | None = None
    hardening_table: HardeningTable | None = None
    backstresses: tuple[Backstress, ...] = ()
    norton: Norton | None = None

    tangent_terms: ClassVar[int] = 1

    @staticmethod
    def routine() -> Callable[..., None]:
        from romnet.materials.radial_return import update  # reading a study needs no Numba

        return update

    def coefficients(self) -> list[Curve]:
        voce, table, norton = self.voce, self.hardening_table, self.norton
        return [
            self.young_modulus,
            self.poisson_ratio,
            self.yield_stress or _ZERO,
            self.linear_hardening or _ZERO,
            *((voce.saturation, voce.rate) if voce else (_ZERO, _ZERO)),
            Curve.through(table.temperatures, range(len(table.temperatures))) if table else _ZERO,
            *((norton.drag, norton.exponent) if norton else (_ZERO, _ZERO)),
            *(curve for term in self.backstresses for curve in (term.modulus, term.recall)),
        ]

    def constants(self, second_order: bool) -> Floats:
        table = self.hardening_table.packed() if self.hardening_table else 0.0
        flags = bool(self.yield_stress), self.creeps, second_order
        return np.r_[flags, len(self.backstresses), table]

    def own_state(self, second_order: bool) -> int:
        return 6 * len(self.backstresses) + 2 * (self.creeps and second_order)

    def flow_stress(self, temperature: float, strains: Floats) -> Floats:
        """The radius of the yield surface at these plastic strains."""
        start, slope = self.yield_stress, self.linear_hardening
        stress = (start(temperature) if start else 0) + strains * (
            slope(temperature) if slope else 0
        )
        if voce := self.voce:
            stress -= voce.saturation(temperature) * np.expm1(-voce.rate(temperature) * strains)
        if rows := self.hardening_table:
            row = [np.interp(temperature, rows.temperatures, column) for column in rows.hardening.T]
            stress += np.interp(strains, rows.strains, row)
        return stress

    @property
    def creeps(self) -> bool:
        return self.norton is not None

    @property
    def has_second_order(self) -> bool:
        return self.creeps or bool(self.backstresses)

    @property
    def features(self) -> list[str]:
        parts = {
            "yield": self.yield_stress,
            "linear hardening": self.linear_hardening,
            "voce hardening": self.voce,
            "tabulated hardening": self.hardening_table,
            "kinematic hardening": self.backstresses,
            "norton": self.norton,
        }
        return [name for name, part in parts.items() if part]

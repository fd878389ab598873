"""What a result at the integration points declares, and the list of those results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.materials.material import Material

# By their key in results, files and options. Each is imported when it is first used.
QUANTITIES = {
    "damage": "romnet.quantities.final_state:Damage",
    "plastic_strain": "romnet.quantities.final_state:PlasticStrain",
    "von_mises": "romnet.quantities.final_state:VonMisesStress",
    "peak_principal_stress": "romnet.quantities.principal_stress:PeakPrincipalStress",
}
USUAL = ("damage", "plastic_strain", "von_mises")  # the others are computed on request

Kept = Mapping[str, Floats]  # by quantity: (cases, points), or (cases, points, slots) for several


class Point(NamedTuple):
    """16 integration points at the end of a step, as a kernel sees them."""

    stress: Any  # a tensor of `materials.tensors`
    inelastic_strain: Any  # the same
    plastic_strain: Any  # accumulated
    temperature: Any
    duration: float  # of the step, as creep sees it


@dataclass(frozen=True)
class Quantity:
    """Every solver, writer, report and error estimate works from these declarations."""

    name: str

    title: ClassVar[str]  # in a sentence
    # An `inlined` function (point, kept) that updates the numbers which a point keeps for it.
    # They start at zero. One that is not `over_time` may be called after the last step only.
    accumulate: ClassVar[Callable[..., None]]
    slots: ClassVar[int] = 1  # how many numbers
    over_time: ClassVar[bool] = False
    needs: ClassVar[tuple[str, ...]] = ()  # other quantities, if it is finished from their numbers
    # The error estimate measures the residual against this one: a stress, or the plastic strain.
    yardstick: ClassVar[str] = "von_mises"

    @property
    def driven_by_plasticity(self) -> bool:
        return self.yardstick == "plastic_strain"

    def is_defined(self, materials: Sequence[Material]) -> bool:
        return True

    def finish(self, kept: Kept, materials: Sequence[Material], owner: Ints) -> Floats:
        """The values, (cases, points). `owner` holds each point's index in `materials`."""
        return kept[self.name]

    def errors(self, found: Floats, truth: Floats, volumes: Floats) -> tuple[Floats, Floats]:
        """The relative errors of the field and of its peak, one a case."""
        tiny, peak = np.finfo(float).tiny, truth.max(axis=1)
        return (
            np.sqrt((found - truth) ** 2 @ volumes / (truth**2 @ volumes + tiny)),
            abs(found.max(axis=1) - peak) / (abs(peak) + tiny),
        )


def check_quantity(name: object, place: str) -> None:
    if not isinstance(name, str) or name not in QUANTITIES:
        raise InputError(f"{place}: {name!r} is no result. Choose from {', '.join(QUANTITIES)}.")


def quantity_named(name: str) -> Quantity:
    return resolve_name(QUANTITIES[name])(name)

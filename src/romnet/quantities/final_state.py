"""The quantities of the last instant."""

from collections.abc import Sequence

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute.lanes import inlined, sqrt
from romnet.materials.material import Material
from romnet.materials.tensors import Slots, contract, deviator, write, write_tensor
from romnet.quantities.quantity import Kept, Point, Quantity


class PlasticStrain(Quantity):
    title, yardstick = "plastic strain", "plastic_strain"

    @staticmethod
    @inlined
    def accumulate(point: Point, kept: Slots) -> None:
        write(kept, 0, point.plastic_strain)


class Damage(Quantity):
    """The plastic strain over the failure strain, which may change without solving again."""

    title, yardstick, needs = "damage", "plastic_strain", ("plastic_strain",)

    def is_defined(self, materials: Sequence[Material]) -> bool:
        return any(material.failure_strain for material in materials)

    def finish(self, kept: Kept, materials: Sequence[Material], owner: Ints) -> Floats:
        strain = kept["plastic_strain"]
        factors = [1 / (material.failure_strain or np.inf) for material in materials]
        return strain * np.array(factors, strain.dtype)[owner]


class VonMisesStress(Quantity):
    title = "von Mises stress"

    @staticmethod
    @inlined
    def accumulate(point: Point, kept: Slots) -> None:
        s = deviator(point.stress)
        write(kept, 0, sqrt(1.5 * contract(s, s)))


class Stress(Quantity):
    """The whole tensor, for a user's damage law. It is not among the results."""

    slots = 6

    @staticmethod
    @inlined
    def accumulate(point: Point, kept: Slots) -> None:
        write_tensor(kept, 0, point.stress)

"""What a constitutive law declares, and the list of the laws."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import ClassVar

from romnet.arrays import Floats
from romnet.fem.curve import Curve

# By the name in studies and model files. Each is imported when it is first used.
LAWS = {
    "von_mises": "romnet.materials.von_mises:VonMises",
}


class Law:
    """From the mechanical strain to the stress. Every solver works from these declarations.

    A law is a frozen dataclass of its coefficients. The defaults here are those of an elastic one.
    """

    young_modulus: Curve  # or a stiffness of that size: the scale between stresses and strains
    yield_stress: Curve | None = None
    # The open interval of each coefficient that a study may give; above 0 for those not named.
    bounds: ClassVar[Mapping[str, tuple[float, float]]] = {}
    tangent_terms: ClassVar[int] = 0  # of rank one in its tangent; see `point`

    @staticmethod
    def routine() -> Callable[..., None]:
        """The compiled update of 16 points, as `point.update` calls it."""
        raise NotImplementedError

    def coefficients(self) -> list[Curve]:
        """Against temperature, in the order in which `table.coefficient` numbers them."""
        return list(vars(self).values())

    def constants(self, second_order: bool) -> Floats | list[float]:
        """What does not depend on temperature, for `table.constant`."""
        return []

    def own_state(self, second_order: bool) -> int:
        """How many numbers a point keeps, after the inelastic strains that every law has."""
        return 0

    @property
    def creeps(self) -> bool:
        return False

    @property
    def has_second_order(self) -> bool:
        """Whether `second_order` makes it more accurate in time than backward Euler."""
        return False

    @property
    def inelastic(self) -> bool:
        return bool(self.yield_stress) or self.creeps

    @property
    def features(self) -> list[str]:
        """For `romnet inspect`."""
        return [name for name in LAWS if law_named(name) is type(self)]


def law_named(name: str) -> type[Law]:
    return resolve_name(LAWS[name])

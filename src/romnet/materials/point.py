"""The update of 16 integration points by their law: the one entry of every solver.

A law's routine is `routine(here, strain, duration, old, new, response)`. `here` looks up its
coefficients, `strain` is the total less the thermal strain, and `duration` is the time that creep
sees. It takes the state `old` to `new`, which may be the same slots, and fills the `response`:
the stress, and the tangent

    bulk 1 x 1 + 2 shear I_dev - sum over its `tangent_terms` of softening n x n.

A `duration` of `ELASTIC` asks for the response with no further flow.
Any symmetric tangent can be written so with six terms or fewer, and stiffness costs by the term.
"""

from collections.abc import Callable

from romnet.arrays import Floats
from romnet.compute.lanes import Vector, inlined
from romnet.compute.tags import Tag, specialised
from romnet.materials.law import Law
from romnet.materials.table import look_up, thermal_strain
from romnet.materials.tensors import Slots, Tensor, shifted

# The slots of a state: the inelastic strain, its accumulated size, then the law's own.
PLASTIC, ACCUMULATED, OWN_STATE = 0, 6, 7
# The slots of a response. Each term of the tangent is a softening and its tensor n.
STRESS, BULK, SHEAR, TERMS, TERM_SIZE = 0, 6, 7, 8, 7
ELASTIC = -1.0  # a duration that asks for the trial state, with no flow


def response_slots(law: Law | type[Law]) -> int:
    return TERMS + TERM_SIZE * law.tangent_terms


@specialised
def response_size(law: type[Law]) -> Callable[[], int]:
    """`response_slots`, as a constant of the kernel."""
    size = response_slots(law)
    return inlined(lambda: size)


@specialised
def _routine(law: type[Law]) -> Callable[..., None]:
    return law.routine()


@inlined
def update(
    law: Tag,
    table: Floats,
    strain: Tensor,
    T: Vector,
    initial_strain: Vector,
    duration: float,
    old: Slots,
    new: Slots,
    response: Slots,
) -> None:
    """`initial_strain` is the thermal strain at the initial temperature."""
    here = look_up(table, T)
    mechanical = shifted(strain, initial_strain - thermal_strain(here))
    _routine(law, here, mechanical, duration, old, new, response)

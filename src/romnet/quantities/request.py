"""The quantities that one call computes, and their accumulation in the kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romnet.arrays import Floats
from romnet.compute.lanes import inlined
from romnet.compute.tags import Tag, specialised, tag
from romnet.materials.tensors import Slots
from romnet.quantities.final_state import Stress
from romnet.quantities.quantity import QUANTITIES, USUAL, Point, Quantity, quantity_named


@dataclass(frozen=True)
class Request:
    trained: str | None = None  # the one whose error is measured; by default the damage, if any
    more: frozenset[str] = frozenset()
    stress: bool = False  # the tensor too, for a damage law

    @cached_property
    def reported(self) -> list[Quantity]:
        wanted = {*USUAL, self.trained, *self.more}
        return [quantity_named(name) for name in QUANTITIES if name in wanted]

    @cached_property
    def kept(self) -> list[Quantity]:
        """Those that the solvers accumulate, in the order of their slots."""
        names = dict.fromkeys(name for one in self.reported for name in one.needs or [one.name])
        return [*map(quantity_named, names), *[Stress("stress")] * self.stress]

    @property
    def slots(self) -> int:
        return sum(one.slots for one in self.kept)

    @property
    def over_time(self) -> list[Quantity]:
        return [one for one in self.kept if one.over_time]

    @cached_property
    def tag(self) -> Tag:
        return tag(*map(type, self.kept))

    def named(self, slots: Floats) -> dict[str, Floats]:
        """From (..., slots) to each kept quantity's (...), or (..., its slots) for several."""
        parts = np.split(slots, np.cumsum([one.slots for one in self.kept[:-1]]), axis=-1)
        pairs = zip(self.kept, parts, strict=True)
        return {one.name: part if one.slots > 1 else part[..., 0] for one, part in pairs}


def _in_turn(kind: type[Quantity], *others: type[Quantity]) -> Callable[[Point, Slots, bool], None]:
    rest = _in_turn(*others) if others else inlined(lambda *_: None)
    first, slots, over_time = kind.accumulate, kind.slots, kind.over_time

    @inlined
    def each(point: Point, kept: Slots, last: bool) -> None:
        if over_time or last:
            first(point, kept)
        rest(point, (kept[0], kept[1] + slots * kept[2], kept[2]), last)

    return each


accumulate = specialised(_in_turn)  # (tag, point, kept, whether the step is the last)

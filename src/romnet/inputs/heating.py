"""How a temperature field heats the part in time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.fem.conditions import Scaled
from romnet.fem.curve import Curve


@dataclass(frozen=True, eq=False)
class Heating:
    """T(t) = initial + sum of amplitude(t) (frame - initial), over input and fixed frames.

    A field, the input of a solve, has one frame for each of `amplitudes`: one as a rule, several
    for a transient. Its shape is (nodes,) for one frame and (frames, nodes) for several.
    """

    initial: Floats  # (nodes,)
    mean: Floats  # the field that is used when none is given
    amplitudes: tuple[Curve, ...]
    fixed: tuple[Scaled, ...] = ()

    def temperatures(self, field: Floats, times: Floats) -> Iterator[Floats]:
        """The nodal temperatures at each time, for this input field."""
        frames = [*zip(np.atleast_2d(field), self.amplitudes, strict=True)]
        frames += [(fixed.values, fixed.amplitude) for fixed in self.fixed]
        for time in times:
            rise = sum(amplitude(time) * (values - self.initial) for values, amplitude in frames)
            yield self.initial + rise

"""How a temperature field heats the part in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def fixed_frames(self) -> Floats:
        """(frames, nodes), of which the last is the initial temperature."""
        return np.array([*(frame.values for frame in self.fixed), self.initial])

    def blend(self, times: Floats) -> Floats:
        """(times, frames): the factors on a field's frames, then on the `fixed_frames`."""
        curves = [*self.amplitudes, *(frame.amplitude for frame in self.fixed)]
        factors = np.reshape([curve(times) for curve in curves], (-1, len(times))).T
        # Kernels read each row as plain memory.
        return np.ascontiguousarray(np.column_stack([factors, 1 - factors.sum(axis=1)]))

    def temperatures(self, field: Floats, times: Floats) -> Iterator[Floats]:
        """At the nodes, for one time after another."""
        rises = np.vstack([field, self.fixed_frames]) - self.initial
        return (self.initial + factors @ rises for factors in self.blend(times))

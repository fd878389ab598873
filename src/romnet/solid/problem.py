"""A thermo-mechanical problem, as plain data. Study files and decks both become one."""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.fem.conditions import Conditions
from romnet.fem.curve import Curve
from romnet.inputs.heating import Heating
from romnet.inputs.input_space import InputSpace
from romnet.inputs.random_fields import RandomFields
from romnet.inputs.temperature_field import TEMPERATURE, TemperatureField
from romnet.materials.material import Material

MOST_STEPS = 100_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(Conditions):
    materials: tuple[Material, ...]
    element_material: Ints  # (elements,) index into `materials`
    heating: Heating
    # The time that Norton's law sees, against time; None is time itself. Over a step in which it
    # stands still, materials are rate-independent.
    creep_clock: Curve | None = None
    creep_power: float = 0.0  # m of the time-hardening factor t^m, for splitting a step
    pace_at_ends: bool = False  # a new step takes that factor at its end, as CalculiX does
    # (steps,): those that the user left to romnet, which `time_steps.refined` may split.
    open_steps: Bools | None = None
    second_order: bool = False  # for creep and recall; otherwise backward Euler, as in CalculiX
    mid_side_temperatures: bool = True  # models of format 1 interpolate from the corners

    @property
    def inelastic(self) -> bool:
        return any(material.law.inelastic for material in self.materials)

    @property
    def awaits_refinement(self) -> bool:
        """An elastic answer does not depend on the steps."""
        return self.inelastic and self.open_steps is not None and bool(self.open_steps.any())

    def input_space(self, sampler: RandomFields | None = None) -> InputSpace:
        """What varies from one case to the next. It draws cases if given a `sampler`."""
        times, materials = np.r_[0, self.times], (self.materials, self.element_material)
        field = TemperatureField(self.mesh, self.heating, times, *materials, sampler)
        return InputSpace({TEMPERATURE: field})

    def with_steps_fixed(self) -> "Problem":
        return replace(self, open_steps=None, pace_at_ends=False)

    def on_steps(self, times: Floats) -> "Problem":
        """The same history, on other steps within it."""
        if clock := self.creep_clock:
            old, new, power = np.r_[0, self.times], np.r_[0, times], self.creep_power + 1
            readings = np.interp(new**power, old**power, clock(old))
            if self.pace_at_ends:
                gains = times**self.creep_power * np.diff(new) * (np.diff(readings) > 0)
                readings = np.r_[0, np.cumsum(gains)]
            clock = Curve(new, readings)
        opened = self.open_steps
        opened = None if opened is None else opened[np.searchsorted(self.times, times)]
        return replace(self, times=times, open_steps=opened, creep_clock=clock)

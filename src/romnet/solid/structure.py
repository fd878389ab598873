"""A problem made ready to solve: everything that does not depend on the case."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute.lanes import aligned
from romnet.fem.constraints import Constraints
from romnet.inputs.input_space import InputSpace
from romnet.inputs.temperature_field import TEMPERATURE, TemperatureField
from romnet.solid.geometry import Geometry
from romnet.solid.nodal_forces import nodal_forces
from romnet.solid.order_elevation import elevated, needs_elevation
from romnet.solid.problem import Problem


def between(table: Floats, time: float) -> Floats:
    """Interpolate a table that has one row for time 0 and one for each step."""
    step = min(int(time), len(table) - 2)
    return table[step] + (time - step) * (table[step + 1] - table[step])


@dataclass(frozen=True, eq=False)
class Structure:
    given: Problem

    @cached_property
    def problem(self) -> Problem:
        """The problem that is solved. It may have hidden nodes after the user's."""
        return elevated(self.given) if needs_elevation(self.given.mesh) else self.given

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry.build(self.problem)

    @cached_property
    def constraints(self) -> Constraints:
        return Constraints.build(self.problem).widened(self.geometry.size)

    @cached_property
    def times(self) -> Floats:
        return np.r_[0, self.problem.times]

    @cached_property
    def clock(self) -> Floats:
        """The time that Norton's law sees."""
        return self.problem.creep_clock(self.times) if self.problem.creep_clock else self.times

    @cached_property
    def forces(self) -> Floats:
        """(loads, unknowns)"""
        forces = [nodal_forces(self.problem, self.geometry, load) for load in self.problem.loads]
        return np.reshape(forces, (len(forces), 3 * self.geometry.size))

    @cached_property
    def force_amplitudes(self) -> Floats:
        """(times, loads)"""
        amplitudes = [load.amplitude(self.times) for load in self.problem.loads]
        return np.reshape(amplitudes, (len(amplitudes), len(self.times))).T

    @cached_property
    def inputs(self) -> InputSpace:
        return self.given.input_space()

    @property
    def temperature(self) -> TemperatureField:
        return cast(TemperatureField, self.inputs.blocks[TEMPERATURE])

    def fields(self, cases: Floats) -> Floats:
        return self.inputs.split(cases)[TEMPERATURE]

    def frames(self, case: Floats) -> Floats:
        """(frames, nodes) of temperature, which `temperature.amplitudes` blends in time."""
        return self.temperature.frames(self.fields(case[None])[0])

    def batch_frames(self, cases: Floats, nodes: Ints | slice) -> Floats:
        """The same for several cases at some nodes: (nodes, frames, cases), single precision."""
        field = self.temperature
        own = field.own_frames(self.fields(cases))[:, :, nodes].T
        frames = aligned((len(own), field.amplitudes.shape[1], len(cases)), np.float32)
        frames[:, : own.shape[1]] = own
        frames[:, own.shape[1] :] = field.heating.fixed_frames.T[nodes, :, None]
        return frames

    @cached_property
    def load_turns(self) -> Bools:
        """For each step, whether the loading leaves the direction of the step before."""
        motions = [m.amplitude(self.times) for s in self.problem.supports for m in s.motions]
        amplitudes = np.column_stack([self.force_amplitudes, self.temperature.amplitudes, *motions])
        rates = np.diff(amplitudes, axis=0) / np.diff(self.times)[:, None]
        change = abs(np.diff(rates, axis=0)).max(axis=1, initial=0)
        return np.r_[True, change > 0.3 * abs(rates[:-1]).max(axis=1, initial=0)]

    @cached_property
    def point_material(self) -> Ints:
        return self.given.element_material[self.geometry.point_element]

"""A problem made ready to solve: everything that does not depend on the temperature field."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.compute.lanes import aligned
from romnet.errors import InputError
from romnet.fem.constraints import Constraints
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
    def frame_amplitudes(self) -> Floats:
        """(times, frames): the temperature is this times `frames(field)`."""
        heating = self.problem.heating
        curves = [*heating.amplitudes, *(frame.amplitude for frame in heating.fixed)]
        amplitudes = np.reshape([curve(self.times) for curve in curves], (-1, len(self.times))).T
        # Kernels read each row as plain memory.
        return np.ascontiguousarray(np.column_stack([amplitudes, 1 - amplitudes.sum(axis=1)]))

    @cached_property
    def fixed_frames(self) -> Floats:
        heating = self.problem.heating
        return np.array([*(frame.values for frame in heating.fixed), heating.initial])

    def frames(self, field: Floats) -> Floats:
        """(frames, nodes): those of the field, then the fixed ones and the initial temperature."""
        return np.vstack([field.reshape(-1, len(self.given.mesh.xyz)), self.fixed_frames])

    def batch_frames(self, fields: Floats, nodes: Ints | slice) -> Floats:
        """The same for several fields at some nodes: (nodes, frames, fields), single precision."""
        own = fields.reshape(len(fields), -1, len(self.given.mesh.xyz))[:, :, nodes].T
        frames = aligned((len(own), self.frame_amplitudes.shape[1], len(fields)), np.float32)
        frames[:, : own.shape[1]] = own
        frames[:, own.shape[1] :] = self.fixed_frames.T[nodes, :, None]
        return frames

    @cached_property
    def turns(self) -> Bools:
        """For each step, whether the loading leaves the direction of the step before."""
        motions = [m.amplitude(self.times) for s in self.problem.supports for m in s.motions]
        amplitudes = np.column_stack([self.force_amplitudes, self.frame_amplitudes, *motions])
        rates = np.diff(amplitudes, axis=0) / np.diff(self.times)[:, None]
        change = abs(np.diff(rates, axis=0)).max(axis=1, initial=0)
        return np.r_[True, change > 0.3 * abs(rates[:-1]).max(axis=1, initial=0)]

    @cached_property
    def _limits(self) -> list[tuple[str, float, float, Bools]]:
        mesh, limits = self.given.mesh, []
        for index, material in enumerate(self.given.materials):
            nodes = np.zeros(len(mesh.xyz), bool)
            nodes[mesh.nodes_of_elements(np.flatnonzero(self.given.element_material == index))] = (
                True
            )
            limits.append((material.name, material.coldest, material.hottest, nodes))
        return limits

    def check_field(self, field: Floats, name: str) -> None:
        """Refuse a field that is not finite, or that takes a material outside its table."""
        frames = field.reshape(-1, len(self.given.mesh.xyz))
        if not self._convex:
            frames = self.frame_amplitudes @ self.frames(field)
        low, high = frames.min(), frames.max()
        for material, coldest, hottest, nodes in self._limits:
            if coldest <= low and high <= hottest and np.isfinite(high - low):
                continue
            slack = 1e-6 * min(abs(coldest), abs(hottest), 1e4)  # rounding to single precision
            inside = np.isfinite(frames) & (frames >= coldest - slack) & (frames <= hottest + slack)
            if len(bad := np.argwhere(nodes & ~inside)):
                frame, node = bad[0]
                value = frames[frame, node]
                cause = (
                    f"outside the table of the material {material!r}, {coldest:g} to {hottest:g}. "
                    "Check the unit (Celsius or kelvin), or extend the table."
                    if np.isfinite(value)
                    else "not a finite number (NaN or infinite). Repair the field."
                )
                number = self.given.mesh.node_ids[node]
                raise InputError(f"{name}: the temperature {value:g} at node {number} is {cause}")

    @cached_property
    def _convex(self) -> bool:
        """Whether temperatures always lie between those of the frames."""
        return bool((self.frame_amplitudes > -1e-12).all())

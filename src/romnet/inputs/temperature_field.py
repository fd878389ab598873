"""The temperature field as a block of inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.inputs.heating import Heating
from romnet.inputs.random_fields import RandomFields
from romnet.materials.material import Material

TEMPERATURE = "temperature"  # the block's name


@dataclass(frozen=True, eq=False)
class TemperatureField:
    mesh: Mesh
    heating: Heating
    times: Floats  # from 0
    materials: Sequence[Material]
    element_material: Ints
    sampler: RandomFields | None = None

    @property
    def nominal(self) -> Floats:
        return self.heating.mean

    def own_frames(self, fields: Floats) -> Floats:
        """(fields, frames, nodes), for one frame too."""
        return fields.reshape(len(fields), *np.atleast_2d(self.nominal).shape)

    def frames(self, field: Floats) -> Floats:
        """(frames, nodes): those of the field, then the fixed ones and the initial temperature."""
        return np.vstack([self.own_frames(field[None])[0], self.heating.fixed_frames])

    @cached_property
    def amplitudes(self) -> Floats:
        """(times, frames): the temperature is this times `frames(field)`."""
        return self.heating.blend(self.times)

    @cached_property
    def _regions(self) -> list[tuple[Material, Bools]]:
        """Each material, and which nodes it has."""
        regions = np.zeros((len(self.materials), len(self.mesh.xyz)), bool)
        for index, nodes in enumerate(regions):
            nodes[self.mesh.nodes_of_elements(np.flatnonzero(self.element_material == index))] = (
                True
            )
        return list(zip(self.materials, regions, strict=True))

    def check(self, value: Floats, name: str) -> None:
        """Refuse a field that is not finite, or that takes a material outside its table."""
        frames = self.own_frames(value[None])[0]
        if (self.amplitudes < -1e-12).any():  # then temperatures go beyond those of the frames
            frames = self.amplitudes @ self.frames(value)
        low, high = frames.min(), frames.max()
        for material, nodes in self._regions:
            coldest, hottest = material.coldest, material.hottest
            if coldest <= low and high <= hottest and np.isfinite(high - low):
                continue
            slack = 1e-6 * min(abs(coldest), abs(hottest), 1e4)  # rounding to single precision
            inside = np.isfinite(frames) & (frames >= coldest - slack) & (frames <= hottest + slack)
            if len(bad := np.argwhere(nodes & ~inside)):
                frame, node = bad[0]
                found = frames[frame, node]
                cause = (
                    f"outside the table of the material {material.name!r}, {coldest:g} to "
                    f"{hottest:g}. Check the unit (Celsius or kelvin), or extend the table."
                    if np.isfinite(found)
                    else "not a finite number (NaN or infinite). Repair the field."
                )
                number = self.mesh.node_ids[node]
                raise InputError(f"{name}: the temperature {found:g} at node {number} is {cause}")

    def clipped(self, values: Floats) -> Floats:
        low = np.max([np.where(nodes, m.coldest, -np.inf) for m, nodes in self._regions], axis=0)
        high = np.min([np.where(nodes, m.hottest, np.inf) for m, nodes in self._regions], axis=0)
        return np.clip(values, low.astype(np.float32), high.astype(np.float32))

    def effective(self, values: Floats) -> Floats:
        return values[..., self.mesh.used_nodes].reshape(len(values), -1)

    @property
    def dimension(self) -> int:
        return len(self.sampler.modes) if self.sampler else 0

    def sample(self, normals: Floats, rows: slice, out: Floats) -> None:
        assert self.sampler, "a space to draw from is built with its sampler"
        self.sampler.fill(normals, rows, self.own_frames(out))

"""The nodal values that a study gives as a number or a file."""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats
from romnet.fem.conditions import Equations
from romnet.fem.mesh import Mesh
from romnet.formats.fields import open_fields
from romnet.formats.fields.conventions import Conventions, Usual
from romnet.formats.fields.frames import Frames
from romnet.study import schema
from romnet.study.keys import Key


@dataclass(frozen=True)
class NodalValues:
    """Turns a number or the name of a file into a value at each node."""

    mesh: Mesh
    equations: tuple[Equations, ...]
    conventions: Conventions

    def near(self, initial: Floats, mean: Floats) -> "NodalValues":
        """A copy that checks each file's unit against these expected temperatures."""
        usual = Usual(initial[self.mesh.used_nodes], mean[..., self.mesh.used_nodes])
        return replace(self, conventions=replace(self.conventions, usual=usual))

    def read(self, key: Key, given: str | float, times: Floats | None = None) -> Floats:
        frames = Frames() if times is None else Frames(len(times), times)
        if not isinstance(given, str):
            return np.full((frames.count, len(self.mesh.xyz)), float(given)).squeeze()
        with key.blamed():
            fields = open_fields(
                key.path(given), self.mesh, frames, unit=self.conventions, equations=self.equations
            )
            if len(fields) == 1:
                return fields[0:1][0]
        raise key.error(
            f"holds {len(fields)} fields. Give a file with one, or add :last to its name.", given
        )

    def frames(self, key: Key, given: list[str | float], times: Floats | None) -> Floats:
        if len(given) == 1:
            return self.read(key, given[0], times)
        if len(given) != (frames := 1 if times is None else len(times)):
            raise key.error(f"has {len(given)} entries for {frames} times. Give one a time.", given)
        return np.array([self.read(key / index, item) for index, item in enumerate(given)])


def conventions(keys: schema.Temperature, unit: str | None) -> Conventions:
    return Conventions(
        unit=unit,
        source_unit=keys.source_unit,
        scale=keys.source_scale,
        shift=tuple(keys.source_shift),
    )

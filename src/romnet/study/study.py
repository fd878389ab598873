"""A study as plain data."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.fem.curve import Curve
from romnet.formats import origins
from romnet.formats.fields import Fields, FieldSource, holds_transient, open_fields
from romnet.formats.fields.conventions import Conventions, Usual
from romnet.formats.fields.frames import Frames
from romnet.formats.units import converted
from romnet.inputs.input_space import InputSpace
from romnet.inputs.random_fields import RandomFields, RandomModel
from romnet.inputs.temperature_field import TEMPERATURE
from romnet.method.settings import Training
from romnet.quantities.quantity import check_quantity
from romnet.solid.problem import Problem
from romnet.study.keys import Key, read_toml, validated
from romnet.study.problems import build_problem
from romnet.study.sampling import build_sampler, random_inputs, series
from romnet.study.schema import StudyFile
from romnet.study.temperatures import random_model
from romnet.study.transients import frame_times, with_frames


@dataclass(frozen=True, eq=False)
class Study:
    """What to solve, what is random in it, and how to train. It needs no file once loaded."""

    name: str
    problem: Problem
    random: RandomModel | None
    training: Training
    unit: str | None  # of temperature: "C", "K" or "F"; None if nothing states or shows it
    source_unit: str | None = None  # of the fields that state none
    source_scale: float = 1.0  # the mesh's coordinates are this times a source's, plus the shift
    source_shift: tuple[float, ...] = (0.0, 0.0, 0.0)
    timed: bool = False  # a transient, even if it has only one frame
    # For a deck with a transient, while it takes single fields: the amplitudes of its frames.
    transient: tuple[Curve, ...] = ()

    @classmethod
    @origins.recording()
    def load(cls, path: str | Path, *, last_step: int | None = None) -> "Study":
        """Read a .toml study or an .inp deck. `last_step` stops a deck after that step."""
        path = Path(path)
        if path.suffix.lower() not in (".toml", ".inp"):
            raise InputError(
                f"{path} is neither a study (.toml) nor a deck (.inp). "
                "For a mesh, `romnet init` writes a study to start from."
            )
        root = Key(path)
        if path.suffix.lower() == ".inp" and path.is_file():
            keys = StudyFile(deck=path.name)
        else:
            keys = validated(root, StudyFile, read_toml(path))
        if (quantity := keys.training.quantity) is not None:
            check_quantity(quantity, str(root / "training" / "quantity"))
        built, heat = build_problem(root, keys, last_step), keys.temperature
        origins.remember(built.problem.mesh)  # so that no later output replaces them
        return cls(
            name=path.stem,
            problem=built.problem,
            random=random_model(root / "temperature", heat, built.problem, built.unit),
            training=keys.training,
            unit=built.unit,
            source_unit=heat.source_unit,
            source_scale=heat.source_scale,
            source_shift=tuple(heat.source_shift),
            timed=heat.times is not None,
            transient=built.transient,
        )

    def adapted_to(self, source: FieldSource | None) -> "Study":
        """The study with its deck's transient as the input, if the source holds transients."""
        if source is None or not self.transient or not holds_transient(source, self.problem.mesh):
            return self
        return replace(self, problem=with_frames(self.problem, self.transient), transient=())

    def open_fields(self, source: FieldSource, unit: str | None = None) -> Fields:
        """Fields on the study's nodes, times and unit. `unit` is that of values that state none."""
        mesh, heating = self.problem.mesh, self.problem.heating
        frames = Frames(single=bool(self.transient))
        if self.timed or len(heating.amplitudes) > 1:
            frames = Frames(len(heating.amplitudes), frame_times(heating.amplitudes))
        conventions = Conventions(
            unit=self.unit,
            source_unit=unit or self.source_unit,
            scale=self.source_scale,
            shift=self.source_shift,
            usual=Usual(
                heating.initial[mesh.used_nodes],
                heating.mean[..., mesh.used_nodes],
                float(np.max(self.random.std)) if self.random else 0.0,
            ),
        )
        return open_fields(source, mesh, frames, unit=conventions, equations=self.problem.equations)

    @cached_property
    def sampler(self) -> RandomFields:
        if self.random is None:
            raise InputError(
                f"The study {self.name!r} has no [temperature.random] to draw fields from. "
                "Add one with std and correlation_length, or give fields of your own."
            )
        return build_sampler(self.problem, self.random)

    @property
    def random_inputs(self) -> InputSpace:
        return random_inputs(self.problem, self.sampler)

    def sample(self, n: int, seed: int = 0) -> Floats:
        """`n` random fields, (n, nodes), from a stream that training never uses."""
        return self.as_source(series(self.random_inputs, n, seed, "sample", 1)[np.arange(n)])

    def as_source(self, cases: Floats) -> Floats:
        """Their fields in the unit of those that state none, so that they read back the same."""
        fields = self.problem.input_space().split(cases)[TEMPERATURE]
        if self.unit is None or self.source_unit is None:
            return fields
        return converted(fields, self.unit, self.source_unit)

"""Temperature fields on their way in, and results on their way out."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.fields import FieldSource, open_fields
from romnet.formats.results import check_output, write_results
from romnet.mechanics.physics import Thermoplasticity
from romnet.mechanics.random_fields import RandomFields
from romnet.mechanics.results import SHARED, Results
from romnet.method.inputs import Drawn, Inputs, batches
from romnet.study import Study

PathLike = str | Path
_SMOOTHED = 0.8  # with less of the variance in the modes, fields are smoother than was asked


@dataclass(frozen=True, eq=False)
class Named:
    """Fields that passed the checks, with a name for each."""

    inputs: Inputs
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, indices: Ints) -> Floats:
        return self.inputs[indices]


def as_study(study: Study | PathLike, last_step: int | None = None) -> Study:
    if not isinstance(study, Study):
        return Study.load(study, last_step=last_step)
    if last_step is not None:
        raise InputError(
            "A loaded study has its steps. Give last_step to Study.load, or give a path."
        )
    return study


def checked(physics: Thermoplasticity, inputs: Inputs, names: Sequence[str]) -> Named:
    """Every field is checked before any is solved."""
    each = (field for batch in batches(inputs, 64) for field in batch)
    for name, field in zip(names, each, strict=True):
        physics.check(field, name)
    return Named(inputs, names)


def given(study: Study, physics: Thermoplasticity, source: FieldSource) -> Named:
    problem = study.problem
    frames = max(1, len(problem.heating.amplitudes))
    opened = open_fields(source, problem.mesh, frames, unit=study.unit, equations=problem.equations)
    return checked(physics, opened, opened.names)


def series(sampler: RandomFields, count: int, seed: int, stream: str) -> Drawn:
    if sampler.captured < _SMOOTHED:
        warnings.warn(
            f"The random model's modes hold {sampler.captured:.0%} of the variance, so its fields "
            "are smoother than its correlation length asks. Raise temperature.random.modes.",
            stacklevel=2,
        )
    return Drawn(lambda start, size: sampler.draw(start, size, seed, stream), count)


def drawn(physics: Thermoplasticity, inputs: Inputs) -> Named:
    try:
        return checked(physics, inputs, [f"drawn field {k}" for k in range(len(inputs))])
    except InputError as error:
        raise InputError(
            f"{error} Or lower temperature.random.std, or set its melting_point."
        ) from None


def delivered(
    study: Study, chunks: Iterator[Results], names: Sequence[str], output: PathLike | None
) -> Results | None:
    """Stream the chunks into `output` if there is one, and otherwise join them."""
    if output is None:
        return _joined(chunks, len(names))
    write_results(Path(output), study.problem.mesh, chunks, len(names), names)
    return None


def check_destination(output: PathLike | None) -> None:
    if output is not None:
        check_output(Path(output))


def _joined(chunks: Iterable[Results], count: int) -> Results:
    arrays, start = {}, 0
    for chunk in chunks:
        if len(chunk.displacement) == count:
            return chunk
        for field in fields(chunk):
            if field.name not in SHARED and (values := getattr(chunk, field.name)) is not None:
                if start == 0:
                    arrays[field.name] = np.empty((count, *values.shape[1:]), values.dtype)
                arrays[field.name][start : start + len(values)] = values
        start += len(chunk.displacement)
    return replace(chunk, **arrays)

"""Cases on their way in: given or drawn, named, and checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints, PathLike
from romnet.errors import InputError, check_whole
from romnet.formats.fields import FieldSource
from romnet.formats.units import temperature_unit
from romnet.inputs.input_space import Sources
from romnet.inputs.temperature_field import TEMPERATURE
from romnet.method.examples import Inputs, Subset, batches
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.study import Study


@dataclass(frozen=True, eq=False)
class Cases:
    """Cases that passed the checks, with a name for each."""

    inputs: Inputs
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, indices: Ints) -> Floats:
        return self.inputs[indices]

    def first(self, n: int | None) -> "Cases":
        if n is None:
            return self
        check_whole("n", n, 1)
        if n > len(self):
            raise InputError(f"Cannot take {n} of {len(self)} fields. Lower n, or leave it out.")
        return Cases(Subset(self.inputs, np.arange(n)), self.names[:n])


def as_study(study: Study | PathLike, last_step: int | None = None) -> Study:
    if isinstance(study, str | os.PathLike):
        return Study.load(study, last_step=last_step)
    if not isinstance(study, Study):
        raise InputError(
            f"A {type(study).__name__} is no study. Give a path, a romnet.Study, or model.study."
        )
    if last_step is not None:
        raise InputError(
            "A loaded study has its steps. Give last_step to Study.load, or give a path."
        )
    return study


def checked_cases(physics: Thermoplasticity, inputs: Inputs, names: Sequence[str]) -> Cases:
    """Every field is checked before any is solved."""
    each = (field for batch in batches(inputs, 64) for field in batch)
    for name, field in zip(names, each, strict=True):
        physics.check(field, name)
    return Cases(inputs, names)


def given_cases(
    study: Study, physics: Thermoplasticity, source: FieldSource, unit: str | None = None
) -> Cases:
    """The user's fields, checked. `unit` is that of the values that state none."""
    if unit is not None and temperature_unit(str(unit)) not in ("C", "K", "F"):
        raise InputError(f"{unit!r} is no unit of temperature. Give C, K or F.")
    opened = study.open_fields(source, unit and temperature_unit(unit))
    return checked_cases(physics, Sources(physics.inputs, {TEMPERATURE: opened}), opened.names)


def drawn_cases(physics: Thermoplasticity, inputs: Inputs) -> Cases:
    try:
        return checked_cases(physics, inputs, [f"drawn field {k}" for k in range(len(inputs))])
    except InputError as error:
        raise InputError(
            f"{error} Or lower temperature.random.std, or set its melting_point."
        ) from None

"""A trained model: a study with its ROM-net."""

import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import h5py
import numpy as np

from romnet.api.calls import MODEL_FILES, public_call, reading_for, recall_files
from romnet.api.delivery import check_destination, check_results_fit, delivered
from romnet.api.interrupts import interruptible
from romnet.api.options import check_unit
from romnet.api.progress_bars import shown
from romnet.errors import InputError
from romnet.formats import origins
from romnet.formats.fields import FieldSource
from romnet.inputs.random_fields import RandomFields
from romnet.method.examples import Inputs
from romnet.method.net import RomNet
from romnet.method.predictor import FULL, LOCAL, MASTER, Predictor
from romnet.method.training import Record
from romnet.preparation import cases as io
from romnet.preparation.cases import PathLike
from romnet.quantities.results import Results
from romnet.solid import damage
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.model_file import read_model, write_model
from romnet.study import Study
from romnet.study.keys import Key
from romnet.study.problems import with_failure_strains
from romnet.study.sampling import series


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    study: Study
    net: RomNet
    record: Record
    sampler: RandomFields | None  # the study's random model, as training drew from it

    def __repr__(self) -> str:
        error = self.record.validation.mean_error
        clusters = len(self.net.dictionary)
        return f"<romnet.Model of {self.study.name!r}: {clusters} clusters, error {error:.2%}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.study, self.net, self.record, self.sampler)

    @cached_property
    def physics(self) -> Thermoplasticity:
        return Thermoplasticity(self.study.problem, self.study.training.simplified)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.physics, self.net)

    @cached_property
    def stress_predictor(self) -> Predictor:
        """Its outputs hold the stress tensor too."""
        return Predictor(self.physics.with_stress(), self.net)

    def recall_files(self, *, model_file: bool = True) -> None:
        """Count the files that the model was loaded or trained from among a call's inputs."""
        recall_files(self.study, model_file=model_file)
        origins.recall(self.net)

    @public_call
    def save(self, path: PathLike) -> None:
        self.recall_files(model_file=False)
        parts = "study", "net", "record", "sampler"
        write_model(Path(path), {name: getattr(self, name) for name in parts})

    def with_failure_strain(self, strain: float | Mapping[str, float]) -> "Model":
        """The same model with another failure strain: one for all, or by material name."""
        materials = self.study.problem.materials
        names = [material.name for material in materials]
        strains = strain if isinstance(strain, Mapping) else dict.fromkeys(names, strain)
        for name, value in strains.items():
            if name not in names:
                raise InputError(f"{name!r} is not one of the materials: {str(names)[1:-1]}.")
            if not isinstance(value, Real) or not 0 < float(value) < np.inf:
                raise InputError(f"A failure strain of {value!r} is not valid. Give one above 0.")
        wanted = [strains.get(material.name, material.failure_strain) for material in materials]
        changed = with_failure_strains(Key(Path(self.study.name)), materials, wanted)
        return replace(
            self, study=replace(self.study, problem=replace(self.study.problem, materials=changed))
        )

    def draw(self, count: int, seed: int, stream: str) -> io.Named:
        """Checked random fields. Training's streams are "train" and "generated"."""
        if self.sampler is None:
            raise InputError(
                f"The model {self.study.name!r} has no random model to draw from. Give fields."
            )
        return io.drawn(self.physics, series(self.sampler, count, seed, stream, 1))

    def inputs(
        self,
        fields: FieldSource | None,
        n: int | None,
        seed: int,
        stream: str,
        usual: int,
        unit: str | None = None,
    ) -> io.Named:
        """The first `n` of the fields (by default all) or, if none are given, `n` random ones."""
        if fields is None:
            return self.draw(usual if n is None else n, seed, stream)
        return io.given(self.study, self.physics, fields, unit).first(n)

    @public_call
    def predict(
        self,
        fields: FieldSource,
        *,
        unit: str | None = None,
        output: PathLike | None = None,
        selector: Literal["network", "true"] = "network",
        fallback: bool = True,
        damage_law: damage.DamageLaw | None = None,
        progress: bool = False,
    ) -> Any:
        """Return `Results`, or stream them into the file `output` and return a count of the
        fields that each solver answered."""
        check_unit(unit, fields)
        check_destination(output)
        with reading_for(output):
            self.recall_files()
            named = io.given(self.study, self.physics, fields, unit)
        check_results_fit(output, self.physics, len(named), np.float32)
        counts = {"local": 0, "master": 0, "full": 0}

        def chunks() -> Iterator[Results]:
            with shown(progress and len(named) > 1)("Predictions", len(named)) as advance:
                for chunk, level in self.stream(named, selector, fallback, damage_law):
                    for name, value in zip(counts, (LOCAL, MASTER, FULL), strict=True):
                        counts[name] += int((level == value).sum())
                    advance(len(level))
                    yield chunk

        return delivered(self.study, chunks(), named.names, output) or counts

    def stream(
        self,
        fields: Inputs,
        selector: Literal["network", "true"] = "network",
        fallback: bool = True,
        damage_law: damage.DamageLaw | None = None,
    ) -> Iterator[tuple[Results, np.ndarray]]:
        """Results for one stretch of checked fields after another, with each one's level."""
        predictor, start = self.stress_predictor if damage_law else self.predictor, 0
        for answers in predictor.predict(fields, selector, fallback):
            rows = np.arange(start, start := start + len(answers.level))
            if len(failed := rows[np.isinf(answers.estimated_error)]):
                warnings.warn(
                    f"The reduced solve of field {failed[0]} did not converge ({len(failed)} in "
                    "its batch). Such answers have an infinite estimated error; allow fallback.",
                    stacklevel=2,
                )
            outputs: dict[str, Any] = answers.outputs | {
                "cluster": answers.cluster,
                "membership": answers.membership,
                "estimated_error": answers.estimated_error,
                "fell_back": answers.level != LOCAL,
                "solved_in_full": answers.level == FULL,
            }
            if damage_law:
                outputs["damage"] = damage.by_law(
                    self.physics.structure, damage_law, fields[rows], outputs
                )
            yield damage.results(self.physics.structure, outputs), answers.level


@interruptible
def load(path: PathLike) -> Model:
    file = Path(path)
    if file.is_file() and file.suffix.lower() != ".romnet" and not h5py.is_hdf5(file):
        raise InputError(f"{path} is not a model. Give the file that `romnet train` wrote, first.")
    if "study" not in (parts := read_model(file)):
        raise InputError(
            f"{path} holds no study's model. Open a surrogate with romnet.load_surrogate."
        )
    model = Model(**parts)
    MODEL_FILES[model.study.problem.mesh] = file.absolute()
    return model


def as_model(model: Model | PathLike) -> Model:
    if isinstance(model, str | os.PathLike):
        return load(model)
    if not isinstance(model, Model):
        raise InputError(
            f"A {type(model).__name__} is no model. Give a path, or what romnet.train returns."
        )
    return model


def predict(model: Model | PathLike, fields: FieldSource, **options: Any) -> Any:
    """`Model.predict`, of a model or a model file."""
    check_destination(options.get("output"))
    return as_model(model).predict(fields, **options)

"""A trained model: a study with its ROM-net."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from romnet.api.calls import MODEL_FILES, check_unit, public_call, reading_for, recall_files
from romnet.api.delivery import check_destination, check_results_fit, delivered
from romnet.api.interrupts import interruptible
from romnet.api.progress_bars import shown
from romnet.arrays import PathLike
from romnet.errors import InputError
from romnet.formats import origins
from romnet.formats.fields import FieldSource
from romnet.inputs.input_space import InputSpace
from romnet.inputs.random_fields import RandomFields
from romnet.method.net import RomNet
from romnet.method.predictor import FULL, LOCAL, MASTER, Predictor, Selection
from romnet.method.training import Record
from romnet.preparation.cases import Cases, drawn_cases, given_cases
from romnet.quantities.request import Request
from romnet.quantities.results import Results
from romnet.solid.finishing import DamageLaw
from romnet.solid.prediction import predictions
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.model_file import read_model, write_model
from romnet.study import Study
from romnet.study.keys import Key
from romnet.study.problems import with_failure_strains
from romnet.study.sampling import random_inputs, series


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
        return Thermoplasticity.for_training(self.study.problem, self.study.training)

    @cached_property
    def _predictors(self) -> dict[Request, Predictor]:
        return {}

    @property
    def predictor(self) -> Predictor:
        return self.predictor_of(self.physics)

    def predictor_of(self, physics: Thermoplasticity) -> Predictor:
        """Of its physics, with further results or without. Each is made ready once."""
        if physics.request not in self._predictors:
            self._predictors[physics.request] = Predictor(physics, self.net)
        return self._predictors[physics.request]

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

    @property
    def random_inputs(self) -> InputSpace:
        if self.sampler is None:
            raise InputError(
                f"The model {self.study.name!r} has no random model to draw from. Give fields."
            )
        return random_inputs(self.study.problem, self.sampler)

    def draw(self, count: int, seed: int, stream: str) -> Cases:
        """Checked random cases. Training's streams are "train" and "generated"."""
        return drawn_cases(self.physics, series(self.random_inputs, count, seed, stream, 1))

    def cases(
        self,
        fields: FieldSource | None,
        n: int | None,
        seed: int,
        stream: str,
        usual: int,
        unit: str | None = None,
    ) -> Cases:
        """The first `n` of the fields (by default all) or, if none are given, `n` random ones."""
        if fields is None:
            return self.draw(usual if n is None else n, seed, stream)
        return given_cases(self.study, self.physics, fields, unit).first(n)

    @public_call
    def predict(
        self,
        fields: FieldSource,
        *,
        unit: str | None = None,
        output: PathLike | None = None,
        selector: Selection = "network",
        fallback: bool = True,
        results: Sequence[str] = (),
        damage_law: DamageLaw | None = None,
        progress: bool = False,
    ) -> Any:
        """Return `Results`, or stream them into the file `output` and return a count of the
        fields that each solver answered. `results` names quantities beyond the usual ones."""
        check_unit(unit, fields)
        check_destination(output)
        physics = self.physics.with_results(results, damage_law)
        with reading_for(output):
            self.recall_files()
            cases = given_cases(self.study, self.physics, fields, unit)
        check_results_fit(output, physics, len(cases), np.float32)
        counts = {"local": 0, "master": 0, "full": 0}

        def chunks() -> Iterator[Results]:
            with shown(progress and len(cases) > 1)("Predictions", len(cases)) as advance:
                predictor = self.predictor_of(physics)
                for chunk, level in predictions(predictor, cases, selector, fallback, damage_law):
                    for name, value in zip(counts, (LOCAL, MASTER, FULL), strict=True):
                        counts[name] += int((level == value).sum())
                    advance(len(level))
                    yield chunk

        return delivered(self.study, chunks(), cases.names, output) or counts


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

"""The offline phase, from a study to a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from romnet.api.calls import check_unit, public_call, reading_for, recall_files
from romnet.api.model import Model
from romnet.api.progress_bars import shown
from romnet.arrays import PathLike
from romnet.compute.processes import WorkerSource, as_workers
from romnet.errors import InputError, ToleranceError
from romnet.formats import origins
from romnet.formats.atomic import check_writable
from romnet.formats.fields import FieldSource
from romnet.method import training
from romnet.preparation.cases import as_study, given_cases
from romnet.preparation.open_steps import for_backward_euler, with_steps
from romnet.preparation.snapshots import (
    Calculix,
    on_snapshot_times,
)
from romnet.preparation.training_examples import first_draws
from romnet.preparation.training_run import training_run
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.work_folder import work_or_scratch
from romnet.study import Study


@public_call
def train(
    study: Study | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    output: PathLike | None = None,
    work: PathLike | None = None,
    solver: Literal["romnet", "calculix"] = "romnet",
    snapshots: PathLike | Sequence[PathLike] | None = None,
    workers: WorkerSource = None,
    progress: bool = False,
) -> Model:
    """Train on the study's random fields, or on `fields`, and save the model as `output`.

    Every stage is kept in the folder `work`, by default `output` with `.work` added, so that a
    later run repeats only what has changed. Raises `ToleranceError`, which holds the model, if
    unseen fields miss the study's tolerance. `solver` makes the full solves, after those that the
    .frd files of `snapshots` hold.
    """
    if solver not in ("romnet", "calculix"):
        raise InputError(f"The solver is 'romnet' or 'calculix', not {solver!r}.")
    check_unit(unit, fields)
    if output is not None:
        check_writable(Path(output))
        work = work or f"{output}.work"
        if Path(work).resolve().is_relative_to(Path(output).resolve()):
            raise InputError(f"{output} cannot be both the model and its work folder. Rename one.")
    with reading_for(output):
        study = as_study(study)
        recall_files(study, model_file=False)
        study, settings = study.adapted_to(fields), study.training
        if solver == "calculix" or snapshots is not None:
            study = for_backward_euler(study)
        if snapshots is not None:
            study = on_snapshot_times(study, snapshots)
        kind = Calculix if solver == "calculix" else Thermoplasticity
        physics = kind.for_training(study.problem, settings)
        own = None if fields is None else given_cases(study, physics, fields, unit)
    physics.prepare()
    if study.problem.open_steps is not None:
        study = with_steps(study, physics, own or first_draws(study, physics), shown(progress))
        physics = physics.on_steps_of(study.problem)
    with as_workers(workers) as pool, work_or_scratch(work) as folder:
        with reading_for(output):
            run = training_run(study, physics, own, snapshots, folder, pool, shown(progress))
        net, record = training.train(run)
    origins.remember(net)
    model = Model(study, net, record, study.sampler if study.random else None)
    if output is not None:
        model.save(output)
    if (error := record.validation.mean_error) > settings.tolerance:
        remedy = (
            "Give more fields of your own, or a [temperature.random] model of how they vary."
            if run.examples.held_out is not None
            else "Allow more fields or training.max_full_solves, or raise the tolerance."
        )
        if settings.dictionary == "paper":
            remedy = 'Raise training.solves_per_cluster, or use dictionary = "master".'
        raise ToleranceError(
            f"Training reached a mean error of {error:.2%} on unseen fields, not the tolerance of "
            f"{settings.tolerance:.2%}. The model is kept{f' in {output}' if output else ''}. "
            f"{remedy}",
            model,
        )
    return model

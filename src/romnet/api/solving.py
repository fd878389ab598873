"""The calls that need a study and no model."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from romnet.api.calls import check_unit, public_call, reading_for, recall_files
from romnet.api.delivery import check_destination, check_results_fit, delivered
from romnet.api.progress_bars import shown
from romnet.arrays import Floats, PathLike
from romnet.compute.processes import WorkerSource, as_workers
from romnet.errors import SolveError, check_whole
from romnet.formats.atomic import check_room, check_writable
from romnet.formats.fields import FieldSource, write_fields
from romnet.method.examples import batches
from romnet.preparation.cases import as_study, checked_cases, given_cases
from romnet.preparation.open_steps import for_backward_euler, with_steps
from romnet.quantities.results import Results
from romnet.solid.finishing import DamageLaw
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.study import Study
from romnet.study.sampling import MOST_FIELDS, series


@public_call
def sample(
    study: Study | PathLike, n: int, *, seed: int = 0, output: PathLike | None = None
) -> Floats | None:
    """Draw `n` random fields: (n, nodes), or into the file `output`."""
    check_whole("n", n, 1, MOST_FIELDS)
    study = as_study(study)
    if output is None:
        return study.sample(n, seed)
    recall_files(study)
    check_writable(Path(output))
    size = int(n) * sum(study.problem.input_space().sizes) * np.dtype(np.float32).itemsize
    check_room(Path(output), size, "Draw fewer fields")
    fields = series(study.random_inputs, n, seed, "sample", 1)
    write_fields(Path(output), map(study.as_source, batches(fields, 256)), n, study.problem.mesh)
    return None


def _solved(physics: Thermoplasticity, job: tuple[Floats, str, bool]) -> dict[str, Floats]:
    return physics.solved(*job)


@public_call
def solve(
    study: Study | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    output: PathLike | None = None,
    steps: bool = False,
    last_step: int | None = None,
    results: Sequence[str] = (),
    damage_law: DamageLaw | None = None,
    workers: WorkerSource = None,
    progress: bool = False,
) -> Any:
    """Full solves of the fields, or of the study's mean. `steps` keeps the results of every step.

    Returns `Results`, or streams them into the file `output` and returns None. `results` names
    quantities beyond the usual ones.
    """
    check_unit(unit, fields)
    check_destination(output)
    with reading_for(output):
        study = as_study(study, last_step)
        recall_files(study)
        study = study.adapted_to(fields)
        physics = Thermoplasticity.for_training(study.problem, study.training)
        physics = physics.with_results(results, damage_law)
        if fields is None:
            cases = checked_cases(physics, physics.inputs.nominal[None], [study.name])
        else:
            cases = given_cases(study, physics, fields, unit)
    check_results_fit(output, physics, len(cases), np.float64, steps)
    study = with_steps(study, physics, None if fields is None else cases, shown(progress))
    physics = physics.on_steps_of(study.problem)
    check_results_fit(output, physics, len(cases), np.float64, steps)
    physics.prepare()

    def chunks() -> Iterator[Results]:
        jobs = zip((case for (case,) in batches(cases, 1)), cases.names, repeat(steps))
        with (
            as_workers(workers) as pool,
            shown(progress and len(cases) > 1)("Full solves", len(cases)) as advance,
        ):
            for row, outputs in enumerate(pool.map(_solved, physics, jobs, len(cases))):
                yield physics.results(
                    outputs, damage_law, cases[np.array([row])] if damage_law else None
                )
                advance()

    return delivered(study, chunks(), cases.names, output)


@public_call
def export(
    study: Study | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    output: PathLike,
    solver: Literal["calculix", "abaqus"] = "calculix",
) -> list[Path]:
    """Write the problem as a deck, or as one for each field, and return their paths."""
    from romnet.formats.deck.export.deck_writer import refuse_other_physics, write_decks_together

    check_unit(unit, fields)
    check_writable(path := Path(output))
    with reading_for(path):
        study = as_study(study)
        recall_files(study)
        study = for_backward_euler(study.adapted_to(fields))
        physics = Thermoplasticity(study.problem)
        cases = None if fields is None else given_cases(study, physics, fields, unit)
    refuse_other_physics(study.problem, solver)
    try:
        problem = with_steps(study, physics, cases).problem
    except SolveError as error:  # which the user may want the other solver's word on
        problem = study.problem
        warnings.warn(f"The deck's time steps are not refined. {error}", stacklevel=1)
    values = None if cases is None else physics.structure.fields(cases[np.arange(len(cases))])
    return write_decks_together(path, problem, values, solver)

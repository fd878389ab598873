"""The call that runs Monte Carlo."""

from pathlib import Path
from typing import Any

from romnet.api.calls import MOST_FULL_SOLVES, check_unit, public_call, reading_for
from romnet.api.model import Model, as_model
from romnet.api.progress_bars import shown
from romnet.arrays import PathLike
from romnet.compute.processes import WorkerSource, as_workers
from romnet.errors import InputError, check_whole
from romnet.formats.fields import FieldSource
from romnet.solid.finishing import DamageLaw
from romnet.study.sampling import MOST_FIELDS
from romnet.uncertainty import folder, monte_carlo
from romnet.uncertainty.measures import ResponseSource, define, results_needed
from romnet.uncertainty.statistics import FEWEST_PAIRS, default_pairs

_DRAWS = 1000


@public_call
def uq(
    model: Model | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    n: int | None = None,
    seed: int = 0,
    output: PathLike,
    quantities: ResponseSource | None = None,
    paired: int | None = None,
    damage_law: DamageLaw | None = None,
    workers: WorkerSource = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Statistics over `n` random fields (1,000 by default), or over the first `n` given.

    Writes the folder `output` and returns its summary.json. Called again, it resumes.
    `quantities` is a TOML file, or a dict from names to its keys or to functions of `Results`.
    `paired` full solves remove the reduced model's bias; by default there are 16 to 150.
    """
    check_unit(unit, fields)
    if n is not None:
        check_whole("n", n, 2, MOST_FIELDS)
    if paired is not None:
        check_whole("paired", paired, 0, MOST_FULL_SOLVES)
    path = Path(output)
    with reading_for(*(path / name for name in folder.OUTPUTS)):
        model = as_model(model)
        model.recall_files()
        mapped = "damage" if damage_law else model.physics.quantity.name
        defined = define(quantities, model.physics.structure, mapped, damage_law is not None)
        if fields is None:  # before they are all drawn and checked
            folder.check_fits(path, n or _DRAWS, len(defined))
        cases = model.cases(fields, n, seed, monte_carlo.STREAM, _DRAWS, unit)
    if len(cases) < 2:
        raise InputError("Statistics need 2 fields or more. For one, use `romnet predict`.")
    folder.check_fits(path, len(cases), len(defined))
    if paired is None:
        paired = default_pairs(len(cases), len(defined))
    elif 0 < paired < min(FEWEST_PAIRS, len(cases)):
        raise InputError(
            f"{paired} paired full solves cannot measure the bias. Ask for {FEWEST_PAIRS} or "
            "more, or for 0 to leave the predictions as they are."
        )
    physics = model.physics.with_results(results_needed(defined), damage_law)
    drawn = (model.sampler, int(seed)) if fields is None else (None, None)
    job = monte_carlo.Job(model.predictor_of(physics), defined, damage_law, *drawn)
    with as_workers(workers) as pool:
        return monte_carlo.run(job, model.study, cases, paired, path, pool, shown(progress))

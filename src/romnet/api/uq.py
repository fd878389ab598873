"""Monte Carlo: predictions of many fields, corrected by full solves of a few."""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from romnet.api.calls import public_call, reading_for
from romnet.api.model import Model, as_model
from romnet.api.options import MOST_FULL_SOLVES, check_unit
from romnet.api.progress_bars import shown
from romnet.api.solving import solve_one
from romnet.arrays import Floats, Ints
from romnet.compute.processes import WorkerSource, as_workers
from romnet.compute.workers import Workers
from romnet.errors import InputError, SolveError, check_whole
from romnet.formats.fields import FieldSource
from romnet.method.examples import batches
from romnet.method.predictor import FULL
from romnet.method.progress import Progress
from romnet.preparation import cases as io
from romnet.preparation.cases import PathLike
from romnet.quantities.results import Results
from romnet.solid import damage
from romnet.storage.work_folder import fingerprint
from romnet.study.sampling import MOST_FIELDS
from romnet.uncertainty import folder, tally
from romnet.uncertainty import statistics as mc
from romnet.uncertainty.measures import Measure, Quantity, QuantitySource, define
from romnet.uncertainty.summary import write_outputs

_STREAM = "uq"
_DRAWS = 1000
_CHUNK = 256  # fields in a task, whatever the workers, so that they change no result


@dataclass(frozen=True, eq=False)
class _Job:
    """What every worker holds."""

    model: Model
    quantities: list[Quantity]
    law: damage.DamageLaw | None
    seed: int | None  # of drawn fields, which workers draw for themselves

    def predicted(self, fields: Floats) -> Iterator[tuple[Results, Ints]]:
        return self.model.stream(fields, damage_law=self.law)

    def solved(self, fields: Floats, name: str) -> Results:
        """Of one field, (1, ...)."""
        physics = self.model.physics
        outputs = solve_one(physics, (fields, name, False))
        if self.law:
            outputs["damage"] = damage.by_law(physics.structure, self.law, fields, outputs)
        return damage.results(physics.structure, outputs)


def _predict(job: _Job, chunk: tuple[int, int, Floats | None]) -> tuple[Any, tally.Sums]:
    first, count, fields = chunk
    if fields is None:
        assert job.model.sampler and job.seed is not None
        fields = job.model.sampler.draw(first, count, job.seed, _STREAM)
    parts, start = [], 0
    try:
        for results, level in job.predicted(fields):
            own = fields[start : (start := start + len(level))]
            parts.append(tally.summed(job.quantities, own, results, level))
    except SolveError as error:
        raise SolveError(f"One of the fields {first} to {first + count - 1}: {error}") from None
    records, sums = zip(*parts, strict=True)
    return np.concatenate(records), reduce(add, sums)


def _pair(job: _Job, pair: tuple[Floats, str, bool]) -> tuple[Floats, Floats]:
    """A field's exact quantities, and what its prediction misses over the part."""
    fields, name, spread = pair
    exact, ((predicted, _),) = job.solved(fields, name), job.predicted(fields)
    gaps = tally.gaps(job.quantities[0], exact, predicted, spread)
    return tally.measured(job.quantities, exact)[0], gaps


@public_call
def uq(
    model: Model | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    n: int | None = None,
    seed: int = 0,
    output: PathLike,
    quantities: QuantitySource | None = None,
    paired: int | None = None,
    damage_law: damage.DamageLaw | None = None,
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
        structure = model.physics.structure
        has_damage = damage_law is not None or damage.damage_per_strain(structure) is not None
        defined = define(quantities, structure, has_damage)
        if fields is None:  # before they are all drawn and checked
            folder.check_fits(path, n or _DRAWS, len(defined))
        named = model.inputs(fields, n, seed, _STREAM, _DRAWS, unit)
    if len(named) < 2:
        raise InputError("Statistics need 2 fields or more. For one, use `romnet predict`.")
    folder.check_fits(path, len(named), len(defined))
    if paired is None:
        paired = mc.default_pairs(len(named), len(defined))
    elif 0 < paired < min(mc.FEWEST_PAIRS, len(named)):
        raise InputError(
            f"{paired} paired full solves cannot measure the bias. Ask for {mc.FEWEST_PAIRS} or "
            "more, or for 0 to leave the predictions as they are."
        )
    job = _Job(model, defined, damage_law, int(seed) if fields is None else None)
    ((probe, _),) = job.predicted(named[np.arange(2)])
    key = _key(job, named, probe)
    with as_workers(workers) as pool, folder.held(path):
        checkpoint = folder.Checkpoint(path, key)
        try:
            _predict_all(job, named, checkpoint, pool, shown(progress))
            pairs = _solve_pairs(job, named, paired, checkpoint, pool, shown(progress))
        finally:
            checkpoint.save()
        run = checkpoint.tally
        if not run.exact and any((part["level"] != FULL).any() for part in run.records):
            warnings.warn(
                "Without paired full solves the reduced model's bias stays in the statistics, and "
                "the intervals leave it out.",
                stacklevel=2,
            )
        with folder.publishing(path, checkpoint) as staging:
            return write_outputs(
                staging, model.study, defined, named, named.names, job.seed, run, pairs, probe
            )


def _key(job: _Job, named: io.Named, probe: Results) -> str:
    """A name for all that the tally depends on. Given fields count by their converted values."""
    model, own = job.model, hashlib.sha256()
    for batch in batches(named, 64) if job.seed is None else ():
        own.update(np.ascontiguousarray(batch).data)
    functions = [quantity.function for quantity in job.quantities] + [job.law]
    # A user's function may call others that have changed: its values on two fields tell.
    values = [f"{value:.4g}" for value in tally.measured(job.quantities, probe).flat]
    return fingerprint(
        [
            (model.study.problem, model.net, model.sampler),
            [material.failure_strain for material in model.study.problem.materials],
            (len(named), job.seed, own.hexdigest(), job.quantities[0].limit),
            [
                f if isinstance(f, Measure | None) else (folder.identity(f), values)
                for f in functions
            ],
        ]
    )


def _predict_all(
    job: _Job, named: io.Named, checkpoint: folder.Checkpoint, pool: Workers, progress: Progress
) -> None:
    if not (starts := range(checkpoint.tally.count, len(named), _CHUNK)):
        return
    stretches = (np.arange(start, min(start + _CHUNK, len(named))) for start in starts)
    chunks = ((int(r[0]), len(r), named[r] if job.seed is None else None) for r in stretches)
    with progress("Predictions", len(named) - starts.start) as advance:
        for records, sums in pool.map(_predict, job, chunks, len(starts)):
            old = checkpoint.tally
            total = old.sums + sums if old.sums else sums
            checkpoint.update(replace(old, records=(*old.records, records), sums=total))
            advance(len(records))
    joined = np.concatenate(checkpoint.tally.records)
    checkpoint.update(replace(checkpoint.tally, records=(joined,)))


def _solve_pairs(
    job: _Job,
    named: io.Named,
    count: int,
    checkpoint: folder.Checkpoint,
    pool: Workers,
    progress: Progress,
) -> mc.Pairs:
    records = np.concatenate(checkpoint.tally.records)
    pairs = mc.choose_pairs(records["values"], records["level"] != FULL, count)
    if checkpoint.tally.paired != count:
        checkpoint.update(replace(checkpoint.tally, paired=count, exact={}, gaps=0.0))
    left = list(zip(pairs.rows.tolist(), pairs.spread, strict=True))[len(checkpoint.tally.exact) :]
    if left:
        jobs = ((named[np.array([row])], named.names[row], spread) for row, spread in left)
        with progress("Paired full solves", len(left)) as advance:
            solved = pool.map(_pair, job, jobs, len(left))
            for (row, _), (values, gap) in zip(left, solved, strict=True):
                old = checkpoint.tally
                checkpoint.update(
                    replace(old, exact=old.exact | {row: values}, gaps=old.gaps + gap)
                )
                advance()
    return pairs

"""Monte Carlo: predictions of many cases, corrected by full solves of a few."""

import hashlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, cast

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute.workers import Workers
from romnet.errors import SolveError
from romnet.inputs.random_fields import RandomFields
from romnet.method.examples import batches
from romnet.method.predictor import FULL, Predictor
from romnet.method.progress import Progress
from romnet.preparation.cases import Cases
from romnet.quantities.results import Results
from romnet.solid.finishing import DamageLaw
from romnet.solid.prediction import predictions
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.storage.work_folder import fingerprint
from romnet.study import Study
from romnet.uncertainty import folder, tally
from romnet.uncertainty.measures import Measure, Response
from romnet.uncertainty.statistics import Pairs, choose_pairs
from romnet.uncertainty.summary import write_outputs

STREAM = "uq"
_CHUNK = 256  # cases in a task, whatever the workers, so that they change no result


@dataclass(frozen=True, eq=False)
class Job:
    """What every worker holds."""

    predictor: Predictor
    responses: list[Response]
    law: DamageLaw | None
    sampler: RandomFields | None  # workers draw from it for themselves; None for given cases
    seed: int | None

    @property
    def physics(self) -> Thermoplasticity:
        return cast(Thermoplasticity, self.predictor.physics)

    def predicted(self, cases: Floats) -> Iterator[tuple[Results, Ints]]:
        return predictions(self.predictor, cases, law=self.law)

    def solved(self, cases: Floats, name: str) -> Results:
        """Of one case, (1, ...)."""
        return self.physics.results(self.physics.solved(cases[0], name), self.law, cases)


def run(
    job: Job, study: Study, named: Cases, paired: int, path: Path, pool: Workers, progress: Progress
) -> dict[str, Any]:
    """Fill the folder `path`, from where an earlier run stopped, and return its summary."""
    ((probe, _),) = job.predicted(named[np.arange(2)])
    key = _key(job, named, probe)
    with folder.held(path):
        checkpoint = folder.Checkpoint(path, key)
        try:
            _predict_all(job, named, checkpoint, pool, progress)
            pairs = _solve_pairs(job, named, paired, checkpoint, pool, progress)
        finally:
            checkpoint.save()
        done = checkpoint.tally
        if not done.exact and any((part["level"] != FULL).any() for part in done.records):
            warnings.warn(
                "Without paired full solves the reduced model's bias stays in the statistics, and "
                "the intervals leave it out.",
                stacklevel=2,
            )
        with folder.publishing(path, checkpoint) as staging:
            return write_outputs(
                staging, study, job.responses, named, named.names, job.seed, done, pairs, probe
            )


def _predict(job: Job, chunk: tuple[int, int, Floats | None]) -> tuple[Any, tally.Sums]:
    first, count, cases = chunk
    if cases is None:
        assert job.seed is not None
        cases = job.physics.problem.input_space(job.sampler).draw(first, count, job.seed, STREAM)
    parts, start = [], 0
    try:
        for results, level in job.predicted(cases):
            own = job.physics.structure.fields(cases[start : (start := start + len(level))])
            parts.append(tally.summed(job.responses, own, results, level))
    except SolveError as error:
        raise SolveError(f"One of the fields {first} to {first + count - 1}: {error}") from None
    records, sums = zip(*parts, strict=True)
    return np.concatenate(records), reduce(add, sums)


def _pair(job: Job, pair: tuple[Floats, str, bool]) -> tuple[Floats, Floats]:
    """A field's exact quantities, and what its prediction misses over the part."""
    cases, name, spread = pair
    exact, ((predicted, _),) = job.solved(cases, name), job.predicted(cases)
    map_corrections = tally.map_corrections(job.responses[0], exact, predicted, spread)
    return tally.measured(job.responses, exact)[0], map_corrections


def _key(job: Job, named: Cases, probe: Results) -> str:
    """A name for all that the tally depends on. Given fields count by their converted values."""
    problem, own = job.physics.problem, hashlib.sha256()
    for batch in batches(named, 64) if job.seed is None else ():
        own.update(np.ascontiguousarray(batch).data)
    functions = [response.function for response in job.responses] + [job.law]
    # A user's function may call others that have changed: its values on two fields tell.
    values = [f"{value:.4g}" for value in tally.measured(job.responses, probe).flat]
    return fingerprint(
        [
            (problem, job.predictor.net, job.sampler),
            [material.failure_strain for material in problem.materials],
            (len(named), job.seed, own.hexdigest(), job.responses[0].limit),
            [
                f if isinstance(f, Measure | None) else (folder.identity(f), values)
                for f in functions
            ],
        ]
    )


def _predict_all(
    job: Job, named: Cases, checkpoint: folder.Checkpoint, pool: Workers, progress: Progress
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
    job: Job,
    named: Cases,
    count: int,
    checkpoint: folder.Checkpoint,
    pool: Workers,
    progress: Progress,
) -> Pairs:
    records = np.concatenate(checkpoint.tally.records)
    pairs = choose_pairs(records["values"], records["level"] != FULL, count)
    if checkpoint.tally.paired != count:
        checkpoint.update(replace(checkpoint.tally, paired=count, exact={}, map_corrections=0.0))
    left = list(zip(pairs.rows.tolist(), pairs.spread, strict=True))[len(checkpoint.tally.exact) :]
    if left:
        jobs = ((named[np.array([row])], named.names[row], spread) for row, spread in left)
        with progress("Paired full solves", len(left)) as advance:
            solved = pool.map(_pair, job, jobs, len(left))
            for (row, _), (values, gap) in zip(left, solved, strict=True):
                old = checkpoint.tally
                checkpoint.update(
                    replace(
                        old,
                        exact=old.exact | {row: values},
                        map_corrections=old.map_corrections + gap,
                    )
                )
                advance()
    return pairs

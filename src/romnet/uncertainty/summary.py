"""From the tally of a run to its statistics and its files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Bools, Floats
from romnet.formats.atomic import replacing
from romnet.formats.fields import write_fields
from romnet.formats.results import write_csv, write_vtu
from romnet.method.examples import Inputs
from romnet.method.predictor import FULL, LOCAL
from romnet.quantities.results import Results
from romnet.study import Study
from romnet.uncertainty.measures import Response
from romnet.uncertainty.statistics import CONFIDENCE, Estimate, Pairs, Statistics, statistics
from romnet.uncertainty.tally import Tally, maps

_WORST = 10


def write_outputs(
    path: Path,
    study: Study,
    quantities: Sequence[Response],
    fields: Inputs,
    names: Sequence[str],
    seed: int | None,
    run: Tally,
    pairs: Pairs,
    probe: Results,
) -> dict[str, Any]:
    """Fill the folder `path`, and return its summary. `probe` is any result, for its points."""
    from romnet.uncertainty.uq_report import write_report

    records, mesh = np.concatenate(run.records), study.problem.mesh
    predicted, reduced = records["values"], records["level"] != FULL
    exact = np.where(reduced[:, None], np.nan, predicted)
    for row, values in run.exact.items():
        exact[row] = values
    found, described = {}, {}
    for column, quantity in enumerate(quantities):
        limit = np.inf if quantity.limit is None else quantity.limit
        one = statistics(predicted[:, column], exact[:, column], pairs.donors(column), limit)
        found[quantity.name] = one
        described[quantity.name] = _described(quantity, one, predicted[:, column])
    values = np.column_stack([one.values for one in found.values()])
    worst = np.argsort(-values[:, 0], kind="stable")[:_WORST]
    levels = np.bincount(records["level"], minlength=FULL + 1).tolist()
    summary = {
        "model": study.name,
        "fields": len(names),
        "seed": seed,
        "confidence": CONFIDENCE,
        "paired": len(pairs.rows),
        "answered_by": dict(zip(("local", "master", "full"), levels, strict=True)),
        "quantities": list(found),
        **described,
        "worst": [
            {"index": row, "field": names[row], "value": float(values[row, 0])}
            for row in worst.tolist()
        ],
    }
    nodal, elemental = maps(mesh, probe, quantities, run, int(pairs.spread.sum()))
    _write_samples(path / "samples.csv", names, records, found, ~np.isnan(exact[:, 0]))
    write_vtu(path / "fields.vtu", mesh, nodal, elemental)
    write_fields(path / "worst.npy", [study.as_source(fields[worst])], len(worst), mesh)
    compared = predicted[pairs.rows], exact[pairs.rows]
    write_report(path / "report.html", summary, values, compared, study, nodal)
    with replacing(path / "summary.json") as scratch:
        scratch.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return summary


def _interval(estimate: Estimate) -> list[float | None]:
    return [bound if np.isfinite(bound) else None for bound in estimate[1:]]


def _described(quantity: Response, found: Statistics, predicted: Floats) -> dict[str, Any]:
    quantiles = {str(level): estimate for level, estimate in found.quantiles.items()}
    limited = quantity.limit is not None
    return {
        "mean": found.mean.value,
        "std": found.std.value,
        "quantiles": {level: estimate.value for level, estimate in quantiles.items()},
        "min": float(found.values.min()),
        "max": float(found.values.max()),
        "limit": quantity.limit,
        "probability": found.probability.value if limited else None,
        "intervals": {
            "mean": _interval(found.mean),
            "std": _interval(found.std),
            "quantiles": {level: _interval(estimate) for level, estimate in quantiles.items()},
            "probability": _interval(found.probability) if limited else None,
        },
        "correction_of_mean": found.mean.value - float(predicted.mean()),
    }


def _write_samples(
    path: Path,
    names: Sequence[str],
    records: NDArray[np.void],
    found: dict[str, Statistics],
    exact: Bools,
) -> None:
    columns: dict[str, Any] = {"field": names} | {name: one.values for name, one in found.items()}
    columns |= zip((f"{name}_predicted" for name in found), records["values"].T, strict=True)
    columns |= {name: records[name] for name in ("cluster", "estimated_error")}
    columns |= {"fell_back": records["level"] != LOCAL, "solved_in_full": exact}
    write_csv(path, list(columns), zip(*columns.values(), strict=True))

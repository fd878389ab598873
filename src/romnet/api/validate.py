"""Predictions against full solves."""

from typing import Any

import numpy as np

from romnet.api.calls import MOST_FULL_SOLVES, check_unit
from romnet.api.interrupts import interruptible
from romnet.api.model import Model, as_model
from romnet.api.progress_bars import shown
from romnet.arrays import PathLike
from romnet.compute.processes import WorkerSource, as_workers
from romnet.errors import check_whole
from romnet.formats.fields import FieldSource
from romnet.method.comparison import compare
from romnet.method.predictor import Selection

_DRAWS = 20


@interruptible
def validate(
    model: Model | PathLike,
    fields: FieldSource | None = None,
    *,
    unit: str | None = None,
    n: int | None = None,
    seed: int = 0,
    selector: Selection = "network",
    fallback: bool = False,
    workers: WorkerSource = None,
    progress: bool = False,
) -> dict[str, Any]:
    """Compare with full solves of `n` new random fields (20 by default), or of the first `n` given.

    The errors are those of the local models alone, as the tolerance is, unless `fallback` is set.
    A model does not remember its training fields, so `known_unseen` is false for given ones.
    """
    check_unit(unit, fields)
    if n is not None:
        check_whole("n", n, 1, MOST_FULL_SOLVES)
    model = as_model(model)
    inputs = model.cases(fields, n, seed, "validate", _DRAWS, unit)
    model.physics.prepare()
    with as_workers(workers) as pool:
        how = selector, fallback, pool, shown(progress)
        found, predicting, solving = compare(model.predictor, inputs, *how)
    return {
        "fields": len(inputs),
        "known_unseen": fields is None,
        "tolerance": model.net.tolerance,
        "mean_error": float(found["error"].mean()),
        "max_error": float(found["error"].max()),
        "mean_peak_error": float(found["peak_error"].mean()),
        "max_peak_error": float(found["peak_error"].max()),
        "speedup": solving / predicting,
        "full_solve_seconds": solving / len(inputs),
        "prediction_seconds": predicting / len(inputs),
        "fields_without_damage": int(found["of_stress"].sum()),
        "fell_back": int(found["fell_back"].sum()),
        "errors": found["error"].tolist(),
        "estimated_errors": [float(e) if np.isfinite(e) else None for e in found["estimate"]],
    }

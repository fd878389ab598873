"""The statistics as summary.json and samples.csv hold them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Bools, Floats
from romnet.formats.results import write_csv
from romnet.method.montecarlo import Estimate, Statistics
from romnet.method.predictor import LOCAL
from romnet.uncertainty.quantities import Quantity


def _interval(estimate: Estimate) -> list[float | None]:
    return [bound if np.isfinite(bound) else None for bound in estimate[1:]]


def described(quantity: Quantity, found: Statistics, predicted: Floats) -> dict[str, Any]:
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


def write_samples(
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

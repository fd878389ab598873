"""Every number of a training report. See docs/report.md."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from romnet.method.net import RomNet
from romnet.method.predictor import TRUSTED
from romnet.method.reduction.reduced_solver import ReducedModel
from romnet.method.training import Record

Numbers = dict[str, Any]


def numbers(net: RomNet, record: Record) -> Numbers:
    validation = _validation(net, record)
    local = [_size(model) for model in net.dictionary]
    return {
        "validation": validation,
        "cost": _cost(record, validation["fallback_share"]),
        "models": {
            "master": _size(net.master) | {"error": record.master_error},
            "local": {key: [size[key] for size in local] for key in local[0]},
            "operations": record.operations,
        },
        "classifier": _classifier(record),
        "clusters": _clusters(net, record),
    }


def plain(value: Any) -> Any:
    """Arrays become lists, keys text, and what is not finite None."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _validation(net: RomNet, record: Record) -> Numbers:
    checked = record.validation
    errors, peaks = checked.errors["error"], checked.errors["peak_error"]
    limit, count = TRUSTED * net.tolerance, len(errors)
    return {
        "fields": count,
        "tolerance": net.tolerance,
        "tolerance_met": checked.mean_error <= net.tolerance,
        "mean_error": checked.mean_error,
        "standard_error": errors.std(ddof=1) / np.sqrt(count) if count > 1 else None,
        "max_error": errors.max(),
        "mean_peak_error": peaks.mean(),
        "max_peak_error": peaks.max(),
        "fields_without_damage": int(checked.errors["of_stress"].sum()),
        "fallback_above": limit,
        "fallback_share": 1 - np.mean(checked.estimated_error <= limit),
        "errors": errors,
        "peak_errors": peaks,
        "estimated_errors": checked.estimated_error,
        "of_stress": checked.errors["of_stress"] > 0,
        "cluster": checked.cluster,
    }


def _cost(record: Record, fallback_share: float) -> Numbers:
    full, prediction = record.validation.full_seconds, record.validation.prediction_seconds
    # A field that falls back is charged a full solve, though the master may answer for less.
    total, saving = sum(record.seconds.values()), (1 - fallback_share) * full - prediction
    return {
        "speedup": full / prediction,
        "full_solve_seconds": full,
        "prediction_seconds": prediction,
        "training_seconds": total,
        "break_even_fields": math.ceil(total / saving) if saving > 0 else None,
        "full_solves": record.full_solves,
        "snapshot_solves": record.snapshots,
        "fields": record.pool,
        "generated_fields": record.generated,
        "stage_seconds": record.seconds,
    }


def _size(model: ReducedModel) -> Numbers:
    return {"modes": model.size, "points": len(model.points)}


def _classifier(record: Record) -> Numbers:
    scores = asdict(record.scores)
    del scores["predicted"]
    return {"test_fields": len(record.test), **scores}


def _clusters(net: RomNet, record: Record) -> Numbers:
    found, clustering = record.diagnostics, net.clustering
    labels, count = clustering.labels, len(clustering.medoids)
    chosen = np.full(len(labels), None)
    chosen[record.test] = record.scores.predicted.tolist()
    return {
        "count": count,
        "sizes": np.bincount(labels, minlength=count),
        "medoids": clustering.medoids,
        "mean_silhouette": dict(sorted(found.mean_silhouette.items())),
        "relative_stress": {"2d": found.plane.relative_stress, "3d": found.space.relative_stress},
        "pairs": {
            "bin_edges": found.bin_edges,
            "all": found.all_pairs,
            "within_clusters": dict(sorted(found.within_clusters.items())),
            "within_input_clusters": dict(sorted(found.within_input_clusters.items())),
        },
        "sample": {
            "field": found.indices,
            "cluster": found.labels,
            "chosen_cluster": chosen[found.indices],
            "silhouette": found.silhouettes,
            "mds_2d": found.plane.points.T,
            "mds_3d": found.space.points.T,
            "input_cluster": found.input_labels,
        },
    }

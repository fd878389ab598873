"""What each command says on standard output."""

import json
from collections.abc import Iterator
from typing import Any

_JSON_ONLY = ("pairs", "sample")  # the data of a report's plots
_LISTED = 12  # entries of a list that a description shows


def _outline(tree: dict[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in tree.items():
        if name in _JSON_ONLY and isinstance(value, dict):
            continue
        label = f"{indent}{name if indent else name.replace('_', ' ')}:"
        if isinstance(value, dict) and value:
            yield label
            yield from _outline(value, indent + "  ")
        elif isinstance(value, list) and value and isinstance(value[0], str):
            yield label
            yield from (f"{indent}  {item}" for item in value)
        else:
            yield f"{label} {_short(value)}"


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list | dict):
        items = [_short(item) for item in list(value)[:_LISTED]] + ["..."] * (len(value) > _LISTED)
        return f"[{', '.join(items)}]" if items else "none"
    return "none" if value is None else str(value)


def _validation(found: dict[str, Any]) -> Iterator[str]:
    yield (
        f"On {found['fields']} {'unseen' if found['known_unseen'] else 'given'} fields: mean error "
        f"{found['mean_error']:.2%} (tolerance {found['tolerance']:.2%}), worst "
        f"{found['max_error']:.2%}; mean error of the peak {found['mean_peak_error']:.2%}, worst "
        f"{found['max_peak_error']:.2%}."
    )
    if not found["known_unseen"]:
        yield "If training used any of these fields, expect larger errors on new ones."
    yield (
        f"A prediction took {found['prediction_seconds']:.3g} s and a full solve "
        f"{found['full_solve_seconds']:.3g} s: {found['speedup']:.3g} times faster."
    )
    if found["fields_without_damage"]:
        count = found["fields_without_damage"]
        yield f"{count} fields have no damage; their error is that of the stress."


def _statistics(found: dict[str, Any]) -> Iterator[str]:
    yield (
        f"{found['fields']} fields: {found['paired']} were also solved in full to correct the "
        f"predictions, and {found['answered_by']['full']} fell back on the full solver. "
        f"Intervals are at {found['confidence']:.0%}."
    )
    for name in found["quantities"]:
        one, bounds = found[name], found[name]["intervals"]
        rows = {key: (one[key], bounds[key]) for key in ("mean", "std")}
        rows["quantile 0.99"] = one["quantiles"]["0.99"], bounds["quantiles"]["0.99"]
        if one["limit"] is not None:
            rows[f"probability above {one['limit']:g}"] = one["probability"], bounds["probability"]
        yield f"{name}:"
        for label, (value, interval) in rows.items():
            low, high = ("unbounded" if end is None else f"{end:.4g}" for end in interval)
            yield f"  {label}: {value:.4g} ({low} to {high})"


def _lines(command: str, result: Any, options: dict[str, Any]) -> Iterator[str]:
    if command == "inspect":
        yield from _outline(result)
    elif command == "uq":
        yield from _statistics(result)
    elif command in ("validate", "demo"):
        yield from _validation(result)
    elif command == "train":
        validation = result.record.validation
        yield (
            f"Mean error {validation.mean_error:.2%} on {len(validation.cluster)} unseen fields, "
            f"from {result.record.full_solves} full solves. The classifier's accuracy is "
            f"{result.record.scores.accuracy:.1%}."
        )
        work = options["work"] or f"{options['output']}.work"
        yield f"{work} keeps the stages for later runs; the model does not need it."
        if count := int(validation.errors["of_stress"].sum()):
            yield f"{count} of those fields have no damage; their error is that of the stress."
    elif command == "predict":
        yield (
            f"{sum(result.values())} fields: {result['local']} by the local models, "
            f"{result['master']} by the master, {result['full']} by the full solver."
        )
    if command == "demo":
        yield f"Open {result['report']}"
    elif command in ("export", "init"):
        yield from (f"Wrote {path}" for path in (result if command == "export" else [result]))
    elif "output" in options:
        yield f"Wrote {options['output']}"


def show(command: str, result: Any, options: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(result, indent=2) if as_json else "\n".join(_lines(command, result, options)))

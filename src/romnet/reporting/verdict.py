"""The top of a training report: whether to trust the model, and whether it was worth training."""

from romnet.quantities.quantity import quantity_named
from romnet.reporting.numbers import Numbers
from romnet.reporting.page import Section
from romnet.reporting.words import counted, duration, percent, rounded


def verdict(summary: Numbers) -> Section:
    found, cost = summary["validation"], summary["cost"]
    met, even = found["tolerance_met"], cost["break_even_fields"]
    tiles = [
        ("Mean error", percent(found["mean_error"]), f"tolerance {percent(found['tolerance'])}"),
        (
            "Mean error of the peak",
            percent(found["mean_peak_error"]),
            f"at worst {percent(found['max_peak_error'])}",
        ),
        (
            "Speed-up",
            f"{rounded(cost['speedup'])} \N{MULTIPLICATION SIGN}",
            f"{duration(cost['prediction_seconds'])} against "
            f"{duration(cost['full_solve_seconds'])}",
        ),
        (
            "Training",
            duration(cost["training_seconds"]),
            f"with {counted(cost['full_solves'], 'full solve')}",
        ),
        (
            "Pays off after",
            "never" if even is None else counted(even, "field"),
            "against full solves",
        ),
    ]
    text = [_accuracy(summary), _worth(found, cost), *_cautions(found)]
    return Section("Verdict", "\n\n".join(text), tiles=tiles, tone="good" if met else "bad")


def _accuracy(summary: Numbers) -> str:
    found = summary["validation"]
    fields, undamaged = found["fields"], found["fields_without_damage"]
    quantity = quantity_named(summary["quantity"]).title
    text = (
        f"{'The model meets' if found['tolerance_met'] else 'The model MISSED'} its tolerance of "
        f"{percent(found['tolerance'])}. On {counted(fields, 'unseen field')}, the predicted "
        f"{'stress' if undamaged == fields else quantity} differs from a full solve by "
        f"{percent(found['mean_error'])} on average and {percent(found['max_error'])} at worst."
    )
    if undamaged == fields:
        return f"{text} No field had any {quantity}, so its prediction is untested."
    if undamaged:
        return f"{text} {undamaged} of them had no {quantity}: their error is that of the stress."
    return text


def _worth(found: Numbers, cost: Numbers) -> str:
    speedup, even = cost["speedup"], cost["break_even_fields"]
    text = (
        f"In a batch, a prediction is {rounded(speedup)} times faster than a full solve. "
        if speedup > 1
        else "A prediction is no faster than a full solve. "
    )
    text += f"Training took {duration(cost['training_seconds'])}"
    text += (
        " and never pays off: solve in full instead. "
        if even is None
        else f" and pays off after {counted(even, 'field')}; for fewer, full solves are quicker. "
    )
    text += "Errors and speed-up are those of the local models, without fallback"
    if share := found["fallback_share"]:
        return (
            f"{text}. By default {percent(share)} of these fields would fall back on a costlier "
            "solve; the pay-off counts a full solve for each."
        )
    return f"{text}, which none of these fields would call for."


def _cautions(found: Numbers) -> list[str]:
    cautions, margin = [], 2 * (found["standard_error"] or 0)
    if margin and abs(found["mean_error"] - found["tolerance"]) < margin:
        cautions.append(
            f"The result is close: over {found['fields']} fields the mean is uncertain by "
            f"{rounded(100 * margin)} percentage points (two standard errors). To settle it, run "
            "romnet validate on more fields."
        )
    if not found["tolerance_met"]:
        cautions.append(
            "To do better, train with more fields or a higher training.max_full_solves."
        )
    return cautions

"""The report of a Monte Carlo run."""

from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from romnet.arrays import Floats
from romnet.quantities.quantity import quantity_named
from romnet.reporting.page import Section, write_page
from romnet.reporting.part import part_figure
from romnet.reporting.style import BLUE, GREY, INK, RED, figure, literal
from romnet.reporting.words import counted, percent
from romnet.study import Study

_SENSITIVITY = "sensitivity_"


def write_report(
    path: Path,
    summary: dict[str, Any],
    values: Floats,
    pairs: tuple[Floats, Floats],
    study: Study,
    nodal: dict[str, Floats],
) -> None:
    """`values` are (fields, quantities), and `pairs` the predicted and the exact ones."""
    names, mesh = summary["quantities"], study.problem.mesh
    sections = [_headline(summary, study)]
    for column, name in enumerate(names):
        found = summary[name]
        figures = [_histogram(name, values[:, column]), _exceedance(name, values[:, column], found)]
        if found["limit"] is not None and found["min"] <= found["limit"] <= found["max"]:
            for plot in figures:
                plot.add_vline(
                    found["limit"], line_color=RED, line_dash="dash", annotation_text="limit"
                )
        text = f"From {found['min']:.4g} to {found['max']:.4g} over all the fields. "
        text += "The bars across the curve are the intervals of the quantiles."
        if summary["paired"]:
            figures.append(_errors(name, *(side[:, column] for side in pairs)))
            text += f" The paired full solves moved the mean by {found['correction_of_mean']:+.2g}."
        sections.append(Section(name, text, figures, _table(found, summary["confidence"])))
    sensitivities = {key: row for key, row in nodal.items() if key.startswith(_SENSITIVITY)}
    others = {key: row for key, row in nodal.items() if key not in sensitivities}
    worst = [[k, row["field"], f"{row['value']:.4g}"] for k, row in enumerate(summary["worst"])]
    sections += [
        Section(
            "Maps",
            "Statistics at each place, smoothed onto the nodes; fields.vtu holds them all. The "
            "mean stays below that of the peak, which moves from field to field. Paired full "
            "solves correct the maps of the mean and of the probability.",
            [part_figure(mesh, others)],
        ),
        Section(
            "Where the temperature matters",
            "The correlation of each node's temperature with a quantity. The quantity is higher in "
            "fields that are hot where the part is red, or cold where it is blue. Values within "
            f"{2 / summary['fields'] ** 0.5:.2g} of zero may be chance.",
            [part_figure(mesh, sensitivities, signed=True)],
        ),
        Section(
            "The worst fields",
            "worst.npy holds their temperatures, for romnet predict or romnet solve.",
            table=[["Row of worst.npy", "Field", names[0]], *worst],
        ),
    ]
    write_page(path, f"Uncertainty of {summary['model']}", sections)


def _row(label: str, value: float, bounds: list[float | None]) -> list[str]:
    """A quantile that the fields cannot bound lies beyond them, so its estimate would mislead."""
    low, high = bounds
    if low is not None and high is not None:
        return [label, f"{value:.4g}", f"{low:.4g} to {high:.4g}"]
    known = f"above {low:.4g}" if low is not None else "" if high is None else f"below {high:.4g}"
    return [label, "too few fields", known]


def _rows(found: dict[str, Any]) -> dict[str, list[str]]:
    bounds = found["intervals"]
    rows = {
        "mean": _row("Mean", found["mean"], bounds["mean"]),
        "std": _row("Standard deviation", found["std"], bounds["std"]),
    }
    for level, value in found["quantiles"].items():
        rows[level] = _row(f"{percent(float(level))} quantile", value, bounds["quantiles"][level])
    if (limit := found["limit"]) is not None:
        low, high = map(percent, bounds["probability"])
        shown = [percent(found["probability"]), f"{low} to {high}"]
        if not found["probability"]:  # zero would promise more than the fields show
            shown = [f"under {high}", "no field passed it"]
        rows["probability"] = [f"Probability above {limit:g}", *shown]
    return rows


def _table(found: dict[str, Any], confidence: float) -> list[list[str]]:
    return [["", "Estimate", f"{percent(confidence)} interval"], *_rows(found).values()]


def _headline(summary: dict[str, Any], study: Study) -> Section:
    name, full = summary["quantities"][0], summary["answered_by"]["full"]
    rows = _rows(summary[name])
    tiles = [rows[key] for key in ("mean", "std", "0.99", "probability") if key in rows]
    trusted = summary["paired"] or full == summary["fields"]
    lead = (
        f"The highest {quantity_named(name.removeprefix('max_')).title} in the part, over "
        f"{counted(summary['fields'], 'temperature field')}, with "
        f"{percent(summary['confidence'])} confidence intervals."
    )
    if not trusted:
        lead += " No full solve was paired: the reduced model's bias is not removed or covered."
    method = (
        f"{summary['paired']:,} of the fields were also solved in full to correct the predictions, "
        f"and {full:,} fell back on the full solver. The intervals cover the sampling"
        f"{' and the doubt that the correction leaves' if summary['paired'] else ''}, but no error "
        "of the mesh, the material data or the fields."
    )
    text = "\n\n".join([lead, _assumptions(summary["seed"], study), method])
    return Section("Summary", text, tiles=tiles, tone="plain" if trusted else "bad")


def _assumptions(seed: int | None, study: Study) -> str:
    text = "The fields were given, and are taken as independent and equally likely."
    if seed is not None and (random := study.random):
        text = (
            f"The fields were drawn with seed {seed}, a standard deviation of "
            f"{'up to ' * np.ndim(random.std)}{np.max(random.std):g} K and a correlation length of "
            f"{random.correlation_length:g}."
        )
    strains = [
        f"{m.failure_strain:g} for {m.name}" for m in study.problem.materials if m.failure_strain
    ]
    return f"{text} The failure strain is {', '.join(strains)}." if strains else text


def _plot(title: str, name: str, *traces: Any, **layout: Any) -> go.Figure:
    plot = figure(title=title, xaxis_title=literal(name), showlegend=False, **layout)
    return plot.add_traces(traces)


def _histogram(name: str, values: Floats) -> go.Figure:
    varies = np.ptp(values) > 1e-9 * abs(values).max()
    counts, edges = np.histogram(values, int(np.clip(len(values) ** 0.5, 5, 80)) if varies else 1)
    bars = go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, marker_color=BLUE)
    return _plot("Distribution", name, bars, yaxis_title="Fields", bargap=0.05)


def _exceedance(name: str, values: Floats, found: dict[str, Any]) -> go.Figure:
    count = len(values)
    ranks = np.r_[np.geomspace(1, count, 200), np.linspace(1, count, 200)]
    ranks = np.unique(ranks.round().astype(int))
    traces = [go.Scatter(x=np.sort(values)[-ranks], y=ranks / count, line_color=BLUE)]
    for level, bounds in found["intervals"]["quantiles"].items():
        if None not in bounds and float(level) >= 0.5:  # the lower ones would hide the curve
            traces.append(go.Scatter(x=bounds, y=[1 - float(level)] * 2, line_color=INK))
    axis = {"title": "Share of the fields", "type": "log", "dtick": 1, "tickformat": "~%"}
    plot = _plot("Probability of a higher value", name, *traces, yaxis=axis)
    return plot.update_traces(mode="lines", name="")


def _errors(name: str, predicted: Floats, exact: Floats) -> go.Figure:
    dots = go.Scatter(x=predicted, y=exact - predicted, mode="markers", marker_color=BLUE)
    title = "The reduced model's error in the paired fields, before correction"
    axis = {"title": "Full solve minus prediction", "zeroline": True, "zerolinecolor": GREY}
    return _plot(title, f"Predicted {name}", dots, yaxis=axis)

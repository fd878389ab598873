"""The report of a Monte Carlo run."""

from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from romnet.arrays import Floats
from romnet.mechanics.mesh import Mesh
from romnet.reporting.page import Section, write_page
from romnet.reporting.part import part_figure
from romnet.reporting.style import BLUE, RED, figure, literal


def write_report(
    path: Path,
    summary: dict[str, Any],
    values: Floats,
    pairs: tuple[Floats, Floats],
    mesh: Mesh,
    nodal: dict[str, Floats],
) -> None:
    """`values` are (fields, quantities), and `pairs` the predicted and the exact ones."""
    names = summary["quantities"]
    sections = [_headline(summary)]
    for column, name in enumerate(names):
        figures = [_histogram(name, values[:, column], summary[name]["limit"])]
        figures.append(_exceedance(name, values[:, column], summary[name]))
        if summary["paired"]:
            figures.append(_errors(name, *(side[:, column] for side in pairs)))
        moved = f"The full solves moved the mean by {summary[name]['correction_of_mean']:+.3g}."
        text = moved if summary["paired"] else "Not corrected by paired full solves."
        sections.append(Section(name, text, figures, _table(summary[name])))
    sensitivities = {key: row for key, row in nodal.items() if key.startswith("sensitivity_")}
    others = {key: row for key, row in nodal.items() if key not in sensitivities}
    signed = part_figure(mesh, sensitivities).update_layout(coloraxis_colorscale="Viridis")
    worst = [[k, row["field"], f"{row['value']:.4g}"] for k, row in enumerate(summary["worst"])]
    sections += [
        Section(
            "Maps",
            "Statistics at each place. The mean is corrected by the paired full solves, if any; "
            "the other maps are those of the predictions. fields.vtu holds them all.",
            [part_figure(mesh, others)],
        ),
        Section(
            "Where the temperature matters",
            "The correlation of each node's temperature with a quantity: near 1, heat there raises "
            f"it, and near -1 lowers it. Values within {2 / summary['fields'] ** 0.5:.2g} of zero "
            "may be chance.",
            [signed],
        ),
        Section(
            "The worst fields",
            "worst.npy holds their temperatures, for romnet predict or romnet solve.",
            table=[["Row", "Field", names[0]], *worst],
        ),
    ]
    write_page(path, f"Uncertainty of {summary['model']}", sections)


def _range(bounds: list[float | None], form: str = ".4g") -> str:
    low, high = ("(too few fields)" if bound is None else f"{bound:{form}}" for bound in bounds)
    return f"{low} to {high}"


def _headline(summary: dict[str, Any]) -> Section:
    name = summary["quantities"][0]
    peak, bounds = summary[name], summary[name]["intervals"]
    tiles = [
        (f"Mean of {name}", f"{peak['mean']:.4g}", _range(bounds["mean"])),
        ("Deviation", f"{peak['std']:.3g}", _range(bounds["std"], ".3g")),
        (
            "99th percentile",
            f"{peak['quantiles']['0.99']:.4g}",
            _range(bounds["quantiles"]["0.99"]),
        ),
    ]
    if peak["limit"] is not None:
        label = f"Probability above {peak['limit']:g}"
        tiles.append((label, f"{peak['probability']:.3g}", _range(bounds["probability"], ".3g")))
    full = summary["answered_by"]["full"]
    trusted = summary["paired"] or full == summary["fields"]
    covers = "and what they leave unknown of" if trusted else "but not"
    text = (
        f"{summary['fields']:,} fields. {full:,} fell back on the full solver, and "
        f"{summary['paired']} more were paired with a full solve. Intervals are at "
        f"{summary['confidence']:.0%}. They cover the sampling, {covers} the reduced model's bias."
    )
    return Section("Summary", text, tiles=tiles, tone="plain" if trusted else "bad")


def _table(found: dict[str, Any]) -> list[list[str]]:
    bounds = found["intervals"]
    rows = [("Mean", found["mean"], bounds["mean"]), ("Deviation", found["std"], bounds["std"])]
    rows += [(f"Quantile {k}", q, bounds["quantiles"][k]) for k, q in found["quantiles"].items()]
    if (limit := found["limit"]) is not None:
        rows.append((f"Probability above {limit:g}", found["probability"], bounds["probability"]))
    return [["", "Estimate", "Interval"], *([a, f"{b:.4g}", _range(c)] for a, b, c in rows)]


def _plot(title: str, name: str, *traces: Any, **layout: Any) -> go.Figure:
    plot = figure(title=title, xaxis_title=literal(name), showlegend=False, **layout)
    return plot.add_traces(traces)


def _histogram(name: str, values: Floats, limit: float | None) -> go.Figure:
    bins = int(np.clip(len(values) ** 0.5, 5, 80)) if np.ptp(values) > 1e-9 * values.max() else 1
    counts, edges = np.histogram(values, bins)
    bars = go.Bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, marker_color=BLUE)
    plot = _plot("Distribution", name, bars, yaxis_title="Fields", bargap=0.05)
    if limit is not None and edges[0] <= limit <= edges[-1]:
        plot.add_vline(limit, line_color=RED, line_dash="dash")
    return plot


def _exceedance(name: str, values: Floats, found: dict[str, Any]) -> go.Figure:
    ranks = np.unique(np.geomspace(1, len(values), 200).round().astype(int))
    traces = [go.Scatter(x=np.sort(values)[-ranks], y=ranks / len(values), line_color=BLUE)]
    for level, bounds in found["intervals"]["quantiles"].items():
        if None not in bounds:
            traces.append(go.Scatter(x=bounds, y=[1 - float(level)] * 2, line_color=RED))
    title = "Share above a value"
    return _plot(title, name, *traces, yaxis_type="log", yaxis_dtick=1).update_traces(mode="lines")


def _errors(name: str, predicted: Floats, exact: Floats) -> go.Figure:
    dots = go.Scatter(x=predicted, y=exact - predicted, mode="markers", marker_color=BLUE)
    return _plot("The pairs", f"Predicted {name}", dots, yaxis_title="Full minus predicted")

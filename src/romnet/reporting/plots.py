"""The figures of a training report, by name."""

import numpy as np
import plotly.graph_objects as go

from romnet.fem.mesh import Mesh
from romnet.reporting import cluster_plots
from romnet.reporting.numbers import Numbers
from romnet.reporting.part import comparison_figure
from romnet.reporting.samples import Sample
from romnet.reporting.style import BLUE, GREY, RED, cluster_colour, figure, literal
from romnet.reporting.words import duration, percent


def all_figures(summary: Numbers, mesh: Mesh, samples: list[Sample]) -> dict[str, go.Figure]:
    clusters = summary["clusters"]
    cases = {f"{s.rank.capitalize()}: error {percent(s.error)}": s.nodal for s in samples}
    return {
        "samples": comparison_figure(mesh, cases),
        "errors": _errors(summary["validation"]),
        "estimated_error": _estimates(summary["validation"]),
        "mds_2d": cluster_plots.mds(clusters, 2),
        "mds_3d": cluster_plots.mds(clusters, 3),
        "silhouettes": cluster_plots.silhouettes(clusters),
        "silhouette_by_count": cluster_plots.silhouette_by_count(clusters),
        "intra_cluster": cluster_plots.intra_cluster(clusters),
        "input_clusters": cluster_plots.input_clusters(clusters),
        "networks": _networks(summary["classifier"]),
        "confusion": _confusion(summary["classifier"]),
        "stages": _stages(summary["cost"]),
    }


def _percentages(shares: list[float | None]) -> np.ndarray:
    return 100 * np.array(shares, float)


def _errors(validation: Numbers) -> go.Figure:
    errors, peaks = _percentages(validation["errors"]), _percentages(validation["peak_errors"])
    order = np.argsort(errors)
    ranks, tolerance = np.arange(len(order)) + 1, 100 * validation["tolerance"]
    hover = "%{y:.3g} %"
    return figure(
        [
            go.Bar(x=ranks, y=errors[order], name="whole field", hovertemplate=hover),
            go.Scatter(x=ranks, y=peaks[order], name="peak", mode="markers", hovertemplate=hover),
            _guide([0.5, len(order) + 0.5], [tolerance] * 2, "tolerance on the mean", RED),
        ],
        height=420,
        title="Error of each unseen field",
        xaxis_title="fields, from best to worst",
        yaxis_title="error (%)",
        legend={"orientation": "h", "y": -0.18},
    )


def _estimates(validation: Numbers) -> go.Figure:
    true, estimated = (_percentages(validation[key]) for key in ("errors", "estimated_errors"))
    limit = 100 * validation["fallback_above"]
    top = 1.08 * np.nanmax([*true, *estimated, limit])
    return figure(
        [
            _guide([0, top], [0, top], "exact estimate", GREY),
            _guide([0, top], [limit] * 2, "fallback above", RED),
            go.Scatter(
                x=true,
                y=estimated,
                mode="markers",
                marker={"size": 8, "color": [cluster_colour(c) for c in validation["cluster"]]},
                customdata=validation["cluster"],
                hovertemplate="true %{x:.3g} %, estimated %{y:.3g} %, cluster %{customdata}"
                "<extra></extra>",
                showlegend=False,
            ),
        ],
        height=420,
        title="Estimated against true error, coloured by cluster",
        xaxis={"title": "true error (%)", "range": [0, top]},
        yaxis={"title": "estimated error (%)", "range": [0, top]},
        legend={"orientation": "h", "y": -0.18},
    )


def _guide(x: list[float], y: list[float], name: str, colour: str) -> go.Scatter:
    line = {"color": colour, "dash": "dash", "width": 1.5}
    return go.Scatter(x=x, y=y, name=name, mode="lines", line=line, hoverinfo="skip")


def _bars(names: list[str], values: list[float], labels: list[str], colours: object) -> go.Figure:
    """By position, since names may repeat."""
    rows = list(range(len(names)))
    return figure(
        go.Bar(
            x=values,
            y=rows,
            text=labels,
            orientation="h",
            marker_color=colours,
            hoverinfo="skip",
            cliponaxis=False,
        ),
        height=max(380, 90 + 24 * len(rows)),
        yaxis={"tickvals": rows, "ticktext": [f"{literal(name)} " for name in names]}
        | {"autorange": "reversed", "showgrid": False},
    )


def _networks(classifier: Numbers) -> go.Figure:
    values = [*classifier["member_accuracy"], classifier["accuracy"]]
    colours = [GREY] * (len(values) - 1) + [BLUE]
    bars = _bars([*classifier["names"], "ensemble"], values, list(map(percent, values)), colours)
    return bars.update_layout(
        title="Accuracy of each network", xaxis={"range": [0, 1], "tickformat": ".0%"}
    )


def _confusion(classifier: Numbers) -> go.Figure:
    counts = np.array(classifier["confusion"])
    axis = {"type": "category", "showgrid": False, "showline": False, "constrain": "domain"}
    names = list(map(str, range(len(counts))))
    return figure(
        go.Heatmap(
            x=names,
            y=names,
            z=counts / counts.sum(axis=1, keepdims=True).clip(min=1),
            text=counts.tolist(),
            texttemplate="%{text}" if len(counts) <= 15 else None,
            hovertemplate="%{text} fields of cluster %{y} sent to %{x} (%{z:.1%})<extra></extra>",
            colorscale=[[0, "#f7fafc"], [0.1, "#cfe0f1"], [1, BLUE]],
            zmin=0,
            zmax=1,
            showscale=False,
            xgap=2,
            ygap=2,
        ),
        title="Confusion matrix, in test fields",
        xaxis=axis | {"title": "chosen cluster"},
        yaxis=axis | {"title": "true cluster", "autorange": "reversed"},
    )


def _stages(cost: Numbers) -> go.Figure:
    seconds = list(cost["stage_seconds"].values())
    bars = _bars(list(cost["stage_seconds"]), seconds, list(map(duration, seconds)), BLUE)
    return bars.update_layout(title="Time by stage", xaxis_title="seconds")

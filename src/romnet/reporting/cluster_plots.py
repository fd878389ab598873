"""Figures of the clusters, from the `clusters` of a summary."""

from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from romnet.arrays import Floats, Ints
from romnet.reporting.numbers import Numbers
from romnet.reporting.style import BLUE, GREY, INK, ORANGE, cluster_colour, figure
from romnet.reporting.words import percent

_LEGEND = {"orientation": "h", "y": 0, "yanchor": "bottom", "yref": "container"}


def mds(clusters: Numbers, dimensions: int) -> go.Figure:
    """The fields by cluster, the medoids, the misclassified."""
    sample, solid = clusters["sample"], dimensions == 3
    points, labels = np.array(sample[f"mds_{dimensions}d"], np.float32), np.array(sample["cluster"])
    chosen = np.array(sample["chosen_cluster"], float)  # not a number, but for test fields
    wrong = np.isfinite(chosen) & (chosen != labels)
    names = np.array(
        [
            f"field {field}, cluster {labels[row]}" + f", sent to {chosen[row]:g}" * int(wrong[row])
            for row, field in enumerate(sample["field"])
        ]
    )
    medoids = np.arange(clusters["count"])
    ring = {"symbol": "circle-open", "size": 5 if solid else 9, "color": INK, "line": _line(INK)}
    traces = [
        *_clouds(points, labels, names, "cluster"),
        _dots(points, wrong, names, "misclassified", **ring),
        _dots(
            points,
            medoids,
            names,
            "medoid",
            symbol="diamond",
            size=6 if solid else 14,
            color=[cluster_colour(cluster) for cluster in medoids.tolist()],
            line=_line(INK),
        ),
    ]
    stress = percent(clusters["relative_stress"][f"{dimensions}d"])
    result = _map(traces, f"In {dimensions}D: relative stress {stress}")
    if solid:
        axis = {"title": "", "showticklabels": False, "showspikes": False, "zeroline": False}
        scene = {f"{name}axis": axis for name in "xyz"}
        result.update_layout(scene=scene | {"aspectmode": "data" if points.any() else "cube"})
    return result


def input_clusters(clusters: Numbers) -> go.Figure:
    """The paper's figure 14: clusters of the inputs, on the map of the responses."""
    sample = clusters["sample"]
    count = min(sample["input_cluster"], key=lambda k: abs(int(k) - clusters["count"]))
    labels = np.array(sample["input_cluster"][count])
    names = np.array([f"field {field}" for field in sample["field"]])
    clouds = _clouds(np.array(sample["mds_2d"], np.float32), labels, names, "group")
    return _map(clouds, f"The same, coloured by {count} clusters of the temperatures")


def _map(traces: list[Any], title: str) -> go.Figure:
    return figure(
        traces,
        height=520,
        title=title,
        legend=_LEGEND | {"itemsizing": "constant"},
        yaxis={"scaleanchor": "x"},
    )


def _clouds(points: Floats, labels: Ints, names: Any, noun: str) -> list[Any]:
    look = {"size": 2.5} if len(points) == 3 else {"size": 6, "opacity": 0.7}
    return [
        _dots(
            points, labels == label, names, f"{noun} {label}", color=cluster_colour(label), **look
        )
        for label in np.unique(labels)
    ]


def _dots(points: Floats, rows: Any, names: Any, name: str, **marker: Any) -> Any:
    return (go.Scatter3d if len(points) == 3 else go.Scatter)(
        dict(zip("xyz", points[:, rows], strict=False)),
        mode="markers",
        name=name,
        marker=marker,
        hovertext=names[rows].tolist(),
        hoverinfo="text",
    )


def _line(colour: str, width: float = 1.5) -> dict[str, Any]:
    return {"color": colour, "width": width}


def silhouettes(clusters: Numbers) -> go.Figure:
    labels, values = (np.array(clusters["sample"][key]) for key in ("cluster", "silhouette"))
    traces, ticks, start = [], {}, 0.0
    for label in np.unique(labels):
        own = np.sort(values[labels == label])[::-1]
        edges = start + np.arange(len(own) + 1)
        traces.append(
            go.Scatter(
                x=np.r_[0, np.repeat(own, 2), 0].astype(np.float32),
                y=np.repeat(edges, 2).astype(np.float32),
                mode="none",
                fill="toself",
                fillcolor=cluster_colour(label),
                name=f"cluster {label}: mean {own.mean():.2f}",
            )
        )
        ticks[str(label)], start = edges.mean(), edges[-1] + 0.02 * len(labels)
    result = figure(
        traces,
        title=f"Each field's silhouette: mean {values.mean():.2f} (dashed)",
        showlegend=False,
        xaxis_title="silhouette",
        yaxis={"title": "cluster", "autorange": "reversed", "showgrid": False}
        | {"tickvals": list(ticks.values()), "ticktext": list(ticks)},
    )
    return result.add_vline(values.mean(), line=_line(INK, 1) | {"dash": "dash"})


def silhouette_by_count(clusters: Numbers) -> go.Figure:
    means = {int(k): mean for k, mean in clusters["mean_silhouette"].items()}
    return figure(
        go.Bar(
            x=list(map(str, means)),
            y=list(means.values()),
            marker_color=[BLUE if k == clusters["count"] else GREY for k in means],
            hovertemplate="%{x} clusters: %{y:.3f}<extra></extra>",
        ),
        title="Mean silhouette (blue: this model)",
        xaxis={"title": "number of clusters", "type": "category"},
    )


def intra_cluster(clusters: Numbers) -> go.Figure:
    """The paper's figure 13, at the model's number of clusters and up to three others."""
    pairs = clusters["pairs"]
    known = [int(k) for k in pairs["within_clusters"]]
    others = [k for k in known if k != clusters["count"]]
    picks = np.linspace(0, len(others) - 1, min(3, len(others))).round().astype(int)
    counts = sorted({clusters["count"], *(others[pick] for pick in picks)})
    titles = [f"K = {k}" + " (this model)" * (k == clusters["count"]) for k in counts]
    result = make_subplots(
        cols=len(counts),
        shared_yaxes=True,
        subplot_titles=titles,
        horizontal_spacing=0.02,
        figure=figure(height=360, legend=_LEGEND),
    )
    edges = np.array(pairs["bin_edges"])
    for column, k in enumerate(map(str, counts)):
        for name, shares, colour in (
            ("all pairs", pairs["all"], GREY),
            ("within clusters of the temperatures", pairs["within_input_clusters"].get(k), ORANGE),
            ("within clusters by dissimilarity", pairs["within_clusters"][k], BLUE),
        ):
            curve = go.Scatter(
                x=(edges[:-1] + edges[1:]) / 2,
                y=shares,
                mode="lines",
                name=name,
                legendgroup=name,
                showlegend=column == 0,
                line=_line(colour, 2),
                fill="tozeroy" if colour == GREY else None,
            )
            result.add_trace(curve, row=1, col=column + 1)
    result.update_xaxes(title="dissimilarity").update_annotations(font_size=14)
    return result.update_layout(yaxis={"title": "share of pairs", "tickformat": ".0%"})

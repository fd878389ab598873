"""The look that all figures share."""

import html
from typing import Any

import plotly.graph_objects as go
from plotly.colors import qualitative

INK, GREY, BLUE, ORANGE, RED = "#1f2933", "#9aa5b1", "#2166ac", "#e08214", "#b2182b"
_CLUSTERS = qualitative.D3 + qualitative.Dark24

_AXIS = {
    "gridcolor": "#e9edf1",
    "linecolor": GREY,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8, "font": {"size": 13}},
}
_TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "title": {"font": {"size": 15}, "x": 0, "xref": "paper"},
        "colorway": [BLUE, ORANGE, *qualitative.D3[2:]],
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "margin": {"l": 10, "r": 10, "t": 45, "b": 10},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def figure(traces: Any = None, height: int = 380, **layout: Any) -> go.Figure:
    return go.Figure(traces, go.Layout(template=_TEMPLATE, height=height, **layout))


def cluster_colour(cluster: int) -> str:
    return _CLUSTERS[cluster % len(_CLUSTERS)]


def literal(text: str) -> str:
    """Plotly reads tags in its labels: a user's words go through here."""
    return html.escape(text, quote=False)


def menu(buttons: list[dict[str, Any]], **place: Any) -> list[dict[str, Any]]:
    """A row of buttons above a figure, or a list when they are many. One choice needs none."""
    kind = {"type": "buttons", "direction": "right"} if len(buttons) <= 5 else {"type": "dropdown"}
    corner = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom", "pad": {"b": 8}}
    return [{"buttons": buttons} | kind | corner | place] if len(buttons) > 1 else []

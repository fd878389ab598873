"""The rotatable part, coloured by nodal fields."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from romnet.arrays import Floats
from romnet.fem.mesh import Mesh
from romnet.reporting.skin import Skin
from romnet.reporting.style import figure, literal, menu

HEAT = "Inferno"
DAMAGE = ["#d5dde5", "#fee08b", "#fdae61", "#f46d43", "#c51b2c", "#5c0017"]
SIGNED = ["#053061", "#4393c3", "#e4e7eb", "#d6604d", "#67001f"]
_LIGHT = {"ambient": 0.7, "diffuse": 0.32, "specular": 0.02, "fresnel": 0.0, "roughness": 1.0}


def part_figure(mesh: Mesh, nodal: dict[str, Floats], signed: bool = False) -> go.Figure:
    """One scene, with a button for each field, (nodes,). Each has its own colour range, which is
    centred on zero if `signed`."""
    skin = Skin.of(mesh)
    values = {literal(name): skin.values(field) for name, field in nodal.items()}
    buttons = [
        {
            "label": name,
            "method": "update",
            "args": [{"intensity": [shown]}, _limits("coloraxis", shown, signed)],
        }
        for name, shown in values.items()
    ]
    name, first = next(iter(values.items()))
    return figure(
        _surface(skin, first, "scene", "coloraxis"),
        height=560,
        title=name if len(values) == 1 else None,
        scene=_scene(skin, 1.6),
        coloraxis={
            "colorscale": SIGNED if signed else DAMAGE,
            "colorbar": {"thickness": 14, "outlinewidth": 0},
        },
        updatemenus=menu(buttons),
    ).update_layout(_limits("coloraxis", first, signed))


def comparison_figure(mesh: Mesh, cases: dict[str, dict[str, Floats]]) -> go.Figure:
    """A temperature, then results on one colour scale, side by side. Each case has a button."""
    skin, buttons = Skin.of(mesh), list[dict[str, Any]]()
    for name, nodal in cases.items():
        heat, *results = shown = [skin.values(field) for field in nodal.values()]
        layout = {f"annotations[{i}].text": literal(title) for i, title in enumerate(nodal)}
        ranges = _limits("coloraxis", heat) | _limits("coloraxis2", np.array(results))
        arguments = [{"intensity": shown}, layout | ranges]
        buttons.append({"label": literal(name), "method": "update", "args": arguments})
    traces, first = buttons[0]["args"]
    count = len(traces["intensity"])
    bar = {"orientation": "h", "thickness": 12, "y": 0, "yanchor": "top", "outlinewidth": 0}
    result = figure(
        height=620,
        margin={"t": 80 if len(cases) > 1 else 35, "b": 55},
        coloraxis={"colorscale": HEAT, "colorbar": bar | {"x": 0.5 / count, "len": 0.85 / count}},
        coloraxis2={
            "colorscale": DAMAGE,
            "colorbar": bar | {"x": 0.5 + 0.5 / count, "len": 1 - 1.15 / count},
        },
        updatemenus=menu(buttons, pad={"b": 40}),
    )
    for column, values in enumerate(traces["intensity"]):
        scene = f"scene{column + 1 if column else ''}"
        result.add_trace(_surface(skin, values, scene, "coloraxis2" if column else "coloraxis"))
        domain = {"x": [column / count, (column + 1) / count]}
        result.update_layout({scene: _scene(skin, 0.7) | {"domain": domain}})
        result.add_annotation(
            font_size=15,
            showarrow=False,
            x=(column + 0.5) / count,
            y=1,
            xref="paper",
            yref="paper",
            xanchor="center",
            yanchor="bottom",
        )
    result.plotly_relayout(first)
    return result


def _limits(axis: str, values: Floats, signed: bool = False) -> dict[str, float]:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if signed:
        high = max(high, -low) or 1.0
        low = -high
    return {f"{axis}.cmin": low, f"{axis}.cmax": high if high > low else low + 1}


def _surface(skin: Skin, values: Floats, scene: str, coloraxis: str) -> go.Mesh3d:
    x, y, z = skin.xyz.T.astype(np.float32)
    i, j, k = skin.triangles.T.astype(np.min_scalar_type(len(x)))
    return go.Mesh3d(
        {"x": x, "y": y, "z": z, "i": i, "j": j, "k": k},
        intensity=values,
        scene=scene,
        coloraxis=coloraxis,
        flatshading=True,
        lightposition={"x": 0, "y": 0, "z": 1e5},
        lighting=_LIGHT | {"facenormalsepsilon": 0, "vertexnormalsepsilon": 0},
        hovertemplate="<b>%{intensity:.4g}</b> at %{x:.4g}, %{y:.4g}, %{z:.4g}<extra></extra>",
    )


def _scene(skin: Skin, shape: float) -> dict[str, Any]:
    """The part at true proportions, seen nearly along its thinnest direction, in a view that is
    `shape` times as wide as high. Its longest direction lies along the longer side."""
    extent = np.ptp(skin.xyz, axis=0)
    extent = extent / extent.max()
    thin, middle, long = np.eye(3)[np.argsort(extent, kind="stable")]
    up = long if shape < 1 else middle
    across = np.cross(up, thin)
    eye = thin + 0.28 * across + 0.2 * up
    height, width = (abs(axis + 0.3 * thin) @ extent for axis in (up, abs(across)))
    distance = 1.38 * max(height, width / shape) + 0.5 * thin @ extent

    def xyz(vector: Floats) -> dict[str, float]:
        return dict(zip("xyz", vector.tolist(), strict=True))

    return {
        **{f"{axis}axis": {"visible": False} for axis in "xyz"},
        "aspectmode": "manual",
        "aspectratio": xyz(extent),
        "dragmode": "orbit",
        "camera": {"eye": xyz(distance * eye / np.linalg.norm(eye)), "up": xyz(up)},
    }

"""Models of older formats, made to mean today what they meant when they were trained.

A migration takes the objects of one format to the next, by their stored names alone.
"""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from romnet.fem.corners import from_corners
from romnet.formats.units import may_be_room_kelvin
from romnet.solid.order_elevation import needs_elevation
from romnet.solid.problem import Problem
from romnet.storage.archive import Stored

_CURVED = 1e-3  # of the rise in temperature: mid-side values closer to their edge's mean are linear

# Format 1 named its kinds and keys after the classes of 0.2.0. Most only lose their capitals.
_KINDS_OF_1 = {
    "RomNet": "net",
    "Space": "reduced space",
    "Components": "principal components",
    "Labeller": "simplified model",
}
_KEYS_OF_1 = {"labeller": "simplified_model", "scout": "coarse_model", "defect": "mean_residual"}
_NEW_IN_2: dict[str, dict[str, Any]] = {
    "problem": {"creep_power": 0.0, "pace_at_ends": False, "open_steps": None}
    | {"second_order": False, "mid_side_temperatures": False},
    "study": {"source_unit": None, "source_scale": 1.0, "source_shift": (0.0, 0.0, 0.0)}
    | {"timed": False, "transient": ()},
    "net": {"training_range": None},
    "calibration": {"scatter": 0.0, "shares": 1.0},
    "principal components": {"scales": None},
}
_OUTSIDE_THE_LAW = "name", "expansion", "density", "failure_strain", "coldest", "hottest"


def _from_format_1(root: Any, objects: list[Stored]) -> Any:
    for one in objects:
        one.kind = _KINDS_OF_1.get(one.kind) or re.sub(r"\B(?=[A-Z])", " ", one.kind).lower()
        values = {_KEYS_OF_1.get(key, key): value for key, value in one.values.items()}
        values = _NEW_IN_2.get(one.kind, {}) | values
        if one.kind == "material":
            law = {key: values.pop(key) for key in list(values) if key not in _OUTSIDE_THE_LAW}
            values["law"] = Stored("law von_mises", law)
        elif one.kind == "study":
            settings = values["training"]["values"]
            simplified = Stored("simplified", {"modes": "leading"} | settings["simplified"])
            settings |= {"quantity": None, "simplified": simplified}
            values["training"] = Stored("training", settings)
        elif one.kind == "simplified model" and values["route"] == "scout":
            values["route"] = "coarse_model"
        one.values = values
    if isinstance(root, Stored):
        return root.values
    return dict(zip(("net", "record", "points"), root["surrogate"], strict=True))


MIGRATIONS = (_from_format_1,)  # from format 1 to 2, from 2 to 3, and so on


def as_in_format_1(path: Path, parts: dict[str, Any]) -> dict[str, Any]:
    """Its bricks had mean dilatation alone, and its unit a default. Warns of what it got wrong."""
    study = parts["study"]
    problem, mesh = study.problem, study.problem.mesh
    stiff = [block.kind == "hex8" and not needs_elevation(mesh) for block in mesh.blocks]
    blocks = tuple(
        replace(block, integration="mean dilatation") if old else block
        for block, old in zip(mesh.blocks, stiff, strict=True)
    )
    guessed = study.unit == "C" and may_be_room_kelvin(float(np.median(problem.heating.initial)))
    faults = {
        "its eight-node bricks are too stiff in bending": any(stiff),
        "it ignores the temperatures of mid-side nodes": _curved(
            problem, parts["record"].validation.sample_inputs
        ),
        "its time steps were not checked for creep or for backstresses": any(
            material.law.creeps or any(term.recall.y.any() for term in material.law.backstresses)
            for material in problem.materials
        ),
        "it took temperatures that look like kelvin for Celsius": guessed,
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        warnings.warn(
            f"{path} was trained by romnet 0.2 or earlier and predicts as it did, but its answers "
            f"may be wrong: {'; '.join(found)}. Train it again.",
            stacklevel=1,
        )
    problem = replace(problem, mesh=replace(mesh, blocks=blocks))
    unit = None if guessed else study.unit
    return parts | {"study": replace(study, problem=problem, unit=unit)}


def _curved(problem: Problem, fields: Any) -> bool:
    heating, nodes = problem.heating, len(problem.mesh.xyz)
    parts = heating.initial, heating.mean, fields, *(frame.values for frame in heating.fixed)
    values = np.vstack([np.reshape(part, (-1, nodes)) for part in parts]).T
    gaps = abs(from_corners(problem.mesh) @ values - values)
    return bool(gaps.max() > _CURVED * np.ptp(values[problem.mesh.used_nodes]))

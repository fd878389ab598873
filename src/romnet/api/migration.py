"""Models of older formats, made to mean today what they meant when they were trained."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from romnet.formats.units import may_be_room_kelvin
from romnet.mechanics.corners import from_corners
from romnet.mechanics.problem import Problem
from romnet.mechanics.raising import needs_raising
from romnet.study import Study

_CURVED = 1e-3  # of the rise in temperature: mid-side values closer to their edge's mean are linear


def from_format_1(path: Path, model: Any) -> Any:
    """Temperatures came from the corners, bricks had mean dilatation alone, and units a default."""
    if not isinstance(study := getattr(model, "study", None), Study):
        return model  # of a user's own physics
    problem, mesh = study.problem, study.problem.mesh
    stiff = [block.kind == "hex8" and not needs_raising(mesh) for block in mesh.blocks]
    blocks = tuple(
        replace(block, integration="mean dilatation") if old else block
        for block, old in zip(mesh.blocks, stiff, strict=True)
    )
    guessed = study.unit == "C" and may_be_room_kelvin(float(np.median(problem.heating.initial)))
    faults = {
        "its eight-node bricks are too stiff in bending": any(stiff),
        "it ignores the temperatures of mid-side nodes": _curved(
            problem, model.record.validation.sample_inputs
        ),
        "its time steps were not checked for creep or for backstresses": any(
            material.norton or any(term.recall.y.any() for term in material.backstresses)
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
    problem = replace(problem, mesh=replace(mesh, blocks=blocks), mid_side_temperatures=False)
    unit = None if guessed else study.unit
    return replace(model, study=replace(study, problem=problem, unit=unit))


def _curved(problem: Problem, fields: Any) -> bool:
    heating, nodes = problem.heating, len(problem.mesh.xyz)
    parts = heating.initial, heating.mean, fields, *(frame.values for frame in heating.fixed)
    values = np.vstack([np.reshape(part, (-1, nodes)) for part in parts]).T
    gaps = abs(from_corners(problem.mesh) @ values - values)
    return bool(gaps.max() > _CURVED * np.ptp(values[problem.mesh.used_nodes]))

"""Refuses a source that is in another unit of length or has another origin, with the remedy."""

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError

# A micrometre, millimetre, centimetre, metre, inch and foot in millimetres, and all their ratios.
_UNITS = np.array([1e-3, 1, 10, 1000, 25.4, 304.8])
_SCALES = np.unique(_UNITS[:, None] / _UNITS)
# Scales to try if the source's bounding box is unlike the part's: usual ones first, then the rare.
_USUAL, _RARE = (1, 1000, 1e-3), (25.4, 1 / 25.4, 10, 0.1)
_LEAST_SPAN = 0.5  # of the part's size: the centres of two cells across it span that much


def refuse_misplaced(points: Floats, xyz: Floats) -> None:
    """Compare bounding boxes, since a coarse or large source gives every node a value anyway."""
    extent, theirs = np.ptp(xyz, axis=0), np.ptp(points, axis=0)
    size, ratio = np.linalg.norm(extent), np.linalg.norm(theirs) / np.linalg.norm(extent)
    shift = _centre(points) - _centre(xyz)
    if ratio and np.allclose(theirs, ratio * extent, rtol=0.02, atol=0) and not 0.2 < ratio < 5:
        enclosed = (np.abs(points - _centre(xyz)) <= extent / 2).all(axis=1).mean()
        # A fluid domain may have the part's proportions too, but has points inside the part's box.
        if ratio < 1 or _unit_near(1 / ratio, 0.02) or not enclosed:
            raise uncovered(f"it has the part's shape at {ratio:.4g} times the size", points, xyz)
    if np.linalg.norm(shift) > 0.002 * size + 4 * np.linalg.norm(theirs - extent):
        raise uncovered(f"it has the part's size but is shifted by {_vector(shift)}", points, xyz)
    near = (np.abs(points - _centre(xyz)) <= extent / 2 + 0.1 * size).all(axis=1).sum()
    if near < min(4, len(points)) or len(points) < 2:
        raise uncovered(f"only {near} of its points are near the part", points, xyz)


def uncovered(cause: str, points: Floats, xyz: Floats) -> InputError:
    theirs, ours = (f"{_vector(a.min(axis=0))} to {_vector(a.max(axis=0))}" for a in (points, xyz))
    remedy = (
        "Give values in the whole part or on all its walls. If its unit of length or its origin "
        "differs, set temperature.source_scale or temperature.source_shift in the study."
    )
    if keys := _keys(points, xyz):
        remedy = (
            f"If its unit of length or its origin differs, write {' and '.join(keys)} in the "
            "study. If it scales or shifts the source already, these values come on top of that."
        )
    return InputError(
        f"the source does not cover the part: {cause}. It spans {theirs}, the part {ours}. {remedy}"
    )


def _keys(points: Floats, xyz: Floats) -> list[str]:
    """The scale, and then the shift, that put the source on the part; none if it is there."""
    extent, theirs = np.ptp(xyz, axis=0), np.ptp(points, axis=0)
    if not theirs.any():
        return []
    ratio = float(np.linalg.norm(extent) / np.linalg.norm(theirs))
    alike = np.allclose(ratio * theirs, extent, rtol=0.02, atol=0)
    # Cell centres stop short of the walls, and gas goes on beyond them.
    scale = _unit_near(ratio, 0.02) if alike else None
    rare = sorted(_RARE, key=lambda s: abs(np.log(s / ratio)))
    fitting = (s for s in (*_USUAL, *rare) if _LEAST_SPAN * 0.99 <= s / ratio < 10)
    scale = scale or next(fitting, ratio if alike else None)
    if scale is None:
        return []
    shift = _centre(xyz) - scale * _centre(points)
    # Where the boxes differ in size, only a shift beyond that difference shows.
    doubt = np.abs(scale * theirs - extent) / 2 + 1e-5 * np.linalg.norm(extent)
    shift[np.abs(shift) <= 1.01 * doubt] = 0
    keys = [f"temperature.source_scale = {float(scale):.9g}"] * (scale != 1)
    listed = ", ".join(f"{value:.7g}" for value in shift)
    return keys + [f"temperature.source_shift = [{listed}]"] * bool(shift.any())


def _unit_near(scale: float, within: float) -> float | None:
    nearest = float(_SCALES[np.abs(np.log(_SCALES / scale)).argmin()])
    return nearest if abs(nearest / scale - 1) <= within else None


def _centre(points: Floats) -> Floats:
    return (points.min(axis=0) + points.max(axis=0)) / 2


def _vector(values: Floats) -> str:
    return "(" + ", ".join(f"{value:.4g}" for value in values) + ")"

"""How a source's temperatures and coordinates relate to those of the study."""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.fields.source import Source
from romnet.formats.units import ABSOLUTE_ZERO, converted

_SHIFT = -ABSOLUTE_ZERO["C"]
# Fields match the study's own if their means differ by less than this share of its rise above the
# initial temperature, within these bounds in degrees. A wider band would take hot cases for kelvin.
_MATCH, _MATCH_BOUNDS = 0.15, (20.0, 60.0)
_FAR_COLDER = 100.0  # degrees: fields that much colder than a study in K are probably in C


@dataclass(frozen=True, eq=False)
class Usual:
    """The study's own temperatures, at the nodes of its solids."""

    initial: Floats  # (nodes,)
    mean: Floats  # (nodes,) or (frames, nodes)
    scatter: float = 0.0  # the largest deviation of its random fields

    def other_unit(self, fields: Floats, unit: str | None) -> str | None:
        """The unit in which (fields, frames, nodes) would match, if in the study's they do not."""
        levels, own = fields.mean(axis=2).max(axis=1), np.atleast_2d(self.mean).mean(axis=1).max()
        rise = abs(own - self.initial.mean())
        tolerance = np.clip(_MATCH * rise, *_MATCH_BOUNDS)
        coldest, offset = min(self.initial.min(), self.mean.min()), np.median(levels) - own
        if abs(levels - own).min() <= max(tolerance, 4 * self.scatter / np.sqrt(len(levels))):
            return None
        matches = rise > tolerance and abs(abs(offset) - _SHIFT) < tolerance
        lowest = fields.min() + max(tolerance, 4 * self.scatter)
        if unit in ("C", None) and matches and offset > 0 and lowest - _SHIFT > coldest:
            return "K"
        if unit in ("K", None) and coldest >= _SHIFT - 1 and lowest + _SHIFT > coldest:
            return "C" if (matches and offset < 0) or lowest < coldest - _FAR_COLDER else None
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class Conventions:
    unit: str | None = None  # the study's; None if it is not known
    source_unit: str | None = None  # of values that state none; by default the study's
    scale: float = 1.0  # the study's coordinates are scale * the source's + shift
    shift: tuple[float, ...] = (0.0, 0.0, 0.0)
    differences: bool = False  # temperature differences: a change of unit only scales them
    usual: Usual | None = None

    def placed(self, source: Source, mesh: Mesh) -> Source:
        """The source in the study's coordinates."""
        if (vertices := source.at_vertices) and _same_solid(vertices.solids(), mesh):
            source = vertices  # only for a mesh of the part: gas must not be extrapolated onto it
        if source.points is None or (self.scale == 1 and not any(self.shift)):
            return source
        points = self.scale * source.points + self.shift

        def solids() -> Mesh | None:
            grid = source.solids()
            return grid and replace(grid, xyz=self.scale * grid.xyz + self.shift)

        return replace(source, points=points, solids=solids)

    def in_study_unit(self, values: Floats, stated: str | None) -> Floats:
        if (unit := stated or self.source_unit) is None:
            return values
        if self.unit is None and not (self.differences and unit in "CK"):
            raise InputError(
                f"the temperatures are in {unit}, and the study does not show its own unit. Give "
                'temperature.unit = "C", "K" or "F" in the study (for a deck, `romnet init` writes '
                "one). A model takes it from the study that it is trained on."
            )
        return converted(values, unit, self.unit or unit, differences=self.differences)

    def check_unlabelled(self, fields: Floats, mesh: Mesh) -> None:
        """Refuse (fields, frames, nodes) that look like the study's own in another unit."""
        if self.usual is None or self.source_unit:
            return
        fields = fields[..., mesh.used_nodes]
        if other := self.usual.other_unit(fields, self.unit):
            ours = self.unit or ("C" if other == "K" else "K")
            own = np.r_[self.usual.initial, self.usual.mean.ravel()]
            raise InputError(
                f"the values, {fields.min():.4g} to {fields.max():.4g}, state no unit, and match "
                f"the study's own ({own.min():.4g} to {own.max():.4g}) only after a shift of 273 "
                f"degrees. Say whether they are in {other} or {ours}, with --unit or the study's "
                "temperature.source_unit."
                + ("" if self.unit else " Give the study's own as temperature.unit too.")
            )


def _same_solid(grid: Mesh | None, mesh: Mesh) -> bool:
    """Whether both fill the same share of their bounding cubes, in any unit of length."""
    if grid is None:
        return False
    theirs, ours = (
        one.element_volumes().sum() / np.ptp(one.xyz[one.used_nodes], axis=0).max() ** 3
        for one in (grid, mesh)
    )
    return bool(abs(theirs - ours) < 0.05 * ours)

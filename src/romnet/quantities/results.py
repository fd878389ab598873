"""What a solve or a prediction returns, for F fields."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from romnet.arrays import Bools, Floats, Ints
from romnet.quantities.quantity import QUANTITIES, Quantity, quantity_named


@dataclass(frozen=True, eq=False, kw_only=True)
class Results:
    """Attributes are the keys of an `.npz` result. Tensors run xx, yy, zz, xy, xz, yz."""

    node_ids: Ints  # (nodes,)
    point_element: Ints  # (points,) the user's number; points run element by element
    point_xyz: Floats  # (points, 3)
    point_weight: Floats  # (points,) volume

    # At the last time.
    displacement: Floats  # (F, nodes, 3)
    plastic_strain: Floats  # (F, points) accumulated
    von_mises: Floats  # (F, points)
    damage: Floats | None = None  # (F, points)
    # The quantities that were asked for, each (F, points). They are attributes too.
    more: dict[str, Floats] = field(default_factory=dict)

    # Predictions only.
    cluster: Ints | None = None  # (F,)
    membership: Floats | None = None  # (F, clusters)
    estimated_error: Floats | None = None  # (F,)
    fell_back: Bools | None = None  # (F,)
    solved_in_full: Bools | None = None  # (F,)

    # At every step, on request.
    step_times: Floats | None = None  # (steps,)
    step_displacement: Floats | None = None  # (F, steps, nodes, 3)
    step_reaction: Floats | None = None  # (F, steps, nodes, 3)
    step_stress: Floats | None = None  # (F, steps, points, 6)
    step_plastic_strain: Floats | None = None  # (F, steps, points)

    @classmethod
    def of(cls, arrays: dict[str, Any]) -> "Results":
        own = {one.name: arrays[one.name] for one in fields(cls) if one.name in arrays}
        return cls(**own, more={key: arrays[key] for key in arrays if key not in own})

    def __getattr__(self, name: str) -> Floats | None:
        if name not in QUANTITIES:
            raise AttributeError(f"Results have no {name!r}")
        return self.more.get(name)

    def arrays(self) -> dict[str, Any]:
        """All that are present, by key."""
        found = vars(self) | self.more
        return {key: array for key, array in found.items() if key != "more" and array is not None}

    def at_points(self) -> dict[Quantity, Floats]:
        arrays = self.arrays()
        return {quantity_named(name): arrays[name] for name in QUANTITIES if name in arrays}


# The attributes with one number a predicted field, and those with no axis of fields.
FIELD_SCALARS = ("cluster", "estimated_error", "fell_back", "solved_in_full")
SHARED = ("node_ids", "point_element", "point_xyz", "point_weight", "step_times")


def von_mises(stress: Floats) -> Floats:
    deviator = stress[..., :3] - stress[..., :3].mean(axis=-1, keepdims=True)
    return np.sqrt(1.5 * (deviator**2).sum(axis=-1) + 3 * (stress[..., 3:] ** 2).sum(axis=-1))

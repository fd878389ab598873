"""What a solve or a prediction returns, for F fields."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Bools, Floats, Ints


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


# The attributes that have no axis of fields.
SHARED = ("node_ids", "point_element", "point_xyz", "point_weight", "step_times")


def von_mises(stress: Floats) -> Floats:
    deviator = stress[..., :3] - stress[..., :3].mean(axis=-1, keepdims=True)
    return np.sqrt(1.5 * (deviator**2).sum(axis=-1) + 3 * (stress[..., 3:] ** 2).sum(axis=-1))

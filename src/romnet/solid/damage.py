"""Damage from the outputs of a solve, and the error of one set of outputs against another."""

from collections.abc import Callable
from typing import Any

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.quantities.results import Results
from romnet.solid.structure import Structure

# Damage (fields, points) from stress (fields, points, 6), plastic strain and temperature.
DamageLaw = Callable[[Floats, Floats, Floats], Floats]


def damage_per_strain(structure: Structure) -> Floats | None:
    """One over the failure strain at each point, or None if the study has none."""
    problem = structure.given
    limits = np.array([material.failure_strain or np.inf for material in problem.materials])
    if np.isinf(limits).all():
        return None
    return 1 / limits[problem.element_material[structure.geometry.point_element]]


def by_law(
    structure: Structure, law: DamageLaw, fields: Floats, outputs: dict[str, Floats]
) -> Floats:
    """A user's damage law, at the last time."""
    nodal = np.array([structure.frame_amplitudes[-1] @ structure.frames(field) for field in fields])
    temperature = np.empty(outputs["plastic_strain"].shape)
    for group in structure.geometry.groups:
        temperature[:, group.points] = group.temperatures(nodal)
    damage = np.asarray(law(outputs["stress"], outputs["plastic_strain"], temperature))
    if damage.shape != temperature.shape or not np.isfinite(damage).all():
        raise InputError(
            f"The damage law must return finite numbers of shape {temperature.shape}; "
            f"it returned shape {damage.shape}, with {np.sum(~np.isfinite(damage))} that are not."
        )
    return damage


def results(structure: Structure, outputs: dict[str, Any]) -> Results:
    """`Results` from the outputs of some fields, with the damage unless they hold it already."""
    geometry, problem = structure.geometry, structure.given
    arrays = {name: values for name, values in outputs.items() if name != "stress"}
    if "damage" not in arrays and (factors := damage_per_strain(structure)) is not None:
        arrays["damage"] = arrays["plastic_strain"] * factors.astype(arrays["plastic_strain"].dtype)
    return Results(
        node_ids=problem.mesh.node_ids,
        point_element=problem.mesh.element_ids[geometry.point_element],
        point_xyz=geometry.point_xyz,
        point_weight=geometry.point_weight,
        step_times=problem.times if "step_stress" in arrays else None,
        **arrays,
    )


def errors(
    structure: Structure, found: dict[str, Floats], truth: dict[str, Floats]
) -> dict[str, Floats]:
    """The relative errors of the damage field and of its peak, one a field.

    A field with no damage has no relative error: its von Mises stress stands in, and `of_stress`
    says so.
    """
    factors = damage_per_strain(structure)
    of_stress = np.count_nonzero(truth["plastic_strain"], axis=1) == 0
    ours, theirs = (
        np.where(
            of_stress[:, None],
            side["von_mises"],
            side["plastic_strain"] * (1.0 if factors is None else factors),
        ).astype(float)
        for side in (found, truth)
    )
    weights, tiny = structure.geometry.point_weight, np.finfo(float).tiny
    return {
        "error": np.sqrt((ours - theirs) ** 2 @ weights / (theirs**2 @ weights + tiny)),
        "peak_error": abs(ours.max(axis=1) - theirs.max(axis=1)) / (theirs.max(axis=1) + tiny),
        "of_stress": of_stress.astype(float),
    }

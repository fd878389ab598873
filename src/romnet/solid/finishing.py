"""From what the solvers keep of some cases to their `Results`, and to their errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.method.protocol import Outputs
from romnet.quantities.quantity import Quantity, quantity_named
from romnet.quantities.request import Request
from romnet.quantities.results import Results
from romnet.solid.structure import Structure

# Damage (fields, points) from stress (fields, points, 6), plastic strain and temperature.
DamageLaw = Callable[[Floats, Floats, Floats], Floats]


def _finished(structure: Structure, quantity: Quantity, outputs: Outputs) -> Floats:
    return quantity.finish(outputs, structure.given.materials, structure.point_material)


def by_law(structure: Structure, law: DamageLaw, cases: Floats, outputs: Outputs) -> Floats:
    """A user's damage law, at the last time."""
    nodal = np.array([structure.temperature.amplitudes[-1] @ structure.frames(c) for c in cases])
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


def results(structure: Structure, request: Request, outputs: dict[str, Any]) -> Results:
    """A "damage" among the outputs, from a user's law, stands for the usual one."""
    geometry, problem = structure.geometry, structure.given
    kept = [quantity.name for quantity in request.kept]
    defined = [one for one in request.reported if one.is_defined(problem.materials)]
    return Results.of(
        {
            "node_ids": problem.mesh.node_ids,
            "point_element": problem.mesh.element_ids[geometry.point_element],
            "point_xyz": geometry.point_xyz,
            "point_weight": geometry.point_weight,
            "step_times": problem.times if "step_stress" in outputs else None,
            **{one.name: _finished(structure, one, outputs) for one in defined},
            **{name: values for name, values in outputs.items() if name not in kept},
        }
    )


def errors(structure: Structure, quantity: Quantity, found: Outputs, truth: Outputs) -> Outputs:
    """The relative errors of a quantity's field and of its peak, one a case.

    A case without plastic flow has no relative error of it. Its von Mises stress stands in, and
    `of_stress` says so.
    """

    def compared(one: Quantity, rows: Any) -> tuple[Floats, Floats]:
        sides = (_finished(structure, one, side)[rows] for side in (found, truth))
        ours, theirs = (side.astype(float) for side in sides)
        return one.errors(ours, theirs, structure.geometry.point_weight)

    of_stress = ~truth["plastic_strain"].any(axis=1) & quantity.driven_by_plasticity
    both = np.empty((2, len(truth["von_mises"])))
    both[:, ~of_stress] = compared(quantity, ~of_stress)
    both[:, of_stress] = compared(quantity_named("von_mises"), of_stress)
    return {"error": both[0], "peak_error": both[1], "of_stress": of_stress.astype(float)}

"""The validation fields that a model keeps whole: its best, its median and its worst."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.formats.results.points import Points
from romnet.method.training.record import Validation
from romnet.quantities.quantity import quantity_named
from romnet.solid.thermoplasticity import Thermoplasticity


@dataclass(frozen=True, eq=False)
class Sample:
    rank: str  # "worst", "median" or "best"
    quantity: str  # what its error measures
    error: float
    peak_error: float
    true_peak: float  # at the integration points
    predicted_peak: float
    nodal: dict[str, Floats]  # by title: the temperature, the full solve, the prediction


def samples(physics: Thermoplasticity, checked: Validation, unit: str | None) -> list[Sample]:
    """The worst first."""
    structure, mesh = physics.structure, physics.problem.mesh
    sides = [physics.results(side) for side in (checked.sample_truth, checked.sample_predictions)]
    temperatures = structure.temperature.own_frames(structure.fields(checked.sample_inputs))
    points, found = Points(mesh, sides[0]), []
    ranks = {1: ["worst"], 2: ["best", "worst"], 3: ["best", "median", "worst"]}
    in_unit = {None: "", "K": " (K)"}.get(unit, f" (°{unit})")
    for row, rank in enumerate(ranks[len(checked.samples)]):
        errors = {
            name: float(values[checked.samples[row]]) for name, values in checked.errors.items()
        }
        shown = quantity_named("von_mises") if errors["of_stress"] else physics.quantity
        true, predicted = (getattr(side, shown.name)[row] for side in sides)
        quantity, frames = shown.title, temperatures[row]
        hottest = int(np.argmax(frames[:, mesh.used_nodes].mean(axis=1)))
        frame = f", frame {hottest + 1} of {len(frames)}" * (len(frames) > 1)
        nodal = {
            f"Temperature{in_unit}{frame}": frames[hottest],
            f"Full solve: {quantity}": points.at_nodes(true),
            f"Prediction: {quantity}": points.at_nodes(predicted),
        }
        peaks = float(true.max()), float(predicted.max())
        found.append(Sample(rank, quantity, errors["error"], errors["peak_error"], *peaks, nodal))
    return found[::-1]

"""The validation fields that a model keeps whole: its best, its median and its worst."""

from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats
from romnet.formats.results.points import Points
from romnet.method.training.record import Validation
from romnet.solid import damage
from romnet.solid.structure import Structure


@dataclass(frozen=True, eq=False)
class Sample:
    rank: str  # "worst", "median" or "best"
    quantity: str  # what its error measures
    error: float
    peak_error: float
    true_peak: float  # at the integration points
    predicted_peak: float
    nodal: dict[str, Floats]  # by title: the temperature, the full solve, the prediction


def samples(structure: Structure, checked: Validation, unit: str | None) -> list[Sample]:
    """The worst first."""
    mesh = structure.given.mesh
    sides = [
        damage.results(structure, outputs)
        for outputs in (checked.sample_truth, checked.sample_predictions)
    ]
    points, found = Points(mesh, sides[0]), []
    ranks = {1: ["worst"], 2: ["best", "worst"], 3: ["best", "median", "worst"]}
    in_unit = {None: "", "K": " (K)"}.get(unit, f" (°{unit})")
    for row, rank in enumerate(ranks[len(checked.samples)]):
        errors = {
            name: float(values[checked.samples[row]]) for name, values in checked.errors.items()
        }
        key = "plastic_strain" if sides[0].damage is None else "damage"
        quantity = "von Mises stress" if errors["of_stress"] else key.replace("_", " ")
        true, predicted = (
            getattr(side, "von_mises" if errors["of_stress"] else key)[row] for side in sides
        )
        frames = checked.sample_inputs[row].reshape(-1, len(mesh.xyz))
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

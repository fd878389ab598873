"""All that is kept of the fields: a few numbers of each, and running sums over the part."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.formats.results import Points
from romnet.mechanics.mesh import Mesh
from romnet.mechanics.results import Results
from romnet.method.montecarlo import Moments
from romnet.uncertainty.quantities import Quantity

Maps = dict[str, Floats]


def mapped_name(peak: Quantity) -> str:
    """The result that the maps show: the one whose peak is the first quantity."""
    return peak.name.removeprefix("max_")


def measured(quantities: Sequence[Quantity], results: Results) -> Floats:
    return np.column_stack([quantity(results) for quantity in quantities])


@dataclass(frozen=True, eq=False)
class Sums:
    points: Moments
    passed: Ints  # (points,) how many fields pass the peak's limit there
    temperature: Moments  # with the quantities as its drivers

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.points + other.points,
            self.passed + other.passed,
            self.temperature + other.temperature,
        )


def summed(
    quantities: Sequence[Quantity], fields: Floats, results: Results, level: Ints
) -> tuple[NDArray[np.void], Sums]:
    """A record for each of some predicted fields, and their sums."""
    values, peak = measured(quantities, results), quantities[0]
    layout = [
        ("values", float, (len(quantities),)),
        ("cluster", np.int32),
        ("estimated_error", np.float32),
        ("level", np.int8),
    ]
    records = np.empty(len(fields), layout)
    records["values"], records["level"] = values, level
    records["cluster"], records["estimated_error"] = results.cluster, results.estimated_error
    shown = getattr(results, mapped_name(peak))
    passed = (shown > (np.inf if peak.limit is None else peak.limit)).sum(axis=0, dtype=np.int32)
    return records, Sums(
        Moments.of(shown), passed, Moments.of(fields.reshape(len(fields), -1), values)
    )


@dataclass(frozen=True, eq=False)
class Tally:
    """A run so far. Each step makes a new one, so an interruption never leaves half of one."""

    records: tuple[NDArray[np.void], ...] = ()
    sums: Sums | None = None
    paired: int = 0  # the number of pairs that `exact` and `gaps` belong to
    exact: dict[int, Floats] = field(default_factory=dict)  # the quantities of paired fields
    gaps: Floats | float = 0.0  # (points,) full minus predicted, summed over the spread pairs

    @property
    def count(self) -> int:
        return self.sums.points.count if self.sums else 0


def maps(
    mesh: Mesh, results: Results, quantities: Sequence[Quantity], sums: Sums, bias: Floats | float
) -> tuple[Maps, Maps]:
    """Nodal and element maps. `results` are any of this mesh, for their points."""
    points, name, mean = Points(mesh, results), mapped_name(quantities[0]), sums.points.mean
    at_points = {
        f"mean_{name}": np.maximum(mean + bias, min(mean.min(), 0)),
        f"std_{name}": sums.points.std,
    }
    if quantities[0].limit is not None:
        at_points["probability_above_limit"] = sums.passed / sums.points.count
    nodal = {key: points.at_nodes(values) for key, values in at_points.items()}
    for quantity, row in zip(quantities, sums.temperature.correlations, strict=True):
        frames = row.reshape(-1, len(mesh.xyz))  # of a transient, the frame that matters most
        strongest = np.take_along_axis(frames, abs(frames).argmax(axis=0)[None], 0)[0]
        nodal[f"sensitivity_{quantity.name}"] = strongest
    return nodal, {key: points.element_maxima(values) for key, values in at_points.items()}

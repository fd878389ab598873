"""All that is kept of the fields: a few numbers of each, and running sums over the part."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from romnet.arrays import Floats, Ints
from romnet.fem.mesh import Mesh
from romnet.formats.results import Points
from romnet.method.predictor import FULL
from romnet.quantities.results import Results
from romnet.uncertainty.measures import Response
from romnet.uncertainty.statistics import Moments

Maps = dict[str, Floats]
# Shares of the limit at which passes are counted, since the bias is known only afterwards.
_LEVELS = 1.25 ** np.linspace(-1, 1, 17)


def mapped_name(peak: Response) -> str:
    """The result that the maps show: the one whose peak is the first quantity."""
    return peak.name.removeprefix("max_")


def measured(quantities: Sequence[Response], results: Results) -> Floats:
    return np.column_stack([quantity(results) for quantity in quantities])


@dataclass(frozen=True, eq=False)
class Sums:
    points: Moments
    passed: Ints  # (levels, points) how many fields pass each level there
    temperature: Moments  # with the quantities as its drivers

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.points + other.points,
            self.passed + other.passed,
            self.temperature + other.temperature,
        )


def summed(
    quantities: Sequence[Response], fields: Floats, results: Results, level: Ints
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
    levels = _LEVELS * (np.inf if peak.limit is None else peak.limit)
    passed = np.zeros((len(levels), shown.shape[1]), np.int32)
    near = shown.max(axis=0) > levels.min()
    passed[:, near] = (shown[:, near] > levels[:, None, None]).sum(axis=1)
    return records, Sums(
        Moments.of(shown), passed, Moments.of(fields.reshape(len(fields), -1), values)
    )


def map_corrections(peak: Response, exact: Results, predicted: Results, spread: bool) -> Floats:
    """What a pair adds to the corrections of the maps, (3, points).

    First its error, if it stands for all fields. Then its error and its prediction, both weighed by
    how near that is to the limit.
    """
    truth, found = (getattr(side, mapped_name(peak))[0] for side in (exact, predicted))
    share = abs(found.astype(float) / (peak.limit or np.inf))
    weight = np.minimum(share, 1 / np.maximum(share, 1)) ** 6
    return np.array([spread * (truth - found), weight * (truth - found), weight * found])


@dataclass(frozen=True, eq=False)
class Tally:
    """A run so far. Each step makes a new one, so an interruption never leaves half of one."""

    records: tuple[NDArray[np.void], ...] = ()
    sums: Sums | None = None
    paired: int = 0  # the number of pairs that `exact` and `map_corrections` belong to
    exact: dict[int, Floats] = field(default_factory=dict)  # the quantities of paired fields
    map_corrections: Floats | float = 0.0  # summed over the pairs

    @property
    def count(self) -> int:
        return self.sums.points.count if self.sums else 0


def _probabilities(sums: Sums, relative_bias: Floats) -> Floats:
    """A prediction that is low by some share passes the limit once it passes a lower level."""
    place = np.interp(1 / np.maximum(1 + relative_bias, 0.5), _LEVELS, np.arange(len(_LEVELS)))
    weights = np.maximum(1 - abs(place - np.arange(len(_LEVELS))[:, None]), 0)
    return (weights * sums.passed).sum(axis=0) / sums.points.count


def maps(
    mesh: Mesh, results: Results, quantities: Sequence[Response], run: Tally, spread: int
) -> tuple[Maps, Maps]:
    """Nodal and element maps. `results` are any of this mesh, and `spread` counts such pairs."""
    sums = run.sums
    assert sums
    points, name, mean = Points(mesh, results), mapped_name(quantities[0]), sums.points.mean
    reduced = np.mean(np.concatenate(run.records)["level"] != FULL)  # the others have no bias
    bias, missed, found = run.map_corrections + np.zeros((3, len(mean)))
    at_points = {
        f"mean_{name}": np.maximum(mean + reduced * bias / max(spread, 1), min(mean.min(), 0)),
        f"std_{name}": sums.points.std,
    }
    if quantities[0].limit is not None:
        relative = reduced * missed / np.where(found, found, np.inf)
        at_points["probability_above_limit"] = _probabilities(sums, relative)
    nodal = {key: points.at_nodes(values) for key, values in at_points.items()}
    for quantity, row in zip(quantities, sums.temperature.correlations, strict=True):
        frames = row.reshape(-1, len(mesh.xyz))  # of a transient, the frame that matters most
        strongest = np.take_along_axis(frames, abs(frames).argmax(axis=0)[None], 0)[0]
        nodal[f"sensitivity_{quantity.name}"] = strongest
    return nodal, {key: points.element_maxima(values) for key, values in at_points.items()}

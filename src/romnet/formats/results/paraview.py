"""What ParaView is given: the values on nodes and elements of one field at one time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from numpy.typing import NDArray

from romnet.fem.mesh import Mesh
from romnet.formats.results.points import Points
from romnet.quantities.quantity import QUANTITIES
from romnet.quantities.results import FIELD_SCALARS, Results, von_mises

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Frame:
    field: int
    step: int | None  # from 1; None for the results at the last time
    time: float  # of the step
    end: float | None  # the time of the last step, if there are steps
    nodal: Arrays  # (nodes, ...); tensors run xx, yy, zz, xy, xz, yz
    elemental: Arrays  # (elements, ...)
    scalars: dict[str, float]  # of a prediction


def frames(mesh: Mesh, chunks: Iterator[Results]) -> Iterator[Frame]:
    """For each field: its results at the last time, then those at each step, if it has them."""
    points, field = None, 0
    for chunk in chunks:
        points = points or Points(mesh, chunk)
        times = [] if chunk.step_times is None else chunk.step_times.tolist()
        end = max(times, default=None)
        for row in range(len(chunk.displacement)):
            values = _present(chunk, ["displacement", *QUANTITIES], row)
            scalars = _present(chunk, FIELD_SCALARS, row)
            yield Frame(field, None, 0, end, *_spread(points, values), scalars)
            for step, time in enumerate(times):
                keys = "displacement", "reaction", "stress", "plastic_strain"
                values = _present(chunk, keys, (row, step), "step_")
                if "stress" in values:
                    values["von_mises"] = von_mises(values["stress"])
                yield Frame(field, step + 1, time, end, *_spread(points, values), {})
            field += 1


def _present(chunk: Results, keys: Sequence[str], index: Any, prefix: str = "") -> dict[str, Any]:
    arrays = {key: getattr(chunk, prefix + key) for key in keys}
    return {key: array[index] for key, array in arrays.items() if array is not None}


def _spread(points: Points, values: Arrays) -> tuple[Arrays, Arrays]:
    nodal, elemental = {}, {}
    for key, array in values.items():
        if key in ("displacement", "reaction"):
            nodal[key] = array
            continue
        nodal[key], elemental[key] = points.at_nodes(array.T).T, points.element_means(array.T).T
        if array.ndim == 1:
            elemental[f"max_{key}"] = points.element_maxima(array)
    return nodal, elemental


def distinct(names: Sequence[str]) -> list[str]:
    """Names, each followed by its field's index if any of them repeats."""
    repeated = len(set(names)) < len(names)
    return [f"{name} ({index})" if repeated else name for index, name in enumerate(names)]


def attribute(text: str) -> str:
    """Quoted for XML, which has no way to hold control characters."""
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    return f'"{escape(printable)}"'

"""Results on their way out, to memory or to a file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from romnet.arrays import PathLike
from romnet.formats.atomic import check_room
from romnet.formats.results import check_output, field_bytes, write_results
from romnet.quantities.results import SHARED, Results
from romnet.solid.thermoplasticity import Thermoplasticity
from romnet.study import Study


def check_destination(output: PathLike | None) -> None:
    """Of results, before any work is spent on them."""
    if output is not None:
        check_output(Path(output))


def check_results_fit(
    output: PathLike | None,
    physics: Thermoplasticity,
    count: int,
    precision: type[np.floating],
    steps: bool = False,
) -> None:
    if output is None:
        return
    path, problem = Path(output), physics.structure.given
    scalars = sum(one.is_defined(problem.materials) for one in physics.request.reported)
    kept, width = len(problem.times) * steps, np.dtype(precision).itemsize
    size = count * field_bytes(path, problem.mesh, len(physics.weights), kept, scalars, width)
    fewer = "Leave out --steps, give fewer fields" if steps else "Give fewer fields"
    check_room(path, size, f"{fewer}, write a .csv" if path.suffix.lower() != ".csv" else fewer)


def delivered(
    study: Study, chunks: Iterator[Results], names: Sequence[str], output: PathLike | None
) -> Results | None:
    """Stream the chunks into `output` if there is one, and otherwise join them."""
    if output is None:
        return _joined(chunks, len(names))
    write_results(Path(output), study.problem.mesh, chunks, len(names), names)
    return None


def _joined(chunks: Iterable[Results], count: int) -> Results:
    arrays, start = {}, 0
    for chunk in chunks:
        if len(chunk.displacement) == count:
            return chunk
        for key, values in chunk.arrays().items():
            if key not in SHARED:
                if start == 0:
                    arrays[key] = np.empty((count, *values.shape[1:]), values.dtype)
                arrays[key][start : start + len(values)] = values
        start += len(chunk.displacement)
    return Results.of(chunk.arrays() | arrays)

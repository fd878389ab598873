"""CSV tables that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from romnet.fem.mesh import Mesh
from romnet.formats.atomic import replacing
from romnet.quantities.results import FIELD_SCALARS, Results


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Truth is 1 or 0 and None is empty. Text that looks like a formula gets a leading '."""
    with (
        replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        csv.writer(file).writerows(map(_cell, row) for row in chain([header], rows))


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return int(value) if isinstance(value, bool | np.bool_) else value


def write_summary(path: Path, mesh: Mesh, chunks: Iterator[Results], names: Sequence[str]) -> None:
    """A row a field."""
    tables = map(_columns, chunks)
    first = next(tables)
    rows = (row for table in chain([first], tables) for row in zip(*table.values(), strict=True))
    named = ((name, *row) for name, row in zip(names, rows, strict=True))
    write_csv(path, ["field", *first], named)


def _columns(chunk: Results) -> dict[str, list[object]]:
    columns: dict[str, list[object]] = {}
    present = chunk.at_points()
    for quantity, values in present.items():
        key, peaks, at = quantity.name, values.max(axis=1), values.argmax(axis=1)
        columns[f"max_{key}"] = list(peaks)
        if not any(key in other.needs for other in present):  # else that one has the place
            places = chunk.point_element[at], *chunk.point_xyz[at].T
            for label, place in zip(("element", "x", "y", "z"), places, strict=True):
                columns[f"max_{key}_{label}"] = np.where(
                    peaks > 0, place.astype(object), ""
                ).tolist()
    squares = np.einsum("fni,fni->fn", chunk.displacement, chunk.displacement)
    columns["max_displacement"] = list(np.sqrt(squares.max(axis=1)))
    columns["plastic_volume"] = [chunk.point_weight @ (row > 0) for row in chunk.plastic_strain]
    scalars = {key: getattr(chunk, key) for key in FIELD_SCALARS}
    return columns | {key: list(values) for key, values in scalars.items() if values is not None}

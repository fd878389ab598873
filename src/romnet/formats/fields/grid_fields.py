"""Temperatures on the points or cells of VTU and XDMF grids, and in ParaView's .pvd series."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.fields.centres import CellCentres
from romnet.formats.fields.labels import choose, common_unit, label
from romnet.formats.fields.source import Source, Times, check_resampled, named_times, natural
from romnet.formats.meshes.mesh_reader import GRID_READERS


def open_grid(path: Path, wanted: str | None, size: int) -> Source:
    grid = GRID_READERS[path.suffix.lower()](path, True)
    if grid.valid is not None:
        check_resampled(grid.valid, grid.xyz)
    arrays = grid.cell_arrays | grid.arrays  # of two with one name, that of the points counts
    labels = [label(name, grid.units.get(name, "")) for name in sorted(arrays, key=natural)]
    chosen = choose(labels, wanted, "array")
    names = [one.text for one in chosen]
    if len({name in grid.arrays for name in names}) > 1:
        raise InputError("some of these arrays are on points and some on cells. Name one kind.")
    values, times = np.concatenate([arrays[name] for name in names]), named_times(chosen)
    if len(names) == 1 and names[0] in grid.array_times:
        times = Times(grid.array_times[names[0]])
    elif len(values) != len(names):
        times = None

    @cache
    def solids() -> Mesh | None:
        with suppress(InputError):  # without valid elements, the points are mapped as a cloud
            return grid.mesh(path)
        return None

    unit = common_unit(chosen)
    source = Source(values.shape, values.__getitem__, grid.node_ids, grid.xyz, solids, unit, times)
    if names[0] in grid.arrays:
        return source
    cells = CellCentres(grid)
    values = values[:, cells.places]
    shape = len(values), len(grid.xyz)
    vertices = replace(source, shape=shape, read=lambda rows: cells.at_vertices(values[rows]))
    centres = Source(values.shape, values.__getitem__, points=cells.xyz, unit=unit, times=times)
    return replace(centres, at_vertices=vertices)


def series_files(path: Path) -> list[tuple[float, Path]]:
    """The time and the file of each entry of a .pvd file."""
    return [
        (float(entry.get("timestep", "nan")), path.parent / entry.attrib["file"].replace("\\", "/"))
        for entry in ElementTree.parse(path).iter("DataSet")
    ]


def open_series(path: Path, wanted: str | None, size: int) -> Source:
    entries = series_files(path)
    times, files = np.array([time for time, _ in entries]), [file for _, file in entries]
    if not entries or len(np.unique(times)) < len(times):
        raise InputError(
            "it must list one file for each time. In ParaView, join the parts by Merge Blocks and "
            "save it again."
        )
    for file in files:
        if file.suffix.lower() not in (".vtu", ".vtp") or not file.is_file():
            raise InputError(f"it lists {file}. Put that file there, as .vtu or .vtp.")
    first = open_grid(files[0], wanted, size)
    if first.shape[0] > 1:
        raise InputError(f"several arrays of {files[0]} were chosen. Name one after the file.")

    def member(index: int) -> Source:
        source = open_grid(files[index], wanted, size) if index else first
        same = (source.shape, source.unit) == (first.shape, first.unit)
        if not same or not np.array_equal(np.asarray(source.points), np.asarray(first.points)):
            raise InputError(
                f"{files[index]} has other points or another unit than {files[0]}. Save every "
                "time on one mesh, undeformed."
            )
        return source

    def over_time(one: Source, at_vertices: bool) -> Source:
        def read(rows: Ints) -> Floats:
            sources = ((at_vertices and each.at_vertices) or each for each in map(member, rows))
            return np.concatenate([source.read(np.array([0])) for source in sources])

        return replace(one, shape=(len(files), one.shape[1]), read=read, times=Times(times))

    vertices = first.at_vertices and over_time(first.at_vertices, True)
    return replace(over_time(first, False), at_vertices=vertices)

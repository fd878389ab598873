"""Arrays in memory, .npy, .npz and HDF5. Only the fields that are asked for are read."""

import math
import re
import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.formats.fields.labels import (
    NODE,
    TIME,
    Label,
    choose,
    common_unit,
    label,
    named,
    only_named,
)
from romnet.formats.fields.source import Source, Times, named_times, natural, whole_numbers
from romnet.formats.meshes.hdf5 import as_text, attribute, check_written, open_hdf5_file

_POINTS = r"xyz|points|nodes|(node)?(coords|coordinates|xyz)|positions?"
_UNIT = r"(temperature_?|t_?)?units?"
_WINDOW = 1 << 25  # bytes of a file that are mapped at once
_MOST_VALUES = 10**8  # in one field


@dataclass(frozen=True, eq=False)
class _Array:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    whole: Callable[[], Any]
    rows: Callable[[Ints], Any]  # increasing indices along the first axis
    unit: str = ""  # as the file states it
    times: Any = None  # an attribute of it or of its group
    notes: tuple[str, ...] = ()  # the texts among its attributes and those of its groups


def open_memory(values: np.ndarray[Any, Any]) -> Source:
    return _source([_Array(values.shape, values.dtype, lambda: values, values.__getitem__)])


def open_npy(path: Path, wanted: str | None, size: int) -> Source:
    with path.open("rb") as file:
        return _source([_npy_array(file, path.stat().st_size, path)])


def open_npz(path: Path, wanted: str | None, size: int) -> Source:
    arrays, archive = {}, zipfile.ZipFile(path)
    with path.open("rb") as file:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name != member.filename and member.compress_type != zipfile.ZIP_STORED:
                arrays[name] = _npy_array(archive.open(member), member.file_size)
            elif name != member.filename:
                file.seek(member.header_offset + 26)  # the lengths of its name and extra field
                start = file.seek(sum(struct.unpack("<2H", file.read(4))), 1)
                arrays[name] = _npy_array(file, start + member.file_size, path)
    return _find_temperatures(arrays, wanted, size)


def open_hdf5(path: Path, wanted: str | None, size: int) -> Source:
    file = open_hdf5_file(path)  # it closes with its last user
    check = cache(lambda name: check_written(file[name]))

    def read(name: str, indices: Ints | None = None) -> Any:
        check(name)
        data = file[name]  # opened anew, since links may lead to more files than can stay open
        if indices is None:
            return data[()]
        runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
        return np.concatenate([data[run[0] : run[-1] + 1] for run in runs])

    arrays = {}
    for name, data in _datasets(file, "", set()):
        get, unit = partial(read, name), as_text(attribute(data, _UNIT))
        owners = [data, *(file[group.as_posix()] for group in PurePosixPath("/", name).parents)]
        times = (attribute(owner, "t|times?") for owner in owners)
        time = next((found for found in times if found is not None), None)
        notes = tuple(note for owner in owners for note in _notes(owner))
        arrays[name] = _Array(data.shape, data.dtype, get, get, unit, time, notes)
    source = _find_temperatures(arrays, wanted, size)
    source.read(np.array([0]))  # refuses an incomplete dataset at once
    return source


def _notes(item: Any) -> Iterator[str]:
    for name in item.attrs:
        if re.search("unit|title|descr|comment|note|name", name, re.IGNORECASE):
            yield f"{name}: {as_text(item.attrs[name])}"


def _datasets(group: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """h5py's own walk skips links to other files. Soft links only repeat what is here."""
    import h5py

    for key in group:
        name, link = prefix + key, group.get(key, getlink=True)
        if isinstance(link, h5py.ExternalLink) and group.get(key) is None:
            raise InputError(
                f"{name} is a link to {link.path} in {link.filename}, which cannot be opened. "
                "Put that file in place, or remove the link."
            )
        if isinstance(link, h5py.SoftLink) or hash(item := group[key]) in seen:
            continue
        seen.add(hash(item))
        if isinstance(item, h5py.Group):
            yield from _datasets(item, f"{name}/", seen)
        elif isinstance(item, h5py.Dataset) and item.shape is not None:
            yield name, item


def _find_temperatures(found: dict[str, _Array], wanted: str | None, size: int) -> Source:
    """The temperatures among the arrays of a file, with their places, unit and times."""
    every = {_label(name, found[name]): found[name] for name in sorted(found, key=natural)}
    arrays = {one: a for one, a in every.items() if a.dtype.kind in "fiu" and a.shape}

    def take(pattern: str, tail: tuple[int, ...]) -> Any:
        found = only_named(pattern, [one for one in arrays if arrays[one].shape[1:] == tail])
        if found and arrays[found].shape[0] > _MOST_VALUES:
            raise InputError(f"{found.text} has over {_MOST_VALUES:,} rows. Save fewer.")
        return np.asarray(arrays.pop(found).whole()) if found else None

    points, ids = take(_POINTS, (3,)), take(NODE, ())
    if points is None and all(named(axis, arrays) for axis in "xyz"):
        points = np.column_stack([take(axis, ()) for axis in "xyz"])
    size = len(ids) if ids is not None else size if points is None else len(points)
    # An array `t` in lower case is the time, unless it has a value for each node.
    small = [one for one in arrays if one.name.split("/")[-1] == "t" and not one.unit]
    small = [one for one in small if size not in arrays[one].shape and len(arrays) > 1]
    time_arrays = {one: arrays.pop(one) for one in named(TIME, arrays) + small}
    fitting = [one for one, array in arrays.items() if size in array.shape]
    chosen = choose(fitting if fitting and wanted is None else list(arrays), wanted, "array")
    if ids is None and points is None:
        for one in set(fitting) - set(chosen):
            numbers = arrays[one].shape == (size,) and arrays[one].dtype.kind != "f"
            if numbers and len(np.unique(arrays[one].whole())) == size:
                raise InputError(f"{one.text} may be node numbers. Name it node_ids, or remove it.")
    picked = [arrays[one] for one in chosen]
    source = _source(picked, ids, points)
    texts = [every[one] for one in named(_UNIT, every) if every[one].dtype.kind in "SUO"]
    notes = [f"unit: {as_text(a.whole())}" for a in texts if math.prod(a.shape) == 1]
    times = named_times(chosen) if len(chosen) == source.shape[-2] else None
    return replace(
        source,
        unit=common_unit(chosen, [*notes, *picked[0].notes]),
        times=times or _times(chosen[0], picked, time_arrays, source.shape[-2]),
    )


def _label(name: str, array: _Array) -> Label:
    """The time of a single field may be in its attributes, as well as in its name."""
    one, time = label(name, array.unit), np.ravel(array.times)
    if one.time is None and len(array.shape) == time.size == 1 and time.dtype.kind in "fiu":
        return replace(one, time=float(time[0]))
    return one


def _times(
    first: Label, arrays: list[_Array], time_arrays: dict[Label, _Array], count: int
) -> Times | None:
    """The `count` times in the arrays' attributes, or in the nearest array of times."""
    stated = np.concatenate([np.ravel(array.times) for array in arrays])
    if stated.dtype.kind in "fiu" and len(stated) == count:
        return Times(stated.astype(float))
    fitting = [one for one, array in time_arrays.items() if math.prod(array.shape) == count]
    if not fitting:
        return None
    beside = [one for one in fitting if first.text.startswith(one.text.rpartition("/")[0])]
    nearest = max(beside or fitting, key=lambda one: one.text.count("/"))
    return Times(np.ravel(time_arrays[nearest].whole()).astype(float), nearest.seconds)


def _source(arrays: list[_Array], ids: Ints | None = None, points: Floats | None = None) -> Source:
    first = arrays[0]
    ids = None if ids is None else whole_numbers(ids)
    points = None if points is None else points.astype(float)
    if first.dtype.kind not in "fiu" or not 1 <= len(first.shape) <= 3 or 0 in first.shape:
        raise InputError(
            f"the array has shape {first.shape} and type {first.dtype}. "
            "Give real numbers, as (nodes,), (fields, nodes) or (fields, frames, nodes)."
        )
    single = first.shape[1:] in [(), (1,)]
    if len(arrays) > 1 and not (single and all(a.shape == first.shape for a in arrays)):
        raise InputError("the arrays that were named do not each hold one field. Name one only.")
    shape = (len(arrays), first.shape[0]) if single else first.shape
    for places in (ids, points):
        if places is not None and len(places) != shape[-1]:
            raise InputError(
                f"a field has {shape[-1]} values for {len(places)} node numbers or points. "
                "Give one value for each, along the last axis."
            )
    if single:
        return Source(
            shape, lambda at: np.stack([arrays[i].whole().ravel() for i in at]), ids, points
        )
    return Source(shape, first.rows, ids, points)


def _npy_array(file: IO[bytes], end: int, path: Path | None = None) -> _Array:
    """The .npy data from the position of `file` to `end`.

    With a `path` they are uncompressed, and that file is opened for each read. Without one, `file`
    is a compressed stream that stays open, since opening it again would decompress it again.
    """
    start, old = file.tell(), npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(file)
    if (offset := file.tell()) + math.prod(shape) * dtype.itemsize > end and not dtype.hasobject:
        raise InputError(
            f"the header claims shape {shape}, more than the file holds. Save it again."
        )

    def whole() -> Any:
        with path.open("rb") if path else nullcontext(file) as stream:
            stream.seek(start)
            return npy.read_array(stream, allow_pickle=False)

    def rows(indices: Ints) -> Any:
        if by_column and not path:
            return whole()[indices]
        values = np.empty((len(indices), *shape[1:]), dtype)
        if by_column and path:  # a map keeps what it has read in memory, so each serves one window
            step = _WINDOW // (math.prod(shape[:-1]) * dtype.itemsize) + 1
            for at in range(0, shape[-1], step):
                window = np.memmap(path, dtype, "r", offset, shape, "F")[..., at : at + step]
                values[..., at : at + step] = window[indices]
            return values
        with path.open("rb") if path else nullcontext(file) as stream:
            for index, row in zip(indices.tolist(), values, strict=True):
                stream.seek(offset + index * row.nbytes)
                row[...] = np.frombuffer(stream.read(row.nbytes), dtype).reshape(row.shape)
        return values

    return _Array(shape, dtype, whole, rows)

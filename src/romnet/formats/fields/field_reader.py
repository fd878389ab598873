"""Any number of temperature fields, in any mix of files, as one lazy sequence."""

import threading
from itertools import takewhile
from pathlib import Path

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.fem.conditions import Equations
from romnet.fem.mesh import Mesh
from romnet.formats.fields.conventions import Conventions
from romnet.formats.fields.files import FieldInput, FieldSource, field_inputs
from romnet.formats.fields.frames import Frames, is_transient
from romnet.formats.fields.onto_nodes import Mapper, Mapping
from romnet.formats.fields.source import Source
from romnet.formats.read_errors import reading

_BATCH = 1 << 22  # values that are read and mapped at once


class Fields:
    """`fields[a:b]` and `fields[indices]` read (k, nodes), or (k, frames, nodes) in a transient."""

    def __init__(
        self, items: list[FieldInput], frames: Frames, mapper: Mapper, conventions: Conventions
    ) -> None:
        self._items, self._mesh, self._frames = items, mapper.mesh, frames
        self._mapper, self._conventions, self._lock = mapper, conventions, threading.Lock()
        self._current: tuple[FieldInput, Source, Mapping | None] | None = None
        self._unchecked = set(items)  # their unit is checked on the first fields read
        counts = [self._count(item) for item in items]
        self._starts = np.cumsum([0, *counts])
        # Fields are named by their path below the folder that all files share.
        paths = [item.origin.absolute() for item in items if isinstance(item.origin, Path)]
        levels = zip(*(path.parent.parts for path in paths), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        self.names: list[str] = []
        for item, count in zip(items, counts, strict=True):
            if isinstance(item.origin, Path):
                name = "/".join(item.origin.absolute().parts[shared:])
                self.names += [name] if count == 1 else [f"{name}[{i}]" for i in range(count)]
            else:
                self.names += [f"field {len(self.names) + i}" for i in range(count)]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, key: int | slice | Ints | list[int]) -> Floats:
        indices = np.arange(len(self))[key]
        distinct, order = np.unique(indices, return_inverse=True)
        size, frames = len(self._mesh.xyz), self._frames.count
        fields = np.empty((len(distinct), frames, size))
        owners = np.searchsorted(self._starts, distinct, side="right") - 1
        with self._lock:
            for owner in np.unique(owners):
                (where,) = np.nonzero(owners == owner)
                with reading(item := self._items[owner]):
                    source, _ = self._open(item)
                    step = _BATCH // max(frames * size, int(np.prod(source.shape[1:]))) + 1
                    for part in np.split(where, range(step, len(where), step)):
                        fields[part[0] : part[-1] + 1] = self._read(owner, distinct[part])
                    if item in self._unchecked and not source.unit:
                        first = fields[where[0] : where[-1] + 1][:64]
                        self._conventions.check_unlabelled(first, self._mesh)
                self._unchecked.discard(item)
        if not np.array_equal(distinct, indices):
            fields = fields[order.reshape(np.shape(indices))]
        return fields[..., 0, :] if frames == 1 else fields

    def _open(self, item: FieldInput) -> tuple[Source, Mapping | None]:
        if self._current is None or self._current[0] is not item:
            source = item.open(len(self._mesh.xyz))
            source = self._conventions.placed(source, self._mesh)
            self._current = item, source, self._mapper(source)
        return self._current[1:]

    def _count(self, item: FieldInput) -> int:
        with reading(item):
            return self._frames.fields_in(self._open(item)[0], item.last)

    def _read(self, owner: int, indices: Ints) -> Floats:
        item = self._items[owner]
        source, mapping = self._open(item)
        values = self._frames.read(source, indices - self._starts[owner], item.last)
        if not np.isfinite(values).all():
            row, _, column = (at := np.argwhere(~np.isfinite(values))[0])
            ids = source.node_ids if mapping else self._mesh.node_ids
            place = f"point {column} (from 0)" if ids is None else f"node {ids[column]}"
            found = str(values[tuple(at)]).replace("nan", "NaN")
            raise InputError(
                f"field {indices[row]} ({self.names[indices[row]]}) has {found} at {place}. "
                "Give a finite temperature there."
            )
        values = self._conventions.in_study_unit(values, source.unit).reshape(-1, source.shape[-1])
        values = mapping(values) if mapping else values
        return values.reshape(len(indices), self._frames.count, -1)


def open_fields(
    source: FieldSource,
    mesh: Mesh,
    frames: int | Frames = 1,
    *,
    unit: str | Conventions | None = None,
    equations: tuple[Equations, ...] = (),
) -> Fields:
    """Open an array, a file, a folder, a glob or a list of these; see docs/fields.md.

    Files that state their unit are converted to `unit`: "C", "K", "F", or a study's conventions.
    The ties and cyclic cuts among `equations` are no walls, and heat flows through them.
    """
    if not (found := list(field_inputs(source))):
        raise InputError("The list of fields is empty. Give one field at least.")
    frames = frames if isinstance(frames, Frames) else Frames(frames)
    conventions = unit if isinstance(unit, Conventions) else Conventions(unit=unit)
    return Fields(found, frames, Mapper(mesh, equations), conventions)


def holds_transient(source: FieldSource, mesh: Mesh) -> bool:
    """Whether its first file or array states several times, or has an axis of frames."""
    first = next(field_inputs(source), None)
    return first is not None and is_transient(first.open(len(mesh.xyz)), first.last)

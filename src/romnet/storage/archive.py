"""Trees of plain data in HDF5: a JSON outline that refers to the file's arrays. No pickle.

Only the kinds of record that the caller lists are rebuilt, and only by handing them their values.
"""

import dataclasses
import json
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from romnet.formats.atomic import replacing_hdf5


class DamagedArchive(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Kind:
    """How the objects of a class are stored."""

    name: str  # in the file
    cls: type
    attributes: Mapping[str, str]  # by their keys in the file

    @classmethod
    def mirroring(cls, stored: Any, name: str = "") -> "Kind":
        """With the names that the code has today, for files that no later release need read."""
        names = getattr(stored, "model_fields", ()) or [f.name for f in dataclasses.fields(stored)]
        return cls(name or stored.__name__, stored, {name: name for name in names})


@dataclasses.dataclass(eq=False)
class Stored:
    """An object as a file has it, which a migration may change before it is rebuilt."""

    kind: str
    values: dict[str, Any]


def outline(tree: Any, kind_of: Callable[[type], Kind]) -> tuple[str, list[np.ndarray]]:
    """JSON for the tree, and the arrays that it numbers. An object met twice is kept once."""
    arrays: list[np.ndarray] = []
    objects: list[Any] = []
    seen: dict[int, dict[str, int]] = {}

    def walk(node: Any) -> Any:
        if id(node) in seen:
            return seen[id(node)]
        match node:
            case np.ndarray():
                arrays.append(np.asarray(node, order="C"))
                return seen.setdefault(id(node), {"array": len(arrays) - 1})
            case dict():
                return {"pairs": [[walk(key), walk(value)] for key, value in node.items()]}
            case tuple() | list():
                return list(map(walk, node))
            case np.generic():
                return node.item()
            case str() | int() | float() | None:
                return node
        kind = kind_of(type(node))
        values = {key: walk(getattr(node, name)) for key, name in kind.attributes.items()}
        objects.append([kind.name, values])
        return seen.setdefault(id(node), {"object": len(objects) - 1})

    root = walk(tree)
    return json.dumps({"root": root, "objects": objects}), arrays


def _checksum(array: np.ndarray, attributes: Mapping[str, Any] | None) -> int:
    """Of the values and, with the file's `attributes`, of those and the array's type and shape."""
    start = 0
    if attributes is not None:
        described = sorted((name, str(value)) for name, value in attributes.items())
        start = zlib.crc32(json.dumps([array.dtype.str, array.shape, described]).encode())
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, start)


def write_archive(path: Path, tree: Any, kinds: Iterable[Kind], attributes: dict[str, Any]) -> None:
    text, arrays = outline(tree, {kind.cls: kind for kind in kinds}.__getitem__)
    with replacing_hdf5(path) as file:
        file.attrs.update(attributes)
        named = {"outline": np.frombuffer(text.encode(), np.uint8)}
        for name, array in (named | {f"arrays/{k}": a for k, a in enumerate(arrays)}).items():
            dataset = file.create_dataset(name, data=array, track_times=False)
            dataset.attrs["crc32"] = _checksum(array, attributes | {"array": name})


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DamagedArchive(error) from error


@_damage_reported()
def read_attributes(path: Path) -> dict[str, Any]:
    with h5py.File(path, "r", locking=False) as file:
        return dict(file.attrs)


@_damage_reported()
def read_archive(
    path: Path,
    kinds: Iterable[Kind],
    migrations: Iterable[Callable[[Any, list[Stored]], Any]] = (),
    values_only: bool = False,
) -> Any:
    """Each migration gets the root and every object in it, and returns the new root.

    `values_only` is for model format 1, whose checksums cover nothing else.
    """
    objects: list[Stored] = []

    def array(name: str) -> np.ndarray:
        dataset = file[name]
        if (
            dataset.file != file
            or dataset.external
            or dataset.is_virtual
            or dataset.chunks
            or dataset.nbytes > path.stat().st_size
        ):
            raise ValueError(f"{name} is not stored whole in the file")
        covered = None if values_only else attributes | {"array": name}
        if _checksum(values := np.asarray(dataset[()]), covered) != dataset.attrs["crc32"]:
            raise ValueError(f"{name} fails its checksum")
        return values

    def read(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(read, node))
            case {"array": index}:
                return array(f"arrays/{int(index)}")
            case {"object": index}:
                return objects[index]
            case {"pairs": pairs}:
                return {read(key): read(value) for key, value in pairs}
        return node

    with h5py.File(path, "r", locking=False) as file:
        attributes = dict(file.attrs)
        tree = json.loads(array("outline").tobytes())
        for kind, values in tree["objects"]:
            objects.append(Stored(kind, {key: read(value) for key, value in values.items()}))
        root = read(tree["root"])
    for migrate in migrations:
        root = migrate(root, objects)
    return _rebuilt(root, {kind.name: kind for kind in kinds}, {})


def _rebuilt(node: Any, kinds: Mapping[str, Kind], done: dict[Stored, Any]) -> Any:
    if isinstance(node, tuple):
        return tuple(_rebuilt(item, kinds, done) for item in node)
    if isinstance(node, dict):
        return {key: _rebuilt(item, kinds, done) for key, item in node.items()}
    if isinstance(node, Stored) and node not in done:
        kind, values = kinds[node.kind], _rebuilt(node.values, kinds, done)
        if values.keys() != kind.attributes.keys():
            raise ValueError(f"a {kind.name} has the keys {', '.join(values)}")
        done[node] = kind.cls(**{name: values[key] for key, name in kind.attributes.items()})
    return done[node] if isinstance(node, Stored) else node

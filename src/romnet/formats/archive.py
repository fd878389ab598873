"""Trees of plain data in HDF5: a JSON outline that refers to the file's arrays. No pickle.

Only the classes that the caller lists are rebuilt, and only by handing them their fields.
"""

import dataclasses
import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel

from romnet.formats.atomic import replacing_hdf5


class DamagedArchive(Exception):
    pass


def outline(tree: Any, without: Collection[str] = ()) -> tuple[str, list[np.ndarray]]:
    """JSON for the tree, and the arrays that it numbers. An object met twice is kept once."""
    arrays: list[np.ndarray] = []
    objects: list[Any] = []
    seen: dict[int, dict[str, int]] = {}

    def walk(node: Any) -> Any:
        if id(node) in seen:
            return seen[id(node)]
        if isinstance(node, np.ndarray):
            arrays.append(np.asarray(node, order="C"))
            return seen.setdefault(id(node), {"array": len(arrays) - 1})
        if isinstance(node, BaseModel):
            return {"settings": type(node).__name__, "values": node.model_dump(mode="json")}
        if dataclasses.is_dataclass(node):
            names = [field.name for field in dataclasses.fields(node) if field.name not in without]
            fields = {name: walk(getattr(node, name)) for name in names}
            objects.append([type(node).__name__, fields])
            return seen.setdefault(id(node), {"object": len(objects) - 1})
        if isinstance(node, dict):
            return {"pairs": [[walk(key), walk(value)] for key, value in node.items()]}
        if isinstance(node, tuple | list):
            return list(map(walk, node))
        return node.item() if isinstance(node, np.generic) else node

    root = walk(tree)
    return json.dumps({"root": root, "objects": objects}), arrays


def _checksum(array: np.ndarray, attributes: Mapping[str, Any] | None) -> int:
    """Of the values and, with the file's `attributes`, of those and the array's type and shape."""
    start = 0
    if attributes is not None:
        described = sorted((name, str(value)) for name, value in attributes.items())
        start = zlib.crc32(json.dumps([array.dtype.str, array.shape, described]).encode())
    return zlib.crc32(array.reshape(-1).view(np.uint8).data, start)


def write_archive(path: Path, tree: Any, attributes: dict[str, Any]) -> None:
    text, arrays = outline(tree)
    with replacing_hdf5(path) as file:
        file.attrs.update(attributes)
        named = {"outline": np.frombuffer(text.encode(), np.uint8)}
        for name, array in (named | {f"arrays/{k}": a for k, a in enumerate(arrays)}).items():
            dataset = file.create_dataset(name, data=array, track_times=False)
            dataset.attrs["crc32"] = _checksum(array, attributes | {"array": name})


def read_attributes(path: Path) -> dict[str, Any]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return dict(file.attrs)
    except (OSError, KeyError, RuntimeError) as error:
        raise DamagedArchive(error) from error


def read_archive(path: Path, classes: Iterable[type], values_only: bool = False) -> Any:
    """`values_only` is for format 1, whose checksums cover nothing else."""
    known = {kind.__name__: kind for kind in classes}
    objects: list[Any] = []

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

    def build(node: Any) -> Any:
        match node:
            case list():
                return tuple(map(build, node))
            case {"array": index}:
                return array(f"arrays/{int(index)}")
            case {"object": index}:
                return objects[index]
            case {"pairs": pairs}:
                return {build(key): build(value) for key, value in pairs}
            case {"settings": name, "values": values}:
                return known[name](**values)
        return node

    try:
        with h5py.File(path, "r", locking=False) as file:
            attributes = dict(file.attrs)
            tree = json.loads(array("outline").tobytes())
            for name, fields in tree["objects"]:
                objects.append(known[name](**{key: build(value) for key, value in fields.items()}))
            return build(tree["root"])
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DamagedArchive(error) from error

"""Temperatures in CalculiX's results."""

from pathlib import Path

import numpy as np

from romnet.errors import InputError
from romnet.formats.fields.labels import choose, common_unit, label
from romnet.formats.fields.source import Source, Times
from romnet.formats.frd import read_frd


def open_frd(path: Path, wanted: str | None, size: int) -> Source:
    name = (wanted or "NDTEMP").upper()
    frd = read_frd(path, [name])
    if not frd.blocks or frd.blocks[0].values.shape[1] != 1:
        raise InputError(f"there is no scalar block {name}. Ask for NT under *NODE FILE.")
    unit = common_unit(choose([label(name)], name, "block"), frd.titles)
    ids = frd.blocks[0].node_ids
    if odd := [block for block in frd.blocks if not np.array_equal(block.node_ids, ids)]:
        raise InputError(f"{name} has other nodes at time {odd[0].time}. Write one set throughout.")
    values = np.stack([block.values[:, 0] for block in frd.blocks])
    times = Times(np.array([block.time for block in frd.blocks]))
    if np.array_equal(ids, frd.node_ids):
        return Source(values.shape, values.__getitem__, ids, frd.xyz, frd.solids, unit, times)
    points = None if (rows := frd.rows(ids)) is None else frd.xyz[rows]
    return Source(values.shape, values.__getitem__, ids, points, unit=unit, times=times)

"""Describing a file, and starting a study from one."""

from pathlib import Path
from typing import Any

import h5py

from romnet.api.interrupts import interruptible
from romnet.study import template
from romnet.study.describe import describe

_OTHER_HDF5 = (".med", ".rmed")


@interruptible
def inspect(file: str | Path) -> dict[str, Any]:
    """Plain data about a mesh, deck, study or model, ready for JSON."""
    path = Path(file)
    is_model = path.is_file() and path.suffix.lower() not in _OTHER_HDF5 and h5py.is_hdf5(path)
    if is_model or path.suffix.lower() == ".romnet":
        from romnet.api.reports import summary

        return summary(path)
    return describe(path)


@interruptible
def init(source: str | Path, *, output: str | Path | None = None) -> Path:
    """Write a commented study for a mesh or a deck, and return its path."""
    return template.init(Path(source), None if output is None else Path(output))

"""Chooses a writer by suffix."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.atomic import check_writable
from romnet.formats.results.csv_writer import write_summary
from romnet.formats.results.npz_writer import write_npz
from romnet.formats.results.vtu_writer import write_vtu_results
from romnet.formats.results.xdmf_writer import write_xdmf
from romnet.quantities.results import Results

_WRITERS = {".vtu": write_vtu_results, ".xdmf": write_xdmf, ".csv": write_summary}


def check_output(path: Path) -> None:
    """Refuse a result file that could not be written, before anything is solved."""
    if (suffix := path.suffix.lower()) not in (".npz", *_WRITERS):
        raise InputError(
            f"{path}: results cannot be written as {suffix or 'a file with no suffix'}. End the "
            "name with .npz (arrays), .vtu or .xdmf (ParaView), or .csv (a row a field)."
        )
    if suffix == ".xdmf" and ":" in path.name:
        raise InputError(f"{path}: XDMF cannot refer to a file with ':' in its name. Rename it.")
    check_writable(path)


def write_results(
    path: Path, mesh: Mesh, chunks: Iterable[Results], count: int, names: Sequence[str]
) -> None:
    """Write `count` named fields, holding one chunk at a time. The file appears whole or not."""
    check_output(path)
    if not 0 < count == len(names):
        raise ValueError(f"{len(names)} names were given for {count} fields")
    if (suffix := path.suffix.lower()) == ".npz":
        write_npz(path, _counted(chunks, count), count)
    else:
        _WRITERS[suffix](path, mesh, _counted(chunks, count), names)


def _counted(chunks: Iterable[Results], count: int) -> Iterator[Results]:
    seen = 0
    for chunk in chunks:
        if (seen := seen + len(chunk.displacement)) > count:
            break
        yield chunk
    if seen != count:
        raise ValueError(f"{count} fields were announced, but {seen} came")

"""How large a result file will be, before anything is solved."""

from pathlib import Path

from romnet.fem.mesh import Mesh

_ROW_BYTES = 50  # of a table, at the least


def field_bytes(path: Path, mesh: Mesh, points: int, steps: int, scalars: int, width: int) -> int:
    """A close lower bound for a field's `scalars` quantities and `steps`, in `width` bytes each."""
    suffix, nodes, elements = path.suffix.lower(), len(mesh.xyz), len(mesh.element_ids)
    if suffix == ".csv":
        return _ROW_BYTES
    # ParaView gets a value at the nodes, its mean in each element and, of a scalar, its maximum.
    component = points if suffix == ".npz" else nodes + elements
    scalar = points if suffix == ".npz" else component + elements
    last = 3 * nodes + scalars * scalar
    step = 6 * nodes + 6 * component + (1 if suffix == ".npz" else 2) * scalar
    size = width * (last + steps * step)
    return size * 4 // 3 if suffix == ".vtu" else size  # base 64

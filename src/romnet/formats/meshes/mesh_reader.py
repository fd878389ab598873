"""Chooses the reader of a mesh file by its suffix."""

from collections.abc import Callable
from pathlib import Path

from romnet.errors import InputError
from romnet.fem.mesh import Mesh
from romnet.formats.attachments import Attachments
from romnet.formats.deck.deck_attachments import deck_attachments
from romnet.formats.deck.deck_reader import read_deck_mesh
from romnet.formats.frd import read_frd
from romnet.formats.mesh_checks import checked
from romnet.formats.meshes.gmsh import read_gmsh
from romnet.formats.meshes.med import read_med
from romnet.formats.meshes.nastran import read_nastran
from romnet.formats.meshes.nastran_attachments import nastran_attachments
from romnet.formats.meshes.vtu import read_vtu
from romnet.formats.meshes.xdmf import read_xdmf
from romnet.formats.read_errors import reading


def _read_frd(path: Path) -> Mesh:
    frd = read_frd(path, names=())
    return frd.solids() or Mesh(frd.node_ids, frd.xyz, ())


_NASTRAN = (".bdf", ".nas", ".dat", ".fem", ".blk", ".bulk")
_READERS: dict[str, Callable[[Path], Mesh]] = {
    **dict.fromkeys((".msh", ".msh2", ".msh22", ".msh4", ".msh41", ".gmsh"), read_gmsh),
    **dict.fromkeys((".med", ".mmed", ".rmed"), read_med),
    **dict.fromkeys(_NASTRAN, read_nastran),
    ".frd": _read_frd,
}
GRID_READERS = {".vtu": read_vtu, ".vtp": read_vtu, ".xdmf": read_xdmf, ".xmf": read_xdmf}


def read_mesh(path: Path) -> Mesh:
    """Read and check a Gmsh, MED, VTU, XDMF, Nastran, .frd or .inp mesh."""
    suffix = path.suffix.lower()
    if suffix not in (*_READERS, *GRID_READERS, ".inp"):
        raise InputError(
            f"{path}: romnet reads no mesh with the suffix {suffix!r}. Save it as Gmsh (.msh), "
            "Abaqus or CalculiX (.inp), MED (.med), Nastran (.bdf), .vtu or .xdmf."
        )
    with reading(path):
        if not path.stat().st_size:
            raise InputError(f"{path} is empty. Export the mesh again.")
        if suffix in GRID_READERS:
            return GRID_READERS[suffix](path, False).mesh(path)
        if not _is_deck(path):
            return checked(_READERS[suffix](path), path, mixed_handedness=suffix in _NASTRAN)
    return read_deck_mesh(path)


def read_attachments(path: Path, mesh: Mesh) -> Attachments:
    """What joins, holds and loads the `mesh` of a deck or a Nastran file. Others have none."""
    with reading(path):
        if not _is_deck(path):
            is_nastran = path.suffix.lower() in _NASTRAN
            return nastran_attachments(path, mesh) if is_nastran else Attachments()
    return deck_attachments(path)


def _is_deck(path: Path) -> bool:
    with path.open("rb") as file:  # the all.msh of CalculiX's cgx is a deck too
        return path.suffix.lower() == ".inp" or file.read(256).lstrip().startswith(b"*")

"""Mesh files."""

from pathlib import Path

from romnet.formats.meshes.checks import checked
from romnet.formats.meshes.gmsh import read_gmsh
from romnet.mechanics.mesh import Mesh


def read_mesh(path: Path) -> Mesh:
    return checked(read_gmsh(path), path)

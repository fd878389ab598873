"""Mesh files, and the values that some of them hold at their nodes."""

from romnet.formats.meshes.mesh_reader import read_attachments, read_mesh

__all__ = ["read_attachments", "read_mesh"]

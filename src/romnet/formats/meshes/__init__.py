"""Mesh files, and the values that some of them hold at their nodes."""

from romnet.formats.meshes.reading import PointData, read_attachments, read_mesh, read_point_data

__all__ = ["PointData", "read_attachments", "read_mesh", "read_point_data"]

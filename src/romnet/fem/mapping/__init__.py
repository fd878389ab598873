"""Carrying nodal values from another mesh or a point cloud to the part, and onto voxels."""

"""Nodal values as a 3D image, the input of the paper's networks."""

import numpy as np
from scipy import sparse

from romnet.arrays import Floats
from romnet.fem.locate import interpolation, locate
from romnet.fem.mesh import Mesh

_DEFAULT_POINTS = 2600  # the paper's grid has 2,584


def grid_operator(
    mesh: Mesh, shape: tuple[int, int, int] | None = None
) -> tuple[sparse.csr_array, tuple[int, int, int]]:
    """`(operator @ field).reshape(shape)` is the field on a regular grid, zero outside the part.

    The grid's outer points lie on the bounding box, and its axes are x, y and z.
    """
    xyz = mesh.xyz[mesh.used_nodes]
    shape = shape or _even_shape(np.ptp(xyz, axis=0))
    axes = [
        np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])
        for low, high, count in zip(xyz.min(axis=0), xyz.max(axis=0), shape, strict=True)
    ]
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    return interpolation(mesh, locate(mesh, points)), shape


def _even_shape(extent: Floats) -> tuple[int, int, int]:
    spacings = extent.max() / np.geomspace(1, _DEFAULT_POINTS, 4000)
    shapes = np.maximum(np.rint(extent / spacings[:, None]), 1).astype(int) + 1
    x, y, z = shapes[np.abs(shapes.prod(axis=1) - _DEFAULT_POINTS).argmin()].tolist()
    return x, y, z

"""Weights that carry values from another mesh or a point cloud to given points.

Both kinds keep a linear field exact. Both also say how far each point strays from the source, in
units of what two meshes of one part may differ by.
"""

import numpy as np
import scipy  # which loads `spatial` only when it is used
from scipy import sparse

from romnet.arrays import Floats
from romnet.mechanics.locate import interpolation, locate, nearest_on_faces
from romnet.mechanics.mesh import Mesh

_NEIGHBOURS = 24
_MOST_GAIN = 6.0  # the sum of the magnitudes of the slope's weights, which bounds extrapolation
_GAP = 0.15  # how far a point may be off the source, over the source's local size


def from_mesh(source: Mesh, points: Floats) -> tuple[sparse.csr_array, Floats]:
    """Shape functions. Two meshes of a curved wall differ a little, so points may lie just off."""
    weights = interpolation(source, inside := locate(source, points))
    outside, strays = np.flatnonzero(inside.elements < 0), np.zeros(len(points))
    reach = 0.02 * np.linalg.norm(np.ptp(points, axis=0))
    places = nearest_on_faces(source, source.skin, points[outside], 2 * reach)
    strays[outside] = places.distances / np.minimum(_GAP * places.sizes, reach)
    rows = sparse.eye_array(len(points), format="csc")[:, outside]
    return weights + rows @ interpolation(source, places, points[outside]), strays


def from_cloud(cloud: Floats, points: Floats) -> tuple[sparse.csr_array, Floats]:
    """A polynomial fit to the nearest points, weighted by inverse squared distance.

    A point strays if it lies in a hole between them, or off the sheet that they form.
    """
    cloud, copy_of, copies = np.unique(cloud, axis=0, return_inverse=True, return_counts=True)
    tree, count = scipy.spatial.KDTree(cloud), min(_NEIGHBOURS, len(cloud))
    distances, near = tree.query(points, range(1, count + 1))
    radii = tree.query(cloud[near[:, 0]], [count // 2 + 1])[0] + 1e-100
    weights, misses = np.empty(near.shape), np.empty(len(points))
    for start in range(0, len(points), 4096):
        part = slice(start, start + 4096)
        offsets = (cloud[near[part]] - points[part, None]) / radii[part, None]
        weights[part], misses[part] = _fit(offsets)
    strays = np.maximum(distances[:, 0] / (1.3 * radii[:, 0]), misses / _GAP)
    entries = np.repeat(np.arange(len(points)), count), near.ravel()
    operator = sparse.csr_array((weights.ravel(), entries), shape=(len(points), len(cloud)))
    copy_of = copy_of.ravel()
    merge = sparse.csr_array((1 / copies[copy_of], (copy_of, np.arange(len(copy_of)))))
    return operator @ merge, strays


def _fit(offsets: Floats) -> tuple[Floats, Floats]:
    """Weights for the value at offset zero, and how far from zero they place it.

    The fit is quadratic where the points support that, else linear, with its slope held back
    where it would extrapolate too far.
    """
    shares = 1 / (np.vecdot(offsets, offsets) + 1e-12)
    shares /= shares.sum(axis=1, keepdims=True)

    def correction(terms: Floats) -> Floats:
        centre = shares[:, None] @ terms
        weighted = shares[..., None] * (terms - centre)
        inverse = np.linalg.pinv(weighted.mT @ (terms - centre), rtol=1e-5, hermitian=True)
        return -(weighted @ (inverse @ centre.mT))[..., 0]

    def miss(weights: Floats) -> Floats:
        return np.linalg.norm(weights[:, None] @ offsets, axis=(1, 2))

    slope = correction(offsets)
    linear = shares + slope / np.maximum(np.abs(slope).sum(axis=1, keepdims=True) / _MOST_GAIN, 1)
    i, j = np.triu_indices(3)
    quadratic = shares + correction(np.dstack([offsets, offsets[..., i] * offsets[..., j]]))
    sound = (np.abs(quadratic).sum(axis=1) < 2.5) & (miss(quadratic) < 1e-6)
    return np.where(sound[:, None], quadratic, linear), miss(linear)

"""The Karhunen-Loeve modes of a random temperature field.

On the surface they are the leading modes of the correlation exp(-geodesic distance / length);
inside, they solve the steady heat equation.
"""

import numpy as np
from scipy.linalg import eigh

from romnet.arrays import Floats, Ints
from romnet.compute.threads import single_blas
from romnet.errors import InputError
from romnet.fem.conditions import Conditions
from romnet.fem.corners import parent_corners
from romnet.fem.geodesics import Surface
from romnet.fem.laplace import Conduction
from romnet.fem.thermal_ties import find_joints


def nodal_modes(conditions: Conditions, length: float, most: int) -> tuple[Floats, Ints, float]:
    """Modes, (nodes, modes); the two nodes whose mean each node is; and the share of the variance.

    They are linear along each edge, except where a mid-side node follows a tie or a cyclic cut.
    """
    mesh = conditions.mesh
    joints = find_joints(mesh, conditions.equations)
    ends = joints.at_corners(mesh)
    surface = Surface.of(mesh, ends)
    free = ~np.isin(surface.nodes, ends.nodes)
    with single_blas():  # rounding would turn the modes of a symmetric part
        modes, captured = _surface_modes(surface, length, most)
        modes = Conduction(mesh, surface.nodes[free], ends.jumps, corners_only=True)(modes[free])
    middle, parents = np.flatnonzero(~np.isin(joints.nodes, ends.nodes)), parent_corners(mesh)
    modes[joints.nodes[middle]] = joints.weights[middle] @ modes
    parents[joints.nodes[middle]] = joints.nodes[middle, None]
    return modes, parents, captured


def _surface_modes(surface: Surface, length: float, most: int) -> tuple[Floats, float]:
    """Modes, (points, modes), of unit mean deviation, and the share of the variance they held.

    The eigenproblem is solved on landmarks, weighted by area, and extended by Nystrom's formula.
    Surfaces that do not touch are independent, and each gets a mode at least.
    """
    count, piece_of = surface.pieces()
    if count > most:
        raise InputError(
            f"The part has {count} separate surfaces, but the random model has only "
            f"{most} modes. Give it more modes, or join the bodies."
        )
    landmarks, areas, correlation = surface.landmarks(max(1200, 4 * most))
    correlation /= -length
    np.exp(correlation, out=correlation)
    signs = np.random.default_rng(0).standard_normal(len(landmarks))
    variances, extensions = [], []
    for piece in range(count):
        (own,) = np.nonzero(piece_of[landmarks] == piece)
        roots = np.sqrt(areas[own])[:, None]
        matrix = roots * correlation[own[:, None], landmarks[own]] * roots.T
        matrix = (matrix + matrix.T) / 2
        values, vectors = eigh(matrix, subset_by_index=(max(len(own) - most, 0), len(own) - 1))
        positive = values > 1e-6 * values[-1]  # on a curved surface some are negative
        values, vectors = values[positive], vectors[:, positive]
        extension = np.zeros((len(landmarks), len(values)), np.float32)
        extension[own] = roots * vectors * np.copysign(values**-0.5, signs[own] @ vectors)
        variances.append(values)
        extensions.append(extension)
    ranks = np.concatenate([np.r_[values[:-1], np.inf] for values in variances])
    chosen = np.argsort(-ranks, kind="stable")[:most]
    modes = (correlation.T @ np.hstack(extensions)[:, chosen]).astype(float)
    deviations = np.bincount(piece_of, surface.areas * np.linalg.norm(modes, axis=1))
    modes *= (np.bincount(piece_of, surface.areas) / deviations)[piece_of, None]
    return modes, float(min(np.concatenate(variances)[chosen].sum() / areas.sum(), 1))

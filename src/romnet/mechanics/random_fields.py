"""Gaussian temperature fields (Daniel et al. 2020, appendix A).

T = mean + sum y_i A_i with independent standard normal y_i, cut off at two bounds. On the surface
the A_i are the leading modes of the correlation exp(-geodesic distance / length); inside, they
solve the steady heat equation.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.mechanics.geodesics import Surface
from romnet.mechanics.heat import Conduction, parent_corners
from romnet.mechanics.joints import find_joints
from romnet.mechanics.problem import Problem
from romnet.threads import single_blas

_BLOCK = 64  # fields are always computed in whole blocks, so that chunking changes no bit
_MOST_MODES = 2000


@dataclass(frozen=True, eq=False)
class RandomModel:
    std: float | Floats  # of the surface, averaged over its area; or (nodes,), of each node
    correlation_length: float
    modes: int
    lowest: float
    highest: float


@dataclass(frozen=True, eq=False)
class RandomFields:
    mean: Floats  # (nodes,) or (frames, nodes)
    modes: Floats  # (modes, nodes that are not mid-side), float32
    parents: Ints  # (nodes, 2): a node takes the mean of these columns of `modes` ...
    gains: Floats  # (nodes,) ... times this
    frame_scales: Floats  # (frames,)
    lowest: float
    highest: float
    captured: float  # the share of the variance that the modes held before they were rescaled

    @classmethod
    def build(cls, problem: Problem, model: RandomModel) -> "RandomFields":
        mesh, heating = problem.mesh, problem.heating
        if model.modes > _MOST_MODES:
            raise InputError(
                f"The random model has {model.modes} modes. Use {_MOST_MODES} or less."
            )
        joints = find_joints(mesh, problem.equations)
        surface = Surface.of(mesh, joints)
        free = ~np.isin(surface.nodes, joints.nodes)
        with single_blas():  # rounding would turn the modes of a symmetric part
            modes, captured = _surface_modes(surface, model)
            modes = Conduction(mesh, surface.nodes[free], joints.jumps)(modes[free])
        gains = np.full(len(modes), model.std, dtype=float)
        if np.ndim(model.std):
            deviations = np.linalg.norm(modes, axis=1)
            gains = np.divide(gains, deviations, out=0 * gains, where=deviations > 1e-20)
        kept, parents = np.unique(parent_corners(mesh), return_inverse=True)
        # A frame that is half as far from the initial temperature fluctuates half as much.
        rises = np.abs(np.atleast_2d(heating.mean) - heating.initial)[:, mesh.used_nodes].mean(1)
        return cls(
            mean=heating.mean,
            modes=np.ascontiguousarray(modes[kept].T, dtype=np.float32),
            parents=parents.reshape(-1, 2),
            gains=gains,
            frame_scales=rises / rises.max() if rises.any() else np.ones_like(rises),
            lowest=model.lowest,
            highest=model.highest,
            captured=captured,
        )

    @cached_property
    def _nodal_modes(self) -> Floats:
        modes = self.modes.take(self.parents[:, 0], axis=1)
        modes += self.modes.take(self.parents[:, 1], axis=1)
        modes *= self.gains / 2
        return modes

    def draw(self, start: int, count: int, seed: int, stream: str) -> Floats:
        """Fields `start` to `start + count` of an endless series, (count, *mean.shape) float32."""
        mean = np.atleast_2d(self.mean).astype(np.float32)
        scales = self.frame_scales.astype(np.float32)[:, None]
        bounds = _inward(self.lowest, np.inf), _inward(self.highest, -np.inf)
        fields = np.empty((count, *mean.shape), np.float32)
        for first in range(start - start % _BLOCK, start + count, _BLOCK):
            key = hashlib.sha256(f"{stream} {seed} {first}".encode()).digest()
            random = np.random.default_rng(int.from_bytes(key))
            amplitudes = random.standard_normal((_BLOCK, len(self.modes)), dtype=np.float32)
            with single_blas():  # more threads would round differently
                block = amplitudes @ self._nodal_modes
            part = fields[max(first - start, 0) : first + _BLOCK - start]
            np.multiply(block[max(start - first, 0) :][: len(part), None], scales, out=part)
            part += mean
            part.clip(*bounds, out=part)
        return fields.reshape(count, *self.mean.shape)


def _inward(bound: float, towards: float) -> np.float32:
    """The nearest float32 that is not beyond `bound`."""
    rounded = np.float32(bound)
    beyond = float(rounded) < bound if towards > 0 else float(rounded) > bound
    return np.nextafter(rounded, np.float32(towards)) if beyond else rounded


def _surface_modes(surface: Surface, model: RandomModel) -> tuple[Floats, float]:
    """Modes, (points, modes), of unit mean deviation, and the share of the variance they held.

    The eigenproblem is solved on landmarks, weighted by area, and extended by Nystrom's formula.
    Surfaces that do not touch are independent, and each gets a mode at least.
    """
    count, piece_of = surface.pieces()
    if count > model.modes:
        raise InputError(
            f"The part has {count} separate surfaces, but the random model has only "
            f"{model.modes} modes. Give it more modes, or join the bodies."
        )
    landmarks, areas, correlation = surface.landmarks(max(1200, 4 * model.modes))
    correlation /= -model.correlation_length
    np.exp(correlation, out=correlation)
    signs = np.random.default_rng(0).standard_normal(len(landmarks))
    variances, extensions = [], []
    for piece in range(count):
        (own,) = np.nonzero(piece_of[landmarks] == piece)
        roots = np.sqrt(areas[own])[:, None]
        matrix = roots * correlation[own[:, None], landmarks[own]] * roots.T
        matrix = (matrix + matrix.T) / 2
        values, vectors = eigh(
            matrix, subset_by_index=(max(len(own) - model.modes, 0), len(own) - 1)
        )
        positive = values > 1e-6 * values[-1]  # on a curved surface some are negative
        values, vectors = values[positive], vectors[:, positive]
        extension = np.zeros((len(landmarks), len(values)), np.float32)
        extension[own] = roots * vectors * np.copysign(values**-0.5, signs[own] @ vectors)
        variances.append(values)
        extensions.append(extension)
    ranks = np.concatenate([np.r_[values[:-1], np.inf] for values in variances])
    chosen = np.argsort(-ranks, kind="stable")[: model.modes]
    modes = (correlation.T @ np.hstack(extensions)[:, chosen]).astype(float)
    deviations = np.bincount(piece_of, surface.areas * np.linalg.norm(modes, axis=1))
    modes *= (np.bincount(piece_of, surface.areas) / deviations)[piece_of, None]
    return modes, float(min(np.concatenate(variances)[chosen].sum() / areas.sum(), 1))

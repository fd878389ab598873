"""Gaussian temperature fields, by a Karhunen-Loeve expansion (Daniel et al. 2020, appendix A).

T = mean + sum y_i A_i with independent standard normal y_i, cut off at two bounds.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute.threads import single_blas
from romnet.errors import InputError
from romnet.fem.conditions import Conditions
from romnet.inputs.heating import Heating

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
    modes: Floats  # (modes, nodes that are their own parents), float32
    parents: Ints  # (nodes, 2): a node takes the mean of these columns of `modes` ...
    gains: Floats  # (nodes,) ... times this
    frame_scales: Floats  # (frames,)
    lowest: float
    highest: float
    captured: float  # the share of the variance that the modes held before they were rescaled

    @classmethod
    def build(cls, conditions: Conditions, heating: Heating, model: RandomModel) -> "RandomFields":
        from romnet.inputs.karhunen_loeve import nodal_modes  # reading a study needs no Numba

        mesh = conditions.mesh
        if model.modes > _MOST_MODES:
            raise InputError(
                f"The random model has {model.modes} modes. Use {_MOST_MODES} or less."
            )
        modes, parents, captured = nodal_modes(conditions, model.correlation_length, model.modes)
        gains = np.full(len(modes), model.std, dtype=float)
        if np.ndim(model.std):
            deviations = np.linalg.norm(modes, axis=1)
            gains = np.divide(gains, deviations, out=0 * gains, where=deviations > 1e-20)
        kept, parents = np.unique(parents, return_inverse=True)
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

    def fill(self, normals: Floats, rows: slice, out: Floats) -> None:
        """`out`, (fields, frames, nodes), takes the fields for some `rows` of the y_i."""
        with single_blas():  # another number of threads or of rows would round differently
            fluctuations = (normals @ self._nodal_modes)[rows, None]
        np.multiply(fluctuations, self.frame_scales.astype(np.float32)[:, None], out=out)
        out += self.mean.astype(np.float32)
        out.clip(_inward(self.lowest, np.inf), _inward(self.highest, -np.inf), out=out)


def _inward(bound: float, towards: float) -> np.float32:
    """The nearest float32 that is not beyond `bound`."""
    rounded = np.float32(bound)
    beyond = float(rounded) < bound if towards > 0 else float(rounded) > bound
    return np.nextafter(rounded, np.float32(towards)) if beyond else rounded

"""Yielding that comes and goes between two solved times, where no comparison of them can show it.

It happens where a point's temperature passes a bend in the table of its yield stress.
"""

import numpy as np

from romnet.arrays import Bools, Floats
from romnet.quantities.results import von_mises
from romnet.solid.structure import Structure

_FRACTIONS = np.linspace(0, 1, 9)[1:-1]  # of a step: where it is examined
_LEAST_EXCESS = 0.002  # of the yield stress
_LEAST_STRAIN = 2e-4  # of the peak plastic strain: the elastic strain of an excess that matters


class PassingYield:
    """Follows a solve, and takes stresses and temperatures to be linear within each step."""

    def __init__(self, structure: Structure, case: Floats) -> None:
        self._structure, self._frames = structure, structure.frames(case)
        self._groups = [
            (group, curve)
            for group in structure.geometry.groups
            if (curve := group.material.law.yield_stress) and len(curve.x) > 2
        ]
        count = len(structure.geometry.point_weight)
        self._stress: Floats = np.zeros((count, 6))
        self._strain: Floats = np.zeros(count)
        self._hardening = np.zeros(count)  # the most by which each point has exceeded yield
        self._missed = np.zeros(count)  # in the last step: the elastic strain of a further excess
        self._worst: list[float] = []

    def add(self, stress: Floats, strain: Floats) -> None:
        """The stress and the plastic strain at the end of the next step."""
        structure, step, still = self._structure, len(self._worst), strain <= self._strain
        if not structure.load_turns[step]:  # flow that has now stopped may have peaked a step ago
            self._worst[-1] = max(self._worst[-1], self._missed[still].max(initial=0))
        nodal = structure.temperature.amplitudes[step : step + 2] @ self._frames
        for group, strength in self._groups:
            points, (cold, hot) = group.points, group.temperatures(nodal)
            first, last = self._stress[points], stress[points]
            hardened = np.maximum(self._hardening[points], von_mises(last) - strength(hot))
            most = np.zeros(points.shape)
            for share in _FRACTIONS:
                limit = strength(cold + share * (hot - cold)) + hardened
                excess = von_mises(first + share * (last - first)) - limit
                most = np.maximum(most, excess * (excess > _LEAST_EXCESS * limit))
            self._hardening[points] = hardened
            self._missed[points] = most / group.material.law.young_modulus(hot)
        self._worst.append(self._missed[still].max(initial=0))
        self._stress, self._strain = stress, strain

    def steps(self) -> Bools:
        """Those in which some point may have yielded unseen."""
        return np.array(self._worst) > _LEAST_STRAIN * self._strain.max()

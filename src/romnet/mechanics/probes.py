"""A randomised dual-weighted residual: the error of the plastic strain, from a few dot products.

A residual r leaves the strain B K^-1 r in error, with K the tangent stiffness. K is softest along
the plastic flow, where a small smooth residual makes a large error, so no local measure of r will
do. For white noise z on the points that flow, the probe y = K^-1 B^T z gives y . r, whose mean
square is that error's squared norm (Smetana, Zahm and Patera 2019). The probes take their tangents
from ordinary inputs, and say nothing of an input that flows much more or less than those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from romnet import threads
from romnet.arrays import Floats, Ints
from romnet.mechanics.full import FullSolver
from romnet.mechanics.kernels.plasticity import ACCUMULATED
from romnet.mechanics.newton import TOLERANCE, Body, Newton
from romnet.mechanics.points import strain_operator
from romnet.method.protocol import Solution

_INPUTS, _PROBES = 8, 128  # in all, which leaves the estimate a noise of under 10 %
_WATCHED = (1 / 3, 2 / 3, 1)  # the steps in which these shares of the flow have passed
_ACCURACY = 0.01  # of a probe's solve
_MARGIN = 1.3  # beyond the least and the most flow among the ordinary inputs
_CHUNK = 20_000  # points whose strain operator is held at once


@dataclass(frozen=True, eq=False)
class Probes:
    steps: Ints  # (watched,)
    vectors: Floats  # (watched, probes, unknowns)
    least: float  # the norms of the plastic strain that they serve
    most: float

    def indicator(self, residuals: Iterator[Floats], flow: Floats) -> Floats:
        """From the (unknowns, inputs) of each watched step. Infinite where it cannot tell."""
        products = np.array([y @ r for y, r in zip(self.vectors, residuals, strict=True)], float)
        indicator = np.sqrt((products**2).mean(axis=(0, 1))) + 1e-30
        return np.where((self.least <= flow) & (flow <= self.most), indicator, np.inf)


def _replayed(
    solver: FullSolver, field: Floats, trajectory: Floats
) -> Iterator[tuple[Body, Floats]]:
    """After each step: the body, and the plastic strain that the step has added."""
    body = Body(solver.structure, field)
    before: Floats = np.zeros(1)
    for step, displacement in enumerate(trajectory):
        body.begin(step, step + 1)
        body.forces(displacement.astype(float))
        body.commit()
        now = solver.structure.geometry.at_points([s[:, :, ACCUMULATED] for s in body.state])
        yield body, now - before
        before = now


def build_probes(solver: FullSolver, fields: Floats, solutions: Sequence[Solution]) -> Probes:
    geometry = solver.structure.geometry
    volumes = geometry.point_weight
    norms = np.sqrt([volumes @ one.outputs["plastic_strain"] ** 2 for one in solutions])
    examples = [
        (field, one.trajectory) for field, one in zip(fields[:_INPUTS], solutions, strict=False)
    ]
    flows = np.sum([[volumes @ added for _, added in _replayed(solver, *e)] for e in examples], 0)
    passed = np.cumsum(flows) if flows.any() else np.arange(len(flows)) + 1 == len(flows)
    steps = np.unique(np.searchsorted(passed, 0.99 * np.array(_WATCHED) * passed[-1]))
    each = _PROBES // (len(examples) * max(len(steps), 2))

    def probes(row: int) -> list[list[Floats]]:
        rng, found = np.random.default_rng(row), []
        newton = None
        for step, (body, added) in enumerate(_replayed(solver, *examples[row])):
            if step not in steps:
                continue
            newton = newton or Newton(solver.structure, solver.stiffness, body, TOLERANCE, None)
            points = np.flatnonzero(added if added.any() else volumes)
            loads = np.zeros((3 * geometry.size, each))
            for part in np.array_split(points, 1 + len(points) // _CHUNK):
                noise = rng.standard_normal((len(part), 6, each)) * volumes[part, None, None] ** 0.5
                noise[:, :3] -= noise[:, :3].mean(axis=1, keepdims=True)
                loads += strain_operator(geometry, part).T @ noise.reshape(-1, each)
            found.append([newton.response(load, _ACCURACY).astype(np.float32) for load in loads.T])
        return found

    vectors = np.hstack(list(threads.stream(probes, range(len(examples)), len(examples))))
    return Probes(steps, vectors, float(norms.min() / _MARGIN), float(norms.max() * _MARGIN))

"""A randomised dual-weighted residual: the error of the plastic strain, from a few dot products.

A residual r leaves the strain B K^-1 r in error, with K the tangent stiffness. K is softest along
the plastic flow, where a small smooth residual makes a large error, so no local measure of r will
do. For white noise z on the points that flow, the probe y = K^-1 B^T z gives y . r, whose mean
square is that error's squared norm (Smetana, Zahm and Patera 2019). The probes take their tangents
from ordinary inputs, and say nothing of an input that flows elsewhere, or much less.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.compute import threads
from romnet.materials.point import ACCUMULATED, BULK, STRESS
from romnet.method.protocol import POINTS_AT_ONCE, Solution
from romnet.quantities.quantity import Quantity
from romnet.quantities.results import von_mises
from romnet.solid.full.newton import TOLERANCE, Body, Newton
from romnet.solid.full.solver import FullSolver
from romnet.solid.reduced.sampled_points import strain_operator

_INPUTS, _PROBES = 8, 128  # in all, which leaves the estimate a noise of under 10 %
_WATCHED = (1 / 3, 2 / 3, 1)  # the steps in which these shares of the history have passed
_ACCURACY = 0.01  # of a probe's solve
_LEAST_FLOW = 0.75  # of the least among the ordinary inputs
_ENVELOPE = 3  # deviations of each point's plastic strain
# The share of the plastic strain that may lie above the envelope: this, and so many times what is
# usual. A notched bar that starts to flow at its far end has 0.02; a plate in bands, often 0.1.
_LEAST_EXCESS, _USUAL_EXCESSES = 0.015, 30


@dataclass(frozen=True, eq=False)
class Probes:
    steps: Ints  # (watched,)
    vectors: Floats  # (watched, inputs, probes, unknowns)
    least_flow: float  # the norm of the plastic strain below which they do not serve,
    envelope: Floats  # (points,)
    most_excess: float  # and the share of it above the envelope beyond which they do not

    def indicator(self, residuals: list[Floats], strain: Floats, volumes: Floats) -> Floats:
        """From each watched step's (unknowns, inputs), and the plastic strain (points, inputs).

        It is infinite where the probes cannot tell.
        """
        vectors = self.vectors.reshape(len(self.steps), -1, self.vectors.shape[-1])
        products = np.array([y @ r for y, r in zip(vectors, residuals, strict=True)], float)
        squares = (products.reshape(*self.vectors.shape[:3], -1) ** 2).mean(axis=(0, 2))
        # A geometric mean over the tangents: one very soft one would rule an arithmetic mean.
        indicator = np.exp(np.log(squares + 1e-60).mean(axis=0) / 2)
        flow, excess = _flow_and_excess(strain, self.envelope[:, None], volumes)
        return np.where((flow >= self.least_flow) & (excess <= self.most_excess), indicator, np.inf)


def _flow_and_excess(strain: Floats, envelope: Floats, volumes: Floats) -> tuple[Floats, Floats]:
    flow, above = np.sqrt(volumes @ strain**2), np.maximum(strain - envelope, 0)
    return flow, np.sqrt(volumes @ above**2) / (flow + 1e-30)


def _envelope(strains: Floats) -> Floats:
    return strains.mean(axis=1) + _ENVELOPE * strains.std(axis=1)


def _replayed(
    solver: FullSolver, case: Floats, trajectory: Floats
) -> Iterator[tuple[Body, Floats]]:
    """After each step: the body, and the plastic strain that the step has added."""
    body = Body(solver.structure, case)
    before: Floats = np.zeros(1)
    for step, displacement in enumerate(trajectory):
        body.begin(step, step + 1)
        body.forces(displacement.astype(float))
        body.commit()
        now = solver.structure.geometry.at_points([s[:, :, ACCUMULATED] for s in body.state])
        yield body, now - before
        before = now


def _watched(solver: FullSolver, quantity: Quantity, examples: list[tuple[Floats, Floats]]) -> Ints:
    """Steps spread over those that make the quantity: by their plastic flow and, for a stress, by
    their squared stress too, or the last one if only that counts."""
    geometry = solver.structure.geometry

    def sizes(body: Body, added: Floats) -> Floats:
        stress = von_mises(geometry.at_points([r[:, :, STRESS:BULK] for r in body.responses]))
        return np.array([added, stress**2]) @ geometry.point_weight

    flows, stresses = np.sum([[sizes(*s) for s in _replayed(solver, *e)] for e in examples], 0).T
    last = np.arange(len(flows)) == len(flows) - 1
    shares = flows / flows.sum() if flows.any() else 0 * flows
    if not (quantity.driven_by_plasticity and flows.any()):
        shares += stresses / (stresses.sum() or 1) if quantity.over_time else last
    passed = np.cumsum(shares)
    return np.unique(np.searchsorted(passed, 0.99 * np.array(_WATCHED) * passed[-1]))


def build_probes(
    solver: FullSolver, quantity: Quantity, cases: Floats, solutions: Sequence[Solution]
) -> Probes:
    """For a quantity that is not driven by plasticity, the noise is on all points."""
    geometry, plastic = solver.structure.geometry, quantity.driven_by_plasticity
    examples = [(case, s.trajectory) for case, s in zip(cases[:_INPUTS], solutions, strict=False)]
    volumes, steps = geometry.point_weight, _watched(solver, quantity, examples)
    each = _PROBES // (len(examples) * max(len(steps), 2))

    def probes(row: int) -> list[list[Floats]]:
        rng, found = np.random.default_rng(row), []
        newton = None
        for step, (body, added) in enumerate(_replayed(solver, *examples[row])):
            if step not in steps:
                continue
            newton = newton or Newton(solver.structure, solver.stiffness, body, TOLERANCE, None)
            points = np.flatnonzero(added if plastic and added.any() else volumes)
            loads = np.zeros((3 * geometry.size, each))
            for part in np.array_split(points, 1 + len(points) // POINTS_AT_ONCE):
                noise = rng.standard_normal((len(part), 6, each)) * volumes[part, None, None] ** 0.5
                noise[:, :3] -= noise[:, :3].mean(axis=1, keepdims=True)
                loads += strain_operator(geometry, part).T @ noise.reshape(-1, each)
            found.append([newton.response(load, _ACCURACY).astype(np.float32) for load in loads.T])
        return found

    vectors = np.stack(list(threads.stream(probes, range(len(examples)), len(examples))), axis=1)
    strains = np.transpose([one.outputs["plastic_strain"] for one in solutions])
    others = [_envelope(np.delete(strains, row, axis=1)) for row in range(len(solutions))]
    norms, excesses = _flow_and_excess(strains, np.transpose(others), volumes)
    most = _LEAST_EXCESS + _USUAL_EXCESSES * float(np.median(excesses))
    return Probes(steps, vectors, _LEAST_FLOW * float(norms.min()), _envelope(strains), most)

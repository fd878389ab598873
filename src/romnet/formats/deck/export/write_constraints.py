"""Supports and equations in the form that a deck allows.

A deck holds unknowns along three perpendicular axes of a node, and wants each equation to start
with an unknown that nothing else holds. romnet takes any directions, and redundant equations.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from romnet.arrays import Floats
from romnet.fem.constraints import eliminate
from romnet.formats.deck.export.text import Names, listing, real, reals
from romnet.solid.problem import Problem


class Holding:
    """The held `slots`, each 3 node + unknown along its `frames`, and their `motions`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        count = len(problem.mesh.xyz)
        # The principal axes of the sum of d d' over a node's supports split held from free.
        gram = np.zeros((count, 3, 3))
        for support in problem.supports:
            d = support.directions
            np.add.at(gram, support.nodes, d[:, :, None] * d[:, None, :])
        weights = np.einsum("nii->ni", gram).copy()
        (self.turned,) = np.nonzero(abs(gram * (1 - np.eye(3))).max(axis=(1, 2)) > 1e-12)
        self.frames = np.tile(np.eye(3), (count, 1, 1))  # a node's axes, as rows
        weights[self.turned], columns = np.linalg.eigh(gram[self.turned])
        columns[:, :, 2] = np.cross(columns[:, :, 0], columns[:, :, 1])
        self.frames[self.turned] = columns.transpose(0, 2, 1)
        self.slots = np.flatnonzero(weights > 1e-10)
        self.motions = np.zeros((len(problem.times), len(self.slots)))
        for support in problem.supports:
            for motion in support.motions:
                pull = np.zeros((count, 3))
                np.add.at(pull, support.nodes, support.directions * motion.values[:, None])
                values = self.local(pull)[self.slots] / weights.ravel()[self.slots]
                self.motions += np.outer(motion.amplitude(problem.times), values)

    def local(self, vectors: Floats) -> Floats:
        """A vector a node, as a value a slot."""
        return np.einsum("nij,nj->ni", self.frames, vectors).ravel()

    def lines(self, names: Names) -> Iterator[str]:
        ids = self.problem.mesh.node_ids
        alike: dict[str, list[int]] = {}
        for node in self.turned:
            alike.setdefault(reals(*self.frames[node, :2].ravel().round(15)), []).append(ids[node])
        for index, (axes, members) in enumerate(alike.items(), start=1):
            name = names(f"AXES{index}")
            yield from (f"*NSET, NSET={name}", *listing(np.array(members)))
            yield from (f"*TRANSFORM, NSET={name}, TYPE=R", axes)
        held = np.isin(np.arange(3 * len(ids)), self.slots)
        still = sparse.csr_array((len(held), 1))
        dependent = eliminate(self.problem, self.frames.transpose(0, 2, 1), held, still)
        if dependent:
            yield "*EQUATION"
        for first, others in dependent.items():
            row = {first: -1.0} | others
            terms = [f"{ids[s // 3]}, {s % 3 + 1}, {real(factor)}" for s, factor in row.items()]
            yield str(len(terms))
            yield from (", ".join(terms[at : at + 4]) for at in range(0, len(terms), 4))

"""Supports and equations in the form that a deck allows.

A deck holds unknowns along three perpendicular axes of a node, and wants each equation to start
with an unknown that nothing else holds. romnet takes any directions, and redundant equations.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from romnet.arrays import Floats
from romnet.fem.constraints import eliminate
from romnet.formats.deck.export.text import Names, listing, real, reals, wrapped
from romnet.solid.problem import Problem


class NodalConstraints:
    """The held degrees of freedom, `dofs`, each 3 node + axis of its `frames`, and their values."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        count = len(problem.mesh.xyz)
        # Sum d d' over the directions d that hold a node. Its eigenvectors are the node's axes, and
        # those with a positive eigenvalue are held.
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
        self.dofs = np.flatnonzero(weights > 1e-10)
        self.motions = np.zeros((len(problem.times), len(self.dofs)))
        for support in problem.supports:
            for motion in support.motions:
                pull = np.zeros((count, 3))
                np.add.at(pull, support.nodes, support.directions * motion.values[:, None])
                values = self.local(pull)[self.dofs] / weights.ravel()[self.dofs]
                self.motions += np.outer(motion.amplitude(problem.times), values)

    def local(self, vectors: Floats) -> Floats:
        """A vector at each node, as its components along that node's axes."""
        return np.einsum("nij,nj->ni", self.frames, vectors).ravel()

    def lines(self, names: Names) -> Iterator[str]:
        ids = self.problem.mesh.node_ids
        alike: dict[str, list[int]] = {}
        for node in self.turned:
            alike.setdefault(reals(*self.frames[node, :2].ravel().round(15)), []).append(ids[node])
        for index, (axes, members) in enumerate(alike.items(), start=1):
            name = names(f"AXES{index}")
            yield from (f"*NSET, NSET={name}", *listing(members))
            yield from (f"*TRANSFORM, NSET={name}, TYPE=R", axes)
        held = np.isin(np.arange(3 * len(ids)), self.dofs)
        no_motion = sparse.csr_array((len(held), 1))
        dependent = eliminate(self.problem, self.frames.transpose(0, 2, 1), held, no_motion)
        if dependent:
            yield "*EQUATION"
        for first, others in dependent.items():
            row = {first: -1.0} | others
            terms = [f"{ids[s // 3]}, {s % 3 + 1}, {real(factor)}" for s, factor in row.items()]
            yield str(len(terms))
            yield from wrapped(terms, 4)

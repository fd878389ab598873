"""A physics that shares no code with romnet's solids: a plane lattice of bars, as a cantilever.

An input is a field of temperatures along the beam, then four parameters: a force at the tip, a
pressure on the top, the tilt of the root, and a factor on Young's modulus. The bars have Green's
strain, and the pressure follows the top. The outer half lies clamped on a bed for two steps, and
is then let go. `without` names one of `EFFECTS` to leave out.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from romnet import Loading, Solution, SolveError

COLUMNS, ROWS, LENGTH, DEPTH = 49, 5, 12.0, 1.0
FORCE, PRESSURE, TILT, EXPANSION = 2e-4, 1.7e-4, 0.03, 1e-5
RAMP = np.array([0.5, 1.0, 1.0, 1.3], np.float32)  # of the loads, by step
PARAMETERS = "force", "pressure", "tilt", "modulus"
EFFECTS = *PARAMETERS, "green", "follower", "release"


def draw_inputs(count, seed):
    rng, waves = np.random.default_rng(seed), np.arange(1, 7)[:, None]
    shapes = np.cos(np.pi * waves * np.linspace(0, 1, COLUMNS)) / waves
    field = 300 + 60 * rng.normal(size=(count, len(waves))) @ shapes
    return np.c_[field, 1 + rng.uniform(-1, 1, (count, 4)) * (1, 0.2, 0.5, 0.15)].astype("f")


class Bars:
    """The strain is (du/ds, dv/ds, u / LENGTH, v / LENGTH), with s along a bar or a top edge."""

    def __init__(self, lattice, points):
        self.without, self.nominal = lattice.without, lattice.nominal
        self.column, self.tangent = lattice.column[points], lattice.tangent[points, :, None]
        self.is_bar = lattice.is_bar[points, None]

    def start(self, inputs):
        temperature, given = inputs[:, self.column].T, self.nominal(inputs)
        modulus = self.is_bar * given["modulus"] * (1 - 5e-4 * temperature)
        return np.stack([modulus, EXPANSION * temperature, ~self.is_bar * given["pressure"]])

    def stress(self, step, strain, state):
        (modulus, thermal, pressure), gradient, tangent = state, strain[:, :2], self.tangent
        turned = tangent + gradient
        if self.without == "green":
            stretch, along = (tangent * gradient).sum(axis=1), tangent
        else:
            stretch, along = ((tangent + gradient / 2) * gradient).sum(axis=1), turned
        edge = tangent + (self.without != "follower") * gradient
        normal = np.stack([-edge[:, 1], edge[:, 0]], axis=1)
        bar = (modulus * (stretch - RAMP[step] * thermal))[:, None] * along  # first Piola-Kirchhoff
        return np.hstack([bar, (RAMP[step] * PRESSURE * LENGTH * pressure)[:, None] * normal])

    def advance(self, step, strain, state):
        return state


class Lattice:
    steps, input_blocks, large_rotations = len(RAMP), (COLUMNS, len(PARAMETERS)), True

    def __init__(self, without=None):
        self.without, node = without, np.arange(COLUMNS * ROWS).reshape(COLUMNS, ROWS)
        axes = np.linspace(0, LENGTH, COLUMNS), np.linspace(-DEPTH / 2, DEPTH / 2, ROWS)
        place = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 2)
        pairs = [
            *((node[:-1], node[1:]), (node[:, :-1], node[:, 1:])),
            *((node[:-1, :-1], node[1:, 1:]), (node[:-1, 1:], node[1:, :-1])),
            (node[:-1, -1], node[1:, -1]),  # the edges under pressure
        ]
        first, second = (np.concatenate([pair[end].ravel() for pair in pairs]) for end in (0, 1))
        length = np.linalg.norm(place[second] - place[first], axis=1)
        self.tangent = ((place[second] - place[first]) / length[:, None]).astype(np.float32)
        self.is_bar, self.column = np.arange(len(first)) <= len(first) - COLUMNS, first // ROWS
        self.weights = length * np.where(self.is_bar, 0.2, 1)  # volumes, and areas
        nodes = sparse.eye_array(node.size, format="csr")
        slope = (nodes[second] - nodes[first]) / length[:, None]
        middle = (nodes[second] + nodes[first]) * (~self.is_bar[:, None] / (2 * LENGTH))
        b = sparse.kron(slope, np.eye(4, 2), "csr") + sparse.kron(middle, np.eye(4, 2, -2), "csr")
        self.b = sparse.csr_array(b)
        self.sum = (self.b.T * np.repeat(self.weights, 4)).tocsr()

        forces, motions = np.zeros((2, 2, 2 * node.size))
        forces[0, 2 * node[-1] + 1] = -FORCE / ROWS
        motions[1, 2 * node[0]] = TILT * place[node[0], 1]
        root, bed = 2 * node[0], (2 * node[COLUMNS // 2 :, :1] + (0, 1)).ravel()
        held = [np.r_[root, bed]] * 2 + [np.r_[root, bed] if without == "release" else root] * 2
        unknowns = sparse.eye_array(2 * node.size, format="csr")
        self.loading = Loading(self.factors, forces, motions, [unknowns[rows] for rows in held])
        # The root never moves across the beam, so `loading` need not know of that support.
        self.free = [np.setdiff1d(np.arange(2 * node.size), np.r_[rows, root + 1]) for rows in held]

    def nominal(self, inputs):
        given = zip(PARAMETERS, inputs[:, COLUMNS:].T, strict=True)
        return {name: np.ones_like(v) if name == self.without else v for name, v in given}

    def factors(self, inputs):
        given = self.nominal(inputs)
        return RAMP[:, None, None] * np.stack([given["force"], given["tilt"]])

    def check(self, value, name):
        pass

    def solve(self, value, guess=None):
        """Newton's method, with tangents by complex steps."""
        bars, u, path = self.material(slice(None)), np.zeros(self.b.shape[1]), []
        state, count = bars.start(value[None]), len(self.weights)
        for step, (factors, free) in enumerate(
            zip(self.factors(value[None]), self.free, strict=True)
        ):
            start, u = u if guess is None else guess[step], factors[:, 0] @ self.loading.motions
            u[free], b, total = start[free], self.b[:, free], self.sum[free]
            for _ in range(30):
                strain = (self.b @ u).reshape(count, 4, 1) + 1e-30j * np.eye(4)
                stress = bars.stress(step, strain, state)
                load = factors[:, 0] @ self.loading.forces
                residual = total @ stress.real[..., 0].ravel() - load[free]
                if np.linalg.norm(residual) < 1e-6 * FORCE:
                    break
                blocks = stress.imag * 1e30, np.arange(count), np.arange(count + 1)
                tangent = total @ sparse.bsr_array(blocks).tocsr() @ b
                change = spsolve(tangent, residual, permc_spec="NATURAL")
                u[free] -= change * min(1, 0.2 / abs(b @ change).max())  # turn by 0.2 at most
            else:
                raise SolveError(f"Newton's method fails at step {step}.")
            path.append(u)
        outputs, _ = self.recover(value[None], lambda steps: np.array(path).T[:, steps, None])
        return Solution(np.array(path), {name: values[0] for name, values in outputs.items()})

    def simplified(self, value):
        return self.solve(value).trajectory

    def strain_operator(self, points):
        return self.b[(4 * points[:, None] + np.arange(4)).ravel()]

    def inner(self, vectors):
        """Of displacement gradients: the stresses on the bed are large, and the motion is not."""
        return (self.sum @ (self.b @ vectors.T)).T.astype(vectors.dtype)

    def material(self, points):
        return Bars(self, points)

    def stresses(self, inputs, trajectories):
        """(steps, points, components, inputs)"""
        bars, paths = self.material(slice(None)), trajectories(slice(None)).swapaxes(0, 1)
        strains, state = (
            [(self.b @ u).reshape(-1, 4, len(inputs)) for u in paths],
            bars.start(inputs),
        )
        return np.array([bars.stress(step, strain, state) for step, strain in enumerate(strains)])

    def residuals(self, inputs, trajectories):
        internal = [
            self.sum @ s.reshape(-1, len(inputs)) for s in self.stresses(inputs, trajectories)
        ]
        return np.array(internal) - self.loading.forces.T @ self.factors(inputs)

    def recover(self, inputs, trajectories):
        residuals = zip(self.residuals(inputs, trajectories), self.free, strict=True)
        indicator = sum(np.linalg.norm(residual[free], axis=0) for residual, free in residuals)
        stress = self.stresses(inputs, trajectories)[:, self.is_bar, :2].transpose(3, 0, 1, 2)
        return {"stress": stress, "displacement": trajectories(slice(None)).T}, indicator

    def errors(self, outputs, truth):
        """Of the stresses, at the step where it is largest."""
        missed, size = outputs["stress"] - truth["stress"], truth["stress"]
        squares = (missed**2).sum(axis=(2, 3)) / (size**2).sum(axis=(2, 3))
        return {"error": np.sqrt(squares).max(axis=1)}

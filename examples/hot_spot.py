"""A ROM-net for a physics of one's own: a cooled sheet, heated at a spot that an image shows.

    -div(k grad u) + LOSS u = LOSS image,    k = 1 + 3 image,    on the unit square, insulated.

The temperature moves with the spot, so no small global basis can follow it. Run with

    python examples/hot_spot.py [--classifier pretrained | deep-clustering]
"""

import argparse

import numpy as np
import skfem
from scipy import sparse
from scipy.sparse.linalg import spsolve

from romnet import InputError, Solution, Training, train_surrogate
from romnet.method.pod import Pod

LOSS = 100.0  # heat spreads over 1 / sqrt(LOSS)


def draw_images(count, pixels, seed):
    """Round spots of any place, and of varied size and brightness."""
    low, high = (0.1, 0.1, 0.09, 0.7), (0.9, 0.9, 0.11, 1.0)
    x, y, radius, peak = (
        np.random.default_rng(seed).uniform(low, high, (count, 4)).T[..., None, None]
    )
    centres = (np.arange(pixels) + 0.5) / pixels
    return peak * np.exp(-((centres[:, None] - x) ** 2 + (centres - y) ** 2) / radius**2)


class Material:
    """The "strain" is (du/dx, du/dy, u), and the "stress" is the flux and the net loss of heat."""

    def __init__(self, pixels):
        self.pixels = pixels  # the one under each point

    def start(self, images):
        return images.reshape(len(images), -1)[:, self.pixels].T  # (points, inputs)

    def moduli(self, state):
        return np.stack([1 + 3 * state, 1 + 3 * state, np.full_like(state, LOSS)], axis=1)

    def stress(self, step, strain, state):
        stress = self.moduli(state) * strain
        stress[:, 2] -= LOSS * state  # a source that depends on the input goes in the stress
        return stress

    def advance(self, step, strain, state):
        return state  # no history


class HotSpot:
    steps = 1

    def __init__(self, pixels):
        edges = np.linspace(0, 1, pixels + 1)
        basis = skfem.Basis(
            skfem.MeshQuad.init_tensor(edges, edges), skfem.ElementQuad1(), intorder=2
        )
        self.weights = basis.dx.ravel()
        x, y = (np.asarray(basis.global_coordinates()).reshape(2, -1) * pixels).astype(int)
        self.pixels = x * pixels + y
        # B from the shape functions: (functions, elements, points, components).
        values = np.array([np.stack([*f.grad, f], axis=-1) for (f,) in basis.basis])
        rows = np.arange(values[0].size).reshape(values.shape[1:])
        rows, dofs = np.broadcast_arrays(rows, basis.element_dofs[:, :, None, None])
        self.b = sparse.csr_array((values.ravel(), (rows.ravel(), dofs.ravel())))
        self.sum = (self.b.T * np.repeat(self.weights, 3)).tocsr()  # of weight * B^T stress
        self.mass = skfem.BilinearForm(lambda u, v, _: u * v).assemble(basis)

    def check(self, image, name):
        if image.min() < 0:
            raise InputError(f"{name} has a negative pixel, {image.min():g}. A spot only heats.")

    def system(self, image):
        material = Material(self.pixels)
        state = material.start(image[None])
        at_rest = material.stress(0, np.zeros((len(state), 3, 1)), state)
        return (self.sum * material.moduli(state).ravel()) @ self.b, -self.sum @ at_rest.ravel()

    def solve(self, image, guess=None):
        temperature = spsolve(*self.system(image), permc_spec="MMD_AT_PLUS_A")
        return Solution(temperature[None], {"temperature": temperature})

    def simplified(self, image):
        return self.solve(image).trajectory

    def strain_operator(self, points):
        return self.b[(3 * points[:, None] + np.arange(3)).ravel()]

    def inner(self, vectors):
        return (vectors @ self.mass).astype(vectors.dtype)

    def material(self, points):
        return Material(self.pixels[points])

    def residuals(self, images, trajectories):
        material = Material(self.pixels)
        strain = (self.b @ trajectories(slice(1))[:, 0]).reshape(-1, 3, len(images))
        stress = material.stress(0, strain, material.start(images))
        return (self.sum @ stress.reshape(-1, len(images)))[None]

    def recover(self, images, trajectories):
        temperature = trajectories(slice(1))[:, 0].T
        residual = np.linalg.norm(self.residuals(images, trajectories)[0], axis=0)
        return {"temperature": temperature}, residual / self.norm(temperature)

    def errors(self, outputs, truth):
        found, true = outputs["temperature"], truth["temperature"]
        return {"error": self.norm(found - true) / self.norm(true)}

    def norm(self, temperatures):
        return np.sqrt((temperatures * self.inner(temperatures)).sum(axis=1))


def full_solves(physics, images):
    return np.array([physics.solve(image).outputs["temperature"] for image in images])


def one_global_basis(physics, examples, modes, images):
    """Galerkin solves in the POD of all the examples' solutions, with exact integration."""
    snapshots = full_solves(physics, examples)
    centre = snapshots.mean(axis=0)
    basis = Pod.empty(len(centre)).updated(snapshots - centre, physics.inner, modes).modes
    found = [
        np.linalg.solve(basis @ (matrix @ basis.T), basis @ (load - matrix @ centre))
        for matrix, load in map(physics.system, images)
    ]
    return centre + np.array(found) @ basis


def compare(classifier="distances", pixels=32, count=1000, clusters=12, tolerance=0.03):
    """Train, and return the surrogate with the mean errors of the two on unseen images."""
    physics, examples = HotSpot(pixels), draw_images(count, pixels, seed=0)
    settings = Training(clusters=clusters, tolerance=tolerance, classifier=classifier, offset=False)
    surrogate = train_surrogate(physics, examples, settings, progress=True)

    unseen = draw_images(count // 5, pixels, seed=1)
    truth = {"temperature": full_solves(physics, unseen)}
    local = surrogate.predict(unseen, fallback=False).outputs
    modes = max(model.size for model in surrogate.net.dictionary)
    single = {"temperature": one_global_basis(physics, examples, modes, unseen)}
    local_error, global_error = (physics.errors(o, truth)["error"].mean() for o in (local, single))
    print(f"Mean error on {len(unseen)} unseen images, with {modes} modes in each basis:")
    print(f"  one global basis     {global_error:6.1%}")
    print(f"  {clusters:2} local bases       {local_error:6.1%}, chosen by the network")
    print(f"The {classifier!r} classifier's accuracy is {surrogate.record.scores.accuracy:.1%}.")
    return surrogate, local_error, global_error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    routes = "distances", "pretrained", "deep-clustering"
    parser.add_argument("--classifier", choices=routes, default=routes[0])
    compare(parser.parse_args().classifier)

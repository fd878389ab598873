"""Simplified simulations of every input, their clusters, and the classifier that learns those.

An input stands for the subspace that a few steps of its simplified simulation span: by default the
plane of the first and last displacement. Its label is the medoid at the least Grassmann distance,
sqrt(sum t^2) over the principal angles t between the two subspaces.

The angles are computed from reduced coordinates. The fields are a V, with V, (steps + modes,
unknowns), the coarse model's centres and modes. With V V^T = L L^T, the short vectors a L have the
same angles as the fields. L is the simplified model's `frame`.
"""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method import networks, simplified
from romnet.method.clustering import Clustering, cluster
from romnet.method.examples import Subset, batches
from romnet.method.features import PrincipalComponents
from romnet.method.net import SimplifiedModel
from romnet.method.pod import Pod, principal_axes
from romnet.method.protocol import Physics, images
from romnet.method.reduction.reduced_solver import ReducedModel, ReducedSpace
from romnet.method.reduction.solvers import BATCH, Solvers
from romnet.method.training.master import Master
from romnet.method.training.run import Run

_FULL_BATCH = 16  # inputs in a job of the full solver: few, so that all workers have some
_BASIS_INPUTS = 200  # whose simplified solves span the coordinates of all the others'
_BASIS_NOISE, _FRAME_NOISE = 1e-6, 1e-7  # weaker directions are rounding in single precision
_RANK_TOLERANCE = 1e-3  # a direction this weak is the noise of a simplified solve
_RESOLUTION = 1e-5  # radians: above what rounding puts between the solves of identical inputs
# By a network in all its epochs, which bounds its time. Fewer epochs than the least leave it
# unconverged, and more than the most only fit a few examples more closely.
_EXAMPLES_SEEN, _EPOCHS = 1_200_000, (20, 100)


@dataclass(frozen=True, eq=False)
class Simulations:
    """For each of `Examples.all`."""

    simplified_model: SimplifiedModel
    features: Floats  # (inputs, principal components)
    coordinates: Floats  # the coarse model's, (inputs, steps, modes)
    snapshots: Floats  # (inputs, kept steps, columns of the frame)


def epochs_for(rows: int) -> int:
    return int(np.clip(_EXAMPLES_SEEN / rows, *_EPOCHS))


def _simplified(physics: Physics, value: Floats) -> Floats:
    return physics.simplified(value)


def _simplified_model(run: Run, coarse: ReducedModel, space: ReducedSpace) -> SimplifiedModel:
    settings, physics = run.settings, run.physics
    if settings.dissimilarity == "input":
        return SimplifiedModel(coarse, (), np.empty(0), "input")
    if settings.simplified.solver == "full":
        inputs = run.examples.pool[run.examples.training[:_BASIS_INPUTS]]
        rows = np.concatenate(list(run.workers.map(_simplified, physics, inputs, len(inputs))))
        basis = Pod.empty(rows.shape[1]).updated(rows, lambda x: x, len(rows), _BASIS_NOISE)
        return SimplifiedModel(coarse, (), basis.modes, "physics")
    vectors, kept = space.vectors.astype(float), settings.simplified.kept_of(physics.steps)
    values, axes = principal_axes(vectors @ vectors.T, len(vectors), _FRAME_NOISE)
    return SimplifiedModel(coarse, kept, (axes.T * values).astype(np.float32), "coarse_model")


def _simulate(
    shared: tuple[Solvers, SimplifiedModel, PrincipalComponents], inputs: Floats
) -> tuple[Floats, ...]:
    solvers, model, components = shared
    features = components(inputs)
    coarse = simplified.trajectories(solvers[model.coarse_model], inputs)
    return features, coarse, simplified.snapshots(solvers, model, inputs, features, coarse)


def _test_inputs_apart(run: Run) -> list[Ints]:
    """All rows, in stretches. Rounding depends on the batch, and test inputs must affect none."""
    test = run.examples.test
    stretches = np.split(np.arange(len(run.examples.all)), [test[0], test[-1] + 1])
    return [rows for rows in stretches if len(rows)]


def simulate(run: Run, master: Master, components: PrincipalComponents) -> Simulations:
    space = master.space.leading(master.coarse_model.size)
    model = _simplified_model(run, master.coarse_model, space)
    size = _FULL_BATCH if model.route == "physics" else BATCH
    parts = [part for rows in _test_inputs_apart(run) for part in batches(rows, size)]
    shared = Solvers(run.physics, space), model, components
    jobs = (run.examples.all[part] for part in parts)
    found = run.map("Simplified simulations", _simulate, shared, jobs, [len(p) for p in parts])
    return Simulations(model, *map(np.concatenate, zip(*found, strict=True)))


def find_clusters(run: Run, simulations: Simulations, count: int) -> Clustering:
    """The medoids come from the inputs that are not for testing; distances are of all."""
    settings, snapshots = run.settings, simulations.snapshots
    with run.progress(f"{count} clusters", None):
        found = cluster(
            snapshots[: run.examples.test[0]],
            count,
            measure="euclidean" if settings.dissimilarity == "input" else settings.dissimilarity,
            algorithm=settings.clustering,
            rank_tolerance=_RANK_TOLERANCE,
            resolution=0 if settings.dissimilarity == "input" else _RESOLUTION,
            seed=settings.seed,
        )
        distances = [found.distances_of(snapshots[rows]) for rows in _test_inputs_apart(run)]
        return replace(found, distances=np.concatenate(distances))


def seen_by_classifier(run: Run, simulations: Simulations, rows: Ints) -> Floats:
    if run.settings.classifier == "distances":
        return simulations.features[rows]
    parts = batches(Subset(run.examples.all, rows), BATCH)
    return np.concatenate([images(run.physics, part) for part in parts])


def train_classifier(
    run: Run, simulations: Simulations, clustering: Clustering
) -> networks.Classifier:
    kind, rows, validation = run.settings.classifier, run.examples.learning, run.examples.validation
    x, x_valid = (seen_by_classifier(run, simulations, part) for part in (rows, validation))
    data = networks.Split(x, clustering.distances[rows], x_valid, clustering.distances[validation])
    options: dict[str, object] = {}
    if kind == "distances":
        options["epochs"] = epochs_for(len(rows)) if len(clustering.medoids) > 1 else 1
    elif x.ndim not in ((3,) if kind == "pretrained" else (3, 4)):
        raise InputError(
            f"training.classifier = {kind!r} cannot take inputs seen as arrays of shape "
            f"{x.shape[1:]}. Use 'distances'."
        )
    elif kind == "deep-clustering":
        options = {"measure": clustering.measure, "rank_tolerance": clustering.rank_tolerance}
        options["snapshots"] = simulations.snapshots[rows]
    with run.progress("Classifier", None) as advance:
        return networks.CLASSIFIERS[kind](data, seed=run.settings.seed, advance=advance, **options)

"""Simplified simulations of every input, their clusters, and the classifier that learns those."""

from dataclasses import dataclass, replace

import numpy as np

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method import networks, simplified
from romnet.method.clustering import Clustering, Measure, cluster
from romnet.method.examples import Subset, batches
from romnet.method.features import PrincipalComponents
from romnet.method.net import SimplifiedModel
from romnet.method.pod import Pod, principal_axes
from romnet.method.protocol import Physics, images
from romnet.method.reduction.solvers import Solvers
from romnet.method.training.master import Master
from romnet.method.training.run import Run

_BATCH = 256
_BASIS_INPUTS = 200  # whose simplified solves span the coordinates of all the others'
_RANK_TOLERANCE = 1e-3  # a direction this weak is the noise of a simplified solve
_EXAMPLES_SEEN = 1_200_000  # by a network in all its epochs


@dataclass(frozen=True, eq=False)
class Simulations:
    """For each of `Examples.all`."""

    simplified_model: SimplifiedModel
    features: Floats
    coordinates: Floats  # the coarse model's
    snapshots: Floats


def epochs_for(rows: int) -> int:
    return int(np.clip(_EXAMPLES_SEEN / rows, 20, 100))


def _simplified(physics: Physics, value: Floats) -> Floats:
    return physics.simplified(value)


def _simplified_model(run: Run, master: Master) -> SimplifiedModel:
    settings, physics = run.settings, run.physics
    if settings.dissimilarity == "input":
        return SimplifiedModel(master.coarse_model, (), np.empty(0), "input")
    if settings.simplified.solver == "full":
        inputs = run.examples.pool[run.examples.training[:_BASIS_INPUTS]]
        rows = np.concatenate(list(run.workers.map(_simplified, physics, inputs, len(inputs))))
        basis = Pod.empty(rows.shape[1]).updated(rows, lambda x: x, len(rows), 1e-6)
        return SimplifiedModel(master.coarse_model, (), basis.modes, "physics")
    vectors = master.space.leading(master.coarse_model.size).vectors.astype(float)
    values, axes = principal_axes(vectors @ vectors.T, len(vectors), 1e-7)
    kept = settings.simplified.kept_of(physics.steps)
    return SimplifiedModel(
        master.coarse_model, kept, (axes.T * values).astype(np.float32), "coarse_model"
    )


def _simulate(
    shared: tuple[Solvers, SimplifiedModel, PrincipalComponents], inputs: Floats
) -> tuple[Floats, ...]:
    solvers, simplified_model, components = shared
    features = components(inputs)
    coordinates = simplified.trajectories(solvers[simplified_model.coarse_model], inputs)
    return (
        features,
        coordinates,
        simplified.snapshots(solvers.physics, simplified_model, inputs, features, coordinates),
    )


def _apart(run: Run) -> list[Ints]:
    """All rows, in stretches. Test inputs share no batch with others, lest rounding pass on."""
    test = run.examples.test
    stretches = np.split(np.arange(len(run.examples.all)), [test[0], test[-1] + 1])
    return [rows for rows in stretches if len(rows)]


def simulate(run: Run, master: Master, components: PrincipalComponents) -> Simulations:
    inputs, simplified_model = run.examples.all, _simplified_model(run, master)
    shared = (
        Solvers(run.physics, master.space.leading(master.coarse_model.size)),
        simplified_model,
        components,
    )
    size, parts = 16 if simplified_model.route == "physics" else _BATCH, []
    jobs = [
        rows[start : start + size] for rows in _apart(run) for start in range(0, len(rows), size)
    ]
    with run.progress("Simplified simulations", len(inputs)) as advance:
        for part in run.workers.map(_simulate, shared, (inputs[rows] for rows in jobs), len(jobs)):
            parts.append(part)
            advance(len(part[0]))
    return Simulations(simplified_model, *map(np.concatenate, zip(*parts, strict=True)))


def _measure(run: Run) -> Measure:
    return "euclidean" if run.settings.dissimilarity == "input" else run.settings.dissimilarity


def find_clusters(run: Run, simulations: Simulations, count: int) -> Clustering:
    """The medoids come from the inputs that are not for testing; distances are of all."""
    with run.progress(f"{count} clusters", None):
        found = cluster(
            simulations.snapshots[: run.examples.test[0]],
            count,
            measure=_measure(run),
            algorithm=run.settings.clustering,
            rank_tolerance=_RANK_TOLERANCE,
            seed=run.settings.seed,
        )
        distances = [found.distances_of(simulations.snapshots[rows]) for rows in _apart(run)]
        return replace(found, distances=np.concatenate(distances))


def seen_by_classifier(run: Run, simulations: Simulations, rows: Ints) -> Floats:
    if run.settings.classifier == "distances":
        return simulations.features[rows]
    parts = batches(Subset(run.examples.all, rows), _BATCH)
    return np.concatenate([images(run.physics, part) for part in parts])


def train_classifier(
    run: Run, simulations: Simulations, clustering: Clustering
) -> networks.Classifier:
    examples, kind, seed = run.examples, run.settings.classifier, run.settings.seed
    rows = examples.learning
    data = [
        array
        for part in (rows, examples.validation)
        for array in (seen_by_classifier(run, simulations, part), clustering.distances[part])
    ]
    if kind != "distances" and data[0].ndim not in ((3,) if kind == "pretrained" else (3, 4)):
        raise InputError(
            f"training.classifier = {kind!r} cannot take inputs seen as arrays of shape "
            f"{data[0].shape[1:]}. Use 'distances'."
        )
    with run.progress("Classifier", None) as advance:
        if kind == "distances":
            epochs = epochs_for(len(rows)) if len(clustering.medoids) > 1 else 1
            return networks.fit_distance_ensemble(*data, epochs=epochs, seed=seed, advance=advance)
        if kind == "deep-clustering":
            return networks.fit_deep_clustering(
                *data,
                snapshots=simulations.snapshots[rows],
                measure=clustering.measure,
                rank_tolerance=clustering.rank_tolerance,
                seed=seed,
                advance=advance,
            )
        fit = networks.fit_paper_ensemble if kind == "paper" else networks.fit_pretrained
        return fit(*data, seed=seed, advance=advance)

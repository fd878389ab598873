"""The stages of training in their order, each stored under a key made of what it depends on."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.method.clustering import Clustering, diagnose
from romnet.method.features import PrincipalComponents
from romnet.method.net import Offset, RomNet, Selector
from romnet.method.networks import score
from romnet.method.predictor import probing
from romnet.method.reduction.solvers import Solvers
from romnet.method.training import labelling, validation
from romnet.method.training.calibration import calibrate, find_training_range
from romnet.method.training.dictionary import (
    Dictionary,
    extended,
    paper_dictionary,
    train_dictionary,
)
from romnet.method.training.labelling import Simulations
from romnet.method.training.master import Master, train_master
from romnet.method.training.offset import Trajectories, master_trajectories, train_offset
from romnet.method.training.record import Record
from romnet.method.training.run import Run

# Shares of the tolerance. Local models inherit the master's error, and a mean over a few dozen
# sizing inputs is itself uncertain by some 5 %.
_MASTER_SHARE, _LOCAL_SHARE = 0.74, 0.88
# Imitations of a few real inputs lack their extremes: the tutorial's blade errs a third more on new
# runs than on the sizing inputs.
_NARROW_SHARE = 0.7
_ATTEMPTS, _STRICTER = 3, 0.9
_AUTO_CLUSTERS = (1, 3, 6, 12)
_FEATURES, _FEATURE_INPUTS = 256, 1000


@dataclass(frozen=True, eq=False)
class _Groundwork:
    """The stages that do not depend on the clusters, and the key of the last."""

    components: PrincipalComponents
    master: Master
    simulations: Simulations
    known: Trajectories | None
    offset: Offset | None
    missed: Floats | None
    key: object


@dataclass(frozen=True, eq=False)
class _Candidate:
    clustering: Clustering
    selector: Selector
    dictionary: Dictionary
    key: str


def train(run: Run) -> tuple[RomNet, Record]:
    """If unseen inputs miss the tolerance, training goes on to stricter targets; the record tells
    what was reached in the end."""
    settings, examples = run.settings, run.examples
    if settings.simplified.solver == "master":  # a wrong setting should not wait for its stage
        settings.simplified.kept_of(run.physics.steps)
    else:
        run.physics.simplified(examples.pool[examples.training[:1]][0])
    target = settings.tolerance * (_NARROW_SHARE if examples.narrow else 1)
    for attempt in range(_ATTEMPTS):
        ground = _groundwork(run, target)
        counts = _AUTO_CLUSTERS if settings.clusters == "auto" else (settings.clusters,)
        candidates = _candidates(run, ground, counts, _LOCAL_SHARE * target)
        chosen = _cheapest(list(candidates.values()))
        net, key = _assemble(run, ground, chosen)
        full_seconds, _ = run.stage("validation", run.key, partial(validation.time_full_solve, run))
        checked, _ = run.stage(
            "validation", key, partial(validation.validate, run, net, attempt, full_seconds)
        )
        hopeless = settings.dictionary == "paper" or ground.master.error > target
        if checked.mean_error <= settings.tolerance or hopeless:
            break
        # The sizing inputs were easier than these, and by about this much.
        reached = min(target, ground.master.error / _MASTER_SHARE)
        target = _STRICTER * reached * max(settings.tolerance / checked.mean_error, 0.4)

    simulations, pool = ground.simulations, slice(len(examples.pool))
    seen = labelling.seen_by_classifier(run, simulations, examples.test)
    examine = partial(
        diagnose,
        net.clustering,
        simulations.snapshots[pool],
        simulations.features[pool],
        seed=settings.seed,
    )
    return net, Record(
        validation=checked,
        scores=score(net.selector.classifier, seen, net.clustering.labels[examples.test]),
        diagnostics=run.stage("diagnostics", key, examine)[0],
        test=examples.test,
        pool=len(examples.pool),
        generated=len(examples.all) - len(examples.pool),
        snapshots=len(ground.master.snapshots),
        full_solves=len(run.solved),
        master_error=ground.master.error,
        operations={count: float(c.dictionary.operations) for count, c in candidates.items()},
        seconds=run.seconds,
    )


def _components(run: Run) -> PrincipalComponents:
    components = PrincipalComponents.fit(
        run.examples.pool[run.examples.training[:_FEATURE_INPUTS]], _FEATURES
    )
    if not len(components.axes):
        raise InputError(
            "The training inputs are all identical, so there is nothing to learn: one full solve "
            "answers for all. Give inputs that differ."
        )
    return components


def _groundwork(run: Run, target: float) -> _Groundwork:
    settings = run.settings
    components, _ = run.stage("features", run.key, partial(_components, run))
    needs: object = run.key, target, settings.seed, settings.max_full_solves
    master, key = run.stage("master", needs, partial(train_master, run, _MASTER_SHARE * target))
    if settings.simplified.modes == "all":
        master, key = replace(master, coarse_model=master.model), f"{key} as its own coarse_model"
    needs = key, len(run.examples.all), settings.simplified, settings.dissimilarity == "input"
    simulations, simulated = run.stage(
        "simplified simulations", needs, partial(labelling.simulate, run, master, components)
    )
    if settings.dictionary == "paper":
        return _Groundwork(components, master, simulations, None, None, None, simulated)
    known, _ = run.stage(
        "trajectories", key, partial(master_trajectories, run, master, simulations)
    )
    if not settings.offset:
        return _Groundwork(
            components, master, simulations, known, None, known.coordinates, simulated
        )
    fit = partial(train_offset, run, simulations, known)
    (offset, missed), _ = run.stage("offset", (key, len(run.examples.all)), fit)
    return _Groundwork(components, master, simulations, known, offset, missed, simulated)


def _candidates(
    run: Run, ground: _Groundwork, counts: tuple[int, ...], target: float
) -> dict[int, _Candidate]:
    """A dictionary for each number of clusters, until more of them stop paying."""
    found: dict[int, _Candidate] = {}
    for count in counts:
        try:
            found[count] = _candidate(run, ground, count, target)
        except InputError:  # the inputs do not make that many clusters
            if not found:
                raise
        if _cheapest(list(found.values())) is not found.get(count):
            break
    return found


def _cheapest(candidates: list[_Candidate]) -> _Candidate:
    """Each further step in the number of clusters must save a tenth: it thins the batches."""
    costs = [
        candidate.dictionary.operations * 1.1**rank for rank, candidate in enumerate(candidates)
    ]
    return candidates[int(np.argmin(costs))]


def _candidate(run: Run, ground: _Groundwork, count: int, target: float) -> _Candidate:
    settings, simulations = run.settings, ground.simulations
    needs: object = ground.key, count, settings.dissimilarity, settings.clustering
    clustering, key = run.stage(
        "clustering", needs, partial(labelling.find_clusters, run, simulations, count)
    )
    fit = partial(labelling.train_classifier, run, simulations, clustering)
    classifier, key = run.stage("classifier", (key, settings.classifier), fit)
    selector = Selector(
        ground.components, classifier, settings.classifier != "distances", ground.offset
    )

    def build() -> Dictionary:
        if ground.known is None or ground.missed is None:
            return paper_dictionary(run, ground.master, selector, clustering)
        labels = clustering.labels[ground.known.rows]
        return train_dictionary(
            run, ground.master, selector, ground.known, ground.missed, labels, count, target
        )

    needs = key, settings.offset, settings.dictionary == "paper" and settings.solves_per_cluster
    dictionary, key = run.stage("dictionary", needs, build)
    return _Candidate(clustering, selector, dictionary, key)


def _assemble(run: Run, ground: _Groundwork, chosen: _Candidate) -> tuple[RomNet, str]:
    master, clustering = ground.master, chosen.clustering
    space = extended(master.space, chosen.dictionary.extra_modes)
    models = chosen.dictionary.models or (master.model,) * len(clustering.medoids)
    training_range, _ = run.stage(
        "probes", run.key, partial(find_training_range, run, ground.components)
    )
    solvers = Solvers(probing(run.physics, training_range), space)
    fit = partial(calibrate, run, solvers, chosen.selector, models, master.model)
    calibrations, key = run.stage("calibration", chosen.key, fit)
    net = RomNet(
        run.settings.tolerance,
        space,
        chosen.selector,
        ground.simulations.simplified_model,
        replace(clustering, distances=clustering.distances[: len(run.examples.pool)]),
        models,
        master.model,
        *calibrations,
        training_range,
    )
    return net, key

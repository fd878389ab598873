"""The stages of training in their order, each stored under a key made of what it depends on."""

from dataclasses import dataclass, replace
from functools import partial

from romnet.errors import InputError
from romnet.method.clustering import Clustering, diagnose
from romnet.method.features import PrincipalComponents
from romnet.method.net import Offset, RomNet, Selector
from romnet.method.networks import score
from romnet.method.predictor import probing
from romnet.method.reduction.solvers import Solvers
from romnet.method.training import dictionary, labelling, validation
from romnet.method.training.calibration import calibrate, find_training_range
from romnet.method.training.master import Master, train_master
from romnet.method.training.offset import KnownTrajectories, master_trajectories, train_offset
from romnet.method.training.record import Record
from romnet.method.training.run import Run

# Shares of the tolerance. Local models inherit the master's error, and a mean over a few dozen
# sizing inputs is itself uncertain by some 5 %.
_MASTER_SHARE, _LOCAL_SHARE = 0.74, 0.88
# Imitations of a few real inputs lack their extremes: the tutorial's blade errs a third more on new
# runs than on the sizing inputs.
_NARROW_SHARE = 0.7
# After a miss the target falls by as much, and a little more so as not to miss narrowly again. But
# not below `_STRICTEST` of itself: one outlier would otherwise ask for a huge model.
_ATTEMPTS, _STRICTER, _STRICTEST = 3, 0.9, 0.4
_AUTO_CLUSTERS = (1, 3, 6, 12)
_CLUSTERS_GAIN = 1.1  # in operations, that each step of those must bring: it thins the batches
_FEATURES, _FEATURE_INPUTS = 256, 1000  # more slow every prediction, and need more inputs to find


@dataclass(frozen=True, eq=False)
class _Groundwork:
    """The stages that do not depend on the clusters, and the key of the simulations."""

    components: PrincipalComponents
    master: Master
    simulations: labelling.Simulations
    known: KnownTrajectories | None  # None for the paper's dictionary
    offset: Offset | None
    key: str


@dataclass(frozen=True, eq=False)
class _Candidate:
    clustering: Clustering
    selector: Selector
    dictionary: dictionary.Dictionary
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
        chosen, operations = _cheapest(run, ground, _LOCAL_SHARE * target)
        net, key = _assemble(run, ground, chosen)
        full_seconds, _ = run.stage("validation", run.key, partial(validation.time_full_solve, run))
        validate = partial(validation.validate, run, net, attempt, full_seconds)
        checked, _ = run.stage("validation", key, validate)
        hopeless = settings.dictionary == "paper" or ground.master.error > target
        if checked.mean_error <= settings.tolerance or hopeless:
            break
        reached = min(target, ground.master.error / _MASTER_SHARE)
        target = _STRICTER * reached * max(settings.tolerance / checked.mean_error, _STRICTEST)

    simulations, pool = ground.simulations, len(examples.pool)
    seen = labelling.seen_by_classifier(run, simulations, examples.test)
    snapshots, features = simulations.snapshots[:pool], simulations.features[:pool]
    examine = partial(diagnose, net.clustering, snapshots, features, seed=settings.seed)
    return net, Record(
        validation=checked,
        scores=score(net.selector.classifier, seen, net.clustering.labels[examples.test]),
        diagnostics=run.stage("diagnostics", key, examine)[0],
        test=examples.test,
        pool=pool,
        generated=len(examples.all) - pool,
        snapshots=len(ground.master.snapshots),
        full_solves=len(run.solved),
        master_error=ground.master.error,
        operations=operations,
        seconds=run.seconds,
    )


def _components(run: Run) -> PrincipalComponents:
    inputs = run.examples.pool[run.examples.training[:_FEATURE_INPUTS]]
    components = PrincipalComponents.fit(
        inputs, _FEATURES, getattr(run.physics, "input_blocks", ())
    )
    if not len(components.axes):
        raise InputError(
            "The training inputs are all identical, so there is nothing to learn: one full solve "
            "answers for all. Give inputs that differ."
        )
    return components


def _groundwork(run: Run, target: float) -> _Groundwork:
    settings, known, offset = run.settings, None, None
    components, _ = run.stage("features", run.key, partial(_components, run))
    needs: object = run.key, target, settings.seed, settings.max_full_solves
    master, key = run.stage("master", needs, partial(train_master, run, _MASTER_SHARE * target))
    if settings.simplified.modes == "all":
        master, key = replace(master, coarse_model=master.model), f"{key} with all its modes"
    needs = key, len(run.examples.all), settings.simplified, settings.dissimilarity == "input"
    simulate = partial(labelling.simulate, run, master, components)
    simulations, simulated = run.stage("simplified simulations", needs, simulate)
    if settings.dictionary != "paper":
        solve = partial(master_trajectories, run, master, simulations)
        known, _ = run.stage("trajectories", key, solve)
        if settings.offset:
            fit = partial(train_offset, run, simulations, known)
            (offset, residuals), _ = run.stage("offset", (key, len(run.examples.all)), fit)
            known = replace(known, residuals=residuals)
    return _Groundwork(components, master, simulations, known, offset, simulated)


def _cheapest(run: Run, ground: _Groundwork, target: float) -> tuple[_Candidate, dict[int, float]]:
    """Try more clusters until they stop paying. Also gives the operations of each number tried."""
    first, *more = _AUTO_CLUSTERS if run.settings.clusters == "auto" else (run.settings.clusters,)
    best = _candidate(run, ground, first, target)
    operations = {first: best.dictionary.operations}
    for count in more:
        try:
            found = _candidate(run, ground, count, target)
        except InputError:  # the inputs do not make that many clusters
            break
        operations[count] = found.dictionary.operations
        if _CLUSTERS_GAIN * operations[count] >= best.dictionary.operations:
            break
        best = found
    return best, operations


def _candidate(run: Run, ground: _Groundwork, count: int, target: float) -> _Candidate:
    settings, simulations = run.settings, ground.simulations
    needs: object = ground.key, count, settings.dissimilarity, settings.clustering
    find = partial(labelling.find_clusters, run, simulations, count)
    clustering, key = run.stage("clustering", needs, find)
    fit = partial(labelling.train_classifier, run, simulations, clustering)
    classifier, key = run.stage("classifier", (key, settings.classifier), fit)
    sees_images = settings.classifier != "distances"
    selector = Selector(ground.components, classifier, sees_images, ground.offset)
    given = run, ground.master, selector, clustering
    if ground.known:
        build = partial(dictionary.train_dictionary, *given, ground.known, target)
    else:
        build = partial(dictionary.paper_dictionary, *given)
    needs = key, settings.offset, settings.dictionary == "paper" and settings.solves_per_cluster
    return _Candidate(clustering, selector, *run.stage("dictionary", needs, build))


def _assemble(run: Run, ground: _Groundwork, chosen: _Candidate) -> tuple[RomNet, str]:
    master, clustering = ground.master, chosen.clustering
    space = dictionary.extended(master.space, chosen.dictionary.extra_modes)
    models = chosen.dictionary.models or (master.model,) * len(clustering.medoids)
    find = partial(find_training_range, run, ground.components)
    training_range, _ = run.stage("probes", run.key, find)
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

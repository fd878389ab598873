"""The paper's classification study, for the figures of docs/paper.md.

    python benchmarks/paper.py STUDY WORK [--modes all] [--generated N] [--only NAME ...]

WORK is the folder of a training run of the study, which is made if it is not there. Its master
model labels the fields, with its leading modes or with all.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import romnet
from romnet.api.progress_bars import shown
from romnet.compute.workers import Threads
from romnet.method import networks
from romnet.method.clustering import dissimilarities
from romnet.method.examples import Examples
from romnet.method.predictor import choose
from romnet.method.training import Run, labelling
from romnet.method.training.master import Master
from romnet.preparation.training_examples import drawn_examples
from romnet.storage.work_folder import WorkFolder, fingerprint


def timed(name, call, count=1):
    start = time.perf_counter()
    result = call()
    print(f"{name}: {(time.perf_counter() - start) / count:.3g} s", flush=True)
    return result


def classify(name, run, simulations, clustering):
    fit = partial(labelling.train_classifier, run, simulations, clustering)
    test = run.examples.test
    seen = labelling.seen_by_classifier(run, simulations, test)
    scores = networks.score(timed(f"{name}, training", fit), seen, clustering.labels[test])
    print(
        f"{name}: accuracy {scores.accuracy:.1%}, balanced {scores.balanced_accuracy:.1%}, members "
        f"{scores.member_accuracy.min():.1%} to {scores.member_accuracy.max():.1%}",
        flush=True,
    )


def agreement(run, clustering, count=200):
    """Of test fields' labels with those that full solves of them and of the medoids give."""
    rows, kept = run.examples.test[:count], run.settings.simplified.kept_of(run.physics.steps)
    solves = run.solutions(run.examples.pool[np.r_[rows, clustering.medoids]])
    planes = np.array([solve.trajectory[list(kept)] for solve in solves], float)
    exact = dissimilarities(planes[:count], planes[count:]).argmin(axis=1)
    print(f"labels that agree with full solves': {np.mean(exact == clustering.labels[rows]):.1%}")


def costs(model):
    physics, fresh = model.physics, replace(model.study)  # a study without its modes
    starts = range(0, 10_000, 500)
    timed(
        "10,000 fields", lambda: [fresh.random_inputs.draw(k, 500, 0, "train").size for k in starts]
    )
    fields = model.study.sample(1000)
    physics.images(fields[:1]), physics.simplified(fields[0])
    timed("one field on the grid", lambda: [physics.images(f[None]) for f in fields], len(fields))
    choice = partial(choose, physics, model.net.selector)
    timed("choosing a model in a batch", lambda: choice(fields), len(fields))
    timed("choosing a model for one field", lambda: [choice(f[None]) for f in fields[:100]], 100)
    simplify = partial(Threads().map, type(physics).simplified, physics, fields[:2], 2)
    timed("the paper's simplified solve", lambda: list(simplify()), 2)


def main(path, work, modes, generated, only):
    model = romnet.load(path) if path.endswith(".romnet") else romnet.train(path, work=work)
    if "costs" in only:
        costs(model)
    if only == ["costs"]:
        return
    net, settings = model.net, model.study.training
    settings = settings.model_copy(update={"generated_fields": generated})
    examples, key = drawn_examples(replace(model.study, training=settings), model.physics)
    store = WorkFolder(work / fingerprint(model.study.problem))
    run = Run(model.physics, examples, settings, store, progress=shown(True))
    coarse = net.master if modes == "all" else net.simplified_model.coarse_model
    master = Master(net.space, net.master, coarse, model.record.master_error, np.empty(0, int))
    simulate = partial(labelling.simulate, run, master, net.selector.features)
    needs = key, len(examples.all), coarse.size, model.record.master_error
    simulations, _ = run.stage("paper's labels", needs, simulate)
    clustering = labelling.find_clusters(run, simulations, 6)
    count = len(examples.pool)
    shares = np.bincount(clustering.labels[:count]) / count
    print(f"the smallest cluster holds {shares.min():.1%} of the fields")
    plain = replace(run, examples=Examples(examples.pool))
    if "matrix" in only:
        timed(f"{count} x {count} matrix", lambda: dissimilarities(simulations.snapshots[:count]))
    if "agreement" in only:
        agreement(run, clustering)
    if "plain" in only:
        classify(f"{len(examples.training)} fields", plain, simulations, clustering)
    if "generated" in only:
        classify(f"{len(examples.learning)} fields", run, simulations, clustering)
    if "ensemble" in only:
        papers = replace(plain, settings=settings.model_copy(update={"classifier": "paper"}))
        classify("the paper's ensemble", papers, simulations, clustering)


if __name__ == "__main__":
    parts = ["costs", "matrix", "agreement", "plain", "generated", "ensemble"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="or a model that was trained on it")
    parser.add_argument("work", type=Path)
    parser.add_argument("--modes", choices=("leading", "all"), default="leading")
    parser.add_argument("--generated", type=int)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    main(options.study, options.work, options.modes, options.generated, options.only)

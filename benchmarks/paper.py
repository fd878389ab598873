"""The paper's classification study, for the figures of docs/paper.md.

    python benchmarks/paper.py STUDY WORK [--only NAME ...]

WORK is the folder of a training run of the study, which is made if it is not there. The classifiers
are trained on that run's labels.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import romnet
from romnet.api.examples import drawn_examples
from romnet.method import networks, subspaces
from romnet.method.clustering import dissimilarities
from romnet.method.inputs import batches
from romnet.method.training.labelling import epochs_for


def timed(name, call, count=1):
    start = time.perf_counter()
    result = call()
    print(f"{name}: {(time.perf_counter() - start) / count:.3g} s", flush=True)
    return result


def show(name, scores):
    print(
        f"{name}: accuracy {scores.accuracy:.1%}, balanced {scores.balanced_accuracy:.1%}, members "
        f"{scores.member_accuracy.min():.1%} to {scores.member_accuracy.max():.1%}",
        flush=True,
    )


def costs(model, examples):
    study, labeller, count = model.study, model.net.labeller, len(examples.pool)
    fresh = replace(study)  # without its modes
    timed(
        f"{count} fields, modes included",
        lambda: [fresh.sampler.draw(k, 500, 0, "train").size for k in range(0, count, 500)],
    )
    field = study.sample(1)
    model.physics.images(field)
    timed("one field on the grid", lambda: [model.physics.images(field) for _ in range(100)], 100)
    scout = model.predictor.solvers[labeller.scout]
    planes = np.concatenate(
        [
            subspaces.snapshots(
                model.physics, labeller, part, None, subspaces.trajectories(scout, part)
            )
            for part in batches(examples.pool, 256)
        ]
    )
    timed(f"the {count} x {count} dissimilarities", lambda: dissimilarities(planes))


def classify(model, examples, view, fit):
    clustering = model.net.clustering
    x = np.concatenate([view(part) for part in batches(examples.pool, 256)])
    parts = examples.training, examples.validation
    classifier = timed(
        "training", lambda: fit(*(a[rows] for rows in parts for a in (x, clustering.distances)))
    )
    return networks.score(classifier, x[examples.test], clustering.labels[examples.test])


def main(path, work, only):
    model = romnet.train(path, work=work, progress=True)
    examples, _ = drawn_examples(model.study, model.physics)
    shares = np.bincount(model.net.clustering.labels) / len(examples.pool)
    print(f"the smallest cluster holds {shares.min():.1%} of the fields")
    show(f"with {model.record.generated} generated fields", model.record.scores)
    if "plain" in only:
        epochs = epochs_for(len(examples.training))
        fit = lambda *data: networks.fit_distance_ensemble(*data, epochs=epochs)  # noqa: E731
        show(
            f"with {len(examples.training)} fields",
            classify(model, examples, model.net.selector.features, fit),
        )
    if "costs" in only:
        costs(model, examples)
    if "ensemble" in only:
        show(
            "the paper's ensemble",
            classify(model, examples, model.physics.images, networks.fit_paper_ensemble),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("work", type=Path)
    parts = "plain", "costs", "ensemble"
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    main(options.study, options.work, options.only)

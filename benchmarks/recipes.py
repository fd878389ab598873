"""The paper's dictionary, global and local models, and plain regression, at equal full solves.

    python benchmarks/recipes.py STUDY WORK [--fields 48] [--only NAME ...]

WORK is the folder of a training run of the study, whose stages and full solves the recipes share.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import romnet
from romnet.method.training import Run
from romnet.preparation.training_examples import drawn_examples
from romnet.storage.work_folder import WorkFolder, fingerprint


def trained(study, work, **settings):
    try:
        return romnet.train(
            replace(study, training=study.training.model_copy(update=settings)), work=work
        )
    except romnet.ToleranceError as missed:
        return missed.model


def regression(model, work):
    """Kernel ridge regression from a field's components to its plastic strain."""
    study, features = model.study, model.net.selector.features
    examples, _ = drawn_examples(study, model.physics)
    store = WorkFolder(work / fingerprint(study.problem))
    fields = examples.pool[examples.training[: model.record.snapshots]]
    strain = Run(model.physics, examples, study.training, store).truth(fields)["plastic_strain"]
    x, mean = features(fields).astype(float), strain.mean(axis=0)
    grid = {"gamma": np.logspace(-2, 0, 5) / x.var(axis=0).sum(), "alpha": np.logspace(-4, -1, 4)}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error", cv=4)
    search.fit(x, strain - mean)
    return lambda fields: {
        "plastic_strain": search.predict(features(fields)) + mean,
        "von_mises": 0,
    }


def main(path, work, count, only):
    study = romnet.Study.load(path)
    default = trained(study, work)
    clusters = len(default.net.dictionary)
    recipes = {
        "paper": {
            "dictionary": "paper",
            "solves_per_cluster": default.record.snapshots // clusters,
        },
        "global": {"clusters": 1, "offset": False},
        "dictionary": {"offset": False},
        "global+offset": {"clusters": 1},
        "dictionary+offset": {},
        "regression": None,
    }
    fields = study.sample(512, seed=12)
    truth = vars(romnet.solve(study, fields[:count]))
    print(
        f"{default.record.snapshots} full solves\nrecipe | modes | error | of the peak | ms a field"
    )
    for name in only or recipes:
        if recipes[name] is None:
            predict, modes = regression(default, work), ""
        else:
            model = trained(study, work, **recipes[name])
            model.predictor.prepare()
            predict = lambda fields, model=model: vars(model.predict(fields, fallback=False))  # noqa: E731
            modes = max(local.size for local in model.net.dictionary)
        errors = default.physics.errors(predict(fields[:count]), truth)
        start = time.perf_counter()
        predict(fields)
        cost = 1000 * (time.perf_counter() - start) / len(fields)
        means = [f"{errors[kind].mean():.2%}" for kind in ("error", "peak_error")]
        print(name, modes, *means, f"{cost:.1f}", sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("work", type=Path)
    parser.add_argument("--fields", type=int, default=48)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    main(options.study, options.work, options.fields, options.only)

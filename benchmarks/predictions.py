"""Speed and accuracy of a trained model, on fields that no training stage has seen.

    python benchmarks/predictions.py MODEL [--batch 1000] [--solves 50] [--unusual 4]

`--unusual N` adds N fields of each of four kinds that training never showed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import romnet
from romnet.solid.prediction import predictions


def timed(call):
    start = time.perf_counter()
    result = call()
    return result, time.perf_counter() - start


def speed(path, model, count):
    fields = model.study.sample(count, seed=11)
    model.predict(fields[:32])
    model.predictor.prepare()
    chunks, seconds = timed(lambda: [level for _, level in predictions(model.predictor, fields)])
    levels = np.bincount(np.concatenate(chunks), minlength=3)
    print(f"batch of {count}: {1000 * seconds / count:.2f} ms a field")
    print(f"  answered by the local models, the master, the full solver: {levels}")
    singles = [timed(lambda field=field: model.predict(field))[1] for field in fields[:9]]
    print(f"one field from Python: {np.median(singles):.3f} s (median of 9)")
    with tempfile.TemporaryDirectory() as folder:
        np.save(field := Path(folder, "field.npy"), fields[0])
        command = [sys.executable, "-m", "romnet", "predict", path, field, "-o", f"{folder}/a.npz"]
        _, seconds = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"romnet predict of one field, whole process: {seconds:.2f} s")


def unusual_fields(model, count):
    study, rng = model.study, np.random.default_rng(0)
    ordinary, mean = (
        study.sample(4 * count, seed=13).reshape(4, count, -1),
        study.problem.heating.mean,
    )
    xyz, deviation = study.problem.mesh.xyz, np.mean(study.random.std)
    distances = np.linalg.norm(xyz - xyz[rng.choice(len(xyz), count), None], axis=2)
    spots = np.exp(-((distances / (0.08 * np.ptp(xyz, axis=0).max())) ** 2))
    short = replace(study.random, correlation_length=study.random.correlation_length / 5)
    kinds = {
        "hot spot": ordinary[0] + 4 * deviation * spots,
        "twice the deviation": mean + 2 * (ordinary[1] - mean),
        "shifted mean": ordinary[2] + 2 * deviation * (-1) ** np.arange(count)[:, None],
        "short correlation": replace(study, random=short).sample(count, seed=13),
    }
    material = study.problem.materials[0]
    return {name: fields.clip(material.coldest, material.hottest) for name, fields in kinds.items()}


def accuracy(model, count, unusual):
    kinds = {"ordinary": model.study.sample(count, seed=12)}
    kinds |= unusual_fields(model, unusual) if unusual else {}
    errors, estimates = [], []
    for name, fields in kinds.items():
        truth = vars(romnet.solve(model.study, fields))
        local, default = (model.predict(fields, fallback=on) for on in (False, True))
        found, kept = (model.physics.errors(vars(ours), truth) for ours in (local, default))
        errors += list(found["error"])
        estimates += list(local.estimated_error)
        print(
            f"{name} ({len(fields)}): without fallback, mean error {found['error'].mean():.2%}, "
            f"worst {found['error'].max():.2%}, of the peak {found['peak_error'].mean():.2%}; "
            f"by default, worst {kept['error'].max():.2%}, {default.fell_back.sum()} fell back"
        )
    close = np.mean(abs(np.log2(np.divide(estimates, errors))) <= 1)
    rank = spearmanr(errors, estimates).statistic
    print(f"estimates within a factor of two: {close:.0%}; Spearman {rank:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    for option, default in ("batch", 1000), ("solves", 50), ("unusual", 4):
        parser.add_argument(f"--{option}", type=int, default=default)
    options = parser.parse_args()
    trained = romnet.load(options.model)
    if options.batch:
        speed(options.model, trained, options.batch)
    if options.solves:
        accuracy(trained, options.solves, options.unusual)

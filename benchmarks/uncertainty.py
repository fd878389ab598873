"""Monte Carlo with a trained model: its time, its memory, and its accuracy against full solves.

python benchmarks/uncertainty.py MODEL time -n 10000
python benchmarks/uncertainty.py MODEL memory -n 10000        (and ten times as many)
python benchmarks/uncertainty.py MODEL accuracy -n 1000 --cache peaks.npz
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import romnet
from romnet.formats.atomic import replacing
from romnet.storage.work_folder import fingerprint


def monte_carlo(options, folder):
    return romnet.uq(
        options.model, n=options.n, seed=options.seed, paired=options.paired, output=folder
    )


def timed(options):
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        summary = monte_carlo(options, folder)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{options.n} draws and {summary['paired']} paired full solves: "
        f"{time.perf_counter() - start:.1f} s, peak memory "
        f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB, {summary['answered_by']}"
    )


def memory(options):
    paired = [] if options.paired is None else ["--paired", str(options.paired)]
    for count in (options.n, 10 * options.n):
        command = [sys.executable, __file__, options.model, "time", "-n", str(count), *paired]
        subprocess.run(command, check=True)


def full_peaks(model, options):
    """The cache grows as solves end, and serves any model of the same study."""
    strains = [material.failure_strain for material in model.study.problem.materials]
    key = fingerprint([model.study.problem, model.sampler, strains, options.seed])
    kept = dict(np.load(options.cache)) if options.cache.exists() else {}
    peaks, fields = kept.get(key, np.empty(0)), model.draw(options.n, options.seed, "uq")
    while len(peaks) < options.n:
        rows = np.arange(len(peaks), min(len(peaks) + 50, options.n))
        kept[key] = peaks = np.r_[peaks, romnet.solve(model.study, fields[rows]).damage.max(axis=1)]
        with replacing(options.cache) as scratch:
            np.savez(scratch, **kept)
    return peaks[: options.n]


def accuracy(options):
    truth = full_peaks(romnet.load(options.model), options)
    with tempfile.TemporaryDirectory() as folder:
        summary = monte_carlo(options, folder)
        table = np.genfromtxt(Path(folder, "samples.csv"), delimiter=",", names=True)
    peak, raw = summary["max_damage"], table["max_damage_predicted"]
    print(f"{options.n} fields, {summary['paired']} paired, {summary['answered_by']}")
    for name, exact, found, plain in [
        ("mean", truth.mean(), peak["mean"], raw.mean()),
        ("deviation", truth.std(ddof=1), peak["std"], raw.std(ddof=1)),
        ("99 %", np.quantile(truth, 0.99), peak["quantiles"]["0.99"], np.quantile(raw, 0.99)),
    ]:
        print(
            f"{name}: full solves {exact:.5f}, uq {found / exact - 1:+.3%}, "
            f"uncorrected {plain / exact - 1:+.3%}"
        )


if __name__ == "__main__":
    measures = {"time": timed, "memory": memory, "accuracy": accuracy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("measure", choices=measures)
    parser.add_argument("-n", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--paired", type=int)
    parser.add_argument("--cache", type=Path, default=Path("peaks.npz"), help="of the full solves")
    arguments = parser.parse_args()
    measures[arguments.measure](arguments)

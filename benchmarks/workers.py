"""Full solves on one and on two single-thread Dask workers: python benchmarks/workers.py STUDY"""

import argparse
import time

import numpy as np
from distributed import Client, LocalCluster

import romnet
from romnet.compute.processes import as_workers


def timed(study, fields, count):
    cluster = LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client, as_workers(client) as workers:
        romnet.solve(study, fields[: 2 * count], workers=workers)  # imports, and loads the kernels
        start = time.perf_counter()
        results = romnet.solve(study, fields, workers=workers)
        return time.perf_counter() - start, results.plastic_strain


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("-n", type=int, default=40)
    options = parser.parse_args()
    study = romnet.Study.load(options.study)
    fields = study.sample(options.n)
    (one, first), (two, second) = (timed(study, fields, count) for count in (1, 2))
    print(
        f"{options.n} full solves: {one:.1f} s on one worker, {two:.1f} s on two, "
        f"{one / two:.2f} times faster. Identical results: {np.array_equal(first, second)}."
    )

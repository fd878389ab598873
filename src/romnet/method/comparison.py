"""Predictions beside full solves of the same inputs, in bounded memory."""

import time
from collections import defaultdict

import numpy as np

from romnet.arrays import Floats
from romnet.compute.workers import Workers
from romnet.method.examples import Inputs
from romnet.method.predictor import LOCAL, Predictor, Selection
from romnet.method.progress import Progress
from romnet.method.protocol import Outputs, Physics, finite_errors
from romnet.method.reduction.solvers import rows_of


def _solved(physics: Physics, value: Floats) -> Outputs:
    return rows_of(physics.solve(value).outputs, None)


def compare(
    predictor: Predictor,
    inputs: Inputs,
    selector: Selection,
    fallback: bool,
    pool: Workers,
    progress: Progress,
) -> tuple[Outputs, float, float]:
    """Each input's errors, "estimate" and "fell_back"; the seconds to predict, and to solve."""
    physics, columns = predictor.physics, defaultdict(list)
    predicting, solving, first = 0.0, 0.0, 0
    predictor.prepare()
    with progress("Full solves", len(inputs)) as advance:
        start = time.perf_counter()
        for answers in predictor.predict(inputs, selector, fallback):
            predicting += (middle := time.perf_counter()) - start
            rows = np.arange(first, first := first + len(answers.level))
            for row, truth in enumerate(pool.map(_solved, physics, inputs[rows], len(rows))):
                ours = rows_of(answers.outputs, [row])
                for name, value in finite_errors(physics, ours, truth).items():
                    columns[name].append(value)
                advance()
            columns["estimate"].append(answers.estimated_error)
            columns["fell_back"].append(answers.level != LOCAL)
            solving += (start := time.perf_counter()) - middle
    return {name: np.concatenate(parts) for name, parts in columns.items()}, predicting, solving

"""Predictions as `Results`."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from romnet.arrays import Ints
from romnet.method.examples import Inputs
from romnet.method.predictor import FULL, LOCAL, Predictor, Selection, warned
from romnet.quantities.results import Results
from romnet.solid.finishing import DamageLaw
from romnet.solid.thermoplasticity import Thermoplasticity


def predictions(
    predictor: Predictor,
    cases: Inputs,
    selector: Selection = "network",
    fallback: bool = True,
    law: DamageLaw | None = None,
) -> Iterator[tuple[Results, Ints]]:
    """Results for one stretch of checked cases after another, with each one's level."""
    physics, start = cast(Thermoplasticity, predictor.physics), 0
    for answers in warned(predictor.predict(cases, selector, fallback)):
        rows = np.arange(start, start := start + len(answers.level))
        outputs: dict[str, Any] = answers.outputs | {
            "cluster": answers.cluster,
            "membership": answers.membership,
            "estimated_error": answers.estimated_error,
            "fell_back": answers.level != LOCAL,
            "solved_in_full": answers.level == FULL,
        }
        yield physics.results(outputs, law, cases[rows] if law else None), answers.level

"""Predictions as `Results`."""

import warnings
from collections.abc import Iterator
from typing import Any, Literal, cast

import numpy as np

from romnet.arrays import Ints
from romnet.method.examples import Inputs
from romnet.method.predictor import FULL, LOCAL, Predictor
from romnet.quantities.results import Results
from romnet.solid.finishing import DamageLaw
from romnet.solid.thermoplasticity import Thermoplasticity


def predictions(
    predictor: Predictor,
    cases: Inputs,
    selector: Literal["network", "true"] = "network",
    fallback: bool = True,
    law: DamageLaw | None = None,
) -> Iterator[tuple[Results, Ints]]:
    """Results for one stretch of checked cases after another, with each one's level."""
    physics, start = cast(Thermoplasticity, predictor.physics), 0
    for answers in predictor.predict(cases, selector, fallback):
        rows = np.arange(start, start := start + len(answers.level))
        if len(failed := rows[np.isinf(answers.estimated_error)]):
            warnings.warn(
                f"The reduced solve of field {failed[0]} did not converge ({len(failed)} in "
                "its batch). Such answers have an infinite estimated error; allow fallback.",
                stacklevel=2,
            )
        outputs: dict[str, Any] = answers.outputs | {
            "cluster": answers.cluster,
            "membership": answers.membership,
            "estimated_error": answers.estimated_error,
            "fell_back": answers.level != LOCAL,
            "solved_in_full": answers.level == FULL,
        }
        if law:
            outputs = physics.with_law(law, cases[rows], outputs)
        yield physics.results(outputs), answers.level

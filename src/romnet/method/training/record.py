"""What a training run measured: the content of the report."""

from dataclasses import dataclass

from romnet.arrays import Floats, Ints
from romnet.method.clustering import Diagnostics
from romnet.method.networks import Scores
from romnet.method.protocol import Outputs


@dataclass(frozen=True, eq=False)
class Validation:
    """Predictions without fallback, against full solves of inputs that no other stage used."""

    errors: dict[str, Floats]  # `Physics.errors`, one an input
    estimated_error: Floats
    cluster: Ints
    full_seconds: float  # for one input, with all cores busy
    prediction_seconds: float  # the same, in a batch
    # The inputs with the smallest, the median and the largest error.
    samples: Ints
    sample_inputs: Floats
    sample_truth: Outputs
    sample_predictions: Outputs

    @property
    def mean_error(self) -> float:
        return float(self.errors["error"].mean())


@dataclass(frozen=True, eq=False)
class Record:
    validation: Validation
    scores: Scores  # of the classifier, on the test inputs
    diagnostics: Diagnostics  # of the clusters, on the pool
    test: Ints  # the test inputs' rows in the pool, in the order of `scores.predicted`
    pool: int  # inputs
    generated: int
    snapshots: int  # full solves that span the master's space
    full_solves: int  # in all
    master_error: float  # on the sizing inputs
    operations: dict[int, float]  # of a local solve, for each number of clusters that was tried
    seconds: dict[str, float]  # by stage

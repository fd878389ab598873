"""Where the method meets a physics.

A physics solves, at each of its steps, equations of the form

    sum over points of weight * B^T stress(B u, input, history) = load.

`B u` is called the strain whatever it is: a temperature gradient, or a displacement gradient whose
stress is the first Piola-Kirchhoff. The tangent must be positive over the mesh as a whole, and
nearly symmetric. The load and the supports are the same for all inputs, unless the physics has a
`loading`. Inputs are arrays of one shape, and a batch of them is (inputs, ...). What depends on a
batch is single precision, with the batch as its last axis.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from romnet.arrays import Floats, Ints
from romnet.compute.allocation import WIDTH

LANES = WIDTH  # the largest batch that `recover` and `residuals` are given
POINTS_AT_ONCE = 20_000  # the most whose strains a pass over the mesh holds in memory

Outputs = dict[str, Floats]
# The unknowns of a batch of inputs at a range of steps: (unknowns, steps, inputs).
Trajectories = Callable[[slice], Floats]


@dataclass(frozen=True, eq=False)
class Solution:
    """A full solve of one input."""

    trajectory: Floats  # (steps, unknowns)
    outputs: Outputs


@dataclass(frozen=True, eq=False)
class Loading:
    """Forces and imposed values that depend on the input, and supports that change with the step.

    The load gains factors . forces, and C (u - factors . motions) = 0 with the step's matrix C.
    """

    factors: Callable[[Floats], Floats]  # of a batch of inputs: (steps, terms, inputs)
    forces: Floats  # (terms, unknowns)
    motions: Floats  # (terms, unknowns)
    supports: Sequence[sparse.csr_array] = ()  # none, or C for each step: (held, unknowns)


class Points(Protocol):
    """The material at some integration points. Steps count from 0."""

    def start(self, inputs: Floats) -> Floats:
        """The state at rest, (..., inputs): all that stresses depend on, the inputs' part too."""

    def stress(self, step: int, strain: Floats, state: Floats) -> Floats:
        """At the end of a step that starts from `state`. Both are (points, components, inputs)."""

    def advance(self, step: int, strain: Floats, state: Floats) -> Floats:
        """The state at the end of that step."""


class Physics(Protocol):
    """It may also have `loading`, `large_rotations`, `input_blocks` and `images`."""

    @property
    def steps(self) -> int: ...

    @property
    def weights(self) -> Floats:
        """The volume of each integration point, or its area if it lies on a surface."""

    def check(self, value: Floats, name: str) -> None:
        """Raise `InputError`, starting with `name`, for an input that cannot be solved."""

    def solve(self, value: Floats, guess: Floats | None = None) -> Solution:
        """The full solve. `guess` is an approximate trajectory, which may be ignored."""

    def simplified(self, value: Floats) -> Floats:
        """A cheap solve: a few vectors, (kept, any size), that span the input's subspace."""

    def strain_operator(self, points: Ints) -> sparse.csr_array:
        """B at some points, (points x components, unknowns), so that stress . strain is work."""

    def inner(self, vectors: Floats) -> Floats:
        """The matrix of the inner product, applied to each row of (vectors, unknowns)."""

    def material(self, points: Ints) -> Points: ...

    def recover(self, inputs: Floats, trajectories: Trajectories) -> tuple[Outputs, Floats]:
        """The outputs, each (inputs, ...), and a positive indicator of each one's error.

        The indicator should measure the residual on the whole mesh: within the basis and the
        cubature it is zero.
        """

    def residuals(self, inputs: Floats, trajectories: Trajectories) -> Floats:
        """The left side less the load, reactions included, (steps, unknowns, inputs)."""

    def errors(self, outputs: Outputs, truth: Outputs) -> dict[str, Floats]:
        """Relative errors, one an input. Training holds the mean of "error" to its tolerance."""


@runtime_checkable
class Checking(Protocol):
    """What a physics may add: a trained indicator, and a check that costs less than a solve."""

    def build_probes(self, inputs: Floats, solutions: Sequence[Solution]) -> Any:
        """Plain data for the indicator, from the full solves of ordinary inputs."""

    def with_probes(self, probes: Any) -> Physics:
        """One whose `recover` uses them.

        It then gives several indicators, (inputs, indicators), of which calibration finds the best
        blend. One that is infinite cannot tell the error of that input.
        """

    def corrected(self, value: Floats, guess: Floats) -> Outputs:
        """The outputs of a trajectory that is several times nearer the solution than `guess`."""


def loading_of(physics: Physics) -> Loading | None:
    """A physics may use the name for something else of its own."""
    return found if isinstance(found := getattr(physics, "loading", None), Loading) else None


def images(physics: Physics, inputs: Floats) -> Floats:
    """What image networks see: the inputs themselves, unless the physics has an `images` method."""
    return getattr(physics, "images", lambda inputs: inputs)(inputs)


def finite_errors(physics: Physics, outputs: Outputs, truth: Outputs) -> dict[str, Floats]:
    """Outputs that have overflowed count as wholly wrong."""
    with np.errstate(all="ignore"):
        errors = physics.errors(outputs, truth)
    return {name: np.where(np.isfinite(values), values, 1) for name, values in errors.items()}

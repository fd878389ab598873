"""Drawing a study's random fields."""

import warnings
from dataclasses import replace

from romnet.arrays import Floats
from romnet.errors import InputError, check_whole
from romnet.inputs.input_space import InputSpace
from romnet.inputs.random_fields import RandomFields, RandomModel
from romnet.method.examples import Drawn
from romnet.solid.problem import Problem

AUTOMATIC = 0  # the `modes` of a random model that leaves them to romnet
_MODES = (150, 300, 600, 1200)
_ENOUGH = 0.8  # with less of the variance in the modes, fields are smoother than was asked
# Monte Carlo keeps a few hundred bytes of each field in memory: some 20 GB at this count.
MOST_FIELDS = 50_000_000


def build_sampler(problem: Problem, model: RandomModel) -> RandomFields:
    for modes in _MODES if model.modes == AUTOMATIC else (model.modes,):
        sampler = RandomFields.build(problem, problem.heating, replace(model, modes=modes))
        if sampler.captured >= _ENOUGH:
            break
    return sampler


def random_inputs(problem: Problem, sampler: RandomFields) -> InputSpace:
    if sampler.captured < _ENOUGH:
        warnings.warn(
            f"The random model's {len(sampler.modes)} modes hold {sampler.captured:.0%} of the "
            "variance, so its fields are smoother than its correlation length asks. Raise "
            "temperature.random.modes.",
            stacklevel=2,
        )
    return problem.input_space(sampler)


def series(space: InputSpace, n: int, seed: int, stream: str, fewest: int = 0) -> Drawn:
    """`n` cases that are drawn when asked for."""
    check_whole("n", n, fewest, MOST_FIELDS)
    check_whole("seed", seed, 0)

    def draw(start: int, count: int) -> Floats:
        try:
            return space.draw(start, count, seed, stream)
        except MemoryError:
            raise InputError(
                f"{count:,} fields of {sum(space.sizes):,} values do not fit in memory. Draw "
                "fewer at a time."
            ) from None

    return Drawn(draw, n)

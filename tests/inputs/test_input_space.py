"""A second block of inputs goes through a solve, a prediction's recovery and the draws."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romnet
from romnet.inputs.input_space import InputSpace, Sources
from romnet.inputs.lookalikes import lookalikes
from romnet.solid.problem import Problem
from romnet.solid.thermoplasticity import Thermoplasticity


@dataclass
class Factors:
    nominal = np.ones(2, np.float32)

    def check(self, value, name):
        if (value < 0).any():
            raise romnet.InputError(f"{name}: a factor is negative")

    def clipped(self, values):
        return np.maximum(values, 0)

    def effective(self, values):
        return values

    dimension = 2

    def sample(self, normals, rows, out):
        out[...] = np.exp(0.1 * normals[rows])


@pytest.fixture
def study(tiny_study):
    return romnet.Study.load(tiny_study)


@pytest.fixture
def space(study):
    return InputSpace({"factors": Factors(), **study.random_inputs.blocks})


def test_blocks_that_are_not_given_are_nominal(study, space):
    fields = study.sample(3)

    parts = space.split(Sources(space, {"temperature": fields})[np.array([2, 0])])

    assert_array_equal(parts["temperature"], fields[[2, 0]])
    assert_array_equal(parts["factors"], np.ones((2, 2)))


def test_each_block_draws_independently_and_checks_its_own_values(space):
    many, cases = space.split(space.draw(0, 4000, 0, "sample")), space.draw(63, 2, 0, "sample")

    assert_array_equal(space.split(cases)["factors"], many["factors"][63:65])
    assert_allclose(np.log(many["factors"]).std(axis=0), 0.1, rtol=0.05)
    assert abs(np.corrcoef(many["factors"].T, many["temperature"].T)[:2, 2:]).max() < 0.07
    for place, cause in (0, "a factor is negative"), (2, "outside the table"):
        wrong = cases.copy()
        wrong[:, place] = -1
        with pytest.raises(romnet.InputError, match=f"case 1: .*{cause}"):
            space.check(wrong[0], "case 1")
        space.check(space.clipped(wrong)[0], "case 1")


def test_lookalikes_vary_a_small_block_as_much_as_the_real_cases_do(study, space):
    factors = np.random.default_rng(0).normal(1, 1e-3, (30, 2)).astype(np.float32)
    real = space.join({"temperature": study.sample(30), "factors": factors})

    made = space.split(lookalikes(space, real, 400, 0, False)[np.arange(400)])

    assert_allclose(made["factors"].std(axis=0), factors.std(axis=0), rtol=0.1)


def test_the_solvers_find_the_temperature_among_other_blocks(study, space, monkeypatch):
    fields = study.sample(1)
    alone = Thermoplasticity(study.problem).solve(fields[0])
    monkeypatch.setattr(Problem, "input_space", lambda *_: space)
    physics, cases = Thermoplasticity(replace(study.problem)), space.join({"temperature": fields})

    solution = physics.solve(cases[0])
    recovered, _ = physics.recover(cases, lambda steps: alone.trajectory[steps].T[..., None])

    assert_array_equal(solution.trajectory, alone.trajectory)
    assert_allclose(recovered["von_mises"][0], alone.outputs["von_mises"], rtol=1e-3)

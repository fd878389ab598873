"""The error estimate on inputs that training has not shown, and the probes behind it."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romnet
from romnet.method.predictor import Predictor
from romnet.solid.reduced import probes
from romnet.solid.thermoplasticity import Thermoplasticity

TRANSIENT = "times = [0.25, 0.5, 0.75, 1]\nmean = [300.0, 500.0, 550.0, 400.0]"


def errors(model, found, fields):
    return model.physics.errors(vars(found), vars(romnet.solve(model.study, fields)))["error"]


@pytest.fixture
def checks(monkeypatch):
    made, check = [], Predictor._check
    monkeypatch.setattr(Predictor, "_check", lambda *given: made.append(1) or check(*given))
    return made


def test_most_ordinary_fields_need_no_check_and_are_estimated_well(tiny_model, checks):
    fields = np.concatenate([tiny_model.study.sample(24, seed) for seed in range(5)])
    found = tiny_model.predict(fields, fallback=False)

    assert len(checks) < 0.2 * len(fields)
    assert (
        np.mean(abs(np.log2(found.estimated_error / errors(tiny_model, found, fields))) < 1) > 0.94
    )
    assert tiny_model.predict(fields).fell_back.mean() <= 0.1


def test_one_odd_frame_is_seen_whichever_it_is(tiny_study, checks):
    text = (
        tiny_study.read_text().replace("mean = 500.0", TRANSIENT).replace("steps = 4", "steps = 8")
    )
    tiny_study.with_name("transient.toml").write_text(text)
    model = romnet.train(tiny_study.with_name("transient.toml"))
    x, fields = model.study.problem.mesh.xyz[:, 0], model.study.sample(4, seed=3)
    for frame, field in enumerate(fields):
        field[frame] += 250 * np.exp(-((x - 9) ** 2) / 2)
    checks.clear()

    local = model.predict(fields, fallback=False)

    error, limit = errors(model, local, fields), 3 * model.net.tolerance
    assert len(checks) == 4
    assert error.max() > limit
    assert_allclose(local.estimated_error, error, rtol=0.3)
    assert errors(model, model.predict(fields), fields).max() < limit


def test_probes_measure_the_strain_that_a_newton_step_would_add(tiny_study, monkeypatch):
    """For one input and one step, against a direct solve with the tangent."""
    monkeypatch.setattr(probes, "_PROBES", 1000)
    study = romnet.Study.load(tiny_study)
    physics = Thermoplasticity(replace(study.problem, times=np.array([1.0])))
    field, volumes = study.sample(1)[0], physics.weights
    exact = physics.solve(field)
    built = physics.build_probes(field[None], [exact, exact])
    moved = exact.trajectory[0] + 1e-6 * physics.structure.constraints.expansion @ np.sin(
        np.arange(exact.trajectory.size) / 200
    )
    ((body, flowed),) = probes._replayed(physics.solver, field, exact.trajectory)
    body.commit()  # back to the start of the step
    residual = body.forces(moved) - body.forces(exact.trajectory[0].astype(float))
    strain = physics.strain_operator(np.arange(len(volumes))) @ (moved - exact.trajectory[0])
    strain = strain.reshape(-1, 6)
    strain[:, :3] -= strain[:, :3].mean(axis=1, keepdims=True)

    found = built.indicator([residual[:, None]], flowed[:, None], volumes)

    assert found == pytest.approx(np.sqrt(volumes * (flowed > 0) @ (strain**2).sum(axis=1)), 0.1)
    for unlike in 0.5 * flowed, flowed[::-1]:
        assert np.isinf(built.indicator([residual[:, None]], unlike[:, None], volumes))

"""A trained model, as users call it."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romnet
from romnet.quantities.results import von_mises


def errors(found, truth):
    weights = truth.point_weight
    return np.sqrt((found.damage - truth.damage) ** 2 @ weights / (truth.damage**2 @ weights))


@pytest.fixture(scope="module")
def fields(tiny_model):
    return tiny_model.study.sample(24, seed=5)


@pytest.fixture(scope="module")
def truth(tiny_model, fields):
    return romnet.solve(tiny_model.study, fields)


def test_unseen_fields_meet_the_tolerance_and_their_estimates(tiny_model, fields, truth):
    found = tiny_model.predict(fields, fallback=False)
    error = errors(found, truth)

    assert 1e-4 < error.mean() <= tiny_model.study.training.tolerance
    assert np.mean(abs(np.log2(found.estimated_error / error)) < 1) >= 0.9
    assert not found.fell_back.any()
    assert_array_equal(found.cluster, found.membership.argmax(axis=1))
    assert_allclose(found.membership.sum(axis=1), 1, rtol=1e-5)
    assert_allclose(
        found.displacement, truth.displacement, atol=0.02 * abs(truth.displacement).max()
    )


def test_validate_reports_the_same_errors(tiny_model, fields, truth):
    report = romnet.validate(tiny_model, fields)
    error = errors(tiny_model.predict(fields, fallback=False), truth)

    assert_allclose(
        [report["mean_error"], report["max_error"]], [error.mean(), error.max()], rtol=1e-3
    )


def test_unusual_fields_fall_back_and_stay_within_three_tolerances(tiny_model, fields):
    xyz = tiny_model.study.problem.mesh.xyz
    spots = [500 + 300 * np.exp(-((xyz - [x, 1, 0]) ** 2).sum(axis=1) / 2) for x in (1, 5, 9)]
    unusual = np.vstack([spots, 500 + 3 * (fields[:3] - 500), fields[:2] + 150, fields[:2] - 300])
    truth, limit = romnet.solve(tiny_model.study, unusual), 3 * tiny_model.net.tolerance

    found = tiny_model.predict(unusual)

    assert errors(tiny_model.predict(unusual, fallback=False), truth).max() > limit
    assert errors(found, truth).max() < limit
    assert found.solved_in_full.any()
    assert found.estimated_error.max() <= 2 * tiny_model.net.tolerance


def test_a_reduced_solve_that_fails_is_replaced_or_flagged(tiny_model, fields, truth, monkeypatch):
    monkeypatch.setattr("romnet.method.reduction.reduced_solver._EVALUATIONS", 0)

    with pytest.warns(UserWarning, match="did not converge"):
        kept = tiny_model.predict(fields[:3], fallback=False)
    replaced = tiny_model.predict(fields[:3])

    assert np.isinf(kept.estimated_error).all()
    assert replaced.solved_in_full.all()
    assert_allclose(replaced.damage, truth.damage[:3], atol=1e-4)


def test_the_true_selector_mostly_agrees_with_the_network(tiny_model):
    fields = tiny_model.study.sample(100, seed=6)
    true = tiny_model.predict(fields, selector="true", fallback=False).cluster

    assert len(set(true)) == 3
    assert np.mean(true == tiny_model.predict(fields, fallback=False).cluster) > 0.8


def test_a_moved_model_needs_no_other_file(tiny_model, fields, tmp_path):
    tiny_model.save(tmp_path / "a.romnet")
    moved = romnet.load(shutil.move(tmp_path / "a.romnet", tmp_path / "b.romnet"))

    assert_array_equal(moved.predict(fields).damage, tiny_model.predict(fields).damage)
    assert_array_equal(moved.study.sample(3), tiny_model.study.sample(3))


def test_one_field_keeps_its_axis_and_its_answer(tiny_model, fields):
    alone, together = tiny_model.predict(fields[7]), tiny_model.predict(fields)

    assert alone.damage.shape == (1, len(alone.point_weight))
    assert_allclose(alone.damage[0], together.damage[7], atol=2e-3 * together.damage.max())


def test_many_fields_stream_to_a_file_in_order(tiny_model, tmp_path, monkeypatch):
    fields = tiny_model.study.sample(150, seed=8)
    whole = tiny_model.predict(fields)
    monkeypatch.setattr("romnet.method.predictor._INPUT_BYTES", 1e5)
    monkeypatch.setattr("romnet.method.predictor._OUTPUT_BYTES", 1)

    counts = tiny_model.predict(fields, output=tmp_path / "out.npz")

    assert sum(counts.values()) == 150
    assert_allclose(
        np.load(tmp_path / "out.npz")["damage"], whole.damage, atol=2e-3 * whole.damage.max()
    )


def test_the_failure_strain_and_the_damage_law_change_without_training(tiny_model, fields):
    seen = []

    def law(stress, plastic_strain, temperature):
        seen.append((stress, temperature))
        return plastic_strain * temperature

    found = tiny_model.predict(fields[:2], damage_law=law)
    truth = romnet.solve(tiny_model.study, fields[:1], damage_law=law)
    brittle = tiny_model.with_failure_strain(0.01).predict(fields[:2])

    (stress, temperature), (exact, _) = seen
    corners = tiny_model.study.problem.mesh.blocks[0].nodes
    assert_allclose(
        temperature.reshape(2, -1, 8).mean(axis=2), fields[:2, corners].mean(axis=2), rtol=1e-6
    )
    assert_allclose(von_mises(stress), found.von_mises, rtol=1e-3)
    assert np.linalg.norm(stress[:1] - exact) < 0.2 * np.linalg.norm(exact)
    assert_allclose(found.damage, found.plastic_strain * temperature)
    assert_allclose(truth.damage, truth.plastic_strain * temperature[:1])
    assert_allclose(brittle.damage, brittle.plastic_strain / 0.01, rtol=1e-6)
    with pytest.raises(romnet.InputError, match="damage law must return"):
        tiny_model.predict(fields[:2], damage_law=lambda *_: 1.0)

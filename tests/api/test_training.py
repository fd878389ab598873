"""Training: what it repeats, what it never sees, and the problems that it must cope with."""

import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import romnet
from romnet.method import training
from romnet.method.examples import Examples
from romnet.method.settings import Simplified, Training
from romnet.preparation.training_examples import drawn_examples
from romnet.solid.thermoplasticity import Thermoplasticity


def changed(study, **settings):
    return replace(study, training=Training(**study.training.model_dump() | settings))


def rewritten(tiny_study, folder, *pairs):
    for name in "bar.vtu", "steel.csv":
        shutil.copy(tiny_study.with_name(name), folder)
    text = tiny_study.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    (folder / "study.toml").write_text(text)
    return folder / "study.toml"


@pytest.fixture
def work(tiny_model, tiny_study, tmp_path):
    return shutil.copytree(tiny_study.with_suffix(".romnet.work"), tmp_path / "work")


def stored(work, pattern):
    return {path.name: path.stat().st_mtime_ns for path in work.glob(f"*/{pattern}")}


def test_other_clusters_repeat_no_full_solve(tiny_model, work, monkeypatch):
    monkeypatch.delattr(Thermoplasticity, "solve")
    before = stored(work, "solve-*")
    model = romnet.train(changed(tiny_model.study, clusters=2), work=work)

    assert len(model.net.dictionary) == 2
    assert len(before) > 40
    assert stored(work, "solve-*") == before


def test_another_failure_strain_repeats_nothing(tiny_model, work):
    before = stored(work, "*")
    romnet.train(tiny_model.with_failure_strain(0.2).study, work=work)

    assert stored(work, "*") == before


def test_a_killed_run_resumes_and_gives_the_same_model(tiny_model, tiny_study, tmp_path):
    output = tmp_path / "model.romnet"
    command = [sys.executable, "-m", "romnet", "train", tiny_study, "-o", output]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(stored(tmp_path / "model.romnet.work", "solve-*")) < 20:
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    done = stored(tmp_path / "model.romnet.work", "solve-*")
    assert not output.exists()

    model = romnet.train(tiny_study, output=output)

    assert done.items() <= stored(tmp_path / "model.romnet.work", "solve-*").items()
    fields = model.study.sample(20)
    ours, theirs = model.predict(fields), tiny_model.predict(fields)
    assert_array_equal(model.net.clustering.labels, tiny_model.net.clustering.labels)
    assert_array_equal(ours.cluster, theirs.cluster)
    assert_allclose(ours.damage, theirs.damage, atol=1e-5)


def test_test_fields_touch_nothing_that_is_learnt(tiny_model):
    """With other test fields, everything but the scores comes out the same."""
    study = tiny_model.study
    physics = Thermoplasticity(study.problem)
    examples, _ = drawn_examples(study, physics)
    pool = examples.pool[np.arange(len(examples.pool))]
    pool[examples.test] = study.sample(len(examples.test), seed=9)

    net, record = training.train(
        training.Run(physics, Examples(pool, examples.generated), study.training)
    )

    features = net.selector.features(pool)
    assert_array_equal(features, tiny_model.net.selector.features(pool))
    assert_array_equal(net.space.vectors, tiny_model.net.space.vectors)
    assert_array_equal(net.clustering.medoids, tiny_model.net.clustering.medoids)
    for answer in (lambda s: s.classifier.probabilities(features), lambda s: s.offset(features)):
        assert_allclose(answer(net.selector), answer(tiny_model.net.selector), atol=1e-3)
    assert not np.array_equal(record.scores.predicted, tiny_model.record.scores.predicted)


def test_training_never_draws_what_sample_and_validate_draw(tiny_model):
    study = tiny_model.study
    pool = drawn_examples(study, tiny_model.physics)[0].all
    seen = {field.tobytes() for field in pool[np.arange(len(pool))]}
    later = np.vstack([study.sample(50), tiny_model.draw(50, 0, "validate")[np.arange(50)]])

    assert not seen & {field.tobytes() for field in later}


@pytest.mark.parametrize(
    "settings",
    [
        {"clusters": "auto"},
        {"clusters": 1, "offset": False},
        {"dissimilarity": "sine", "clustering": "voronoi"},
        {"dissimilarity": "input"},
        {"simplified": Simplified(modes="all", kept=(1, 2, 4)), "clusters": 2},
        {"dictionary": "paper", "solves_per_cluster": 12},
        {"simplified": Simplified(solver="full", steps=2), "fields": 60, "generated_fields": 0},
        {"classifier": "paper", "generated_fields": 0, "fields": 60},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_each_recipe_meets_the_tolerance(tiny_model, work, tmp_path, settings):
    romnet.train(changed(tiny_model.study, **settings), work=work, output=tmp_path / "m.romnet")
    model = romnet.load(tmp_path / "m.romnet")

    for selector in "network", "true":
        assert romnet.validate(model, n=8, selector=selector)["mean_error"] < 0.04


def test_a_missed_tolerance_keeps_the_model_and_says_so(tiny_model, work, tmp_path):
    study = changed(tiny_model.study, tolerance=0.001, max_full_solves=12)
    with pytest.raises(romnet.ToleranceError, match=r"reached a mean error of \d.*0\.10%"):
        romnet.train(study, work=work, output=tmp_path / "kept.romnet")

    assert romnet.load(tmp_path / "kept.romnet").record.validation.mean_error > 0.001


def test_twenty_fields_of_the_users_own_are_enough(tiny_model):
    x = tiny_model.study.problem.mesh.xyz[:, 0] / 12
    own = 500 + 40 * np.random.default_rng(0).normal(size=(26, 3)) @ [x**0, x, np.sin(6 * x)]

    model = romnet.train(replace(tiny_model.study, random=None), own[:20])

    real = {field.tobytes() for field in own[:20]}
    assert all(field.tobytes() in real for field in model.record.validation.sample_inputs)
    assert romnet.validate(model, own[20:])["mean_error"] < 0.03
    with pytest.raises(romnet.InputError, match="no random model"):
        romnet.validate(model)


def test_identical_fields_and_too_many_clusters_get_a_message(tiny_model):
    study = replace(tiny_model.study, random=None)
    two = tiny_model.study.sample(2)
    with pytest.raises(romnet.InputError, match="identical"):
        romnet.train(study, np.repeat(two[:1], 10, axis=0))
    with pytest.raises(romnet.InputError, match="Ask for at most 2"):
        romnet.train(study, np.repeat(two, 250, axis=0))


def test_fields_that_never_yield_are_judged_by_their_stress(tiny_study, tmp_path):
    model = romnet.train(
        rewritten(tiny_study, tmp_path, ("ux = 0.25", "ux = 0.09"), ("std = 30", "std = 5"))
    )
    report = romnet.validate(model, n=6)

    assert report["fields_without_damage"] == 6
    assert 0 < report["mean_error"] < 0.03
    assert not model.predict(model.study.sample(6)).damage.any()

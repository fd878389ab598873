import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from romnet.errors import InputError
from romnet.method.estimators import MedoidClassifier, SnapshotDissimilarity, SnapshotKMedoids

SMALL = {"members": 1, "width": 16, "epochs": 40}
SIDE = np.arange(120) % 2
LINES = np.eye(4)[SIDE] + 0.05 * np.random.default_rng(0).normal(size=(120, 4))


def test_the_example_in_the_docs():
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert names["accuracy"] >= 0.95
    assert names["membership"].shape == (100, 4)


def test_dissimilarity_feeds_a_precomputed_metric():
    flipped = LINES * np.random.default_rng(1).choice([-3, 2], size=(120, 1))
    model = make_pipeline(SnapshotDissimilarity("sine"), KNeighborsClassifier(metric="precomputed"))
    assert cross_val_score(model, flipped, SIDE, cv=2).min() == 1


def test_a_clone_takes_parameters_and_repeats_the_fit():
    original = SnapshotKMedoids(5, measure="sine").fit(LINES)
    assert_array_equal(clone(original).fit_predict(LINES), original.predict(LINES))
    two = clone(original).set_params(n_clusters=2).fit(LINES)
    assert_array_equal(two.labels_ == two.labels_[1], SIDE)


def test_classifier_takes_named_labels_or_distances():
    names = np.array(["left", "right"])[SIDE]
    model = MedoidClassifier(options=SMALL)
    assert_array_equal(clone(model).fit(LINES, names).predict(LINES), names)
    distances = SnapshotKMedoids(2).fit_transform(LINES)
    assert cross_val_score(model, LINES, distances, cv=2).min() == 1


def test_the_encoder_gets_its_snapshots_through_a_pipeline():
    images, distances = LINES.reshape(-1, 2, 2), SnapshotKMedoids(2).fit_transform(LINES)
    model = make_pipeline(MedoidClassifier("encoder", options={"epochs": 20}))
    model.fit(images, distances, medoidclassifier__snapshots=LINES)
    assert model.score(images, distances) == 1


@pytest.mark.parametrize(
    "call",
    [SnapshotDissimilarity().transform, SnapshotKMedoids().predict, MedoidClassifier().predict],
)
def test_use_before_fit(call):
    with pytest.raises(NotFittedError):
        call(LINES)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (SnapshotKMedoids(0), None, "clusters = 0"),
        (SnapshotKMedoids(algorithm="pam"), None, "fasterpam, voronoi"),
        (MedoidClassifier("forest"), SIDE, "distances, paper"),
        (MedoidClassifier(options={"epoch": 3}), SIDE, "'epoch' is unknown"),
        (MedoidClassifier(options={"epochs": 0}), SIDE, "epochs = 0"),
        (MedoidClassifier(validation_fraction=1), SIDE, "validation_fraction"),
        (MedoidClassifier("paper"), SIDE, r"\(fields, nx, ny\)"),
        (MedoidClassifier("encoder"), SIDE, "snapshots="),
        (MedoidClassifier(), SIDE[1:], r"they need \(120, 2\)"),
        (MedoidClassifier(), SIDE[:, None], "One column"),
        (MedoidClassifier(), LINES[:, 0], "whole numbers or text"),
    ],
)
def test_bad_input(estimator, y, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(LINES, y)

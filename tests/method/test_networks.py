import dataclasses
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import metrics

from romnet.errors import InputError
from romnet.method import networks
from romnet.method.clustering import cluster
from romnet.method.networks import Split
from romnet.method.networks.architectures import classification_loss
from romnet.method.networks.classifier import fit_temperature


def assert_plain_data(value):
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    elif isinstance(value, dict):
        value = tuple(value.values())
    if isinstance(value, tuple):
        for item in value:
            assert_plain_data(item)
    else:
        assert np.asarray(value).dtype.kind in "fiU"
        assert isinstance(value, np.ndarray | int | float | str)


def split(*arrays):
    """Training and validation rows; those from 400 on are for testing."""
    return Split(*(array[rows] for rows in (slice(320), slice(320, 400)) for array in arrays))


def hot_spots(shape):
    """Images of a part with a hole and a hot spot, snapshots that follow it, and 3 clusters."""
    place = np.random.default_rng(0).uniform(size=(500, 1))
    profile = 650 + 50 * np.exp(-(((np.linspace(0, 1, shape[0]) - place) / 0.25) ** 2))
    images = np.multiply.outer(profile, np.ones(shape[1:]))
    images[:, 2, 1] = 0
    snapshots = np.hstack([np.cos(place), np.sin(place)])
    return images, snapshots, cluster(snapshots, 3).distances


def test_regression_learns_a_smooth_function_in_any_units():
    z = np.random.default_rng(0).uniform(-1, 1, size=(500, 3)) * [1, 1, 0]
    x = 650 + 50 * z
    y = 1e-4 * np.column_stack([7 + np.sin(2 * z[:, 0]), z[:, 0] * z[:, 1], np.ones(500)])

    network = networks.fit_regression(split(x, y), width=32, epochs=100)

    assert np.linalg.norm(network(x[400:]) - y[400:]) < 0.05 * np.linalg.norm(y[400:] - y.mean(0))
    assert network(x).dtype == np.float32
    assert_plain_data(network)


def test_the_epoch_is_chosen_on_the_validation_rows():
    x = np.random.default_rng(0).normal(size=(64, 3))
    fit = partial(networks.fit_regression, width=8, epochs=60)
    assert np.linalg.norm(fit(Split(x, x, x, x))(x) - x) < 0.3 * np.linalg.norm(x)
    assert np.linalg.norm(fit(Split(x, x, x, -x))(x) - x) > 0.8 * np.linalg.norm(x)


def test_training_repeats_and_leaves_the_global_generator_alone():
    x = np.random.default_rng(0).normal(size=(400, 3))
    state = torch.get_rng_state()
    a, b, c = (
        networks.fit_regression(split(x, x**2), width=8, epochs=2, seed=seed)(x)
        for seed in (1, 1, 2)
    )
    assert_array_equal(a, b)
    assert not np.allclose(a, c)
    assert torch.equal(state, torch.get_rng_state())


def test_a_perceptron_runs_without_torch():
    code = (
        "import sys, numpy as np; from romnet.method.networks import Perceptron;"
        "e, z = np.eye(2), np.zeros(2); Perceptron(z, e, (e, e), (z, z))(e);"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_temperature_of_drawn_labels_is_recovered():
    random = np.random.default_rng(0)
    logits = 1e-3 * random.normal(size=(20_000, 4))
    labels = random.multinomial(1, softmax(logits / 5e-4, axis=1)).argmax(axis=1)
    assert fit_temperature(logits, labels) == pytest.approx(5e-4, rel=0.03)


def test_losses_match_their_formulas():
    p, shares = np.array([0.2, 0.8]), np.array([0.25, 0.75])
    arguments = torch.tensor(np.log([p, p])), torch.tensor([0, 1]), torch.tensor(shares)
    weights = {
        "cross-entropy": 1,
        "balanced cross-entropy": 0.5 / shares,
        "focal loss": (1 - p) ** 2,
    }
    for name, weight in weights.items():
        assert_allclose(classification_loss(name, *arguments), np.mean(-weight * np.log(p)))


def check_classifier(classifier, x, distances, accuracy):
    members = classifier.member_probabilities(x[400:])
    assert members.shape == (len(classifier.names), 100, 3)
    assert_allclose(members.sum(axis=2), 1)
    assert_allclose(classifier.probabilities(x[400:401]), members.mean(axis=0)[:1], atol=1e-3)
    assert networks.score(classifier, x[400:], distances[400:].argmin(axis=1)).accuracy >= accuracy
    assert_plain_data(classifier)
    with pytest.raises(InputError, match="they need"):
        classifier.probabilities(x[:, 1:])


def test_distance_ensemble():
    images, _, distances = hot_spots((8, 2))
    x, ticks = images[:, :, 0], []
    classifier = networks.fit_distance_ensemble(
        split(x, distances), members=2, width=32, epochs=20, advance=lambda: ticks.append(1)
    )
    check_classifier(classifier, x, distances, 0.95)
    assert len(ticks) == 2 * 20


@pytest.mark.parametrize("shape", [(9, 5), (7, 4, 2)])
def test_paper_ensemble(shape):
    images, _, distances = hot_spots(shape)
    classifier = networks.fit_paper_ensemble(split(images, distances), epochs=4)
    check_classifier(classifier, images, distances, 0.9)
    assert len(set(classifier.names)) == 12


def test_deep_clustering_keeps_the_dissimilarities():
    images, snapshots, distances = hot_spots((9, 5))
    classifier = networks.fit_deep_clustering(
        split(images, distances), snapshots=snapshots[:320], epochs=30
    )
    check_classifier(classifier, images, distances, 0.9)
    codes, angles = classifier.encode(images[400:]), np.arcsin(snapshots[400:, 1])
    latent = np.linalg.norm(np.diff(codes, axis=0), axis=1)
    assert np.abs(latent - np.abs(np.diff(angles))).mean() < 0.03


def test_a_fine_tuned_network_predicts_without_its_source(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1])
    torch.manual_seed(0)
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "tiny")
    images, _, distances = hot_spots((9, 5))
    fit = partial(networks.fit_pretrained, split(images, distances), epochs=12)

    classifier = fit(source=str(tmp_path / "tiny"))
    shutil.rmtree(tmp_path / "tiny")

    check_classifier(classifier, images, distances, 0.75)
    with pytest.raises(InputError, match="could not be loaded"):
        fit(source=str(tmp_path))


@pytest.mark.parametrize(
    ("fit", "shape"),
    [
        (networks.fit_distance_ensemble, (3,)),
        (networks.fit_paper_ensemble, (1, 3)),
        (partial(networks.fit_deep_clustering, snapshots=np.ones((5, 2))), (3, 3)),
    ],
)
def test_one_cluster_of_identical_fields(fit, shape):
    x, distances = np.full((5, *shape), 650.0), np.zeros((5, 1))
    classifier = fit(Split(x, distances, x, distances), epochs=1)
    assert_array_equal(classifier.probabilities(x), np.ones((5, 1)))


def test_scores_agree_with_scikit_learn():
    class Given(networks.Classifier):
        def member_probabilities(self, x):
            return x

    random = np.random.default_rng(0)
    members = random.dirichlet(np.ones(4), size=(2, 200)) * [1, 1, 0, 1]  # 2 is never chosen
    labels = random.choice(4, 200, p=[0.5, 0.3, 0.1, 0.1])
    chosen = members.sum(axis=0).argmax(axis=1)

    scores = networks.score(Given(("a", "b")), members, labels)

    expected = metrics.precision_recall_fscore_support(labels, chosen, zero_division=0)
    assert_allclose([scores.precision, scores.recall, scores.f1], expected[:3])
    assert_array_equal(scores.confusion, metrics.confusion_matrix(labels, chosen))
    assert_allclose(scores.accuracy, metrics.accuracy_score(labels, chosen))
    assert_allclose(scores.balanced_accuracy, metrics.balanced_accuracy_score(labels, chosen))
    assert_allclose(scores.member_accuracy[1], metrics.accuracy_score(labels, members[1].argmax(1)))

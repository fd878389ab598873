"""How well a classifier does: the paper's tables 1 and 2 and its figure 9."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from romnet.arrays import Floats, Ints
from romnet.errors import InputError
from romnet.method.networks.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Scores:
    """A precision, recall or F1 that has no field to count is 0."""

    accuracy: float
    balanced_accuracy: float  # the mean recall of the clusters that have a field
    names: tuple[str, ...]
    member_accuracy: Floats  # (members,)
    precision: Floats  # (clusters,)
    recall: Floats  # (clusters,)
    f1: Floats  # (clusters,)
    confusion: Ints  # (true cluster, chosen cluster), numbers of fields
    predicted: Ints  # (fields,), the chosen cluster


def score(classifier: Classifier, x: ArrayLike, labels: ArrayLike) -> Scores:
    """Compare the classifier's choices for `x` with the true clusters, `labels`."""
    probabilities = classifier.member_probabilities(x)
    _, fields, clusters = probabilities.shape
    labels = np.asarray(labels)
    if labels.shape != (fields,) or not np.isin(labels, range(clusters)).all():
        raise InputError(f"The labels must be {fields} whole numbers from 0 to {clusters - 1}.")
    predicted = probabilities.mean(axis=0).argmax(axis=1)
    confusion = np.zeros((clusters, clusters), np.int64)
    np.add.at(confusion, (labels.astype(np.int64), predicted), 1)
    right, true, chosen = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    recall = right / true.clip(min=1)
    return Scores(
        accuracy=float(right.sum() / fields),
        balanced_accuracy=float(recall[true > 0].mean()),
        names=classifier.names,
        member_accuracy=(probabilities.argmax(axis=2) == labels).mean(axis=1),
        precision=right / chosen.clip(min=1),
        recall=recall,
        f1=2 * right / (true + chosen).clip(min=1),
        confusion=confusion,
        predicted=predicted,
    )

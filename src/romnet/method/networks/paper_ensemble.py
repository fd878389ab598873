"""The paper's classifier: twelve networks on images, four architectures by three losses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from romnet.arrays import Floats
from romnet.method.networks.classifier import Classifier, Standardiser, member_seeds
from romnet.method.networks.split import Split

if TYPE_CHECKING:
    from torch import nn

ARCHITECTURES = (
    ("fully connected", 128),
    ("convolutional", 8),
    ("convolutional", 16),
    ("average pooling", 16),
)  # with the width of the first layer
LOSSES = ("cross-entropy", "balanced cross-entropy", "focal loss")


@dataclass(frozen=True, eq=False)
class ImageNetwork:
    architecture: str
    width: int
    weights: dict[str, Floats]


@dataclass(frozen=True, eq=False)
class PaperEnsemble(Classifier):
    clusters: int
    standardise: Standardiser
    members: tuple[ImageNetwork, ...]

    def member_probabilities(self, x: ArrayLike) -> Floats:
        from romnet.method.networks.architectures import IMAGE_NETWORKS
        from romnet.method.networks.fitting import outputs

        images = self.standardise(x)
        logits = []
        for m in self.members:
            kind = IMAGE_NETWORKS[m.architecture]
            build = partial(kind, images.shape[1:], self.clusters, m.width)
            logits.append(outputs(build, m.weights, images))
        return softmax(logits, axis=2)


def fit_paper_ensemble(
    data: Split,
    *,
    epochs: int = 40,
    seed: int = 0,
    advance: Callable[[], None] | None = None,
) -> PaperEnsemble:
    """Train on images, (fields, nx, ny) or (fields, nx, ny, nz), and the nearest medoids alone."""
    from romnet.method.networks import fitting
    from romnet.method.networks.architectures import IMAGE_NETWORKS

    x, distances, x_valid, distances_valid = data.checked((3, 4))
    standardise, clusters = Standardiser.of(x), distances.shape[1]
    data = Split(standardise(x), distances, standardise(x_valid), distances_valid)
    designs = list(product(ARCHITECTURES, LOSSES))
    names, members = [], []
    for ((kind, width), loss), own in zip(designs, member_seeds(seed, len(designs)), strict=True):
        with fitting.seeded(own):
            network = IMAGE_NETWORKS[kind](x.shape[1:], clusters, width)
            rate = 1e-3 if kind == "fully connected" else 5e-3
            train_on_labels(network, data, loss, rate, epochs, advance)
        names.append(f"{kind} {width}, {loss}")
        members.append(ImageNetwork(kind, width, fitting.weights_of(network)))
    return PaperEnsemble(tuple(names), clusters, standardise, tuple(members))


def train_on_labels(
    network: "nn.Module",
    data: Split,
    loss: str,
    rate: float,
    epochs: int,
    advance: Callable[[], None] | None,
) -> None:
    """Train a network with Adam to give the logits of the nearest medoid."""
    import torch

    from romnet.method.networks import fitting
    from romnet.method.networks.architectures import classification_loss

    x, distances, x_valid, distances_valid = data
    counts = np.bincount(distances.argmin(axis=1), minlength=distances.shape[1])
    measure = partial(classification_loss, loss, shares=fitting.tensor(counts.clip(min=1) / len(x)))
    inputs, valid_inputs = fitting.tensor(x), fitting.tensor(x_valid)
    labels, valid_labels = (
        torch.tensor(d.argmin(axis=1), device=inputs.device) for d in (distances, distances_valid)
    )
    fitting.train(
        network,
        len(x),
        lambda rows: measure(network(inputs[rows]), labels[rows]),
        lambda: measure(fitting.evaluate(network, valid_inputs), valid_labels),
        epochs=epochs,
        batch=64,
        rate=rate,
        decay=0.0,
        advance=advance,
    )

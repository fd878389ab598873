"""Deep clustering: an encoder whose Euclidean distances imitate the dissimilarities.

The loss is the stress of multidimensional scaling, over the pairs of each batch and between its
fields and the medoids. A field goes to the medoid that is nearest in the latent space.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy.special import softmax

from romnet.arrays import Floats
from romnet.method.clustering.argument_checks import check_counts, check_shape
from romnet.method.clustering.dissimilarity import (
    RANK_TOLERANCE,
    Measure,
    as_snapshots,
    dissimilarities,
)
from romnet.method.networks.classifier import Classifier, Standardiser, fit_temperature
from romnet.method.networks.split import Split

_WIDTH = 16  # channels of the first convolution


@dataclass(frozen=True, eq=False)
class DeepClustering(Classifier):
    standardise: Standardiser
    weights: dict[str, Floats]
    scale: float  # from the encoder's outputs to dissimilarities
    medoids: Floats  # (clusters, latent)
    temperature: float

    def encode(self, x: ArrayLike) -> Floats:
        """Return (fields, latent): points whose distances estimate the dissimilarities."""
        from romnet.method.networks.architectures import convolutional
        from romnet.method.networks.fitting import outputs

        images = self.standardise(x)
        build = partial(convolutional, images.shape[1:], self.medoids.shape[1], _WIDTH)
        return self.scale * outputs(build, self.weights, images)

    def member_probabilities(self, x: ArrayLike) -> Floats:
        squared = scipy.spatial.distance.cdist(self.encode(x), self.medoids, "sqeuclidean")
        return softmax(-squared / self.temperature, axis=1)[None]


def fit_deep_clustering(
    data: Split,
    *,
    snapshots: ArrayLike,
    measure: Measure = "grassmann",
    rank_tolerance: float = RANK_TOLERANCE,
    latent: int = 16,
    epochs: int = 60,
    seed: int = 0,
    advance: Callable[[], None] | None = None,
) -> DeepClustering:
    """Train on 2D or 3D images. `snapshots` are those of the training fields `x`.

    The medoids' places in the latent space are learnt with the encoder, so that their images need
    not be among `x`.
    """
    import torch

    from romnet.method.networks import fitting
    from romnet.method.networks.architectures import convolutional

    check_counts(latent=latent)
    x, distances, x_valid, distances_valid = data.checked((3, 4))
    stacks = as_snapshots(snapshots)
    check_shape(stacks, "snapshots", (len(x), *stacks.shape[1:]))
    between = partial(dissimilarities, measure=measure, rank_tolerance=rank_tolerance)
    standardise, scale = Standardiser.of(x), float(distances.mean()) or 1.0
    inputs, valid_inputs = (fitting.tensor(standardise(v)) for v in (x, x_valid))
    targets, valid_targets = (fitting.tensor(d / scale) for d in (distances, distances_valid))

    def stress(a: torch.Tensor, b: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return ((a[:, None] - b).norm(dim=2) - target).square().mean()

    def batch_loss(rows: torch.Tensor) -> torch.Tensor:
        codes = encoder(inputs[rows])
        pairs = fitting.tensor(between(stacks[rows.cpu().numpy()]) / scale)
        return stress(codes, codes, pairs) + stress(codes, medoids.weight, targets[rows])

    with fitting.seeded(seed):
        encoder = convolutional(x.shape[1:], latent, _WIDTH)
        medoids = torch.nn.Embedding(distances.shape[1], latent)
        torch.nn.init.normal_(medoids.weight, std=0.1)
        fitting.train(
            torch.nn.ModuleList([encoder, medoids]),
            len(x),
            batch_loss,
            lambda: stress(fitting.evaluate(encoder, valid_inputs), medoids.weight, valid_targets),
            epochs=epochs,
            batch=64,
            rate=5e-3,
            decay=0.01,
            advance=advance,
        )

    places = scale * fitting.weights_of(medoids)["weight"].astype(np.float64)
    codes = scale * fitting.evaluate(encoder, valid_inputs).cpu().numpy()
    logits = -scipy.spatial.distance.cdist(codes, places, "sqeuclidean")
    temperature = fit_temperature(logits, distances_valid.argmin(axis=1))
    weights = fitting.weights_of(encoder)
    return DeepClustering(("encoder",), standardise, weights, scale, places, temperature)

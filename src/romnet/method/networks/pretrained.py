"""Transfer learning: a pretrained image network, fine-tuned to choose the cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike
from scipy.special import softmax

from romnet.arrays import Floats
from romnet.errors import InputError
from romnet.method.networks.classifier import Classifier, Standardiser
from romnet.method.networks.paper_ensemble import train_on_labels
from romnet.method.networks.split import Split

DEFAULT_SOURCE = "microsoft/resnet-50"
_RATE = 1e-4  # a fast learning rate would erase what the network has learnt


@dataclass(frozen=True, eq=False)
class FineTuned(Classifier):
    """Holds the whole network, so that it needs `transformers` but no download."""

    clusters: int
    standardise: Standardiser
    config: str  # JSON
    weights: dict[str, Floats]

    def member_probabilities(self, x: ArrayLike) -> Floats:
        from romnet.method.networks.fitting import outputs
        from romnet.method.networks.resnet import untrained

        build = partial(untrained, self.config, self.clusters)
        return softmax(outputs(build, self.weights, self.standardise(x)), axis=1)[None]


def fit_pretrained(
    data: Split,
    *,
    source: str = DEFAULT_SOURCE,
    epochs: int = 8,
    seed: int = 0,
    advance: Callable[[], None] | None = None,
) -> FineTuned:
    """Fine-tune on images, (fields, nx, ny). `source` names a ResNet on the hub, or a folder."""
    from romnet.method.networks import fitting, resnet

    x, distances, x_valid, distances_valid = data.checked((3,))
    if len(x) < 2:
        raise InputError("Fine-tuning got one training image. Give at least two.")
    standardise, clusters = Standardiser.of(x), distances.shape[1]
    data = Split(standardise(x), distances, standardise(x_valid), distances_valid)
    with fitting.seeded(seed):
        network = resnet.pretrained(source, clusters)
        train_on_labels(network, data, "cross-entropy", _RATE, epochs, advance)
    config = network.backbone.config.to_json_string()
    weights = fitting.weights_of(network)
    return FineTuned(("fine-tuned ResNet",), clusters, standardise, config, weights)

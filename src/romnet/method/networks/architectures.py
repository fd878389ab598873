"""The PyTorch networks, and the paper's losses. Images are (fields, *shape), in 2D or 3D."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

_COARSEST = 64  # convolutions halve an image until it has at most this many cells


class Regressor(nn.Module):
    """A perceptron beside a linear map, which spares it the linear part of the function."""

    def __init__(self, inputs: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        sizes = [inputs, *[width] * depth, outputs]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.linear = nn.Parameter(torch.zeros(inputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        values = x
        for layer in hidden:
            values = nn.functional.silu(layer(values))
        return torch.addmm(last(values), x, self.linear)


class _Position(nn.Module):
    """A bias for each cell. It tells convolutions where they are, for a part is not uniform."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(shape))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.bias


class _Average(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(2).mean(dim=2)


def fully_connected(shape: tuple[int, ...], outputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Dropout(0.1), *_head(math.prod(shape), width, outputs))


def convolutional(shape: tuple[int, ...], outputs: int, width: int) -> nn.Module:
    layers, channels, cells = _convolutions(shape, width)
    return nn.Sequential(*layers, nn.Flatten(), *_head(channels * math.prod(cells), 64, outputs))


def average_pooling(shape: tuple[int, ...], outputs: int, width: int) -> nn.Module:
    layers, channels, cells = _convolutions(shape, width)
    last, _ = _convolution(cells, channels, 2 * channels, stride=1)
    return nn.Sequential(*layers, *last, _Average(), nn.Linear(2 * channels, outputs))


IMAGE_NETWORKS = {
    "fully connected": fully_connected,
    "convolutional": convolutional,
    "average pooling": average_pooling,
}


def _head(inputs: int, width: int, outputs: int) -> list[nn.Module]:
    first = [nn.Linear(inputs, width), nn.SiLU()]
    return [*first, nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)]


def _convolutions(
    shape: tuple[int, ...], width: int
) -> tuple[list[nn.Module], int, tuple[int, ...]]:
    """Return layers that shrink an image, with the channels and the shape that they leave."""
    first, cells = _convolution(shape, 1, width, stride=2)
    layers, channels = [nn.Unflatten(1, (1, shape[0])), *first], width
    while channels == width or math.prod(cells) > _COARSEST:
        more, cells = _convolution(cells, channels, 2 * width, stride=2)
        layers, channels = layers + more, 2 * width
    return layers, channels, cells


def _convolution(
    shape: tuple[int, ...], inputs: int, outputs: int, stride: int
) -> tuple[list[nn.Module], tuple[int, ...]]:
    kind: type[nn.Module] = nn.Conv3d if len(shape) == 3 else nn.Conv2d
    kernel = [3 if n > stride else n for n in shape]  # a thin direction is taken whole
    layer = kind(inputs, outputs, kernel, stride, [int(n > stride) for n in shape], bias=False)
    cells = tuple(math.ceil(n / stride) for n in shape)
    return [layer, _Position(outputs, *cells), nn.SiLU()], cells


def classification_loss(name: str, logits: Tensor, labels: Tensor, shares: Tensor) -> Tensor:
    """The mean loss; `shares` is the part of the training fields that each cluster holds."""
    losses = nn.functional.cross_entropy(logits, labels, reduction="none")
    if name == "balanced cross-entropy":
        losses = losses / (len(shares) * shares[labels])
    elif name == "focal loss":  # Lin et al. (2017), with an exponent of 2
        losses = losses * torch.expm1(-losses) ** 2
    return losses.mean()

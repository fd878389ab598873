"""A ResNet of the `transformers` library, adapted to images of one channel and any size."""

import json
from typing import Self

import torch
from torch import Tensor, nn

from romnet.errors import InputError

try:
    from transformers import AutoConfig, ResNetConfig, ResNetForImageClassification, ResNetModel
except ImportError as error:
    raise InputError(
        "A pretrained image network needs transformers: pip install transformers."
    ) from error

_SMALLEST = 64  # pixels along a side; a ResNet divides them by 32
_GRID = 4
_GAIN = 4000.0  # lets the new layer learn at the rate that suits the pretrained ones


class ResNet(nn.Module):
    """The last layer reads every stage on a coarse grid.

    The usual one reads the last stage's average, which tells what an image shows but not where.
    """

    def __init__(self, backbone: ResNetModel, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        channels = [backbone.config.embedding_size, *(backbone.config.hidden_sizes or ())]
        sizes = [count * _GRID**2 for count in channels]
        self.norms = nn.ModuleList(nn.BatchNorm1d(n, momentum=0.3, affine=False) for n in sizes)
        self.head = nn.Linear(sum(sizes), outputs)
        nn.init.zeros_(self.head.weight)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.eval()  # it keeps the statistics that it was trained with
        return self

    def forward(self, images: Tensor) -> Tensor:
        size = [max(_SMALLEST, n) for n in images.shape[1:]]
        pixels = nn.functional.interpolate(images[:, None], size, mode="bilinear")
        pixels = pixels.expand(-1, self.backbone.config.num_channels, -1, -1)
        stages = self.backbone(pixels, output_hidden_states=True).hidden_states
        grids = (nn.functional.adaptive_avg_pool2d(stage, _GRID).flatten(1) for stage in stages)
        # Each stage learns as fast as the others, whatever its number of channels.
        features = [
            norm(g) * (_GAIN / g.shape[1]) for norm, g in zip(self.norms, grids, strict=True)
        ]
        return self.head(torch.cat(features, dim=1))


def pretrained(source: str, outputs: int) -> ResNet:
    """Load a ResNet from a folder or the Hugging Face hub, and give it a new last layer."""
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if not isinstance(config, ResNetConfig):
            raise ValueError(f"it is a {config.model_type}")
        whole = ResNetForImageClassification.from_pretrained(source, use_safetensors=True)
        return ResNet(whole.resnet, outputs)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The pretrained network {source!r} could not be loaded: {error}. Name a ResNet with "
            "safetensors weights, on the Hugging Face hub or in a folder."
        ) from error


def untrained(config: str, outputs: int) -> ResNet:
    return ResNet(ResNetModel(ResNetConfig(**json.loads(config))), outputs)

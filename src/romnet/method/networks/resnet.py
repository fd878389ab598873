"""A ResNet of the `transformers` library, adapted to images of one channel and any size."""

import json

from torch import Tensor, nn

from romnet.errors import InputError

try:
    from transformers import AutoConfig, ResNetConfig, ResNetModel
except ImportError as error:
    raise InputError(
        "A pretrained image network needs the `images` extra: pip install 'romnet[images]'."
    ) from error

_SMALLEST = 64  # pixels along a side; a ResNet divides them by 32


class ResNet(nn.Module):
    def __init__(self, backbone: ResNetModel, outputs: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.config.hidden_sizes[-1], outputs)

    def forward(self, images: Tensor) -> Tensor:
        size = [max(_SMALLEST, n) for n in images.shape[1:]]
        pixels = nn.functional.interpolate(images[:, None], size, mode="bilinear")
        pixels = pixels.expand(-1, self.backbone.config.num_channels, -1, -1)
        return self.head(self.backbone(pixels).pooler_output.flatten(1))


def pretrained(source: str, outputs: int) -> ResNet:
    """Load a ResNet from a folder or the Hugging Face hub, and give it a new last layer."""
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if not isinstance(config, ResNetConfig):
            raise ValueError(f"it is a {config.model_type}")
        return ResNet(ResNetModel.from_pretrained(source, use_safetensors=True), outputs)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The pretrained network {source!r} could not be loaded: {error}. Name a ResNet with "
            "safetensors weights, on the Hugging Face hub or in a folder."
        ) from error


def untrained(config: str, outputs: int) -> ResNet:
    return ResNet(ResNetModel(ResNetConfig(**json.loads(config))), outputs)

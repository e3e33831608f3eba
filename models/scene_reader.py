"""What a picture shows: the frozen trunk of MobileNetV3-Large (Howard et al. 2019).

Its weights are ImageNet's, with each batch normalisation folded into the convolution before it.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import hardsigmoid, hardswish, relu

from models.constants import on_device
from models.weights import WEIGHTS, load_network

BUNDLED = WEIGHTS / "scene-reader.safetensors"

# Table 1 of the paper: kernel, expanded width, width, squeezed width, stride.
BLOCKS = (
    (3, 16, 16, 0, 1), (3, 64, 24, 0, 2), (3, 72, 24, 0, 1),
    (5, 72, 40, 24, 2), (5, 120, 40, 32, 1), (5, 120, 40, 32, 1),
    (3, 240, 80, 0, 2), (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1),
    (3, 480, 112, 120, 1), (3, 672, 112, 168, 1),
    (5, 672, 160, 168, 2), (5, 960, 160, 240, 1), (5, 960, 160, 240, 1),
)  # fmt: skip
_IMAGENET_MEAN_AND_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardised(codes: Tensor) -> Tensor:
    """(B, 3, h, w) code values, as networks that were trained on ImageNet take them."""
    mean, deviation = on_device(_IMAGENET_MEAN_AND_DEVIATION, codes.device)[..., None, None]
    return codes.sub(mean).div(deviation)


class Features(NamedTuple):
    """(B, C, h, w) each: 40, 112, 160 and 960 channels, at 1/8, 1/16, 1/32 and 1/32 of the size."""

    textures: Tensor
    parts: Tensor
    things: Tensor
    concepts: Tensor


class InvertedResidual(nn.Module):
    def __init__(
        self, width_in: int, kernel: int, expanded: int, width: int, squeezed: int, stride: int
    ) -> None:
        super().__init__()
        self.activation = hardswish if width >= 80 else relu
        self.adds_input = stride == 1 and width == width_in
        self.expand = nn.Conv2d(width_in, expanded, 1) if expanded != width_in else None
        self.filter = nn.Conv2d(expanded, expanded, kernel, stride, kernel // 2, groups=expanded)
        self.gate = None
        if squeezed:
            self.gate = nn.Sequential(
                nn.Conv2d(expanded, squeezed, 1), nn.ReLU(), nn.Conv2d(squeezed, expanded, 1)
            )
        self.project = nn.Conv2d(expanded, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        h = self.activation(self.expand(x), inplace=True) if self.expand else x
        h = self.activation(self.filter(h), inplace=True)
        if self.gate:
            h = h * hardsigmoid(self.gate(h.mean((2, 3), keepdim=True)))
        projected: Tensor = self.project(h)
        return projected + x if self.adds_input else projected


class SceneReader(nn.Module):
    version: str

    def __init__(self) -> None:
        super().__init__()
        widths = [16, *(block[2] for block in BLOCKS)]
        self.stem = nn.Conv2d(3, widths[0], 3, 2, 1)
        self.blocks = nn.ModuleList(
            InvertedResidual(width, *block) for width, block in zip(widths, BLOCKS, strict=False)
        )
        self.last = nn.Conv2d(widths[-1], 960, 1)

    def forward(self, codes: Tensor) -> Features:
        """From (B, 3, h, w) sRGB code values from 0 to 1. It was trained at 224x224."""
        x = standardised(codes).contiguous(memory_format=torch.channels_last)
        x = hardswish(self.stem(x), inplace=True)
        last_of_width = {}
        for block in self.blocks:
            x = block(x)
            last_of_width[x.shape[1]] = x
        return Features(last_of_width[40], last_of_width[112], x, hardswish(self.last(x)))


@cache
def scene_reader(device: torch.device) -> SceneReader:
    """One copy serves both jobs."""
    reader, version = load_network(BUNDLED, lambda _: SceneReader(), "a scene reader")
    reader.version = version
    reader.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return reader

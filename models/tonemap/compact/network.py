"""The dual-control network: a generation branch, and a control branch that steers its decoder."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pixel_shuffle, silu

from models.tonemap.compact.blocks import Downsample, ResidualBlock, TimeEmbedding
from models.tonemap.compact.finisher import Finisher

Hints = Literal["two-scales", "one-scale", "mscn-only"]


@dataclass(frozen=True)
class Shape:
    """`widths` are the channels at 1/2, 1/4, ... of a tile's side. `hints` is for ablations."""

    widths: tuple[int, ...] = (16, 32, 48, 64)
    hints: Hints = "two-scales"


def _halving(width_in: int, width_out: int) -> nn.Conv2d:
    return nn.Conv2d(width_in, width_out, kernel_size=4, stride=2, padding=1)


def _zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    """An untrained control branch must leave the generation branch as it is."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Encoder(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = _halving(1, widths[0])
        self.blocks = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.downs = nn.ModuleList(Downsample(*pair) for pair in pairwise(widths))

    def forward(self, z: Tensor, time: Tensor) -> list[Tensor]:
        return self.descend([self.blocks[0](self.stem(z), time)], time)

    def descend(self, features: list[Tensor], time: Tensor) -> list[Tensor]:
        """Add the scales below those that `features` already has."""
        for scale in range(len(features), len(self.blocks)):
            features.append(self.blocks[scale](self.downs[scale - 1](features[-1]), time))
        return features


class GenerationBranch(nn.Module):
    """An unconditional U-Net. It is trained first, and frozen while the control branch learns."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.time = TimeEmbedding()
        self.encoder = Encoder(widths)
        self.ups = nn.ModuleList(
            nn.Conv2d(coarser, finer, 1) for finer, coarser in pairwise(widths)
        )
        self.blocks = nn.ModuleList(ResidualBlock(width) for width in widths)
        self.head = nn.Conv2d(widths[0], 4, 3, padding=1)

    def forward(self, z: Tensor, time: Tensor, residuals: list[Tensor] | None = None) -> Tensor:
        skips = self.encoder(z, time)
        if residuals is not None:
            skips = [skip + residual for skip, residual in zip(skips, residuals, strict=True)]
        h = self.blocks[-1](skips[-1], time)
        for scale in reversed(range(len(self.ups))):
            h = self.blocks[scale](skips[scale] + _enlarged(self.ups[scale](h), skips[scale]), time)
        return pixel_shuffle(self.head(h), 2)


class ControlBranch(nn.Module):
    """A copy of the encoder. MSCN enters at its finest scale, and blurred luma one scale down."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        fine, second = shape.widths[:2]
        self.hints = shape.hints
        self.encoder = Encoder(shape.widths)
        self.mscn = nn.Sequential(
            _halving(2 if shape.hints == "one-scale" else 1, fine),
            nn.SiLU(),
            nn.Conv2d(fine, fine, 3, padding=1),
        )
        self.luma = nn.Sequential(_halving(1, 8), nn.SiLU(), _halving(8, fine))
        self.join = nn.Conv2d(second + fine, second, 1)
        # A frozen decoder this small cannot carry context to the fine scales by itself.
        self.ups = nn.ModuleList(
            nn.Conv2d(coarser, finer, 1) for finer, coarser in pairwise(shape.widths)
        )
        self.outputs = nn.ModuleList(
            _zeroed(nn.Conv2d(width, width, 3, padding=1)) for width in shape.widths
        )

    def embed(self, mscn: Tensor, luma: Tensor) -> tuple[Tensor, Tensor]:
        """The hints' features, which are the same at every step."""
        centred = 4 * luma - 2
        fine = self.mscn(2 * (torch.cat([mscn, luma], 1) if self.hints == "one-scale" else mscn))
        return fine, self.luma(centred if self.hints == "two-scales" else torch.zeros_like(luma))

    def forward(self, z: Tensor, time: Tensor, hints: tuple[Tensor, Tensor]) -> list[Tensor]:
        mscn, luma = hints
        encoder = self.encoder
        finest = encoder.blocks[0](encoder.stem(z) + mscn, time)
        joined = self.join(torch.cat([encoder.downs[0](finest), luma], 1))
        features = encoder.descend([finest, encoder.blocks[1](joined, time)], time)
        for scale in reversed(range(len(self.ups))):
            coarser = self.ups[scale](features[scale + 1])
            features[scale] = features[scale] + _enlarged(coarser, features[scale])
        return [output(silu(h)) for output, h in zip(self.outputs, features, strict=True)]


class DualControlNetwork(nn.Module):
    """Predicts the velocity v = sqrt(alpha) eps - sqrt(1 - alpha) x0 (Salimans and Ho 2022).

    The finisher, which makes the luma hint, is stored with it.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.generation = GenerationBranch(shape.widths)
        self.control = ControlBranch(shape)
        self.finisher = Finisher()

    def forward(self, z: Tensor, t: Tensor, hints: tuple[Tensor, Tensor] | None) -> Tensor:
        time = self.generation.time(t)
        residuals = None if hints is None else self.control(z, time, hints)
        velocity: Tensor = self.generation(z, time, residuals)
        return velocity


def _enlarged(features: Tensor, like: Tensor) -> Tensor:
    enlarged: Tensor = interpolate(features, like.shape[-2:], mode="bilinear")
    return enlarged

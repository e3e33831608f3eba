"""Two exposure models and their fusion, after Zhang et al., CVPR 2023."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.colour import luminance
from models.inverse.blocks import CrossModelAttention, ExposureAdaptiveBlock, SwinBlock, zeroed
from models.inverse.response import ResponseReader
from models.inverse.stack import (
    HIGHLIGHT_MAPS,
    clipping,
    highlight_stops,
    level_of,
    look_up,
    shadow_stops,
    tabulate,
    whiteness,
)
from models.inverse.statistics import LEVELS, lattices, level_statistics

# Every photo is squeezed to this square, so its size and shape cannot change its look.
GRID = 32
DARKER_STOPS, BRIGHTER_STOPS = range(1, 7), range(1, 5)
_INPUTS = 11
_DISTRIBUTION_WIDTH = 32


@dataclass(frozen=True)
class Architecture:
    """`width` is the darker model's finest one. The switches are for ablations."""

    width: int = 16
    reader_width: int = 256
    swin: bool = True
    adaptive: bool = True
    cross_attention: bool = True
    progressive: bool = True


class Exposure(NamedTuple):
    """(B,) stops away from the photo, and maps of the light it recovers, coarsest first."""

    stops: Tensor
    pyramid: list[Tensor]


class Prediction(NamedTuple):
    table: Tensor
    darker: Exposure
    brighter: Exposure
    highlights: Tensor
    shadows: Tensor


def resize(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, (side, side), mode="bilinear")


class ExposureModel(nn.Module):
    """A small U-Net: convolutions on the grid, Swin blocks at a half and a quarter of it."""

    def __init__(self, width: int, maps: int, choices: range, architecture: Architecture) -> None:
        super().__init__()
        self.choices, self.progressive = choices, architecture.progressive
        widths = [width, 2 * width, 3 * width]
        self.down = nn.ModuleList(
            [
                nn.Conv2d(_INPUTS, widths[0], 3, padding=1),
                nn.Conv2d(widths[0], widths[1], 2, 2),
                nn.Conv2d(widths[1], widths[2], 2, 2),
            ]
        )
        self.attend = nn.ModuleList(nn.Sequential() for _ in widths)
        if architecture.swin:
            self.attend[1] = nn.Sequential(
                SwinBlock(widths[1], GRID // 2, 4, shifted=False),
                SwinBlock(widths[1], GRID // 2, 4, shifted=True),
            )
            self.attend[2] = SwinBlock(widths[2], GRID // 4, GRID // 4, shifted=False)
        self.adapt_down = ExposureAdaptiveBlock(width, _DISTRIBUTION_WIDTH)
        self.adapt_up = nn.ModuleList(ExposureAdaptiveBlock(w, _DISTRIBUTION_WIDTH) for w in widths)
        self.up = nn.ModuleList(nn.Conv2d(widths[i + 1], widths[i], 1) for i in range(2))
        self.heads = nn.ModuleList(zeroed(nn.Conv2d(w, maps, 1)) for w in widths)
        self.stops = zeroed(nn.Linear(widths[2] + _DISTRIBUTION_WIDTH, 1))

    def encode(self, features: Tensor, distribution: Tensor) -> list[Tensor]:
        scales: list[Tensor] = []
        for down, attend in zip(self.down, self.attend, strict=True):
            features = attend(down(features))
            if not scales:
                features = self.adapt_down(features, distribution)
            scales.append(features)
        return scales

    def decode(self, scales: list[Tensor], distribution: Tensor, start: Tensor) -> Exposure:
        """The coarsest maps come first, and each finer scale adds a residual to them."""
        features = self.adapt_up[2](scales[2], distribution)
        choice = self.stops(torch.cat([features.mean((2, 3)), distribution], 1))[:, 0].sigmoid()
        pyramid = [start + self.heads[2](features)]
        for scale in (1, 0):
            side = scales[scale].shape[-1]
            features = scales[scale] + resize(self.up[scale](features), side)
            features = self.adapt_up[scale](features, distribution)
            coarser = resize(pyramid[-1], side) if self.progressive else start
            pyramid.append(coarser + self.heads[scale](features))
        stops = self.choices[0] + (self.choices[-1] - self.choices[0]) * choice
        return Exposure(stops, pyramid if self.progressive else pyramid[-1:])


class Fusion(nn.Module):
    """Weighs the darker and the brighter exposure against the photo, place by place.

    It blends in stops, so the blend is again a set of maps. It can also add light that even the
    darker exposure clips, such as the sun's.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(12, width, 3, padding=1), nn.ReLU(), zeroed(nn.Conv2d(width, 4, 1))
        )

    def forward(self, stack: Tensor, highlights: Tensor, shadows: Tensor) -> tuple[Tensor, Tensor]:
        darker, brighter, beyond, core = self.body(stack).split(1, 1)
        added = torch.cat([beyond, beyond, beyond, core], 1)
        # Light is only ever added, but a hard floor would leave a map below it no gradient.
        fused = F.leaky_relu(highlights * (darker + 2).sigmoid() + added, 0.3)
        return fused, shadows * (brighter + 2).sigmoid()


class StackNetwork(nn.Module):
    """(B, 3, H, W) linear photos to a curve, two exposures and their fusion."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.reader = ResponseReader(architecture.reader_width)
        self.distribution = nn.Sequential(
            nn.Linear(4 * len(LEVELS) + 1, _DISTRIBUTION_WIDTH), nn.GELU()
        )
        self.darker = ExposureModel(width, HIGHLIGHT_MAPS, DARKER_STOPS, architecture)
        # Shadows are seldom lost outright, so their model has less to invent.
        self.brighter = ExposureModel(width // 2, 1, BRIGHTER_STOPS, architecture)
        self.darker_looks = CrossModelAttention(3 * width, 3 * (width // 2))
        self.brighter_looks = CrossModelAttention(3 * (width // 2), 3 * width)
        self.fusion = Fusion(width // 2)

    def forward(self, photo: Tensor) -> Prediction:
        # Several readings of a large photo, averaged, are steadier than one.
        statistics = level_statistics(lattices(photo).flatten(0, 1))
        readings = (*self.reader(statistics).straightened(), statistics[:, :3].flatten(1))
        curve, excess, histograms = (x.unflatten(0, (len(photo), -1)).mean(1) for x in readings)
        table = tabulate(curve)
        distribution = self.distribution(torch.cat([histograms, curve, excess[:, None]], 1))
        if not self.architecture.adaptive:
            distribution = torch.zeros_like(distribution)

        small = F.interpolate(photo.clamp(0, 1), (GRID, GRID), mode="area")
        clipped = F.interpolate(clipping(level_of(photo)), (GRID, GRID), mode="area")
        level = level_of(small)
        light = small * look_up(table, level).exp2()
        depth = _depth(clipped)
        features = _features(light, level, clipped, depth)
        darks, brights = (
            model.encode(features, distribution) for model in (self.darker, self.brighter)
        )
        if self.architecture.cross_attention:
            darks[2], brights[2] = (
                self.darker_looks(darks[2], brights[2]),
                self.brighter_looks(brights[2], darks[2]),
            )
        start = F.pad(excess[:, None].expand(-1, 3) / 3, (0, 1))[..., None, None]
        darker = self.darker.decode(darks, distribution, start)
        darker = darker._replace(pyramid=[_domed(maps, depth) for maps in darker.pyramid])
        brighter = self.brighter.decode(brights, distribution, torch.zeros_like(start[:, :1]))

        highlights, shadows = (
            darker.pyramid[-1],
            brighter.pyramid[-1].tanh(),
        )
        # The labels alone teach how far apart the exposures lie.
        down, up = (x.stops.detach()[:, None, None, None] for x in (darker, brighter))
        changes = (highlight_stops(highlights, clipped) - down, shadow_stops(shadows, level) + up)
        root = light.sqrt()
        stack = [(root * (change / 2).exp2()).clamp(max=1) for change in changes]
        evidence = _channels_last(torch.cat([*stack, level, clipped], 1) * 2 - 1)
        return Prediction(table, darker, brighter, *self.fusion(evidence, highlights, shadows))


def _depth(clipped: Tensor) -> Tensor:
    """How deep each place lies in a blown region, 0 to 1, at two reaches."""
    blown = clipped.mean(1, keepdim=True)
    shares = [F.avg_pool2d(blown, k, 1, k // 2, count_include_pad=False) for k in (3, 7)]
    return torch.cat(shares, 1).square()


def _domed(maps: Tensor, depth: Tensor) -> Tensor:
    """Light goes on rising towards a blown region's middle. Its tint does not."""
    # A picture that is white nearly all over is a page, or a sky with no middle to speak of.
    compact = (1 - depth[:, :1].mean((2, 3), keepdim=True)) ** 4
    rise = compact * F.adaptive_avg_pool2d(4 * depth[:, :1] + 8 * depth[:, 1:], maps.shape[-1])
    channels, core = maps.split(3, 1)
    return torch.cat([channels + rise * channels.mean(1, keepdim=True), core + rise * core], 1)


def _features(light: Tensor, level: Tensor, clipped: Tensor, depth: Tensor) -> Tensor:
    brightness = (luminance(light, 1) + 1e-3).log2() / 3 + 1
    # Skies and lamps are usually at the top.
    height = torch.linspace(-1, 1, GRID, device=light.device)[:, None].expand_as(brightness)
    white = whiteness(clipped)
    planes = [4 * level - 2, 2 * clipped, 2 * white, 4 * depth, brightness, height]
    return _channels_last(torch.cat(planes, 1))


def _channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)

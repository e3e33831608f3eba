"""Two exposure models and their fusion, after Zhang et al., CVPR 2023."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.filters import gaussian_blur
from models.inverse.blocks import (
    CrossModelAttention,
    ExposureAdaptiveBlock,
    SwinBlock,
    resize,
    zeroed,
)
from models.inverse.evidence import GRAIN_PLANES, PLANES, SUMMARY, Evidence
from models.inverse.lift import LiftReader
from models.inverse.parameters import PARAMETERS as P
from models.inverse.response import ResponseReader
from models.inverse.stack import (
    HIGHLIGHT_MAPS,
    highlight_stops,
    rolled_off,
    shadow_depth,
    strongest,
)
from models.inverse.surfaces import Surfaces
from models.scene_reader import Features

_DISTRIBUTION_WIDTH = 32
_SCENE_WIDTH = 112 + 160


@dataclass(frozen=True)
class Architecture:
    """`width` is the darker model's finest one. The switches are for ablations."""

    width: int = 16
    reader_width: int = 256
    swin: bool = True
    adaptive: bool = True
    cross_attention: bool = True
    progressive: bool = True
    surfaces: bool = True
    bounded: bool = True
    """Whether the darker exposure holds all of its highlights within its stops."""


class Recovery(NamedTuple):
    """(B,) stops away from the photo, and maps and features at each scale, coarsest first."""

    stops: Tensor
    pyramid: list[Tensor]
    features: list[Tensor]


class Prediction(NamedTuple):
    """The two exposures, and how far the fusion follows each. Maps are on the grid."""

    darker: Recovery
    brighter: Recovery
    highlights: Tensor
    """The darker exposure's highlight maps."""
    shadows: Tensor
    """The brighter exposure's shadows: a factor on their light, and light added to it."""
    weights: Tensor
    """Of the darker and of the brighter exposure, from 0 to 1. The photo has the rest."""
    shaped: Tensor
    """How far the highlights vary within a surface."""


class Stack(NamedTuple):
    """One photo's prediction, as far as rendering needs it."""

    down: Tensor
    up: Tensor
    highlights: Tensor
    shadows: Tensor
    weights: Tensor


def _mixer(width: int, side: int, *, swin: bool) -> nn.Module:
    """Attention where places are few: in shifted windows, then over the whole picture."""
    if side > 2 * P.coarsest_grid or not swin:
        return nn.Identity()
    if side == P.coarsest_grid:
        return SwinBlock(width, side, side, shifted=False)
    return nn.Sequential(*(SwinBlock(width, side, 4, shifted=shifted) for shifted in (False, True)))


class ExposureModel(nn.Module):
    """A small U-Net from a grid of `side` cells down to the coarsest, and back."""

    def __init__(
        self, side: int, width: int, maps: int, choices: tuple[int, int], architecture: Architecture
    ) -> None:
        super().__init__()
        self.side, self.choices, self.progressive = side, choices, architecture.progressive
        self.widths = widths = [
            width * (n + 1) for n in range((side // P.coarsest_grid).bit_length())
        ]
        self.down = nn.ModuleList([nn.Conv2d(PLANES, width, 3, padding=1)])
        self.down.extend(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths))
        self.adapt_down = nn.ModuleList(
            ExposureAdaptiveBlock(w, _DISTRIBUTION_WIDTH) for w in widths
        )
        self.attend = nn.ModuleList(
            _mixer(w, side >> n, swin=architecture.swin) for n, w in enumerate(widths)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.adapt_up = nn.ModuleList(ExposureAdaptiveBlock(w, _DISTRIBUTION_WIDTH) for w in widths)
        self.heads = nn.ModuleList(zeroed(nn.Conv2d(w, maps, 1)) for w in widths)
        self.grain = zeroed(nn.Conv2d(GRAIN_PLANES, width, 1))
        self.stops = zeroed(nn.Linear(widths[-1] + _DISTRIBUTION_WIDTH, 1))

    def encode(self, seen: Evidence, distribution: Tensor) -> list[Tensor]:
        features, grain = (F.avg_pool2d(x, P.grid // self.side) for x in (seen.planes, seen.grain))
        scales: list[Tensor] = []
        for down, adapt, attend in zip(self.down, self.adapt_down, self.attend, strict=True):
            features = down(features) if scales else down(features) + self.grain(grain)
            features = attend(adapt(features, distribution))
            scales.append(features)
        return scales

    def decode(self, scales: list[Tensor], distribution: Tensor) -> Recovery:
        """The coarsest maps come first, and each finer scale adds a residual to them."""
        features = self.adapt_up[-1](scales[-1], distribution)
        choice = self.stops(torch.cat([features.mean((2, 3)), distribution], 1))[:, 0].sigmoid()
        pyramid, decoded = [self.heads[-1](features)], [features]
        for scale in reversed(range(len(self.up))):
            side = scales[scale].shape[-1]
            features = scales[scale] + resize(self.up[scale](features), side)
            features = self.adapt_up[scale](features, distribution)
            coarser = resize(pyramid[-1], side) if self.progressive else 0
            pyramid.append(coarser + self.heads[scale](features))
            decoded.append(features)
        stops = self.choices[0] + (self.choices[-1] - self.choices[0]) * choice
        return Recovery(stops, pyramid if self.progressive else pyramid[-1:], decoded)


class Fusion(nn.Module):
    """Sees drafts of the three exposures side by side, corrects two, and weighs them by place."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(12, width, 1), nn.ReLU(), zeroed(nn.Conv2d(width, 4, 1))
        )
        self.weigh = zeroed(nn.Conv2d(width, 2, 1))

    def forward(
        self, drafts: Tensor, highlights: Tensor, shadows: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.body[1](self.body[0](drafts))
        darker, brighter, beyond, core = self.body[2](hidden).contiguous().split(1, 1)
        added = torch.cat([beyond, beyond, beyond, core], 1)
        # Weights as fine as the grid would put blotches back on a surface.
        weights = gaussian_blur((self.weigh(hidden) + 3.5).sigmoid(), P.blown_reaches[1])
        return (
            highlights * (darker + 2).sigmoid() + added,
            shadows * (brighter + 2).sigmoid(),
            weights,
        )


class StackNetwork(nn.Module):
    """Square linear photos, their curves and their scenes to two exposures and their fusion."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.distribution = nn.Sequential(nn.Linear(SUMMARY, _DISTRIBUTION_WIDTH), nn.GELU())
        self.darker = ExposureModel(P.grid, width, HIGHLIGHT_MAPS, P.darker_stops, architecture)
        # Shadows are seldom lost outright, so their model has less to invent.
        self.brighter = ExposureModel(P.grid // 4, width // 2, 1, P.brighter_stops, architecture)
        coarsest = self.darker.widths[-1], self.brighter.widths[-1]
        self.darker_looks = CrossModelAttention(*coarsest)
        self.brighter_looks = CrossModelAttention(*reversed(coarsest))
        self.scene = nn.Sequential(
            nn.GroupNorm(1, _SCENE_WIDTH, affine=False),
            nn.Dropout(0.2),
            zeroed(nn.Conv2d(_SCENE_WIDTH, coarsest[0], 1)),
        )
        self.black = zeroed(nn.Conv2d(self.brighter.widths[0], 1, 1))
        self.surfaces = (
            Surfaces(self.darker.widths[-2], _DISTRIBUTION_WIDTH) if architecture.surfaces else None
        )
        self.fusion = Fusion(width)
        self.reader = ResponseReader(architecture.reader_width)
        self.lift = LiftReader()

    def forward(self, seen: Evidence, scene: Features) -> Prediction:
        distribution = self.distribution(seen.summary)
        if not self.architecture.adaptive:
            distribution = torch.zeros_like(distribution)

        darks, brights = (x.encode(seen, distribution) for x in (self.darker, self.brighter))
        things = torch.cat([resize(x, P.coarsest_grid) for x in (scene.parts, scene.things)], 1)
        darks[-1] = darks[-1] + self.scene(things)
        if self.architecture.cross_attention:
            darks[-1], brights[-1] = (
                self.darker_looks(darks[-1], brights[-1]),
                self.brighter_looks(brights[-1], darks[-1]),
            )
        darker = self.darker.decode(darks, distribution)
        darker = darker._replace(pyramid=[_highlight_maps(x) for x in darker.pyramid])
        brighter = self.brighter.decode(brights, distribution)
        brighter = brighter._replace(pyramid=[x.tanh() for x in brighter.pyramid])

        down, up = (x.stops[:, None, None, None] for x in (darker, brighter))
        shadows = self._shadows(brighter, seen.level)
        darker_level = (
            seen.level * ((highlight_stops(darker.pyramid[-1], seen.clipped) - down) / 2).exp2()
        )
        brighter_level = seen.level * ((shadows[:, :1] + up) / 2).exp2()
        drafts = [darker_level.clamp(max=1), brighter_level.clamp(max=1), seen.level, seen.clipped]
        highlights, shadows, weights = self.fusion(
            torch.cat(drafts, 1) * 2 - 1, darker.pyramid[-1], shadows
        )
        shadows = torch.cat([shadows[:, :1].exp2(), shadows[:, 1:]], 1)

        shaped = torch.ones_like(weights[:, :1])
        if self.surfaces:
            highlights, shaped = self.surfaces(
                highlights, seen.clipped, darker.features[1], distribution
            )
        # Light is only ever added, but a hard floor would leave a map below it no gradient.
        highlights = F.leaky_relu(highlights, 0.1)
        if self.architecture.bounded:
            highlights = highlights * (rolled_off(peak := strongest(highlights), down) / peak)
        # The brighter exposure counts for less as it nears clipping.
        sound = (P.clip_onset - brighter_level.mean(1, keepdim=True)) / (
            P.clip_onset - P.shadow_onset
        )
        weights = torch.cat([weights[:, :1], weights[:, 1:] * sound.clamp(0, 1)], 1)
        return Prediction(darker, brighter, highlights, shadows, weights, shaped)

    def _shadows(self, brighter: Recovery, level: Tensor) -> Tensor:
        depth = shadow_depth(level)
        stops, black = (
            depth * resize(x, P.grid)
            for x in (brighter.pyramid[-1], self.black(brighter.features[-1]).tanh())
        )
        # Black with nothing but black round it is a border or a backdrop, and was not crushed.
        surround = gaussian_blur(level.mean(1, keepdim=True), P.blown_reaches[0]) / P.black_surround
        added = P.black_light * F.leaky_relu(black, 0.1) * surround.clamp(max=1)
        return torch.cat([stops, added], 1)


def _highlight_maps(raw: Tensor) -> Tensor:
    """From a light's strength, how much redder and bluer it is, and its core."""
    strength, red, blue, core = raw.contiguous().split(1, 1)
    return torch.cat([strength + P.tint * red, strength, strength + P.tint * blue, core], 1)

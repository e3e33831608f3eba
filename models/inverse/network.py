"""Two exposure models and their fusion, after Zhang et al., CVPR 2023."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.inverse.blocks import CrossModelAttention, ExposureAdaptiveBlock, SwinBlock, zeroed
from models.inverse.evidence import GRID, PLANES, SUMMARY, Evidence
from models.inverse.response import ResponseReader
from models.inverse.stack import HIGHLIGHT_MAPS, highlight_stops, shadow_stops

DARKER_STOPS, BRIGHTER_STOPS = range(1, 7), range(1, 5)
COARSEST = 8
_DISTRIBUTION_WIDTH = 32
# A light's colour is far surer than its strength, so the maps that tint it move more slowly.
_TINT = 0.25


@dataclass(frozen=True)
class Architecture:
    """`width` is the darker model's finest one. The switches are for ablations."""

    width: int = 16
    reader_width: int = 256
    swin: bool = True
    adaptive: bool = True
    cross_attention: bool = True
    progressive: bool = True


class Recovery(NamedTuple):
    """(B,) stops away from the photo, and maps of the light it recovers, coarsest first."""

    stops: Tensor
    pyramid: list[Tensor]


class Prediction(NamedTuple):
    darker: Recovery
    brighter: Recovery
    highlights: Tensor
    shadows: Tensor


def resize(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, (side, side), mode="bilinear")


def _mixer(width: int, side: int, *, swin: bool) -> nn.Module:
    """Attention where places are few: in shifted windows, then over the whole picture."""
    if side > 2 * COARSEST or not swin:
        return nn.Identity()
    if side == COARSEST:
        return SwinBlock(width, side, side, shifted=False)
    return nn.Sequential(*(SwinBlock(width, side, 4, shifted=shifted) for shifted in (False, True)))


class ExposureModel(nn.Module):
    """A small U-Net from a grid of `side` cells down to COARSEST, and back."""

    def __init__(
        self, side: int, width: int, maps: int, choices: range, architecture: Architecture
    ) -> None:
        super().__init__()
        self.side, self.choices, self.progressive = side, choices, architecture.progressive
        self.widths = widths = [width * (n + 1) for n in range((side // COARSEST).bit_length())]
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
        self.stops = zeroed(nn.Linear(widths[-1] + _DISTRIBUTION_WIDTH, 1))

    def encode(self, planes: Tensor, distribution: Tensor) -> list[Tensor]:
        features, scales = F.avg_pool2d(planes, GRID // self.side), []
        for down, adapt, attend in zip(self.down, self.adapt_down, self.attend, strict=True):
            features = attend(adapt(down(features), distribution))
            scales.append(features)
        return scales

    def decode(self, scales: list[Tensor], distribution: Tensor) -> Recovery:
        """The coarsest maps come first, and each finer scale adds a residual to them."""
        features = self.adapt_up[-1](scales[-1], distribution)
        choice = self.stops(torch.cat([features.mean((2, 3)), distribution], 1))[:, 0].sigmoid()
        pyramid = [self.heads[-1](features)]
        for scale in reversed(range(len(self.up))):
            side = scales[scale].shape[-1]
            features = scales[scale] + resize(self.up[scale](features), side)
            features = self.adapt_up[scale](features, distribution)
            coarser = resize(pyramid[-1], side) if self.progressive else 0
            pyramid.append(coarser + self.heads[scale](features))
        stops = self.choices[0] + (self.choices[-1] - self.choices[0]) * choice
        return Recovery(stops, pyramid if self.progressive else pyramid[-1:])


class Fusion(nn.Module):
    """Weighs the darker and the brighter exposure against the photo, place by place.

    It blends in stops, so the blend is again a set of maps. It can also add light that even the
    darker exposure clips, such as the sun's.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(12, width, 1), nn.ReLU(), zeroed(nn.Conv2d(width, 4, 1))
        )

    def forward(self, stack: Tensor, highlights: Tensor, shadows: Tensor) -> tuple[Tensor, Tensor]:
        darker, brighter, beyond, core = self.body(stack).contiguous().split(1, 1)
        added = torch.cat([beyond, beyond, beyond, core], 1)
        # Light is only ever added, but a hard floor would leave a map below it no gradient.
        fused = F.leaky_relu(highlights * (darker + 2).sigmoid() + added, 0.1)
        return fused, shadows * (brighter + 2).sigmoid()


class StackNetwork(nn.Module):
    """(B, 3, H, W) linear photos and their response curves to two exposures and their fusion."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.width
        self.distribution = nn.Sequential(nn.Linear(SUMMARY, _DISTRIBUTION_WIDTH), nn.GELU())
        self.darker = ExposureModel(GRID, width, HIGHLIGHT_MAPS, DARKER_STOPS, architecture)
        # Shadows are seldom lost outright, so their model has less to invent.
        self.brighter = ExposureModel(GRID // 4, width // 2, 1, BRIGHTER_STOPS, architecture)
        coarsest = self.darker.widths[-1], self.brighter.widths[-1]
        self.darker_looks = CrossModelAttention(*coarsest)
        self.brighter_looks = CrossModelAttention(*reversed(coarsest))
        self.fusion = Fusion(width)
        self.reader = ResponseReader(architecture.reader_width)

    def forward(self, photo: Tensor, curve: Tensor) -> Prediction:
        seen = Evidence.of(photo, curve)
        distribution = self.distribution(seen.summary)
        if not self.architecture.adaptive:
            distribution = torch.zeros_like(distribution)

        darks, brights = (
            model.encode(seen.planes, distribution) for model in (self.darker, self.brighter)
        )
        if self.architecture.cross_attention:
            darks[-1], brights[-1] = (
                self.darker_looks(darks[-1], brights[-1]),
                self.brighter_looks(brights[-1], darks[-1]),
            )
        darker = self.darker.decode(darks, distribution)
        darker = darker._replace(pyramid=[_highlight_maps(x) for x in darker.pyramid])
        brighter = self.brighter.decode(brights, distribution)
        brighter = brighter._replace(pyramid=[x.tanh() for x in brighter.pyramid])

        highlights, shadows = darker.pyramid[-1], resize(brighter.pyramid[-1], GRID)
        # The labels alone teach how far apart the exposures lie.
        down, up = (x.stops.detach()[:, None, None, None] for x in (darker, brighter))
        changes = (
            highlight_stops(highlights, seen.clipped) - down,
            shadow_stops(shadows, seen.level) + up,
        )
        exposures = [(seen.level * (change / 2).exp2()).clamp(max=1) for change in changes]
        stack = torch.cat([*exposures, seen.level, seen.clipped], 1) * 2 - 1
        return Prediction(darker, brighter, *self.fusion(stack, highlights, shadows))


def _highlight_maps(raw: Tensor) -> Tensor:
    """From a light's strength, how much redder and bluer it is, and its core."""
    strength, red, blue, core = raw.contiguous().split(1, 1)
    return torch.cat([strength + _TINT * red, strength, strength + _TINT * blue, core], 1)

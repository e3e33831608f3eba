"""How far a photo rises on an HDR screen, learned from the gain maps that phones make.

It is one rising curve for the whole photo, which can draw no halo and leaves flat things even.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.colour import luminance
from models.constants import on_device
from models.inverse.blocks import zeroed
from models.inverse.evidence import on_grid
from models.inverse.parameters import PARAMETERS as P
from models.inverse.stack import level_of, smoothstep
from models.scene_reader import Features

_RANKS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_BRIGHT = (0.7, 0.85, 0.95)
# Steps between neighbours, in level. A graphic's are none or great, and a photo's in between.
_STEPS = (0.001, 0.005, 0.012, 0.03, 0.08, 0.2, 0.45)
_CONCEPTS, _TONES = 960, 3 * len(_RANKS) + len(_BRIGHT) + 2
# What a photo shows moves its shadows, mid-tones and highlights, not each step on its own.
_ZONES = 3


def brightness(light: Tensor, dim: int) -> Tensor:
    """The level that the curve is a function of. Vivid colours count as brighter than they are."""
    red, green, blue = light.split(1, dim)
    largest = red.maximum(green).maximum(blue)
    return luminance(light, dim).lerp_(largest, P.vividness).clamp_(0, 1).sqrt_()


def ramps(level: Tensor) -> Tensor:
    """(..., lift_steps) overlapping rises from 0 to 1, whose weighted sums have no corners."""
    starts = torch.arange(P.lift_steps, device=level.device)
    return smoothstep(level[..., None] * (P.lift_steps + 1) - starts, 0, 2)


def describe(photo: Tensor, scene: Features) -> Tensor:
    """Of square linear photos: what they show, how their tones lie, and how smooth they are."""
    level = level_of(photo)
    grey = luminance(photo, 1).clamp(0, 1).sqrt()
    regions = F.avg_pool2d(on_grid(grey), P.grid // P.coarsest_grid)
    steps = grey.diff(dim=2)[..., ::2, 1::2].abs().maximum(grey.diff(dim=3)[..., 1::2, ::2].abs())
    shares = [(steps < x).float().mean((2, 3)) for x in _STEPS]
    step = photo.shape[-1] // P.grid
    grey, largest = (x[..., ::step, ::step] for x in (grey, level.amax(1, keepdim=True)))
    ordered = [x.flatten(1).sort().values for x in (grey, largest, regions)]
    above, _, below = regions.chunk(3, 2)
    whole = [
        *((grey > x).float().mean((1, 2, 3)).sqrt() for x in _BRIGHT),
        regions.flatten(1).std(1),
        above.mean((1, 2, 3)) - below.mean((1, 2, 3)),
    ]
    parts = [
        scene.concepts.mean((2, 3)).clamp(min=0).sqrt(),
        *(x[:, (on_device(_RANKS, x.device) * x.shape[1]).long()] for x in ordered),
        torch.stack(whole, 1),
        *shares,
        (1 - shares[-1]).sqrt(),
    ]
    return torch.cat(parts, 1)


class LiftReader(nn.Module):
    """The lift is linear in the description, since a few hundred photos support no more."""

    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        width = _CONCEPTS + _TONES + len(_STEPS) + 1
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.usual = nn.Parameter(torch.linspace(-2.5, -0.5, P.lift_steps))
        self.zones = zeroed(nn.Linear(_CONCEPTS + _TONES, _ZONES, bias=False))
        self.drawn = zeroed(nn.Linear(_CONCEPTS, 1))
        self.drawn_tones = nn.Sequential(
            nn.Linear(width - _CONCEPTS, 24), nn.Tanh(), nn.Linear(24, 1)
        )

    def calibrate(self, descriptions: Tensor) -> None:
        """Give these descriptions an even spread, in which the many concepts count for less."""
        spread = descriptions.std(0)
        spread[:_CONCEPTS] = 2 * (spread[:_CONCEPTS] + spread[:_CONCEPTS].mean())
        self.centre, self.scale = descriptions.mean(0), 1 / (spread + 0.01)

    def forward(self, descriptions: Tensor) -> tuple[Tensor, Tensor]:
        """The stops of each of `ramps`, and the log odds of a page or graphic against a photo."""
        x = (descriptions - self.centre) * self.scale
        zones = self.zones(x[:, : _CONCEPTS + _TONES])[None]
        change = F.interpolate(zones, P.lift_steps, mode="linear", align_corners=True)[0]
        # Bounded, for photos unlike any that it has seen.
        change = P.lift_range * (change / P.lift_range).tanh()
        drawn = self.drawn(x[:, :_CONCEPTS]) + self.drawn_tones(x[:, _CONCEPTS:])
        return (self.usual + change).sigmoid() * P.steepest_lift, drawn[:, 0]

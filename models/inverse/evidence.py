"""What the exposure models see of a photo."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from models.colour import luminance, srgb_encode
from models.filters import gaussian_blur
from models.inverse.parameters import PARAMETERS as P
from models.inverse.stack import clipping, level_of, whiteness
from models.scene_reader import Features, scene_reader

PLANES, GRAIN_PLANES = 16, 4
_BINS = 16
SUMMARY = _BINS + 4 + len(P.levels)


def squared(photo: Tensor) -> Tensor:
    """(B, 3, H, W) pixels of any size, picked or repeated to fill the working square."""
    return F.interpolate(photo, (P.working_side,) * 2, mode="nearest-exact")


def read_scene(photo: Tensor) -> Features:
    """From linear photos whose side is a multiple of the scene reader's."""
    small = F.avg_pool2d(photo.clamp(0, 1), photo.shape[-1] // P.scene_side)
    features: Features = scene_reader(photo.device)(srgb_encode(small))
    return features


class Evidence(NamedTuple):
    """Level, clipping and feature planes on the grid, and a (B, SUMMARY) account of the whole."""

    level: Tensor
    clipped: Tensor
    planes: Tensor
    grain: Tensor
    summary: Tensor

    @classmethod
    def of(cls, photo: Tensor, curve: Tensor) -> "Evidence":
        """From square photos whose side is a multiple of twice the grid's."""
        level = level_of(photo)
        clipped, grain = clipping(level), _grain(level)
        level, clipped, white = (on_grid(x) for x in (level, clipped, whiteness(clipped)))
        stops = (level + 0.02).log2()
        brightness = luminance(stops, 1)
        # Skies and lamps are usually at the top.
        height = torch.linspace(-1, 1, P.grid, device=photo.device)[:, None].expand_as(white)
        planes = [
            4 * level - 2,
            4 * (stops[:, ::2] - stops[:, 1:2]),
            2 * clipped,
            2 * white,
            *(_depth(clipped.mean(1, keepdim=True), reach) for reach in P.blown_reaches),
            _depth(white, P.blown_reaches[0]),
            brightness / 1.5 + 1,
            height,
            curve[:, -1, None, None, None].expand_as(white),
        ]
        edges = torch.linspace(-5, 0, _BINS, device=photo.device)
        darker_than = (brightness[..., ::2, ::2].flatten(1)[..., None] < edges).float().mean(1)
        blown = torch.cat([clipped, white], 1).mean((2, 3)).sqrt()
        summary = torch.cat([2 * darker_than - 1, 4 * blown - 1, curve], 1)
        features = torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)
        return cls(level, clipped, features, grain, summary)


def on_grid(planes: Tensor) -> Tensor:
    return F.avg_pool2d(planes, planes.shape[-1] // P.grid)


def _grain(level: Tensor) -> Tensor:
    """What tells drawn from photographed: flat colour, hard white edges, pure white and black."""
    step = level.shape[-1] // (2 * P.grid)
    level = level[..., ::step, ::step].contiguous()
    darkest, brightest = level.amin(1, keepdim=True), level.amax(1, keepdim=True)
    padded = F.pad(darkest, (0, 1, 0, 1), mode="replicate")
    steps = (padded[..., 1:, :-1] - darkest).abs().maximum((padded[..., :-1, 1:] - darkest).abs())
    white = darkest > P.clip_full
    planes = [(steps < 1e-4) & ~white, 2 * steps * white, white, brightest < 0.02]
    return 2 * on_grid(torch.cat([x.float() for x in planes], 1))


def _depth(blown: Tensor, reach: float) -> Tensor:
    """How deep each place lies in a blown region, looking about `reach` cells round it."""
    return 4 * gaussian_blur(blown, reach / 2**0.5, P.grid, mirrored=False).square()

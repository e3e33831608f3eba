"""What the exposure models see of a photo."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from models.colour import luminance
from models.filters import gaussian_blur
from models.inverse.stack import clipping, level_of, whiteness
from models.inverse.statistics import LEVELS

# Every photo is squeezed to this square, so its size and shape cannot change its look.
GRID = 64
PLANES = 16
_BINS = 16
_REACHES = (1.5, 4, 10)
SUMMARY = _BINS + 4 + len(LEVELS)


class Evidence(NamedTuple):
    """Level, clipping and feature planes on the grid, and a (B, SUMMARY) account of the whole."""

    level: Tensor
    clipped: Tensor
    planes: Tensor
    summary: Tensor

    @classmethod
    def of(cls, photo: Tensor, curve: Tensor) -> "Evidence":
        level = level_of(photo)
        clipped = clipping(level)
        level, clipped, white = (
            F.adaptive_avg_pool2d(x, GRID) for x in (level, clipped, whiteness(clipped))
        )
        stops = (level + 0.02).log2()
        brightness = luminance(stops, 1)
        # Skies and lamps are usually at the top.
        height = torch.linspace(-1, 1, GRID, device=photo.device)[:, None].expand_as(white)
        planes = [
            4 * level - 2,
            4 * (stops[:, ::2] - stops[:, 1:2]),
            2 * clipped,
            2 * white,
            *(_depth(clipped.mean(1, keepdim=True), reach) for reach in _REACHES),
            _depth(white, _REACHES[0]),
            brightness / 1.5 + 1,
            height,
            curve[:, -1, None, None, None].expand_as(white),
        ]
        edges = torch.linspace(-5, 0, _BINS, device=photo.device)
        darker_than = (brightness[..., ::2, ::2].flatten(1)[..., None] < edges).float().mean(1)
        blown = torch.cat([clipped, white], 1).mean((2, 3)).sqrt()
        summary = torch.cat([2 * darker_than - 1, 4 * blown - 1, curve], 1)
        features = torch.cat(planes, 1).contiguous(memory_format=torch.channels_last)
        return cls(level, clipped, features, summary)


def _depth(blown: Tensor, reach: float) -> Tensor:
    """How deep each place lies in a blown region, looking about `reach` cells round it."""
    return 4 * gaussian_blur(blown, reach / 2**0.5, GRID, mirrored=False).square()

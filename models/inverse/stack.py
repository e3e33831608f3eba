"""How a curve and a few smooth maps turn a photo's pixels into another exposure, or the scene.

Pixels are (..., 3, H, W). The maps are in stops, and each acts only where the photo lost light.
`level` is the square root of linear light: nearly as even as sRGB codes, and far cheaper.
"""

import torch
from torch import Tensor

from models.inverse.response import level_light
from models.inverse.statistics import interpolation_weights

# Highlight maps: red, green and blue where any is clipped, and a core where all three are.
HIGHLIGHT_MAPS = 4
TABLE_SIZE = 4096
# Codes 232 to 253. A gentle onset keeps JPEG's ripples round white from turning into speckle.
CLIP_ONSET, CLIP_FULL = 0.9, 0.99
SHADOW_ONSET = 0.35


def level_of(light: Tensor) -> Tensor:
    return light.clamp(0, 1).sqrt_()


def clipping(level: Tensor) -> Tensor:
    """0 where a channel is trusted, rising smoothly to 1 where it is clipped."""
    ramp = (level - CLIP_ONSET).mul_(1 / (CLIP_FULL - CLIP_ONSET)).clamp_(0, 1)
    return torch.rsub(ramp, 3, alpha=2).mul_(ramp).mul_(ramp)


def whiteness(clipped: Tensor) -> Tensor:
    """1 where all three channels are clipped."""
    red, green, blue = clipped.split(1, -3)
    return torch.minimum(red.minimum(green), blue)


def highlight_stops(maps: Tensor, clipped: Tensor) -> Tensor:
    """The channels share their masks: each with its own would draw a rainbow round the sun."""
    channels, core = maps.split(3, -3)
    red, green, blue = clipped.split(1, -3)
    return torch.addcmul(core * whiteness(clipped), channels, red.maximum(green).maximum(blue))


def shadow_stops(shadows: Tensor, level: Tensor) -> Tensor:
    depth = level.sum(-3, keepdim=True).mul_(-1 / (3 * SHADOW_ONSET)).add_(1).clamp_(min=0)
    return shadows * depth * depth


def tabulate(curve: Tensor) -> Tensor:
    """(..., levels) stops of a response as (..., TABLE_SIZE) stops at even steps of level."""
    positions = torch.linspace(0, 1, TABLE_SIZE, device=curve.device)
    return curve @ interpolation_weights(positions, level_light(curve.device).sqrt()).T


def look_up(table: Tensor, level: Tensor) -> Tensor:
    """One table for each image of `level`, whose three axes may come in any order."""
    starts = torch.arange(0, table.numel(), TABLE_SIZE, device=table.device) + 0.5
    index = torch.add(starts.view(*table.shape[:-1], 1, 1, 1), level, alpha=TABLE_SIZE - 1).int()
    return table.flatten().index_select(0, index.flatten()).view(level.shape)

"""How a curve and a few smooth maps turn a photo's pixels into another exposure, or the scene.

Pixels are (..., 3, H, W). The maps are in stops, and each acts only where the photo lost light.
"""

import torch
from torch import Tensor

from models.constants import constant
from models.inverse.parameters import PARAMETERS as P
from models.inverse.response import level_light
from models.inverse.statistics import interpolation_weights

# Highlight maps: red, green and blue where any is clipped, and a core where all three are.
HIGHLIGHT_MAPS = 4


def level_of(light: Tensor) -> Tensor:
    return light.clamp(0, 1).sqrt_()


def smoothstep(x: Tensor, start: float, end: float) -> Tensor:
    ramp = (x - start).mul_(1 / (end - start)).clamp_(0, 1)
    return torch.rsub(ramp, 3, alpha=2).mul_(ramp).mul_(ramp)


def clipping(level: Tensor) -> Tensor:
    """0 where a channel is trusted, rising smoothly to 1 where it is clipped."""
    return smoothstep(level, P.clip_onset, P.clip_full)


def whiteness(clipped: Tensor) -> Tensor:
    """1 where all three channels are clipped."""
    red, green, blue = clipped.split(1, -3)
    return torch.minimum(red.minimum(green), blue)


def highlight_stops(maps: Tensor, clipped: Tensor) -> Tensor:
    """The channels share their masks: each with its own would draw a rainbow round the sun."""
    channels, core = maps.split(3, -3)
    red, green, blue = clipped.split(1, -3)
    return torch.addcmul(core * whiteness(clipped), channels, red.maximum(green).maximum(blue))


def rolled_off(stops: Tensor, limit: Tensor | float) -> Tensor:
    """Unchanged up to a knee, and from there nearing `limit`."""
    rest = (1 - P.knee) * limit + 1e-9
    beyond = (stops - P.knee * limit).clamp(min=0)
    return torch.tanh(beyond / rest).mul(rest).add(stops - beyond)


def strongest(maps: Tensor) -> Tensor:
    """The most stops that highlight maps give any channel. Never 0, so that it can divide."""
    channels, core = maps.split(3, -3)
    return torch.add(channels.amax(-3, keepdim=True), core).clamp(min=1e-6)


def shadow_depth(level: Tensor) -> Tensor:
    """1 at black, falling to 0 where shadows end."""
    return (1 - level.mean(-3, keepdim=True) / P.shadow_onset).clamp(min=0).square()


def tabulate(curve: Tensor) -> Tensor:
    """(..., levels) stops of a response as (..., table_size) stops at even steps of level."""
    return curve @ _table_weights(curve.device)


@constant
def _table_weights(device: torch.device) -> Tensor:
    positions = torch.linspace(0, 1, P.table_size, device=device)
    return interpolation_weights(positions, level_light(device).sqrt()).T


def look_up(table: Tensor, level: Tensor) -> Tensor:
    """One table for each image of `level`, whose three axes may come in any order."""
    starts = torch.arange(0, table.numel(), P.table_size, device=table.device) + 0.5
    starts = starts.view(*table.shape[:-1], 1, 1, 1)
    index = torch.add(starts, level, alpha=P.table_size - 1).int()
    return table.flatten().index_select(0, index.flatten()).view(level.shape)

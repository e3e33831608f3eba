"""Recognises the camera's response from a photo's statistics, as the curve that undoes it."""

import math

import torch
from torch import Tensor, nn

from models.colour import srgb_decode
from models.constants import constant, on_device
from models.inverse.blocks import zeroed
from models.inverse.parameters import PARAMETERS as P
from models.inverse.statistics import (
    KINDS,
    interpolation_weights,
    lattices,
    level_statistics,
)


def straightened(curve: Tensor) -> Tensor:
    """The curve, ending at the slope that it had before the last codes.

    A bend there cannot be told from clipping, and as a curve it would outline every highlight.
    """
    plain, last = level_light(curve.device).log2(), P.levels.index(P.last_trusted_level)
    slope = (curve[:, last] - curve[:, last - 2]) / (plain[last] - plain[last - 2])
    ending = curve[:, last, None] + slope[:, None] * (plain[last:] - plain[last])
    return torch.cat([curve[:, :last], ending], 1)


@constant
def level_light(device: torch.device) -> Tensor:
    """The plainly decoded light of each level. Black stands at code 1, to have a logarithm."""
    return srgb_decode(torch.tensor(P.levels, device=device).clamp(min=1) / 255)


class ResponseReader(nn.Module):
    """Whatever its weights, the curve rises and leaves mid-grey alone. Untrained, it is plain."""

    def __init__(self, width: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.head = zeroed(nn.Linear(width, len(P.levels) - 1))
        self.body = nn.Sequential(
            nn.Conv1d(KINDS, 24, 3, padding=1),
            nn.GELU(),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(24 * len(P.levels), width),
            nn.LayerNorm(width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.GELU(),
        )

    def forward(self, statistics: Tensor) -> Tensor:
        """(B, levels) stops to add to plain sRGB decoding."""
        raw = self.head(self.body(statistics))
        plain = level_light(raw.device).log2()
        steeper = plain.diff() * (P.steepest * (raw / P.steepest).tanh()).expm1()
        curve = nn.functional.pad(steeper.cumsum(1), (1, 0))
        at_grey = interpolation_weights(on_device((math.log2(P.mid_grey),), raw.device), plain)
        return straightened(curve - curve @ at_grey.T)

    def read(self, photo: Tensor) -> Tensor:
        """The (B, levels) curves of (B, 3, H, W) linear photos."""
        # Several readings of a large photo, averaged, are steadier than one.
        curves = self(level_statistics(lattices(photo).flatten(0, 1)))
        return curves.unflatten(0, (len(photo), -1)).mean(1)  # type: ignore[no-any-return]

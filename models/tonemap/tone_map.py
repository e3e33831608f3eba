"""A fitted tone map, and the one pass that applies it to the full-size scene."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from models.colour import BT709_LUMINANCE, luminance
from models.field import Field, Render, Size

# Pure blue is 13.9 times its luminance; anything beyond is a broken pixel.
MOST_RATIO = 16.0


@dataclass(frozen=True)
class ToneMap:
    """Display luminance is sigmoid(slope log2(Y / white + floor) + offset); `line` is (2, h, w).

    Colours are mixed with grey to `purity`, and then take the paper's (C / Y)^saturation.
    """

    line: Tensor
    white: float
    floor: float
    purity: float
    saturation: float

    def render(self, size: Size) -> Render:
        """From strips of the scene at `size` to linear display light of at most 1."""
        line = Field(self.line, size, spline=False)
        return lambda strip, rows: self._apply(strip, *line.planes(rows).flatten(1))

    def _apply(self, strip: Tensor, slope: Tensor, offset: Tensor) -> Tensor:
        planes = self._mix @ strip.flatten(0, 1).T
        # Only the divisor gets the floor, so that black stays black.
        y = planes[3].clamp_(0, 1e30).add_(self.floor)
        ratios = planes[:3].div_(y).clamp_(-MOST_RATIO, MOST_RATIO)
        shown = offset.addcmul_(slope, y.log2_()).sigmoid_()
        if self.saturation != 1:
            ratios = _saturated(ratios, self.saturation)
        return _within_display(ratios, shown).view_as(strip)

    @cached_property
    def _mix(self) -> Tensor:
        """One product scales, mixes with grey, takes luminance and turns pixels into planes."""
        mix = self.line.new_tensor(BT709_LUMINANCE).repeat(4, 1)
        mix[:3].lerp_(torch.eye(3, device=mix.device), self.purity)
        return mix / self.white


@dataclass(frozen=True)
class Rendition:
    """A finished picture, (1, 3, h, w) linear display light, that is applied like a tone map."""

    light: Tensor

    def render(self, size: Size) -> Render:
        sized: Tensor = interpolate(self.light, size[::-1], mode="area")
        return lambda _, rows: sized[0, :, rows].permute(1, 2, 0).contiguous()


def _saturated(ratios: Tensor, s: float) -> Tensor:
    """Raised to `s` at constant luminance. Negatives hold wide gamut."""
    before = luminance(ratios, dim=0).clamp_(0, 1)
    if s == 0:
        return before.expand(3, -1)
    ratios = ratios.abs().log2_().mul_(s).exp2_().copysign_(ratios)
    ratios *= before / luminance(ratios, dim=0).clamp_min_(1e-12)
    return ratios.clamp_(-MOST_RATIO, MOST_RATIO)


def _within_display(ratios: Tensor, shown: Tensor) -> Tensor:
    """Clipping a channel would turn blue skies cyan: dim and whiten at constant hue instead."""
    brightest = torch.maximum(torch.maximum(ratios[0], ratios[1]), ratios[2])
    fitting = torch.minimum(shown, brightest.clamp_min_(1).reciprocal_())
    # White makes up for the lost luminance: in part for a vivid colour, wholly for a lamp.
    whitening = (shown - fitting).mul_(shown).div_(1.000001 - fitting)
    fitting.addcmul_(fitting, whitening, value=-1)
    # Writing through a transposed view interleaves the planes in half the time of a stack.
    pixels = ratios.new_empty(len(shown), 3)
    torch.addcmul(whitening, ratios, fitting, out=pixels.T)
    return pixels

"""A fitted tone map, and the one pass that applies it to the full-size scene."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from models.colour import BT709_LUMINANCE, luminance
from models.field import Field, Render, Size
from models.planes import interleaved, log2_
from models.tonemap.backbone import Controls, Plan
from models.tonemap.repairs import ColourNoise, Specks
from models.tonemap.shoulder import shown_

# Pure blue is 13.9 times its luminance; anything beyond is a broken pixel.
MOST_RATIO = 16.0


@dataclass(frozen=True)
class ToneMap:
    """A pixel's tone is slope log2(Y / white + floor) + offset; `line` is (2, h, w).

    Colours are mixed with grey to the plan's purity, and then take the paper's (C / Y)^saturation.
    """

    line: Tensor
    plan: Plan
    controls: Controls
    specks: Specks | None = None
    noise: ColourNoise | None = None

    @property
    def look(self) -> tuple[float, ...] | None:
        return self.plan.look

    def render(self, size: Size) -> Render:
        """From strips of the scene at `size` to linear display light of at most 1."""
        slope, offset = self.line
        floor, hardness, exposure = (
            self.plan.levels.floor,
            self.plan.hardness,
            self.controls.exposure,
        )
        line = Field(hardness * torch.stack([slope, offset + min(exposure, 0)]), size, spline=False)
        colours = self.noise and Field(self.noise.colours, size, spline=False)

        def apply(strip: Tensor, rows: slice) -> Tensor:
            planes = self._mix @ strip.flatten(0, 1).T
            if self.specks:
                self.specks.mend_(planes, self._mix, rows, size)
            y = planes[3].clamp_(0, 1e30)
            if self.noise and colours:
                self.noise.smooth_(planes[:3], y, colours.planes(rows).flatten(1))
            # Only the divisor gets the floor, so that black stays black.
            ratios = planes[:3].div_(y.add_(floor)).clamp_(-MOST_RATIO, MOST_RATIO)
            slope, offset = line.planes(rows).flatten(1)
            light = shown_(offset.addcmul_(slope, log2_(y)), hardness)
            if exposure > 0:
                # A hard shoulder would clip what more exposure pushes into it.
                light.div_(light.lerp(light.new_ones(()), 2**-exposure))
            if self.controls.saturation != 1:
                ratios = _saturated(ratios, self.controls.saturation)
            return interleaved(_within_display_(ratios, light).view(3, *strip.shape[:2]))

        return apply

    @cached_property
    def _mix(self) -> Tensor:
        """One product balances, mixes with grey, takes luminance and turns pixels into planes."""
        mix = self.line.new_tensor(BT709_LUMINANCE).repeat(4, 1)
        mix[:3].lerp_(torch.eye(3, device=mix.device), self.plan.purity)
        return mix * mix.new_tensor(self.plan.gains) / self.plan.levels.white


@dataclass(frozen=True)
class Rendition:
    """A finished picture, (1, 3, h, w) linear display light, that is applied like a tone map."""

    light: Tensor
    look = None

    def render(self, size: Size) -> Render:
        sized: Tensor = interpolate(self.light, size[::-1], mode="area")
        return lambda _, rows: sized[0, :, rows].permute(1, 2, 0).contiguous()


def _saturated(ratios: Tensor, s: float) -> Tensor:
    """Raised to `s` at constant luminance. Negatives hold wide gamut."""
    before = luminance(ratios, dim=0).clamp_(0, 1)
    if s == 0:
        return before.repeat(3, 1)
    ratios = ratios.abs().log2_().mul_(s).exp2_().copysign_(ratios)
    ratios *= before / luminance(ratios, dim=0).clamp_min_(1e-12)
    return ratios.clamp_(-MOST_RATIO, MOST_RATIO)


def _within_display_(ratios: Tensor, shown: Tensor) -> Tensor:
    """Clipping a channel would turn blue skies cyan: dim and whiten at constant hue instead."""
    brightest = ratios[0].maximum(ratios[1]).clamp_min_(ratios[2])
    fitting = brightest.clamp_min_(1).reciprocal_().clamp_max_(shown)
    # White makes up for the lost luminance: in part for a vivid colour, wholly for a lamp.
    whitening = (shown - fitting).mul_(shown).div_(1.000001 - fitting)
    fitting.addcmul_(fitting, whitening, value=-1)
    return torch.addcmul(whitening, ratios, fitting, out=ratios)

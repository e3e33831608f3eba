"""Faults of an upload that tone mapping would bring out. Scenes are (1, 3, h, w)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from models.colour import luminance
from models.field import Size
from models.filters import gaussian_blur, greatest_around
from models.tonemap.backbone import Plan
from models.tonemap.parameters import PARAMETERS as P

_PAIRS_PER_ROW = 256


@dataclass(frozen=True)
class Specks:
    """Resampling and lossy codecs ring around a lamp, down to zero and below.

    `fill` is (h, w, 3): the light around each lamp, and 0 far from any or against pure black.
    """

    fill: Tensor
    rows_with_lamps: list[bool]
    dead: float

    @classmethod
    def of(cls, scene: Tensor, plan: Plan) -> "Specks | None":
        levels = plan.levels
        brightest = greatest_around(greatest_around(levels.stops))
        around = gaussian_blur(torch.cat([levels.stops, levels.lit.float()], 1), 3)
        near = (torch.exp2(brightest - around[:, :1]) > P.lamp_ratio) & (around[:, 1:] > 0.8)
        near &= (brightest > 3) & (around[:, :1] > -2)
        if not near.any():
            return None
        colours = gaussian_blur(
            scene.clamp(1e-37, 1e37)
            .log2()
            .where(levels.lit, around[:, :1] + math.log2(levels.white)),
            1,
        ).exp2()
        fill = (colours * near)[0].permute(1, 2, 0)
        return cls(fill, near[0, 0].any(1).tolist(), levels.floor * levels.white / 4)

    def mend_(self, strip: Tensor, rows: slice, size: Size) -> None:
        (height, width), wanted = self.fill.shape[:2], range(size[1])[rows]
        span = slice(wanted.start * height // size[1], wanted[-1] * height // size[1] + 1)
        if not any(self.rows_with_lamps[span]) or strip.amin() > self.dead:
            return
        y, x = (luminance(strip)[..., 0] <= self.dead).nonzero().T
        fill = self.fill[(y + wanted.start) * height // size[1], x * width // size[0]]
        strip[y, x] = fill.where(fill > 0, strip[y, x])


@dataclass(frozen=True)
class ColourNoise:
    """Pixels whose light is near the noise take the colour of the shadows around them.

    `colours` is (3, h, w) at a luminance of 1, and `level` is in units of the plan's white.
    """

    colours: Tensor
    level: float
    strength: float

    @classmethod
    def of(cls, rows: Tensor, scene: Tensor, plan: Plan) -> "ColourNoise | None":
        """None if the noise in `rows`, which is (n, width, 3), would not show."""
        scale = scene.new_tensor(plan.gains) / plan.levels.white
        every = max(1, rows.shape[1] // _PAIRS_PER_ROW)
        a, b = (
            rows[:, x][:, ::every].flatten(0, 1) * scale
            for x in (slice(P.noise_lag, None), slice(-P.noise_lag))
        )
        y_a, y_b = luminance(a.abs()), luminance(b.abs())
        y = (y_a + y_b)[:, 0] / 2
        counted = (y_a.minimum(y_b)[:, 0] > 0) & y.isfinite()
        if plan.hint is None or counted.sum() < 64:
            return None
        dark = counted & (y <= y[counted].quantile(0.25))
        # What a change of luminance does not explain.
        noise = ((a * y_b - b * y_a).abs().amax(1) / y)[dark].median()
        shadows = y[dark].median()
        nearness = torch.exp(-((plan.levels.stops - (shadows + plan.levels.floor).log2()) ** 2))
        code = 255 * (nearness * plan.hint).sum() / (nearness.sum() + 1e-6)
        least, most = P.noise_levels
        strength = float(((code * noise / shadows / 2.2 - least) / (most - least)).clamp(0, 1))
        if not strength > 0:
            return None
        level = P.noise_margin * float(noise)
        light = (scene * scale[:, None, None]).clamp(-1e12, 1e12)
        weights = 1 / (1 + (luminance(light, dim=1) / level).square()) ** 2
        # Where there is nothing but noise, there is no colour either.
        colours = gaussian_blur(weights * (light + noise / 2), P.noise_blur).clamp_min(1e-20)[0]
        return cls(colours / luminance(colours, dim=0), level, strength)

    def smooth_(self, planes: Tensor, y: Tensor, colours: Tensor) -> None:
        share = (y / self.level).square_().add_(1).reciprocal_().mul_(self.strength)
        planes.lerp_(colours.mul_(y), share)

"""Faults of an upload that tone mapping would bring out. Scenes are (1, 3, h, w)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from models.colour import luminance
from models.field import Size
from models.filters import gaussian_blur, greatest_around
from models.planes import at_most
from models.tonemap.backbone import Plan
from models.tonemap.parameters import PARAMETERS as P

_PAIRS_PER_ROW = 256


@dataclass(frozen=True)
class Specks:
    """Resampling and lossy codecs ring around a lamp, down to zero and below.

    `fill` is (3, h, w): the light around each lamp, and 0 far from any or against pure black.
    """

    fill: Tensor
    rows_with_lamps: list[bool]
    dead: float

    @classmethod
    def of(cls, scene: Tensor, plan: Plan) -> "Specks | None":
        levels = plan.levels
        stops, lit = gaussian_blur(torch.cat([levels.stops, levels.lit], 1), P.lamp_blur).chunk(
            2, 1
        )
        brightest = greatest_around(greatest_around(levels.stops))
        near = (brightest - stops.clamp_min(0) > P.lamp_stops) & (lit > 0.8)
        if not near.any():
            return None
        # A trough lies on the dark side of an edge.
        darkest = (-greatest_around(-levels.stops)).maximum(stops - P.lamp_stops)
        glow = gaussian_blur(darkest, 0.7).exp2() * levels.white
        light = gaussian_blur(scene.clamp_min(0), 1)
        fill = light * (near * glow / luminance(light, dim=1).clamp_min(1e-37))
        return cls(fill[0], near[0, 0].any(1).tolist(), levels.floor / 4)

    def mend_(self, planes: Tensor, mix: Tensor, rows: slice, size: Size) -> None:
        """`planes` is `mix` times a strip's pixels, and the last is luminance over white."""
        (height, width), wanted = self.fill.shape[1:], range(size[1])[rows]
        span = slice(wanted.start * height // size[1], wanted[-1] * height // size[1] + 1)
        if not any(self.rows_with_lamps[span]) or not len(dead := at_most(planes[-1], self.dead)):
            return
        y, x = dead // size[0] + wanted.start, dead % size[0]
        fill = mix @ self.fill[:, y * height // size[1], x * width // size[0]]
        planes[:, dead] = fill.where(fill[-1] > 0, planes[:, dead])


@dataclass(frozen=True)
class ColourNoise:
    """A pixel whose colour is within the noise of the shadows' around it takes theirs.

    `colours` is (3, h, w) at a luminance of 1, and `level` is in units of the plan's white.
    """

    colours: Tensor
    level: float
    strength: float

    @classmethod
    def of(cls, rows: Tensor, scene: Tensor, plan: Plan) -> "ColourNoise | None":
        """None if the noise in `rows`, which is (n, width, 3), would not show."""
        levels = plan.levels
        scale = scene.new_tensor(plan.gains) / levels.white
        if plan.hint is None or not (measured := _noise_and_shadows(rows, scale)):
            return None
        noise, shadows = measured
        nearness = torch.exp(-((levels.stops - math.log2(shadows + levels.floor)) ** 2))
        code = 255 * float((nearness * plan.hint).sum() / (nearness.sum() + 1e-6))
        least, most = P.noise_levels
        strength = (code * noise / shadows / 2.2 - least) / (most - least)
        if not strength > 0:
            return None
        light = (scene * scale[:, None, None]).clamp(-1e6, 1e6)
        # Bright neighbours must not colour the shadows, and nothing but noise has no colour.
        weights = 1 / (1 + (luminance(light, dim=1) / (8 * noise)).square())
        colours = gaussian_blur(weights * (light + noise / 4), P.noise_blur).clamp_min(1e-20)[0]
        return cls(colours / luminance(colours, dim=0), P.noise_margin * noise, min(1, strength))

    def smooth_(self, planes: Tensor, y: Tensor, colours: Tensor) -> None:
        """`colours` is overwritten."""
        change = torch.addcmul(planes, colours, y, value=-1, out=colours).clamp_(-1e15, 1e15)
        size = change[0].square().addcmul_(change[1], change[1]).addcmul_(change[2], change[2])
        share = size.mul_(max(self.level, 1e-15) ** -2).square_().add_(1).reciprocal_()
        planes.addcmul_(change, share, value=-self.strength)


def _noise_and_shadows(rows: Tensor, scale: Tensor) -> tuple[float, float] | None:
    """In the darkest quarter: the change of colour between near pixels, and the luminance."""
    every = max(1, rows.shape[1] // _PAIRS_PER_ROW)
    a, b = (
        rows[:, columns][:, ::every].flatten(0, 1) * scale
        for columns in (slice(P.noise_lag, None), slice(-P.noise_lag))
    )
    y_a, y_b = luminance(a.abs()), luminance(b.abs())
    y = (y_a + y_b)[:, 0] / 2
    counted = (y_a.minimum(y_b)[:, 0] > 0) & y.isfinite()
    if counted.sum() < 64:
        return None
    dark = counted & (y <= y[counted].quantile(0.25))
    unexplained = (a * y_b - b * y_a).abs().amax(1) / y
    return float(unexplained[dark].median()), float(y[dark].median())

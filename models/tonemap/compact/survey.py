"""What is measured of a batch of scenes before anything is decided. None of it has units."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from models.colour import luminance, srgb_encode
from models.filters import gaussian_blur
from models.tonemap.parameters import PARAMETERS as P

RANKS = 256
_CELLS_ACROSS = 32
_SAMPLE = 2048


class Survey(NamedTuple):
    """Images are (B, C, h, w), and numbers (B, 1).

    `stops` is log2(Y / 2^anchor + 2^floor), and `ranked` its even quantiles where it is `lit`:
    black borders and empty backgrounds must not set the exposure.
    """

    scenes: Tensor
    anchor: Tensor
    floor: Tensor
    stops: Tensor
    regions: Tensor
    lit: Tensor
    ranked: Tensor
    samples: int
    """How many times over the lit pixels hold enough for a mean."""

    @classmethod
    def of(cls, scenes: Tensor, scale: tuple[Tensor, Tensor] | None = None) -> "Survey":
        """`scale` is another survey's anchor and floor."""
        y = luminance(scenes, dim=1).clamp(1e-37, 1e37).log2()
        lit = y >= y.amax((2, 3), keepdim=True) + math.log2(P.deepest / 64)
        samples = int(lit.sum((1, 2, 3)).min()) // _SAMPLE
        ranked = _quantiles(y, lit, samples)
        low = ranked[:, RANKS // 20, None] + math.log2(P.floor_share)
        mean = torch.logaddexp2(ranked, low).mean(1, keepdim=True)
        anchor, floor = scale or (mean, low - mean)
        stops = torch.logaddexp2(y - anchor[..., None, None], floor[..., None, None])
        ranked = torch.logaddexp2(ranked - anchor, floor)
        return cls(scenes, anchor, floor, stops, regions_of(stops), lit, ranked, samples)

    def mean(self, image: Tensor) -> Tensor:
        return (image * self.lit).sum((2, 3)) / self.lit.sum((2, 3))

    def ranked_channels(self) -> tuple[Tensor, Tensor]:
        """`ranked`, of each pixel's greatest and least channel. A photo clips in the greatest."""
        greatest, least = (
            torch.logaddexp2(
                _quantiles(x, self.lit, self.samples).clamp(1e-37, 1e37).log2() - self.anchor,
                self.floor,
            )
            for x in (self.scenes.amax(1, keepdim=True), self.scenes.amin(1, keepdim=True))
        )
        return greatest, least

    def plain_key(self, white: Tensor) -> Tensor:
        """The mean code value of plain exposures that clip at `white`, which is (B, n)."""
        ranked = self.ranked.view(-1, 1, RANKS // 4, 4).mean(3)
        return srgb_encode(torch.exp2((ranked - white[..., None]).clamp_max(0))).mean(2)

    def plain_white(self, key: Tensor) -> Tensor:
        """The inverse: the exposures that are too bright, counted softly."""
        step = 0.5
        keys = self.plain_key(torch.arange(-2, 14, step, device=key.device)[None])
        passed = (keys[:, :-1] - key) / (-keys.diff()).clamp_min(1e-6)
        return step * passed.clamp(0, 1).sum(1, keepdim=True) - 2

    def view(self) -> Tensor:
        """Code values for the scene reader, through one fixed curve. What is not lit is grey."""
        middle = self.anchor + self.ranked[:, RANKS * 9 // 10, None] / 2
        light = (
            (self.scenes * torch.exp2(-middle)[..., None, None]).clamp(0, 1e6).where(self.lit, 1)
        )
        light = P.reader_exposure * light
        light = light / (1 + light.amax(1, keepdim=True))
        side = (P.reader_side, P.reader_side)
        return srgb_encode(interpolate(light, side, mode="bilinear", antialias=True))


def regions_of(stops: Tensor, edge_stops: float = P.region_edge_stops) -> Tensor:
    """A fast guided filter (He and Sun 2015): texture goes, and edges between regions stay."""
    height, width = stops.shape[-2:]
    side = (height * width) ** 0.5
    cell = max(1, round(side / _CELLS_ACROSS))
    blur = P.region_blur * side / cell
    moments = avg_pool2d(torch.cat([stops, stops * stops], 1), cell, ceil_mode=True)
    mean, square = gaussian_blur(moments, blur).chunk(2, 1)
    variance = (square - mean * mean).clamp_min(0)
    keep = variance / (variance + edge_stops**2)
    line = gaussian_blur(torch.cat([keep, mean - keep * mean], 1), blur)
    keep, shift = interpolate(line, (height, width), mode="bilinear").chunk(2, 1)
    regions: Tensor = torch.addcmul(shift, keep, stops)
    return regions


def _quantiles(values: Tensor, counted: Tensor, samples: int) -> Tensor:
    # Sorting is slow, and a fifth of a working-size image gives the same quantiles.
    every = 5 if samples >= 8 else 1
    values, counted = (x.flatten(1)[:, ::every] for x in (values, counted))
    # Each is the mean of several near it, which one pixel cannot move far.
    near = torch.linspace(0.2, 0.8, 7, device=values.device)
    places = (torch.arange(RANKS, device=values.device)[:, None] + near).flatten() / RANKS
    ordered = values.where(counted, torch.inf).sort().values
    picked = ordered.gather(1, (places * counted.sum(1, keepdim=True)).long())
    return picked.view(len(values), RANKS, -1).mean(2)

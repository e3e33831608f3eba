"""A scene's luminance on a scale of its own, so that its units and stray pixels do not matter."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.colour import luminance
from models.filters import gaussian_blur
from models.tonemap.curve import quantiles
from models.tonemap.parameters import PARAMETERS as P

# A high percentile (99.6), not the maximum, or one hot pixel would move the whole picture.
WHITE_RANK = -3


@dataclass(frozen=True)
class Levels:
    """`stops` is (1, 1, h, w): log2(Y / white + floor).

    `lit` leaves out black borders and empty backgrounds, which must not set the exposure.
    """

    stops: Tensor
    lit: Tensor
    white: float
    floor: float

    @classmethod
    def of(cls, scene: Tensor) -> "Levels":
        y = luminance(scene, dim=1).clamp_min(0)
        if not y.any():
            return cls(y, y == 0, 1.0, 1.0)
        lit = y > quantiles(y[y > 0])[WHITE_RANK] * P.deepest
        ranked = quantiles(y[lit])
        white = max(float(ranked[WHITE_RANK]), 1e-30)
        floor = max(float(ranked[len(ranked) // 20]) / white, P.deepest) * P.floor_share
        return cls(torch.log2((y / white).clamp_max(1e30) + floor), lit, white, floor)


def greying(stops: Tensor) -> Tensor:
    """The harder a scene is compressed, the more garish its unchanged colours would look."""
    low, high = P.greyed_spread_stops
    return P.grey_per_stop * (stops.std(-1, correction=0, keepdim=True).clamp(low, high) - low)


def without_strays(scene: Tensor) -> Tensor:
    """(1, 3, h, w) with fireflies and negative pixels replaced by their sound neighbours' mean."""
    y = luminance(scene, dim=1)
    suspect = (y < 0) | (y > P.stray_ratio * y.flatten()[::7].median())
    if not suspect.any():
        return scene
    around = pad(y, (1, 1, 1, 1), mode="replicate").unfold(2, 3, 1).unfold(3, 3, 1)
    median = torch.zeros_like(y)
    median[suspect] = around[suspect].flatten(1).median(1).values.clamp_min(0)
    sound = ~suspect | ((y >= 0) & (y <= P.stray_ratio * median))
    means = gaussian_blur(torch.cat([scene.where(sound, 0), sound], 1), 0.6, radius=1)
    return scene.where(sound, means[:, :3] / means[:, 3:].clamp_min(1e-3))

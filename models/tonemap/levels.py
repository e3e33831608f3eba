"""A scene's luminance on a scale of its own, so that its units and stray pixels do not matter."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.colour import luminance
from models.tonemap.curve import quantiles

# A high percentile (99.6), not the maximum, or one hot pixel would move the whole picture.
WHITE_RANK = -3
DEEPEST = 2.0**-24
# A lens spreads even the sun over its neighbours; a firefly or a broken pixel stands alone.
STRAY_RATIO = 2.0**12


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
        lit = y > quantiles(y[y > 0])[WHITE_RANK] * DEEPEST
        ranked = quantiles(y[lit])
        white = max(float(ranked[WHITE_RANK]), 1e-30)
        floor = max(float(ranked[len(ranked) // 20]) / white, DEEPEST) / 16
        return cls(torch.log2((y / white).clamp_max(1e30) + floor), lit, white, floor)


def without_strays(scene: Tensor) -> Tensor:
    """(1, 3, h, w) with fireflies and negative pixels replaced by their neighbours' median."""
    y = luminance(scene, dim=1)
    suspect = (y < 0) | (y > STRAY_RATIO * y.median())
    around = pad(y, (1, 1, 1, 1), mode="replicate").unfold(2, 3, 1).unfold(3, 3, 1)
    median = torch.zeros_like(y)
    median[suspect] = around[suspect].flatten(1).median(1).values.clamp_min(0)
    return torch.where(suspect & ((y < 0) | (y > STRAY_RATIO * median)), median, scene)

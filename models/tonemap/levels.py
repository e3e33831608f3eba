"""A scene's luminance on a scale of its own, so that its units and stray pixels do not matter."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad, unfold

from models.colour import luminance
from models.tonemap.curve import quantiles

WHITE_RANK = -3
# No lamp or sun that a lens has seen stands this far above the pixels around it.
STRAY_RATIO = 2.0**12


@dataclass(frozen=True)
class Levels:
    """`y` is (1, 1, h, w) luminance. `floor` is added before any logarithm."""

    y: Tensor
    white: Tensor
    floor: Tensor

    @classmethod
    def of(cls, scene: Tensor) -> "Levels":
        y = luminance(scene, dim=1).clamp_min(0)
        ranked = quantiles(y)
        # A high percentile, not the maximum, or one hot pixel would move the whole picture.
        white = torch.maximum(ranked[WHITE_RANK], ranked[-1] * 2**-12).clamp_min(1e-30)
        # Black borders and empty backgrounds say nothing of where the shadows are.
        lit = torch.where(ranked > white * 2**-24, ranked, torch.nan)
        shadow = lit.nanquantile(0.05).nan_to_num(0) / 16
        return cls(y, white, torch.maximum(shadow, white * 2**-24))

    @property
    def stops(self) -> Tensor:
        return torch.log2((self.y + self.floor) / self.white)


def without_strays(scene: Tensor) -> Tensor:
    """(1, 3, h, w) with fireflies and negative pixels replaced by their neighbours' median."""
    y = luminance(scene, dim=1)
    around = unfold(pad(y, (1, 1, 1, 1), mode="replicate"), 3)
    median = around.median(1).values.view_as(y).clamp_min(0)
    stray = (y < 0) | ((y > STRAY_RATIO * median) & (y > STRAY_RATIO * y.median()))
    return torch.where(stray, median, scene)

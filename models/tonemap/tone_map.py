"""A fitted tone map, and the one pass that applies it to the full-size scene."""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.colour import luminance
from models.enlarge import enlarge_rows


@dataclass(frozen=True)
class ToneMap:
    """Display luminance is sigmoid(slope log2(Y / white + floor) + offset); `line` is (2, h, w)."""

    line: Tensor
    white: float
    floor: float
    saturation: float

    def apply(self, strip: Tensor, rows: slice, height: int) -> Tensor:
        """(rows, W, 3) of a scene `height` rows tall, as linear display light of at most 1."""
        slope, offset = enlarge_rows(self.line, rows, height, strip.shape[1])
        colour = strip.permute(2, 0, 1).contiguous().mul(1 / self.white).add_(self.floor)
        y = luminance(colour, dim=0)[0].clamp_(self.floor, 1e30)
        shown = offset.addcmul_(slope, y.log2()).sigmoid_()
        colour = colour.div_(y).clamp_(-MOST_RATIO, MOST_RATIO)
        if self.saturation != 1:
            colour = _saturated(colour, self.saturation)
        return torch.stack(_within_display(colour, shown).unbind(), dim=-1)


MOST_RATIO = 16.0


def _saturated(ratios: Tensor, s: float) -> Tensor:
    """The paper's (C / Y)^s, brought back to unit luminance; negatives hold wide gamut."""
    ratios = ratios.abs().pow_(s).copysign_(ratios) if s else torch.ones_like(ratios)
    return ratios / luminance(ratios, dim=0).clamp_min_(1 / MOST_RATIO)


def _within_display(ratios: Tensor, shown: Tensor) -> Tensor:
    """Clipping a channel would turn blue skies cyan: dim and whiten at constant hue instead."""
    brightest = torch.maximum(torch.maximum(ratios[0], ratios[1]), ratios[2])
    fitting = torch.minimum(shown, brightest.clamp_min_(1).reciprocal_())
    # White makes up for the lost luminance: in part for a vivid colour, wholly for a lamp.
    whitening = (shown - fitting).mul_(shown).div_(1.000001 - fitting)
    return torch.addcmul(whitening, ratios, fitting.addcmul_(fitting, whitening, value=-1))

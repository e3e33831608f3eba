"""The tones that the compact model is hinted with for an HDR scene."""

import math

import torch
from torch import Tensor

from models.tonemap.curve import fit_strength, log_curve, quantiles
from models.tonemap.filters import local_line
from models.tonemap.levels import Levels

REGION_BLUR = 12.0
REGION_EDGE_STOPS = 1.0
REGION_SPREAD_STOPS = 1.2
WHITE_RANK = -5
MID_GREY = 0.46
METERING = 0.6


def hint_tones(levels: Levels) -> Tensor:
    y = torch.exp2(_dodged(levels.stops))
    ranked = quantiles(y)
    y = (y / ranked[WHITE_RANK]).clamp_max(1)
    return _metered(log_curve(y, fit_strength(y)))


def _dodged(stops: Tensor) -> Tensor:
    """Bring brightly and dimly lit regions closer, the more so the further apart they are."""
    keep, shift = local_line(stops, stops, REGION_BLUR, REGION_EDGE_STOPS**2)
    regions = keep * stops + shift
    regions = regions - regions.mean()
    kept = (1 + regions.square().mean() / REGION_SPREAD_STOPS**2) ** -0.25
    return stops - (1 - kept) * regions


def _metered(tones: Tensor) -> Tensor:
    """Move part of the way to a mid-grey average, so that dark scenes stay darker than others."""
    level = tones.mean().clamp(0.02, 0.98)
    lift = torch.exp(METERING * (math.log(MID_GREY / (1 - MID_GREY)) - level.logit()) * 1.2)
    return lift * tones / (1 + (lift - 1) * tones)

"""From tones, which are stops under the screen's white, to display light, which cannot pass it.

The shoulder is (u^p / (1 + u^p))^(1/p) of u = 2^tone. At a hardness p of 1 it is film's slow
roll-off, and as p grows it leaves all but the brightest light as it is.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from models.planes import log2_


def shown(tones: Tensor, hardness: Tensor | float) -> Tensor:
    light: Tensor = torch.exp(logsigmoid(tones * (hardness * math.log(2))) / hardness)
    return light


def shown_(scaled: Tensor, hardness: float) -> Tensor:
    """The same in place, of tones times the hardness, and several times as fast."""
    excess = log2_(scaled.clamp_max_(60).clamp_min(-60).exp2_().add_(1))
    return scaled.sub_(excess).mul_(1 / hardness).exp2_()


def tones_of(light: Tensor, hardness: float, black: float, white: float) -> Tensor:
    """The inverse. `black` and `white` keep it finite at the two ends."""
    return torch.log2(light + black) - torch.log2(1 + white - light**hardness) / hardness

"""The structure and the two hints, made as the authors' implementation makes them."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from models.tonemap.sd15.parameters import PARAMETERS
from models.tonemap.structure import luma, mscn

EPS = 1e-7
LOG_EPS = 1e-6
MSCN_RADIUS = 3


def precise(image: Tensor) -> Tensor:
    """Float32 would lose a shadow's local variance, and Apple's GPUs have no float64."""
    return (image.cpu() if image.is_mps else image).double()


def stretched(image: Tensor) -> Tensor:
    """From 0 at its minimum to 1 at its maximum; all 0 if it is flat."""
    return over_peak(image - image.min())


def over_peak(image: Tensor) -> Tensor:
    return image / image.max().clamp_min(torch.finfo(image.dtype).tiny)


def structure_of(scene: Tensor) -> Tensor:
    return mscn(luma(stretched(scene)), EPS)


def hint_luma(image: Tensor) -> Tensor:
    """The hints were made with MATLAB's grey weights, which differ a little from BT.601's."""
    red, green, blue = image.split(1, dim=1)
    y: Tensor = 0.298936 * red + 0.587043 * green + 0.114021 * blue
    return y


def mscn_hint_of(y: Tensor) -> Tensor:
    inside = slice(MSCN_RADIUS, -MSCN_RADIUS)
    zero_padded = mscn(pad(y, (MSCN_RADIUS,) * 4), EPS)[..., inside, inside]
    return _eight_bit(stretched(zero_padded))


def log_tones(y: Tensor, strength: Tensor) -> Tensor:
    """The paper's curve, `strength` being its lambda. Negative tones count in the blur."""
    return torch.log(strength * over_peak(y) + LOG_EPS) / torch.log(strength + LOG_EPS)


def luma_hint_of(tones: Tensor) -> Tensor:
    """A box blur with zeros outside; an even box reaches one pixel further right and down."""
    side = max(1, math.floor(PARAMETERS.box_share * max(tones.shape[-2:]) + 0.5))
    padded = pad(tones, ((side - 1) // 2, side // 2) * 2)
    return _eight_bit(avg_pool2d(avg_pool2d(padded, (side, 1), stride=1), (1, side), stride=1))


def _eight_bit(hint: Tensor) -> Tensor:
    return (hint.clamp(0, 1) * 255).round().float() / 255

"""What training and sampling must agree on: the hints, the latent and the noise levels."""

import torch
from torch import Tensor

from models.filters import gaussian_blur
from models.tonemap.structure import mscn

TILE = 96
TIMESTEPS = 1000
# Above a sensor's noise at the working size. It also lets faint structure stay faint.
MSCN_EPS_STOPS = 0.15
HINT_BLUR = 3.0
# About the deviation of a photo from its hint, so that latents have unit variance.
LATENT_SCALE = 0.1


def structure_of(stops: Tensor) -> Tensor:
    """MSCN of log luminance, which is distributed alike in HDR scenes and ordinary photos."""
    return mscn(stops, MSCN_EPS_STOPS)


def luma_hint_of(tones: Tensor) -> Tensor:
    return gaussian_blur(tones, HINT_BLUR)


def to_latent(luma: Tensor, luma_hint: Tensor) -> Tensor:
    return (luma - luma_hint) / LATENT_SCALE


def from_latent(latent: Tensor, luma_hint: Tensor) -> Tensor:
    return luma_hint + LATENT_SCALE * latent


def alpha_bar(t: Tensor) -> Tensor:
    """A cosine schedule that ends in pure noise, so the first step rests on the hints alone."""
    return torch.cos(t / TIMESTEPS * torch.pi / 2) ** 2

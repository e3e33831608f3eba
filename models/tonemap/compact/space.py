"""What training and sampling must agree on: the hints, the latent and the noise levels."""

import torch
from torch import Tensor

from models.filters import gaussian_blur
from models.tonemap.parameters import PARAMETERS as P
from models.tonemap.structure import mscn

TILE = 96
TIMESTEPS = 1000


def structure_of(stops: Tensor) -> Tensor:
    """MSCN of log luminance, which is distributed alike in HDR scenes and ordinary photos."""
    return mscn(stops, P.mscn_eps_stops)


def luma_hint_of(tones: Tensor) -> Tensor:
    return gaussian_blur(tones, P.hint_blur)


def to_latent(luma: Tensor, luma_hint: Tensor) -> Tensor:
    return (luma - luma_hint) / P.latent_scale


def from_latent(latent: Tensor, luma_hint: Tensor) -> Tensor:
    return luma_hint + P.latent_scale * latent


def alpha_bar(t: Tensor) -> Tensor:
    """A cosine schedule that ends in pure noise, so the first step rests on the hints alone."""
    return torch.cos(t / TIMESTEPS * torch.pi / 2) ** 2

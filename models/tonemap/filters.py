"""Local averages over (N, C, h, w) images."""

import torch
from torch import Tensor


def gaussian_blur(image: Tensor, sigma: float, radius: int | None = None) -> Tensor:
    """Borders are mirrored without repeating the edge pixel, at any size of image."""
    radius = round(3 * sigma) if radius is None else radius
    down, across = (_blur_matrix(length, sigma, radius, image) for length in image.shape[-2:])
    # At working sizes two products are several times faster than a one-channel convolution.
    return down @ image @ across.T


def _blur_matrix(length: int, sigma: float, radius: int, like: Tensor) -> Tensor:
    offsets = torch.arange(-radius, radius + 1, device=like.device)
    taps = torch.softmax(-0.5 * (offsets.to(like.dtype) / sigma) ** 2, 0)
    period = max(1, 2 * length - 2)
    sources = (torch.arange(length, device=like.device)[:, None] + offsets) % period
    sources = torch.minimum(sources, period - sources)
    return like.new_zeros(length, length).scatter_add_(1, sources, taps.expand(length, -1))

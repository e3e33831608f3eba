"""Tone-structure decomposition and structure refinement (Zhu et al. 2024)."""

import torch
from torch import Tensor

from models.filters import gaussian_blur


def luma(image: Tensor) -> Tensor:
    """BT.601 luma of (N, 3, h, w); a one-channel image is its own luma."""
    if image.shape[1] == 1:
        return image
    red, green, blue = image.chunk(3, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def tone(y: Tensor) -> tuple[Tensor, Tensor]:
    """The local mean and deviation, in a 7x7 Gaussian window."""
    mu, square = gaussian_blur(torch.stack([y, y * y]), sigma=7 / 6, radius=3)
    return mu, (square - mu * mu).abs().sqrt()


def mscn(y: Tensor, eps: float) -> Tensor:
    mu, sigma = tone(y)
    return (y - mu) / (sigma + eps)


def refine_structure(image: Tensor, structure: Tensor, gamma: float) -> Tensor:
    """Keep the image's tone and chroma, and put the scene's structure in place of its own."""
    y = luma(image)
    mu, sigma = tone(y.to(structure.dtype))
    refined = (mu + gamma * sigma * structure).to(image.dtype)
    if image.shape[1] == 1:
        return refined
    u, v = 0.492 * (image[:, 2:] - y), 0.877 * (image[:, :1] - y)
    return refined + torch.cat([1.14 * v, -0.395 * u - 0.581 * v, 2.032 * u], dim=1)

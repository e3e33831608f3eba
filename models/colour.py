"""Luminance and the sRGB curve, on tensors."""

import torch
from torch import Tensor

BT709_LUMINANCE = (0.2126, 0.7152, 0.0722)


def luminance(rgb: Tensor, dim: int = -1) -> Tensor:
    """BT.709 luminance; the channel axis `dim` is kept, with length 1."""
    red, green, blue = rgb.chunk(3, dim)
    red_share, green_share, blue_share = BT709_LUMINANCE
    return (red * red_share).add_(green, alpha=green_share).add_(blue, alpha=blue_share)


def srgb_encode(linear: Tensor) -> Tensor:
    # The clamp keeps the unused branch, and so the gradient, finite.
    curved = 1.055 * linear.clamp_min(0.0031308) ** (1 / 2.4) - 0.055
    return torch.where(linear <= 0.0031308, 12.92 * linear, curved)


def srgb_decode(encoded: Tensor) -> Tensor:
    curved = ((encoded.clamp_min(0.04045) + 0.055) / 1.055) ** 2.4
    return torch.where(encoded <= 0.04045, encoded / 12.92, curved)


def capped(rgb: Tensor, peak: float) -> Tensor:
    """Pixels with a channel above `peak` are dimmed to it, at constant colour."""
    return rgb * (peak / rgb.amax(-1, keepdim=True).clamp_min(peak))

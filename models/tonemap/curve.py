"""The global logarithmic curve behind the luma hint, and the choice of its lambda."""

import torch
from torch import Tensor

# Luma of the training photos in 20 bins, each photo counting once.
PHOTO_HISTOGRAM = (
    0.032, 0.049, 0.065, 0.068, 0.066, 0.062, 0.062, 0.058, 0.057, 0.058,
    0.056, 0.054, 0.054, 0.050, 0.048, 0.045, 0.041, 0.033, 0.023, 0.017,
)  # fmt: skip
QUANTILES = 512
CANDIDATES = 61


def log_curve(y: Tensor, strength: Tensor) -> Tensor:
    """`y` is luminance over the scene's white, and `strength` the paper's lambda."""
    return torch.log1p(strength * y) / torch.log1p(strength)


def quantiles(y: Tensor) -> Tensor:
    """Evenly spaced quantiles, ascending."""
    # Sorting is slow, and a seventh of a working-size image gives the same quantiles.
    ranked = y.flatten()[:: 7 if y.numel() > 32 * QUANTILES else 1].sort().values
    return ranked[torch.arange(QUANTILES, device=y.device) * (len(ranked) - 1) // (QUANTILES - 1)]


def fit_strength(y: Tensor, most: float = 1e9) -> Tensor:
    """The lambda whose curve has the least cross-entropy against ordinary photos (Vinker 2021).

    Soft bins and a soft minimum make it a continuous function of the scene, so that a slightly
    different crop or size cannot flip the look.
    """
    exponents = torch.linspace(0, 1, CANDIDATES, device=y.device, dtype=y.dtype)
    photos = y.new_tensor(PHOTO_HISTOGRAM)
    bins = torch.arange(len(photos), device=y.device)
    tones = log_curve(quantiles(y).clamp(0, 1), most ** exponents[:, None])
    positions = (tones * len(bins) - 0.5).clamp(0, len(bins) - 1)
    histograms = (1 - (positions[..., None] - bins).abs()).clamp_min(0).mean(1)
    cross_entropy = -(photos * torch.log(histograms + 2e-3)).sum(1)
    strength: Tensor = most ** (torch.softmax(-cross_entropy / 0.02, 0) * exponents).sum()
    return strength

"""A bilateral grid (Chen et al. 2007): places near each other and alike in level share cells."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from models.filters import gaussian_blur

BINS = 24
LEAST_SPACING_STOPS = 0.35
CELL = 8
CELL_BLUR = 3.0
LEVEL_BLUR_STOPS = 1.0
STIFFNESS = 2e-3


class BilateralGrid:
    """Every image is (1, 1, h, w); `levels` is in stops."""

    def __init__(self, levels: Tensor) -> None:
        low = levels.amin()
        self.spacing = ((levels.amax() - low) / (BINS - 1)).clamp_min(LEAST_SPACING_STOPS)
        bins = torch.arange(BINS, device=levels.device, dtype=levels.dtype)
        positions = (levels - low) / self.spacing
        self.shares = (positions - bins[:, None, None]).abs_().neg_().add_(1).clamp_min_(0)
        apart = (bins[:, None] - bins) * self.spacing
        self.level_blur = torch.exp(-0.5 * (apart / LEVEL_BLUR_STOPS) ** 2)

    def rising_curve(self, values: Tensor, least_slope: float) -> Tensor:
        """The smooth, rising function of level alone that comes nearest to `values`."""
        shares = self.shares[0].flatten(1)
        pixels = shares.shape[1]
        steps = torch.eye(BINS, device=shares.device).diff(dim=0)
        bends = steps.diff(dim=0)
        # The slight cost on steps settles the bins that no pixel reaches.
        normal = shares @ shares.T / pixels + STIFFNESS * bends.T @ bends + 1e-5 * steps.T @ steps
        curve = torch.linalg.solve(normal, shares @ values.flatten() / pixels)
        rises = curve.diff().clamp_min(least_slope * self.spacing)
        rising = torch.cat([curve.new_zeros(1), rises.cumsum(0)])
        rising += ((curve - rising) * shares.mean(1)).sum()
        return (rising @ shares).view_as(values)

    def local_ratio(self, above: Tensor, below: Tensor, doubt: float) -> Tensor:
        """At each pixel, one local mean over another; `doubt` pulls thin evidence to zero."""
        cells = torch.cat(
            [avg_pool2d(self.shares * x, CELL, ceil_mode=True) for x in (above, below)]
        )
        cells = torch.einsum("kl,nlyx->nkyx", self.level_blur, gaussian_blur(cells, CELL_BLUR))
        ratios: Tensor = interpolate(
            cells[:1] / (cells[1:] + doubt), above.shape[-2:], mode="bilinear"
        )
        return ratios.mul_(self.shares).sum(1, keepdim=True)

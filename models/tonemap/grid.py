"""A bilateral grid (Chen et al. 2007): places near each other and alike in level share cells."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from models.filters import gaussian_blur
from models.tonemap.parameters import Fit


class BilateralGrid:
    """Every image is (1, 1, h, w); `levels` is in stops. A pixel is shared between two bins."""

    def __init__(self, levels: Tensor, fit: Fit) -> None:
        self.fit, device = fit, levels.device
        low = levels.amin()
        self.spacing = ((levels.amax() - low) / (fit.bins - 1)).clamp_min(fit.least_spacing_stops)
        positions = ((levels - low) / self.spacing).flatten()
        self.bin = positions.long().clamp_(0, fit.bins - 2)
        self.upper_share = positions - self.bin
        bins = torch.arange(fit.bins, device=device, dtype=levels.dtype)
        apart = (bins[:, None] - bins) * self.spacing
        self.level_blur = torch.exp(-0.5 * (apart / fit.level_blur_stops) ** 2)

        height, width = levels.shape[-2:]
        self.shape = (math.ceil(height / fit.cell), math.ceil(width / fit.cell), fit.bins)
        rows, columns = (torch.arange(n, device=device) // fit.cell for n in (height, width))
        self.cell = (rows[:, None] * self.shape[1] + columns).flatten() * fit.bins + self.bin
        self.counts = self._splat(torch.ones_like(levels))
        # Where each pixel finds its bin once the cells are as wide as the image, and its two rows.
        places = ((torch.arange(height, device=device) + 0.5) * self.shape[0] / height - 0.5)[
            :, None
        ]
        above = places.clamp(0, self.shape[0] - 1).long()
        self.lower_share = (places - above).clamp_min(0)
        within_row = self.bin.view(height, width) * width + torch.arange(width, device=device)
        self.slices = [
            (row.clamp_max(self.shape[0] - 1) * (fit.bins * width) + within_row).flatten()
            for row in (above, above + 1)
        ]

    def rising_curve(self, values: Tensor, least_slope: float) -> Tensor:
        """The smooth, rising function of level alone that comes nearest to `values`."""
        counts, sums = (x.sum((0, 1)) / values.numel() for x in (self.counts, self._splat(values)))
        # A pixel between two bins ties them together.
        ties = self.upper_share * (1 - self.upper_share) / values.numel()
        shared = torch.zeros_like(counts[1:]).scatter_add_(0, self.bin, ties)
        steps = torch.eye(len(counts), device=values.device).diff(dim=0)
        bends = steps.diff(dim=0)
        # The slight cost on steps settles the bins that no pixel reaches.
        normal = counts.diag() + steps.T @ ((1e-5 - shared)[:, None] * steps)
        curve = torch.linalg.solve(normal + self.fit.stiffness * bends.T @ bends, sums)
        rises = curve.diff().clamp_min(least_slope * self.spacing)
        rising = torch.cat([curve.new_zeros(1), rises.cumsum(0)])
        rising += ((curve - rising) * counts).sum()
        return self._between_bins(rising, self.bin, 1).view_as(values)

    def local_ratio(self, above: Tensor, below: Tensor, doubt: float) -> Tensor:
        """At each pixel, one local mean over another; `doubt` pulls thin evidence to zero."""
        cells = torch.stack([self._splat(above), self._splat(below)]) / self.counts.sum(
            2, keepdim=True
        )
        cells = gaussian_blur((cells @ self.level_blur).movedim(3, 1), self.fit.cell_blur)
        width = above.shape[-1]
        ratios = interpolate((cells[0] / (cells[1] + doubt)).transpose(0, 1), width, mode="linear")
        upper, lower = (
            self._between_bins(ratios.flatten(), x, width).view_as(above) for x in self.slices
        )
        return upper.lerp(lower, self.lower_share)

    def _splat(self, image: Tensor) -> Tensor:
        """(rows, columns, bins): the sum of what lies in each cell."""
        upper = image.flatten() * self.upper_share
        sums = image.new_zeros(math.prod(self.shape))
        sums[1:].scatter_add_(0, self.cell, upper)
        return sums.scatter_add_(0, self.cell, image.flatten() - upper).view(self.shape)

    def _between_bins(self, table: Tensor, index: Tensor, to_next_bin: int) -> Tensor:
        lower, upper = (x.index_select(0, index) for x in (table, table[to_next_bin:]))
        return lower.lerp_(upper, self.upper_share)

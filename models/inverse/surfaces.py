"""One gain for one surface."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.inverse.blocks import resize, zeroed
from models.inverse.parameters import PARAMETERS as P

_TRAITS = 6


class Surfaces(nn.Module):
    """Gives each clipped place the mean gain of the clipped places that are near and like it.

    Only a light keeps a shape of its own. Where little or nothing was seen to clip, the gain is
    the photo's for specks, so a tiny lamp gets the same whether or not a sample fell on it.
    """

    def __init__(self, width: int, distribution_width: int) -> None:
        super().__init__()
        self.traits = nn.Conv2d(width, _TRAITS, 1, bias=False)
        self.shaped = zeroed(nn.Conv2d(width, 1, 1))
        self.speck = zeroed(nn.Linear(distribution_width, 1))

    def forward(
        self, maps: Tensor, clipped: Tensor, features: Tensor, distribution: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The evened highlight maps, and the share of its own shape that each place kept."""
        side, cells = P.surface_grid, P.grid // P.surface_grid
        area = clipped.amax(1, keepdim=True)
        sums = F.avg_pool2d(torch.cat([area, area * maps], 1), cells) * cells**2

        steps = torch.arange(side, device=maps.device) / (side * P.surface_reach)
        places = torch.cartesian_prod(steps, steps).expand(len(maps), -1, -1)
        keys = torch.cat([places, self.traits(features).flatten(2).mT / 8], 2)
        lengths = keys.square().sum(2, keepdim=True) / 2
        alike = (keys @ keys.mT - lengths - lengths.mT).clamp(max=0).exp()
        seen, total = (sums.flatten(2) @ alike).view_as(sums).tensor_split([1], 1)

        speck = F.pad(self.speck(distribution).expand(-1, 3), (0, 1))[..., None, None]
        even = (total + P.speck * speck) / (seen + P.speck)
        near = F.avg_pool2d(sums[:, :1], 3, 1, 1) * 9
        shaped = resize(self.shaped(features).sigmoid() * near / (near + P.speck), P.grid)
        return resize(even, P.grid).lerp(maps, shaped), shaped

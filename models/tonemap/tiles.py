"""Overlapping square tiles: cut into a batch, and blended back."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tiling:
    """An image smaller than a tile is mirrored out to the tile's side, and cropped on return."""

    height: int
    width: int
    side: int
    stride: int

    def origins(self, length: int) -> list[int]:
        last = max(0, length - self.side)
        return [*range(0, last, self.stride), last]

    def split(self, image: Tensor) -> Tensor:
        """(1, C, height, width) to (tiles, C, side, side), row by row."""
        rows, columns = (self._mirrored(n, image.device) for n in (self.height, self.width))
        padded = image[:, :, rows][:, :, :, columns]
        corners = product(self.origins(self.height), self.origins(self.width))
        return torch.cat([padded[..., y : y + self.side, x : x + self.side] for y, x in corners])

    def merge(self, tiles: Tensor) -> Tensor:
        across = self.origins(self.width)
        rows = [self._join(row, across) for row in tiles.split(len(across))]
        merged = self._join(torch.stack(rows).mT, self.origins(self.height)).mT
        return merged[None, :, : self.height, : self.width]

    def _mirrored(self, length: int, device: torch.device) -> Tensor:
        positions = torch.arange(max(length, self.side), device=device) % (2 * length)
        return torch.minimum(positions, 2 * length - 1 - positions)

    def _join(self, pieces: Tensor, origins: list[int]) -> Tensor:
        """Along the last axis, each newcomer fades in across its overlap with those before."""
        joined = pieces.new_zeros(*pieces.shape[1:-1], origins[-1] + self.side)
        filled = 0
        for piece, origin in zip(pieces, origins, strict=True):
            weight = pieces.new_ones(self.side)
            weight[: filled - origin] = torch.linspace(0, 1, filled - origin, device=pieces.device)
            filled = origin + self.side
            joined[..., origin:filled].lerp_(piece, weight)
        return joined

"""Coarse maps, enlarged to any size, a strip at a time."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from models.constants import constant

# Straight lines between this many points of a spline cannot be told from the spline.
_POINTS_ACROSS = 512

Size = tuple[int, int]
# Takes some rows of an image as contiguous (rows, W, 3) linear BT.709, and may overwrite them.
Render = Callable[[Tensor, slice], Tensor]


def size_within(width: int, height: int, pixels: int) -> Size:
    """The largest size of this shape with about `pixels` pixels at most; never an enlargement."""
    scale = min(1.0, math.sqrt(pixels / (width * height)))
    return max(1, min(pixels, round(width * scale))), max(1, min(pixels, round(height * scale)))


class Field:
    """(C, h, w) maps over a picture of (width, height): a quadratic B-spline, or else bilinear."""

    def __init__(self, maps: Tensor, size: Size, *, spline: bool = True) -> None:
        self.width, self.height = size
        self.spline = spline
        # A picture of few rows may be very wide, and each row that is kept costs its width.
        self.maps = maps
        if self.height < (cells := maps.shape[1]):
            edges = torch.linspace(0, cells, self.height + 1, device=maps.device)[:, None]
            shares = (edges - torch.arange(cells, device=maps.device)).clamp(0, 1).diff(dim=0)
            self.maps = (shares * (self.height / cells)) @ maps

    def pixels(self, rows: slice) -> Tensor:
        """(rows, width, C)."""
        weights, cells = self._weights(rows)
        return (weights @ self._interleaved[cells].flatten(1)).view(len(weights), self.width, -1)

    def planes(self, rows: slice, columns: Tensor | None = None) -> Tensor:
        """(C, rows, columns)."""
        weights, cells = self._weights(rows)
        near = self._widened[:, cells]
        if columns is not None:
            near = near.gather(2, columns.expand(*near.shape[:2], -1))
        planes = near.new_empty(len(near), len(weights), near.shape[2])
        # Twice as fast as one batched product.
        for plane, source in zip(planes, near, strict=True):
            torch.mm(weights, source, out=plane)
        return planes

    @cached_property
    def _widened(self) -> Tensor:
        maps = self.maps
        if self.spline:
            points = min(self.width, _POINTS_ACROSS)
            maps = maps @ _weights(points, maps.shape[2], range(points), True, maps.device)[0].T
        widened: Tensor = F.interpolate(maps, self.width, mode="linear")
        return widened

    @cached_property
    def _interleaved(self) -> Tensor:
        return self._widened.permute(1, 2, 0).contiguous()

    def _weights(self, rows: slice) -> tuple[Tensor, slice]:
        wanted = range(self.height)[rows]
        return _weights(self.height, self.maps.shape[1], wanted, self.spline, self.maps.device)


@constant
def _weights(
    length: int, cells: int, wanted: range, spline: bool, device: torch.device
) -> tuple[Tensor, slice]:
    """The few cells that the wanted pixels lie between, and their (pixels, cells) weights.

    The outer cells reach on past the border.
    """
    scale = cells / length
    first = max(0, int(wanted.start * scale) - 1)
    stop = min(cells, math.ceil(wanted.stop * scale) + 1)
    places = torch.arange(wanted.start, wanted.stop, device=device).add(0.5) * scale
    past = (places[:, None] - torch.arange(first + 1, stop, device=device)).clamp_(-1, 1)
    if spline:
        passed = torch.addcmul(past + 0.5, past, past.abs(), value=-0.5)
    else:
        passed = past.add_(0.5).clamp_(0, 1)
    return F.pad(passed, (1, 0), value=1) - F.pad(passed, (0, 1)), slice(first, stop)

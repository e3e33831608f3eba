"""Coarse maps, enlarged without creases to any size, a strip at a time."""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

# Straight lines between this many points of a spline cannot be told from the spline.
_POINTS_ACROSS = 512


class Field:
    """(C, h, w) maps as a quadratic B-spline over a picture of (width, height)."""

    def __init__(self, maps: Tensor, size: tuple[int, int]) -> None:
        self.width, self.height = size
        # A picture of few rows may be very wide, and each row that is kept costs its width.
        self.maps = F.adaptive_avg_pool2d(maps, (min(maps.shape[1], self.height), maps.shape[2]))

    def pixels(self, rows: slice) -> Tensor:
        """(rows, width, C)."""
        weights, cells = self._weights(rows)
        return (weights @ self._interleaved[cells].flatten(1)).view(len(weights), self.width, -1)

    def planes(self, rows: slice, columns: Tensor) -> Tensor:
        """(C, rows, columns)."""
        weights, cells = self._weights(rows)
        near = self._widened[:, cells]
        return weights @ near.gather(2, columns.expand(*near.shape[:2], -1))

    @cached_property
    def _widened(self) -> Tensor:
        points = min(self.width, _POINTS_ACROSS)
        weights = _spline(points, self.maps.shape[2], range(points), self.maps.device)
        widened: Tensor = F.interpolate(self.maps @ weights.T, self.width, mode="linear")
        return widened

    @cached_property
    def _interleaved(self) -> Tensor:
        return self._widened.permute(1, 2, 0).contiguous()

    def _weights(self, rows: slice) -> tuple[Tensor, slice]:
        """The few rows of cells that a strip lies between, and their weights."""
        wanted, cells = range(self.height)[rows], self.maps.shape[1]
        scale = cells / self.height
        near = slice(max(0, int(wanted.start * scale) - 1), math.ceil(wanted.stop * scale) + 1)
        return _spline(self.height, cells, wanted, self.maps.device)[:, near], near


def _spline(length: int, cells: int, wanted: range, device: torch.device) -> Tensor:
    """(wanted, cells) weights. The outer cells reach on past the border."""
    places = torch.arange(wanted.start, wanted.stop, device=device).add(0.5).mul_(cells / length)
    past = (places[:, None] - torch.arange(1, cells, device=device)).clamp_(-1, 1)
    passed = torch.addcmul(past + 0.5, past, past.abs(), value=-0.5)
    return F.pad(passed, (1, 0), value=1) - F.pad(passed, (0, 1))

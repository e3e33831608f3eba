"""A frame as it lies on the reference, to be read a window at a time."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.arrays import Array, enlarging, remapped, warped
from models.bracket.fusion import Sensor


@dataclass(frozen=True)
class Window:
    """Full-size pixels of the reference. Maps on the grid have `cell` of them to a cell's side."""

    left: int
    top: int
    width: int
    height: int
    cell: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def origin(self) -> Array:
        """From the window's pixels to the picture's."""
        return np.array([[1, 0, self.left], [0, 1, self.top], [0, 0, 1]], float)

    def pixels(self, image: Array) -> Array:
        return image[self.top : self.top + self.height, self.left : self.left + self.width]

    def cells(self, grid: Array) -> Array:
        """Those that bear on the window."""
        left, top = (max(x // self.cell - 2, 0) for x in (self.left, self.top))
        right, bottom = (self.left + self.width) // self.cell, (self.top + self.height) // self.cell
        return grid[top : bottom + 2, left : right + 2]

    def enlarged(self, grid: Array) -> Array:
        placing = (enlarging(1 / self.cell) @ self.origin)[:2]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(grid, placing, self.size, None, flags, cv2.BORDER_REPLICATE)


@dataclass(eq=False)
class Layer:
    codes: Array
    sensor: Sensor
    darker: bool
    homography: Array | None
    """From the reference's pixels to this frame's; None if it did not move."""
    flow: Array | None
    """On the grid, like `trust` and `share`: pixels to add before the homography."""
    trust: Array
    share: Array
    """How much of the result comes from this frame."""
    noise: float = 1
    """The squared difference from the frames before it that is still noise, over the expected."""

    def pixels(self, window: Window, sharp: bool = True) -> Array:
        interpolation = cv2.INTER_CUBIC if sharp else cv2.INTER_LINEAR
        placing = window.origin if self.homography is None else self.homography @ window.origin
        if self.flow is not None and sharp and window.cells(self.flow).any():
            return remapped(self.codes, window.enlarged(self.flow), placing)
        if self.homography is not None:
            return warped(self.codes, placing, window.size, interpolation)
        return window.pixels(self.codes)

"""Integer samples as a file holds them, with the light that each code stands for."""

from dataclasses import dataclass

import numpy as np

from imaging.colour import Space
from imaging.raster import Floats, Samples

HALF_MAX = 65504.0


@dataclass(frozen=True, eq=False)
class Stored:
    samples: Samples
    """Upright, of shape (height, width, 1 to 4)."""
    space: Space
    bits: int

    @property
    def table(self) -> Floats:
        """(256 or 65536, 3): each code's linear light, before `space.to_bt709`."""
        codes, levels = np.arange(2 ** (8 * self.samples.itemsize)), 2**self.bits
        narrow = self.space.narrow_range
        signal = (codes * 256 / levels - 16) / 219 if narrow else codes / (levels - 1)
        light = np.nan_to_num(self.space.light_of(signal)).clip(0, HALF_MAX)
        return np.ascontiguousarray(np.broadcast_to(light, (len(codes), 3)))

"""A frame as the merge takes it: its stored codes, and a small copy to fit things on."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.arrays import Array, halved
from models.bracket.parameters import PARAMETERS as P


@dataclass(frozen=True, eq=False)
class Shot:
    codes: Array
    """(h, w, 3) of 8 or 16 bits."""
    levels: Array
    """The level of each code."""
    small: Array
    """Codes, `factor` times smaller."""
    factor: int
    stated: float | None
    """The exposure that EXIF gives, in stops from any origin that all frames share."""

    @classmethod
    def of(cls, codes: Array, levels: Array, stated: float | None = None) -> "Shot":
        return cls(codes, levels.astype(np.float32), *halved(codes, P.tracking_pixels), stated)

    def preview(self) -> Array:
        """The small copy in whole levels."""
        return cv2.LUT(self.small, self.levels.round().astype(np.uint8))

"""The eight EXIF orientations."""

import cv2
import numpy as np

from imaging.raster import Samples

_TRANSPOSED = (5, 6, 7, 8)
# OpenCV's flip codes, applied after any transposition: 1 left to right, 0 top to bottom, -1 both.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}


def upright_size(width: int, height: int, orientation: int) -> tuple[int, int]:
    return (height, width) if orientation in _TRANSPOSED else (width, height)


def upright(samples: Samples, orientation: int) -> Samples:
    if orientation == 1:
        return samples
    turned = np.ascontiguousarray(samples)
    if orientation in _TRANSPOSED:
        turned = cv2.transpose(turned)
    if orientation in _FLIPS:
        turned = cv2.flip(turned, _FLIPS[orientation])
    return turned


def as_stored(samples: Samples, orientation: int) -> Samples:
    """The inverse of `upright`. Only the two quarter turns are not their own inverses."""
    return upright(samples, {6: 8, 8: 6}.get(orientation, orientation))

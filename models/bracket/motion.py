"""Finds what moved between frames, on small copies."""

import cv2
import numpy as np

from models.bracket.arrays import Array, blurred, brightest, ramp, square
from models.bracket.fusion import Estimate
from models.bracket.parameters import PARAMETERS as P


def trusted(known: Estimate, other: Estimate, slack: Array, seen: Array) -> Array:
    """From 0 to 1: where `other` shows what `known` does. `slack` is the light of a few levels."""
    moved = (_excess(known, other, slack) > 1).astype(np.uint8)
    # Specks are noise, or are left to the test of each pixel at full size.
    moved = (cv2.blur(moved.astype(np.float32), (3, 3)) > 0.3).astype(np.uint8)
    moved = cv2.morphologyEx(moved, cv2.MORPH_CLOSE, square(P.margin))
    unusable = cv2.dilate(moved | (seen == 0), square(P.margin))
    return ramp(blurred(unusable.astype(np.float32), P.margin / 2), 0.9, 0.02)


def _excess(known: Estimate, other: Estimate, slack: Array) -> Array:
    """How far either lies outside the range of the other's neighbours; 1 is what is allowed."""

    def above(upper: Estimate, lower: Estimate) -> Array:
        high = cv2.dilate(lower.light, square(1))
        gap = cv2.max(upper.light - high, cv2.erode(upper.light, square(1)) - lower.light)
        allowed = slack + P.moved_share * brightest(upper.light)
        # Anything may be brighter than a clipped pixel.
        return np.asarray(brightest(gap) / allowed * (1 - cv2.dilate(lower.clipped, square(1))))

    return cv2.max(above(known, other), above(other, known))

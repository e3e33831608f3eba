"""Where a sensor clips, and the colour of what it clipped."""

import numpy as np

from imaging.raster import Floats, Samples

_LOWEST_SHARE = 0.6
_SPREAD = 0.015
_STRAY_PIXELS = 8


def saturation(samples: Samples, white: float) -> float:
    """The level at which samples pile up, which on many sensors is below the stated `white`."""
    tops: list[float] = []
    piles = []
    greens = 0
    for site in (samples[y::2, x::2] for y in (0, 1) for x in (0, 1)):
        planes = np.moveaxis(np.atleast_3d(site), -1, 0)
        for index, plane in enumerate(planes):
            bright: Samples = plane[plane > _LOWEST_SHARE * white].astype(np.float32)
            if bright.size <= _STRAY_PIXELS:
                continue
            tops.append(top := float(np.partition(bright, -_STRAY_PIXELS)[-_STRAY_PIXELS]))
            at, below = (int((bright > top * (1 - n * _SPREAD)).sum()) for n in (1, 2))
            if at > 2 * max(below - at, _STRAY_PIXELS):
                piles.append(top * (1 - _SPREAD))
                greens += index == min(1, len(planes) - 1)
    # Only clipped green tints a highlight, and green has two of a mosaic's four sites.
    if greens < 2:
        return white
    # A pile under another channel's top is only a flat patch of colour.
    return min([white, *(pile for pile in piles if pile > 0.92 * max(tops))])


def blended(pixels: Samples, clip: float) -> Floats:
    """White-balanced pixels with all their light, but the saturation they have below `clip`."""
    light, clipped = pixels.mean(-1, keepdims=True), np.minimum(pixels, clip)
    share = clipped.std(-1, keepdims=True) / np.maximum(pixels.std(-1, keepdims=True), 1e-20)
    return np.asarray(light + (pixels - light) * share, np.float32)

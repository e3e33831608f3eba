"""The gain map that leads from one rendition of a picture to another."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from imaging import colour
from imaging.colour import Primaries
from imaging.gainmap.parameters import Parameters
from imaging.raster import Floats, Raster, Samples

_MAX_PIXELS = 4_200_000
# The usual 1/64 would wash the colour out of shadows that a single-channel map changes.
_OFFSET = 1 / 4096
_DARKEST_STOPS = -6.0
# The formats demand a headroom above zero, even of a picture that has none.
_LEAST_STOPS = 0.01


@dataclass(frozen=True)
class GainMap:
    codes: Samples
    parameters: Parameters


def _map_size(raster: Raster) -> tuple[int, int]:
    """The picture's size, divided by the least whole number that makes it small enough."""
    factor = math.ceil(math.sqrt(raster.width * raster.height / _MAX_PIXELS))
    return math.ceil(raster.width / factor), math.ceil(raster.height / factor)


def compute(
    sdr: Raster, hdr: Raster, headroom: float, primaries: Primaries | None = None
) -> GainMap:
    """A map that takes no channel more than `headroom` stops past white.

    It has a gain for each of `primaries`, or without them one gain for luminance.
    """
    size = _map_size(sdr)
    sdr, hdr = sdr.resized(*size), hdr.resized(*size)
    channels = primaries.from_bt709() if primaries else colour.LUMINANCE[None]
    stops = np.empty(size[::-1] + ((3,) if primaries else ()), np.float32)
    ceiling = np.float32(2**headroom)

    def measure(base: Floats, rows: slice) -> float:
        shown, gain = (
            cast(Floats, cv2.transform(x, channels)).clip(0) + _OFFSET
            for x in (base, hdr.rows(rows))
        )
        np.clip(gain / shown, 2**_DARKEST_STOPS, ceiling, out=gain)
        np.multiply(cv2.log(gain), np.float32(1 / math.log(2)), out=stops[rows])
        brightest = shown if primaries else colour.brightest_channel(base)
        return float((brightest.clip(0, 1) * gain).max())

    peak = max(sdr.each_strip(measure))
    low, high = _coded_range(float(stops.min()), min(float(stops.max()), headroom))
    scale = 255 / (high - low)
    codes = cv2.addWeighted(stops, scale, stops, 0, -low * scale, dtype=cv2.CV_8U)
    declared = max(min(math.log2(max(peak, 1)), headroom), _LEAST_STOPS)
    offsets = (_OFFSET,)
    return GainMap(codes, Parameters((low,), (high,), declared, (1.0,), offsets, offsets))


def _coded_range(low: float, high: float) -> tuple[float, float]:
    """A range with no gain exactly on a code, so that what was left alone decodes unchanged."""
    low, high = min(low, 0), max(high, _LEAST_STOPS)
    codes_below = min(math.ceil(255 * -low / (high - low) - 0.01), 254)
    return -codes_below * high / (255 - codes_below), high

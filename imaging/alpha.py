"""Light weighted by its coverage."""

from typing import cast

import cv2
import numpy as np

from imaging import colour, transfer
from imaging.picture import Picture
from imaging.raster import Floats, Raster, Samples
from imaging.samples import to_float

_NO_COVER = 1e-3


def visible(raster: Raster, source: Picture) -> Raster:
    """`raster` over black, so that colour hidden under `source`'s alpha counts for nothing."""
    if source.alpha is None or source.premultiplied:
        return raster
    return reweighted(raster, resized_alpha(source.alpha, raster.size), divide=False)


def fitted(raster: Raster, source: Picture, max_size: int | None) -> Raster:
    """`Raster.fitted`, without hidden colour bleeding into the edges."""
    smaller = raster.fitted(max_size)
    if smaller is raster or source.alpha is None or source.premultiplied:
        return smaller
    covered = visible(raster, source).fitted(max_size)
    return reweighted(covered, resized_alpha(source.alpha, covered.size), divide=True)


def resized_alpha(alpha: Samples, size: tuple[int, int]) -> Samples:
    same = alpha.shape == size[::-1]
    return alpha if same else cv2.resize(alpha, size, interpolation=cv2.INTER_AREA)


def reweighted(raster: Raster, alpha: Samples, divide: bool) -> Raster:
    def reweight(strip: Floats, rows: slice) -> Floats:
        weight: Samples = to_float(alpha[rows])
        if divide:
            # Light that covers nothing, such as a glow, stays as it is.
            weight = 1 / np.where(weight > _NO_COVER, weight, np.float32(1))
        return cast(Floats, cv2.multiply(strip, cv2.merge([weight] * 3)))

    return raster.mapped(reweight)


def glows(source: Picture, threshold: float) -> bool:
    """Whether a premultiplied picture gives light where it covers nothing, as a flame does."""
    if (alpha := source.alpha) is None or not source.premultiplied:
        return False

    def lit(strip: Floats, rows: slice) -> bool:
        return bool(
            (colour.brightest_channel(strip)[to_float(alpha[rows]) < _NO_COVER] > threshold).any()
        )

    return any(source.light.each_strip(lit))


def covering(raster: Raster, alpha: Samples) -> Samples:
    """Alpha raised to carry the light that it would hide in a format with straight alpha.

    Twice the gamma-coded excess looks right over black whether a viewer blends codes or light.
    """

    def raised(strip: Floats, rows: slice) -> Samples:
        cover = to_float(alpha[rows])
        excess: Samples = (np.minimum(colour.brightest_channel(strip), 1) - cover).clip(0)
        return np.minimum(cover + 2 * transfer.srgb_encode(excess), 1)

    return raster.collect(raised, np.empty(alpha.shape, np.float32))

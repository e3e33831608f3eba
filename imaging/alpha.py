"""Light weighted by its coverage."""

from typing import cast

import cv2
import numpy as np

from imaging.picture import Picture
from imaging.raster import Floats, Raster, Samples
from imaging.samples import to_float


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
            weight = 1 / np.where(weight > 1e-3, weight, np.float32(1))
        return cast(Floats, cv2.multiply(strip, cv2.merge([weight] * 3)))

    return raster.mapped(reweight)

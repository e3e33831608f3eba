"""The HDR rendition of a photo that carries a gain map."""

from dataclasses import replace

import cv2
import numpy as np

from imaging import colour, transfer
from imaging.colour import Space
from imaging.gainmap.parameters import Parameters
from imaging.picture import Picture
from imaging.raster import Floats, Samples, once


def with_gain_map(
    photo: Picture, codes: Samples, parameters: Parameters, space: Space, bits: int = 8
) -> Picture:
    """`photo` with an upright map of any size applied in full, in the primaries of `space`."""
    if parameters.base_is_hdr or photo.base is None:
        return replace(photo, base=None)
    base = photo.base
    gains = _gain_table(parameters, 8 * codes.itemsize, bits)
    codes = np.atleast_3d(codes)
    codes = np.ascontiguousarray(codes[..., : 1 if codes.shape[2] < 3 else 3])
    # One gain and one offset for all channels commute with any matrix that keeps white.
    offsets = (parameters.base_offset, parameters.alternate_offset)
    neutral = codes.shape[2] == gains.shape[2] == 1 and all(len(set(o)) == 1 for o in offsets)
    to_bt709 = np.eye(3) if neutral else space.to_bt709
    from_bt709 = np.linalg.inv(to_bt709).astype(np.float64)
    before, after = (np.resize(np.array(o, np.float32), 3 * base.width) for o in offsets)

    @once
    def enlarged() -> Samples:
        shrinking = codes.shape[1] > base.width
        method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        return cv2.resize(codes, base.size, interpolation=method)

    def apply(strip: Floats, rows: slice) -> Floats:
        part = enlarged()[rows]
        gain = cv2.LUT(part if part.ndim == 3 else cv2.merge([part] * 3), gains)
        strip = colour.convert(strip, from_bt709)
        flat = strip.reshape(len(strip), -1)
        flat += before
        flat *= gain.reshape(flat.shape)
        flat -= after
        return colour.convert(strip, to_bt709)

    return replace(photo, light=base.mapped(apply))


def _gain_table(parameters: Parameters, index_bits: int, bits: int) -> Floats:
    """The gain of every code, with shape (1, codes, 1 or 3)."""
    share = np.minimum(np.arange(2**index_bits) / (2**bits - 1), 1)[None, :, None]
    low, high = np.array(parameters.low), np.array(parameters.high)
    if parameters.apple:
        gains = 1 + (2**high - 1) * transfer.bt709_decode(share)
    else:
        gains = 2 ** (low + (high - low) * share ** (1 / np.array(parameters.gamma)))
    same = (gains == gains[..., :1]).all()
    return np.ascontiguousarray(gains[..., :1] if same else gains, np.float32)

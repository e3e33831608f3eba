"""Stored samples to linear light, a strip at a time: one lookup table and one matrix."""

from collections.abc import Callable
from functools import reduce
from typing import cast

import cv2
import numpy as np

from imaging import colour, transfer
from imaging.colour import Space
from imaging.declared import Request
from imaging.metadata import Metadata
from imaging.orientation import upright
from imaging.picture import Picture
from imaging.raster import Floats, Raster, Samples
from imaging.stored import HALF_MAX, Stored
from imaging.transfer import Values

# Far above any real light, and low enough that products of two values stay finite.
_LIMIT = 1e15


def cast_samples(samples: Samples, depth: int, scale: float = 1.0) -> Samples:
    """A scaled, rounded and saturated copy at an OpenCV depth. numpy's half casts are slow."""
    return cv2.addWeighted(samples, scale, samples, 0.0, 0.0, dtype=depth)


def cast_to_16_bits(samples: Samples, bits: int) -> Samples:
    return cast_samples(samples, cv2.CV_16U, 65535 / (2**bits - 1)).reshape(samples.shape)


def to_half(strip: Floats) -> Samples:
    return cv2.add(strip.reshape(len(strip), -1), 0.0, dtype=cv2.CV_16F).reshape(strip.shape)


def to_float(samples: Samples) -> Floats:
    """A fresh float32 copy. Integers are scaled so that their largest value is 1."""
    if samples.dtype == np.float16:
        flat = np.ascontiguousarray(samples).reshape(len(samples), -1)
        return cast(Floats, cv2.multiply(flat, 1.0, dtype=cv2.CV_32F).reshape(samples.shape))
    if samples.dtype.kind == "u":
        return np.multiply(samples, 1 / np.iinfo(samples.dtype).max, dtype=np.float32)
    with np.errstate(over="ignore"):
        return np.array(samples, np.float32, order="C")


def every_half() -> Values:
    """The value of each of the 65,536 half floats, to index a table by its bits."""
    with np.errstate(invalid="ignore"):
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)


def picture_of(
    samples: Samples,
    space: Space,
    metadata: Metadata,
    request: Request,
    *,
    orientation: int = 1,
    bits: int | None = None,
    premultiplied: bool = False,
) -> Picture:
    """A picture of grey or RGB samples, with or without alpha. `bits` is their real depth."""
    if samples.dtype.kind == "u":
        bits = bits or 8 * samples.itemsize
    samples = np.atleast_3d(upright(samples, orientation))
    space = space.as_declared(request)
    light = raster_of(samples, space, bits)
    floats = samples.dtype.kind == "f"
    return Picture(
        light,
        base=None if floats or space.hdr else light,
        scene_referred=floats and not space.hdr,
        alpha=_alpha(samples, bits),
        premultiplied=premultiplied,
        metadata=metadata,
        stored=Stored(samples, space, bits) if bits else None,
        interpretation=space.interpretation,
    )


def unpremultiplied(samples: Samples, bits: int) -> Samples:
    """Integer samples with straight alpha, from ones that were multiplied by it."""
    depth = cv2.CV_8U if samples.itemsize == 1 else cv2.CV_16U
    *colours, alpha = cv2.split(samples)
    # A glow has more light than cover, and straight alpha has to rise to carry it.
    alpha, full = reduce(np.maximum, colours, alpha), 2**bits - 1
    planes = [cv2.divide(plane, alpha, scale=full, dtype=depth) for plane in colours]
    merged: Samples = cv2.merge([*planes, alpha])
    return merged.clip(max=full)


def _alpha(samples: Samples, bits: int | None) -> Samples | None:
    if samples.shape[2] not in (2, 4):
        return None
    alpha = samples[..., -1]
    opaque = np.array(2**bits - 1 if bits else 1, alpha.dtype)
    same_bits = f"u{alpha.itemsize}"
    # An alpha that is zero everywhere was never filled in, and would hide the whole picture.
    if (alpha.view(same_bits) == opaque.view(same_bits)).all() or not alpha.view(same_bits).any():
        return None
    if bits is None:
        cover = to_float(alpha)
        np.maximum(cover, 0, out=cover)
        np.fmin(cover, 1, out=cover)  # NaN becomes 1.
        return cover
    if bits == 8 * alpha.itemsize:
        return alpha
    return cast_to_16_bits(alpha, bits)


def raster_of(samples: Samples, space: Space, bits: int | None = None) -> Raster:
    height, width, channels = samples.shape
    linearise = _lineariser(samples, space, bits)
    hlg = space.curves[0] is transfer.hlg_decode

    def stored(rows: slice) -> Floats:
        strip = samples[rows]
        if channels < 3:
            strip = cv2.merge([np.ascontiguousarray(strip[..., 0])] * 3)
        elif channels == 4:
            strip = _without_alpha(strip)
        return linearise(strip)

    def rows(wanted: slice) -> Floats:
        strip = stored(wanted)
        if samples.dtype.kind == "f" and not _within_limit(strip):
            top = max(wanted.start - 1, 0)
            surrounded = _mended(stored(slice(top, wanted.stop + 1)))
            strip = surrounded[wanted.start - top : wanted.stop - top]
        strip = colour.convert(strip, space.to_bt709)
        return _on_hlg_display(strip) if hlg else strip

    return Raster(width, height, rows)


def _without_alpha(strip: Samples) -> Samples:
    if strip.dtype == np.float16:
        return _without_alpha(strip.view(np.uint16)).view(np.float16)
    return cv2.cvtColor(strip, cv2.COLOR_RGBA2RGB)


def _lineariser(samples: Samples, space: Space, bits: int | None) -> Callable[[Samples], Floats]:
    dtype, floats = samples.dtype, samples.dtype.kind == "f"
    if floats and space.curves == (transfer.linear,):
        return to_float
    stored = Stored(samples, space, bits or 8 * dtype.itemsize)
    table = space.light_of(every_half()) if floats else stored.table[:, : len(space.curves)]
    table = np.ascontiguousarray(table[None])

    def linearise(strip: Samples) -> Floats:
        if floats:
            strip = (strip if dtype == np.float16 else to_half(strip)).view(np.uint16)
        return cast(Floats, cv2.LUT(strip, table))

    return linearise


def _within_limit(strip: Floats) -> bool:
    # One pass finds NaN, infinity and absurd values alike.
    return bool(cv2.norm(strip, cv2.NORM_L1) < _LIMIT)


def _mended(strip: Floats) -> Floats:
    """Fills samples that are not finite from their finite neighbours.

    Infinity is usually overflow in a light source, so it takes its brightest neighbour, or the
    largest half float where it has none. The others take the mean, or black.
    """
    finite = np.isfinite(strip)
    known = np.where(finite, strip, np.float32(0)).clip(-_LIMIT, _LIMIT)
    count = cv2.blur(finite.astype(np.float32), (3, 3))
    mean = cv2.sepFilter2D(known, -1, np.ones(3) / 3, np.ones(3) / 3) / np.maximum(count, 0.1)
    brightest = np.where(count > 0.1, cv2.dilate(known, np.ones((3, 3), np.uint8)), HALF_MAX)
    return np.where(finite, known, np.where(strip > 0, brightest, mean)).astype(np.float32)


def _on_hlg_display(scene: Floats) -> Floats:
    gain: Samples = cv2.pow(np.maximum(colour.luminance(scene), 1e-9), transfer.HLG_GAMMA - 1)
    gain *= np.float32(transfer.HLG_PEAK_NITS / transfer.WHITE_NITS)
    return cast(Floats, cv2.multiply(scene, cv2.merge([gain] * 3)))

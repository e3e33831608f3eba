"""Linear light to stored samples, a strip at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np

from imaging import colour, transfer
from imaging.colour import Primaries
from imaging.metadata import Metadata
from imaging.raster import Floats, Raster, Samples, each_span
from imaging.samples import cast_samples, every_half, to_float, to_half
from imaging.stored import HALF_MAX


@dataclass(frozen=True)
class Output:
    """A picture that is ready for a format's encoder."""

    light: Raster
    """Premultiplied or not, as the format wants it."""
    alpha: Samples | None
    primaries: Primaries
    transfer: str
    """`srgb`, `pq` or `linear`."""
    bits: int
    metadata: Metadata
    quality: int
    _levels: list[tuple[float, float]] = field(default_factory=list)

    @property
    def channels(self) -> int:
        return 3 if self.alpha is None else 4

    @property
    def dtype(self) -> type[np.generic]:
        if self.transfer == "linear":
            return np.float16 if self.bits == 16 else np.float32
        return np.uint8 if self.bits == 8 else np.uint16

    def quantiser(self) -> Callable[[Floats, slice], Samples]:
        """The function that turns a strip of `light` into RGB or RGBA samples."""
        matrix = self.primaries.from_bt709()

        def quantise(strip: Floats, rows: slice) -> Samples:
            strip = colour.convert(strip, matrix)
            if self.transfer == "pq":
                self.meter(strip)
            samples = self._encode(strip)
            if self.alpha is None:
                return samples
            alpha = to_float(self.alpha[rows])
            if self.transfer != "linear":
                alpha = np.rint(alpha * (2**self.bits - 1))
            return np.dstack([samples, alpha.astype(self.dtype)])

        return quantise

    def meter(self, strip: Floats) -> None:
        """Counts a strip, in the output's primaries, towards `light_levels`."""
        brightest = colour.brightest_channel(strip).clip(
            0, transfer.PQ_PEAK_NITS / transfer.WHITE_NITS
        )
        self._levels.append((float(brightest.max()), float(brightest.sum())))

    def light_levels(self) -> tuple[float, float]:
        """MaxCLL and MaxFALL (CTA-861.3) in cd/m2, once every strip has been made."""
        peaks, sums = zip(*self._levels, strict=True)
        peak, mean = max(peaks), math.fsum(sums) / math.prod(self.light.size)
        # Zero would mean that they are not known.
        peak, mean = np.clip(np.array([peak, mean]) * transfer.WHITE_NITS, 1, transfer.PQ_PEAK_NITS)
        return peak, mean

    def samples(self, rows: slice = slice(None)) -> Samples:
        top, bottom, _ = rows.indices(self.light.height)
        samples = np.empty((bottom - top, self.light.width, self.channels), self.dtype)
        quantise = self.quantiser()

        def fill(span: slice) -> None:
            strip = slice(top + span.start, top + span.stop)
            samples[span] = quantise(self.light.rows(strip), strip)

        each_span(fill, len(samples), self.light.strip_height)
        return samples

    def _encode(self, strip: Floats) -> Samples:
        if self.transfer == "linear":
            return to_half(strip.clip(-HALF_MAX, HALF_MAX, strip)) if self.bits == 16 else strip
        if self.transfer == "srgb" and self.bits == 16:
            # A half float has too few bits near white; the square root spends all sixteen evenly.
            roots = cast_samples(cv2.sqrt(strip.clip(0, 1, strip)), cv2.CV_16U, 65535)
            return cv2.LUT(roots, _srgb16_of_roots())
        return cv2.LUT(to_half(strip).view(np.uint16), _codes_of_halves(self.transfer, self.bits))


@cache
def _codes_of_halves(curve: str, bits: int) -> Samples:
    encode = transfer.pq_encode if curve == "pq" else transfer.srgb_encode
    codes = np.rint(encode(np.nan_to_num(every_half(), posinf=HALF_MAX)) * (2**bits - 1))
    return np.asarray(codes, np.uint8 if bits == 8 else np.uint16)


@cache
def _srgb16_of_roots() -> Samples:
    codes = transfer.srgb_encode(np.linspace(0, 1, 2**16) ** 2)
    return np.asarray(np.rint(codes * 65535), np.uint16)

"""The scanlines of a Radiance picture. Each tells its own coding, which libraries overlook."""

from contextlib import suppress

import imagecodecs
import numpy as np

from imaging.raster import Floats

_REPEAT = b"\1\1\1"


def decoded(data: bytes, start: int, width: int, height: int) -> Floats:
    samples = np.empty((height, width, 3), np.float32)
    marker = b"\2\2" + width.to_bytes(2) if 8 <= width < 2**15 else None
    for row in samples[:, None]:
        if marker and data.startswith(marker, start):
            start = _read_runs(data, start, marker, row)
        else:
            pixels, start = _flat_pixels(data, start, width)
            imagecodecs.rgbe_decode(pixels, header=False, rle=False, out=row)
    return samples


def _read_runs(data: bytes, start: int, marker: bytes, row: Floats) -> int:
    """Fills `row` and gives its end. The library takes nothing but the exact bytes."""
    width = row.shape[1]
    # Nearly always, a line ends where the next marker begins, which saves walking its runs.
    if (end := data.find(marker, start + 4, start + 8 * width + 8)) > 0:
        with suppress(imagecodecs.RgbeError, ValueError):
            imagecodecs.rgbe_decode(data[start:end], header=False, rle=True, out=row)
            return end
    end, missing = start + 4, 4 * width
    while missing > 0 and end < len(data) and (count := data[end]):
        end += 2 if count > 128 else 1 + count
        missing -= count - 128 if count > 128 else count
    try:
        imagecodecs.rgbe_decode(data[start:end], header=False, rle=True, out=row)
    except (imagecodecs.RgbeError, ValueError) as error:
        raise ValueError("its pixel data is cut off or corrupt") from error
    return end


def _flat_pixels(data: bytes, start: int, width: int) -> tuple[bytes, int]:
    """A line's pixels and its end. In the oldest coding, (1, 1, 1, n) repeats the last pixel."""
    pixels = data[start : start + 4 * width]
    if (
        _REPEAT in pixels
        and (np.frombuffer(pixels, "<u4", len(pixels) // 4) << 8 == 0x01010100).any()
    ):
        line, shift = bytearray(), 0
        while len(line) < 4 * width and (pixel := data[start : start + 4]):
            repeats = pixel[:3] == _REPEAT and line
            line += line[-4:] * min(pixel[3] << shift, width) if repeats else pixel
            start, shift = start + 4, min(shift + 8, 24) if repeats else 0
        pixels, end = bytes(line[: 4 * width]), start
    else:
        end = start + 4 * width
    if len(pixels) < 4 * width:
        raise EOFError
    return pixels, end

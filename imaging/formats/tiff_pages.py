"""The pages of a TIFF or DNG file: checking that one is whole, and decoding its samples."""

import math
import struct
from collections.abc import Iterable
from io import BytesIO
from itertools import islice
from typing import Any, BinaryIO, cast

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, DATATYPE, TiffPage

from imaging.binary import size_of, take, unpack
from imaging.declared import Request
from imaging.formats import jpeg, jxl, jxr, plain, png, webp
from imaging.limits import check_coded, check_tiles
from imaging.raster import Floats, Samples, thread_count

_MAX_PAGES = 16
# Layout, orientation, samples, YCbCr, the colour filter, the profile, and DNG's own.
_NEEDED_TAGS = {
    *range(256, 263), 266, 273, 274, 277, 278, 279, 284, 317, 320, *range(322, 326), 330, 338, 339,
    347, *range(529, 533), 33421, 33422, 34675, *range(50710, 50730), 50829, 51008, 51009, 51022,
}  # fmt: skip
# These codecs believe a tile's own header, not the page's.
_IMAGE_CODECS = {
    **dict.fromkeys((COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG), jpeg.probe),
    **dict.fromkeys((COMPRESSION.JPEGXL, COMPRESSION.JPEGXL_DNG), jxl.probe),
    **dict.fromkeys((COMPRESSION.JPEGXR, COMPRESSION.JPEGXR_NDPI), jxr.probe),
    **dict.fromkeys((COMPRESSION.JPEG2000, *map(COMPRESSION, range(33003, 33006))), plain.probe),
    COMPRESSION.PNG: png.probe,
    COMPRESSION.WEBP: webp.probe,
}
# None, LZW, Deflate and PackBits. LZW does best, at 1,400 to one, and YCbCr may halve that again.
_BYTE_CODECS, _BEST_RATIO = (1, 5, 8, 32946, 32773), 4096
_FLOAT_PREDICTOR_DISTANCES = {3: 1, 34894: 2, 34895: 4}


def pages_of(file: BinaryIO) -> list[TiffPage]:
    """The first few pages, then those below the first."""
    file.seek(0)
    pages = _first(tifffile.TiffFile(file, name="upload.tif").pages)
    if not pages:
        raise EOFError
    _check_tags(file, pages[0])
    return pages + _first(pages[0].pages or ())


def checked_pixels(file: BinaryIO, page: TiffPage) -> int:
    """The pixels that decoding takes, of a page that is all there."""
    _check_tags(file, page)
    if page.is_tiled:
        check_tiles(page.imagewidth, page.imagelength, page.tilewidth, page.tilelength)
    sizes = page.databytecounts
    # tifffile fills a missing strip with zeros.
    if len(sizes) < math.prod(page.chunked) or not (all(sizes) and all(page.dataoffsets)):
        raise ValueError("some of its strips or tiles are empty")
    if max(map(sum, zip(page.dataoffsets, sizes, strict=True))) > size_of(file):
        raise EOFError
    area = page.imagewidth * page.imagelength
    held, claimed = min(sum(sizes), size_of(file)), page.size * page.bitspersample // 8
    if page.compression in _BYTE_CODECS and claimed > _BEST_RATIO * held:
        raise ValueError("its strips or tiles hold far less than its size takes")
    return area * max(page.imagedepth, page.tiledepth) * math.ceil(page.samplesperpixel / 4)


def numbers(page: TiffPage, name: str, *default: float) -> Samples:
    """A tag's values, whatever their type."""
    if (tag := page.tags.get(name)) is None:
        return np.array(default, np.float64)
    if tag.dtype in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
        # tifffile gives only the first half of a long list of fractions.
        file, kind = page.parent.filehandle, "u4" if tag.dtype == DATATYPE.RATIONAL else "i4"
        file.seek(tag.valueoffset)
        pairs: Samples = file.read_array(page.parent.byteorder + kind, 2 * tag.count)
        divisors: Samples = pairs[1::2].clip(min=1)
        return np.asarray(pairs[::2] / divisors)
    return np.array(list(tag.value) if isinstance(tag.value, bytes) else tag.value, "f8").ravel()


def samples_of(page: TiffPage, data: bytes) -> Samples:
    """Every sample as it is stored, channels last."""
    if probe := _IMAGE_CODECS.get(cast(Any, page.compression)):
        for segment in _segments(page, data):
            check_coded(probe(BytesIO(segment), Request()).pixels, math.prod(page.chunks))
    if page.bitspersample == 24 and page.predictor in _FLOAT_PREDICTOR_DISTANCES:
        planes = _predicted_float24(page, data)
    else:
        planes = page.asarray(squeeze=False, maxworkers=thread_count())[:, 0]
    return planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)


def _first(pages: Iterable[Any]) -> list[TiffPage]:
    return list(islice(pages, _MAX_PAGES))


def _check_tags(file: BinaryIO, page: TiffPage) -> None:
    """tifffile skips a tag whose value lies past the end, and decodes by that tag's default."""
    layout = page.parent.tiff
    file.seek(page.offset)
    (count,) = unpack(file, layout.tagnoformat)
    entries = take(file, count * layout.tagsize)
    for (code,) in struct.iter_unpack(f"{layout.byteorder}H{layout.tagsize - 2}x", entries):
        if code in _NEEDED_TAGS and code not in page.tags:
            raise EOFError


def _segments(page: TiffPage, data: bytes) -> Iterable[bytes]:
    places = zip(page.dataoffsets, page.databytecounts, strict=True)
    return (data[start : start + size] for start, size in places)


def _predicted_float24(page: TiffPage, data: bytes) -> Floats:
    """Neither tifffile nor libtiff undoes the predictor of three-byte floats."""
    planes, _, height, width, channels = page.shaped
    down, across = (
        (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
    )
    stride = channels * _FLOAT_PREDICTOR_DISTANCES[page.predictor]
    samples = np.empty((planes, height, width, channels), np.float32)
    targets = (
        plane[top : top + down, left : left + across]
        for plane in samples
        for top in range(0, height, down)
        for left in range(0, width, across)
    )
    decompress, row_size = tifffile.TIFF.DECOMPRESSORS[page.compression], 3 * across * channels
    for target, segment in zip(targets, _segments(page, data), strict=False):
        rows = len(target)
        differences = np.frombuffer(decompress(segment, out=down * row_size), "u1", rows * row_size)
        # A row holds every sample's first byte, then every second one, then every third.
        split = differences.reshape(rows, -1, stride).cumsum(1, np.uint8).reshape(rows, 3, -1)
        floats = imagecodecs.float24_decode(split.transpose(0, 2, 1).tobytes(), byteorder=">")
        target[:] = floats.reshape(rows, across, channels)[:, : target.shape[1]]
    return samples

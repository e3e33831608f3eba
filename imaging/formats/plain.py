"""BMP, GIF, PPM and JPEG 2000: photos with little to say of themselves, read through imageio."""

import re
import struct
from io import BytesIO
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from imaging import icc
from imaging.binary import integer, size_of, take, unpack
from imaging.declared import Request
from imaging.errors import AnimatedError
from imaging.formats.boxes import children, walk
from imaging.limits import MAX_PROFILE
from imaging.metadata import Metadata
from imaging.picture import Header, Picture
from imaging.raster import Samples
from imaging.samples import cast_samples, picture_of

_CODESTREAM = b"\xff\x4f\xff\x51"
SIGNATURES = {
    "BMP": re.compile(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", re.DOTALL),
    "GIF": re.compile(rb"GIF8[79]a"),
    "PPM": re.compile(rb"P[1-6]\s"),
    "JPEG 2000": re.compile(rb"\0\0\0\x0cjP  |" + _CODESTREAM),
}
_HEAD_SIZE = 2**16
_PPM_FULL = re.compile(rb"P[2356](?:(?:\s|#[^\r\n]*+)++(\d++)){3}")
_SMALLEST_TILE = 1024

# The limits of `imaging.limits` apply, and Pillow's own would come first.
Image.MAX_IMAGE_PIXELS = None


def probe(file: BinaryIO, request: Request) -> Header:
    if (head := _head(file)).startswith(b"GIF"):
        width, height = _gif_size(file)
        return Header("gif", width, height, width * height, icc.is_hdr(b"", request))
    image = _opened(file)
    pixels = image.width * image.height
    if head.startswith(_CODESTREAM):
        pixels = max(pixels, _codestream_pixels(head))
    hdr = icc.is_hdr(_profile(file), request)
    return Header(str(image.format).lower(), *image.size, pixels, hdr)


def decode(data: bytes, request: Request) -> Picture:
    file = BytesIO(data)
    image, full = _opened(file), _full_scale(_head(file))
    # OpenJPEG would take whatever follows the picture for more of its boxes.
    data = data[: _codestream_place(file)[1]]
    if full == 255:
        grey = image.mode in ("1", "L")
        mode = "RGBA" if image.has_transparency_data else "L" if grey else "RGB"
        samples = _imread(data, "pillow", mode=mode)
    else:
        samples = _deep_samples(data, full)
    samples, space = icc.interpret(samples, _profile(file), request)
    return picture_of(samples, space, Metadata(), request)


def _imread(data: bytes, plugin: str, **options: Any) -> Samples:
    import imageio.v3 as iio  # Slow to import, and most runs never need it.

    return np.asarray(iio.imread(data, plugin=plugin, index=0, **options))


def _deep_samples(data: bytes, full: int) -> Samples:
    """Pillow would cut these to 8 bits, and for PPM do it pixel by pixel in Python."""
    try:
        samples = _imread(data, "opencv", flags=cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        raise ValueError("its pixel data is cut off or corrupt") from error
    # OpenCV stretches shallow PPM that is written as text, and nothing else.
    full = 255 if full < 255 and data[:2] in (b"P2", b"P3") else full
    return cast_samples(samples, cv2.CV_16U, 65535 / full)


def _opened(file: BinaryIO) -> Image.Image:
    file.seek(0)
    try:
        return Image.open(file, formats=("BMP", "GIF", "PPM", "JPEG2000"))
    except UnidentifiedImageError as error:
        raise ValueError("its header is cut off or malformed") from error


def _gif_size(file: BinaryIO) -> tuple[int, int]:
    """Pillow fills a frame's whole area on opening the file, however large it is."""

    def skip_palette(flags: int) -> None:
        take(file, 6 << (flags & 7) if flags & 0x80 else 0)

    file.seek(6)
    width, height, flags = unpack(file, "<HHB2x")
    skip_palette(flags)
    found = False
    while (kind := file.read(1)) in (b"!", b",", b"\0"):
        if kind == b",":
            if found:
                raise AnimatedError("GIF")
            left, top, across, down, flags = unpack(file, "<4HB")
            width, height, found = max(width, left + across), max(height, top + down), True
            skip_palette(flags)
        if kind != b"\0":
            take(file, 1)
            while size := integer(file, 1):
                take(file, size)
    if not found:
        raise ValueError("it holds no image")
    return width, height


def _codestream_place(file: BinaryIO) -> tuple[int, int]:
    """The start and end of a JP2 file's codestream; of any other file, those of the whole."""
    file.seek(0)
    if file.read(8)[4:] != b"jP  ":
        return 0, size_of(file)
    file.seek(0)
    for kind, size in walk(file):
        if kind == b"jp2c":
            return file.tell(), file.tell() + size
    raise EOFError


def _head(file: BinaryIO) -> bytes:
    file.seek(_codestream_place(file)[0])
    return file.read(_HEAD_SIZE)


def _full_scale(head: bytes) -> int:
    if head.startswith(_CODESTREAM):
        return cast(int, 2 ** max(8, head[42] % 128 + 1) - 1)
    return int(match[1]) if (match := _PPM_FULL.match(head)) else 255


def _codestream_pixels(head: bytes) -> int:
    """The decoder goes by the codestream's own size, and sets up every tile at once."""
    fields = struct.unpack_from(">4I2I8xH", head, 8)
    right, bottom, left, top, across, down, components = cast(tuple[int, ...], fields)
    width, height = right - left, bottom - top
    tiles = -(-width // across) * -(-height // down)
    return max(width * height, (tiles - 1) * _SMALLEST_TILE) * -(-components // 4)


def _profile(file: BinaryIO) -> bytes:
    file.seek(0)
    head = file.read(_HEAD_SIZE)
    if head[:2] == b"BM" and head[14] == 124 and head[70:74] == b"DEBM":
        start, size = struct.unpack_from("<II", head, 126)
        file.seek(14 + start)
        return file.read(min(size, MAX_PROFILE))
    if head[4:8] == b"jP  ":
        file.seek(0)
        header = next((take(file, size) for kind, size in walk(file) if kind == b"jp2h"), b"")
        stated = (box for kind, box in children(header) if kind == b"colr" and box[0] in (2, 3))
        return next(stated, b"")[3:]
    return b""

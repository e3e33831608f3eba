"""JPEG XR (ITU-T T.832), in which Windows saves HDR screenshots."""

import struct
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np

from imaging import colour, icc, transfer
from imaging.binary import size_of, take, unpack
from imaging.declared import Request
from imaging.errors import ImageError
from imaging.limits import MAX_PROFILE
from imaging.metadata import Metadata
from imaging.picture import Header, Picture
from imaging.samples import picture_of, unpremultiplied

SIGNATURE = b"II\xbc"
Tags = dict[int, tuple[int, int]]

_PROFILE, _PIXEL_FORMAT, _TURN = 0x8773, 0xBC01, 0xBC02
_START, _LENGTH, _ALPHA_START, _ALPHA_LENGTH = range(0xBCC0, 0xBCC4)
# The last bytes of pixel formats' names. Floats, halves, fixed point and RGBE are all scRGB.
_SCRGB_FORMATS = bytes.fromhex("11 12 13 18 19 1a 1b 1d 1e 3a 3b 3d 3e 3f 40 41 42")
_PREMULTIPLIED, _TEN_BITS, _RGB_FLOATS = bytes.fromhex("10 17 1a ba"), 0x14, 0x1B
# CMYK, channels with no stated meaning, and YCC.
_OTHER_FORMATS = (0x1C, *range(0x1F, 0x3A), *range(0x43, 0x57))
# A later name, whose last byte belongs to another format.
_PACKED_RGB_FLOATS = bytes.fromhex("8fd7fee3")
_SCRGB_NITS = 80
_SCRGB = colour.Space.of(colour.BT709, transfer.linear)


def probe(file: BinaryIO, request: Request) -> Header:
    tags = _tags(file)
    if tags.get(_TURN, (0, 0))[1] & 4:
        raise ImageError("The JPEG XR file is tagged with a quarter turn. Save it upright.")
    if (format := _format(file, tags)) in _OTHER_FORMATS:
        raise ImageError("The JPEG XR file holds neither RGB nor grey. Save it as RGB.")
    sizes = {
        _size(file, tags[tag][1]) for tag in (_START, _ALPHA_START) if tags.get(tag, (0, 0))[1]
    }
    if len(sizes) != 1:
        raise ValueError("its colour and its alpha differ in size")
    start, length = (tags.get(tag, (0, 0))[1] for tag in (_ALPHA_START, _ALPHA_LENGTH))
    # jxrlib writes where the alpha ends in place of its length.
    alpha_end = length if length > start else start + length
    if max(tags[_START][1] + tags[_LENGTH][1], alpha_end) > size_of(file):
        raise EOFError
    ((width, height),) = sizes
    hdr = format in _SCRGB_FORMATS or icc.is_hdr(_profile(file, tags), request)
    return Header("jxr", width, height, width * height, hdr)


def decode(data: bytes, request: Request) -> Picture:
    file = BytesIO(data)
    tags, samples = _tags(file), imagecodecs.jpegxr_decode(data)
    format = _format(file, tags)
    if samples.dtype.kind != "f":
        if samples.dtype.kind != "u":
            samples = samples.astype(np.uint8) * 255
        elif format in _PREMULTIPLIED:
            samples = unpremultiplied(samples, 8 * samples.itemsize)
        samples, space = icc.interpret(samples, _profile(file, tags), request)
        return picture_of(
            samples, space, Metadata(), request, bits=10 if format == _TEN_BITS else None
        )
    picture = picture_of(
        samples, _SCRGB, Metadata(), request, premultiplied=format in _PREMULTIPLIED
    )
    if request.transfer:
        return picture
    scale = np.float32(_SCRGB_NITS / transfer.WHITE_NITS)
    light = picture.light.mapped(lambda strip, _: np.multiply(strip, scale, out=strip))
    return replace(picture, light=light, scene_referred=False)


def _tags(file: BinaryIO) -> Tags:
    """Each tag's count, and its value or the place of its values."""
    file.seek(4)
    file.seek(unpack(file, "<I")[0])
    entries = struct.iter_unpack("<H2xII", take(file, 12 * unpack(file, "<H")[0]))
    return {tag: (count, value) for tag, count, value in entries}


def _size(file: BinaryIO, start: int) -> tuple[int, int]:
    """From the codestream, which is what the decoder believes."""
    file.seek(start)
    (flags,) = unpack(file, "10xBx")
    right, bottom = unpack(file, ">HH" if flags & 0x80 else ">II")
    return right + 1, bottom + 1


def _format(file: BinaryIO, tags: Tags) -> int:
    file.seek(tags[_PIXEL_FORMAT][1])
    name = take(file, 16)
    return _RGB_FLOATS if name.startswith(_PACKED_RGB_FLOATS) else name[-1]


def _profile(file: BinaryIO, tags: Tags) -> bytes:
    size, start = tags.get(_PROFILE, (0, 0))
    file.seek(start)
    return file.read(min(size, MAX_PROFILE))

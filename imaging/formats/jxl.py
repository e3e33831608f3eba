"""JPEG XL, bare or in its container."""

import math
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np

from imaging import colour, icc, transfer
from imaging.binary import size_of, take
from imaging.declared import Request
from imaging.formats import jxl_header, jxl_library
from imaging.formats.boxes import box, exif_in, walk
from imaging.formats.jxl_header import Basics
from imaging.limits import MAX_METADATA
from imaging.metadata import Metadata
from imaging.orientation import upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Floats, Samples, thread_count
from imaging.samples import picture_of

_CONTAINER = box(b"JXL ", b"\r\n\x87\n")
SIGNATURES = (jxl_header.SIGNATURE, _CONTAINER)
_MAX_BASICS = 2**16
# Room for the header and a profile.
_MAX_HEAD = 2**22
# The luminance that libjxl gives to 1.0 in a linear image.
_LINEAR_NITS = 255
_EFFORT = 3


def probe(file: BinaryIO, request: Request) -> Header:
    basics = jxl_header.parse(_codestream(file, _MAX_BASICS))
    space = basics.space or icc.space_of(jxl_library.profile(_codestream(file, _MAX_HEAD)))
    space = (space or colour.SRGB).as_declared(request)
    pixels = basics.width * basics.height * math.ceil((3 + len(basics.extra_channels)) / 4)
    size = upright_size(basics.width, basics.height, basics.orientation)
    return Header("jxl", *size, pixels, hdr=basics.floats or space.hdr)


def decode(data: bytes, request: Request) -> Picture:
    metadata, has_gain_map = _metadata(BytesIO(data))
    picture = _picture(data, metadata, request)
    return replace(picture, unused_gain_map=has_gain_map and not picture.hdr)


def _picture(data: bytes, metadata: Metadata, request: Request) -> Picture:
    head = _codestream(BytesIO(data), _MAX_HEAD)
    basics = jxl_header.parse(head)
    if basics.space and len(basics.extra_channels) == basics.has_alpha and basics.bits <= 16:
        samples = imagecodecs.jpegxl_decode(data, numthreads=thread_count())
        bits = None if basics.floats else basics.bits
        return picture_of(
            samples, basics.space, metadata, request, bits=bits, premultiplied=basics.premultiplied
        )

    samples, space = _plain_samples(data, basics), basics.space
    if space is None and samples.dtype.kind == "f":
        space = icc.space_of(jxl_library.profile(head)) or colour.LINEAR
    elif space is None:
        samples, space = icc.interpret(samples, jxl_library.profile(head), request)
    picture = picture_of(samples, space, metadata, request, premultiplied=basics.premultiplied)
    if basics.floats or space.as_declared(request).hdr:
        return picture
    return replace(picture, base=picture.light, scene_referred=False)


def encode(output: Output) -> bytes:
    """imagecodecs cannot tag PQ, so it gets linear light and the header is then rewritten."""
    scale = np.float32(transfer.WHITE_NITS / _LINEAR_NITS)
    peak = transfer.PQ_PEAK_NITS / transfer.WHITE_NITS
    to_bt2020 = output.primaries.from_bt709()

    def scaled(strip: Floats, _: slice) -> Floats:
        output.meter(colour.convert(strip, to_bt2020))
        return np.multiply(strip.clip(-peak, peak, strip), scale, out=strip)

    light = output.light.mapped(scaled)
    linear = replace(output, light=light, primaries=colour.BT709, transfer="linear", bits=16)
    data = imagecodecs.jpegxl_encode(
        linear.samples(),
        distance=_distance(output.quality),
        lossless=False,
        effort=_EFFORT,
        photometric="rgb",
        planar=False,
        numthreads=thread_count(),
    )
    # Decoders show the stated peak as white on an ordinary screen, so it is never below white.
    nits = max(output.light_levels()[0], transfer.WHITE_NITS)
    codestream = jxl_header.retagged_as_pq(_codestream(BytesIO(data), len(data)), nits)
    exif, packet = output.metadata.exif(), output.metadata.xmp
    return b"".join(
        [
            _CONTAINER,
            box(b"ftyp", b"jxl \0\0\0\0jxl "),
            box(b"jxll", b"\x0a") if output.alpha is not None else b"",  # Float alpha is level 10.
            box(b"Exif", bytes(4), exif) if exif else b"",
            box(b"xml ", packet) if packet else b"",
            box(b"jxlc", codestream),
        ]
    )


def _distance(quality: int) -> float:
    """Quality 90 is distance 1, at which differences are just not seen, as in libjxl's tools."""
    return 0.1 + 0.09 * (100 - quality)


def _plain_samples(data: bytes, basics: Basics) -> Samples:
    """Colour and alpha alone. Lossy files with a profile decode to linear light, so to floats."""
    width, height = upright_size(basics.width, basics.height, basics.orientation)
    floats = basics.floats or (basics.xyb and basics.space is None)
    dtype = "float32" if floats else "uint16" if basics.bits > 8 else "uint8"
    return jxl_library.decode(
        data, (height, width, (1 if basics.grey else 3) + basics.has_alpha), dtype
    )


def _codestream(file: BinaryIO, limit: int) -> bytes:
    """The first `limit` bytes of the codestream, which a container may hold in several boxes."""
    file.seek(0)
    if file.read(len(_CONTAINER)) != _CONTAINER:
        file.seek(0)
        return file.read(limit)
    stream = b""
    for kind, size in walk(file):
        if kind in (b"jxlc", b"jxlp"):
            if file.tell() + size > size_of(file):
                raise EOFError
            index = take(file, 4 if kind == b"jxlp" else 0)
            stream += take(file, min(size - len(index), limit - len(stream)))
            # Whatever follows the last piece need not be boxes.
            if not index or index[0] & 0x80:
                break
    return stream


def _metadata(file: BinaryIO) -> tuple[Metadata, bool]:
    """The metadata, and whether there is a gain map."""
    found: dict[bytes, bytes] = {}
    with suppress(EOFError, ValueError, imagecodecs.BrotliError):
        for kind, size in walk(file) if file.read(len(_CONTAINER)) == _CONTAINER else ():
            if compressed := kind == b"brob":
                kind, size = take(file, 4), size - 4
            if kind not in found:
                found[kind] = b""
                if kind in (b"Exif", b"xml ") and size <= MAX_METADATA:
                    payload = take(file, size)
                    found[kind] = bytes(
                        imagecodecs.brotli_decode(payload, out=MAX_METADATA)
                        if compressed
                        else payload
                    )
    metadata = Metadata.parse(exif_in(found.get(b"Exif", b"")), found.get(b"xml ", b""))
    return metadata, b"jhgm" in found

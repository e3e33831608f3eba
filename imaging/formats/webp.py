"""WebP."""

import struct
from io import BytesIO
from typing import BinaryIO

import imagecodecs
from PIL import Image

from imaging import icc
from imaging.binary import size_of, take, unpack
from imaging.declared import Request
from imaging.errors import AnimatedError
from imaging.limits import MAX_METADATA, MAX_PROFILE
from imaging.metadata import Metadata
from imaging.orientation import upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.samples import picture_of

Chunks = dict[bytes, bytes]

_LIMITS = {b"ICCP": MAX_PROFILE, b"EXIF": MAX_METADATA, b"XMP ": MAX_METADATA}
_MAX_CHUNKS = 256


def probe(file: BinaryIO, request: Request) -> Header:
    chunks = _chunks(file)
    if b"VP8X" in chunks:
        width, height = (int.from_bytes(chunks[b"VP8X"][i : i + 3], "little") + 1 for i in (4, 7))
    elif b"VP8L" in chunks:
        (bits,) = struct.unpack_from("<I", chunks[b"VP8L"], 1)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    elif b"VP8 " in chunks:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", chunks[b"VP8 "], 6))
    else:
        raise ValueError("it holds no image")
    size = upright_size(width, height, _metadata(chunks).orientation)
    return Header("webp", *size, width * height, icc.is_hdr(chunks.get(b"ICCP", b""), request))


def decode(data: bytes, request: Request) -> Picture:
    chunks = _chunks(BytesIO(data))
    metadata = _metadata(chunks)
    samples, space = icc.interpret(imagecodecs.webp_decode(data), chunks.get(b"ICCP", b""), request)
    return picture_of(samples, space, metadata, request, orientation=metadata.orientation)


def encode(output: Output) -> bytes:
    file = BytesIO()
    Image.fromarray(output.samples()).save(
        file,
        "WEBP",
        quality=output.quality,
        method=2,
        exact=True,  # Keeps the light under zero alpha.
        icc_profile=icc.build(output.primaries, output.transfer),
        exif=output.metadata.exif(),
        xmp=output.metadata.xmp,
    )
    return file.getvalue()


def _chunks(file: BinaryIO) -> Chunks:
    """The metadata chunks, and the first bytes of the others."""
    file.seek(4)
    (size,) = unpack(file, "<I4x")
    end = size + 8
    if end > size_of(file):
        raise EOFError
    chunks: Chunks = {}
    for _ in range(_MAX_CHUNKS):
        if file.tell() + 8 > end:
            break
        kind, size = unpack(file, "<4sI")
        if kind == b"ANIM":
            raise AnimatedError("WebP")
        following = file.tell() + size + size % 2
        if kind not in chunks:
            chunks[kind] = take(file, min(size, _LIMITS.get(kind, 10)))
        file.seek(following)
    return chunks


def _metadata(chunks: Chunks) -> Metadata:
    return Metadata.parse(chunks.get(b"EXIF", b""), chunks.get(b"XMP ", b""))

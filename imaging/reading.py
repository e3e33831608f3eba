"""From the bytes of a file to a picture. The bytes tell the format; names are never looked at."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

from imaging.declared import InputPrimaries, InputTransfer, Request
from imaging.errors import (
    ImageError,
    TooManyPixelsError,
    UnknownFormatError,
    explained,
)
from imaging.formats import exr, heif, jpeg, jxl, pfm, png, radiance, raw, tiff, webp
from imaging.limits import DEFAULT_MAX_PIXELS
from imaging.picture import Header, Picture

_HEAD_SIZE = 64


@dataclass(frozen=True)
class _Reader:
    name: str
    matches: Callable[[bytes], bool]
    probe: Callable[[BinaryIO, Request], Header]
    decode: Callable[[bytes, Request], Picture]


def _starts(*signatures: bytes) -> Callable[[bytes], bool]:
    return lambda head: head.startswith(signatures)


_READERS = (
    _Reader("OpenEXR", _starts(b"v/1\x01"), exr.probe, exr.decode),
    _Reader("Radiance", _starts(b"#?"), radiance.probe, radiance.decode),
    _Reader(
        "PFM",
        lambda head: head[:2] in (b"PF", b"Pf") and head[2:3].isspace(),
        pfm.probe,
        pfm.decode,
    ),
    _Reader("JPEG", _starts(b"\xff\xd8\xff"), jpeg.probe, jpeg.decode),
    _Reader("PNG", _starts(png.SIGNATURE), png.probe, png.decode),
    _Reader("WebP", lambda head: head[:4] + head[8:12] == b"RIFFWEBP", webp.probe, webp.decode),
    _Reader("camera raw", raw.is_raw, raw.probe, raw.decode),
    _Reader("TIFF", _starts(*tiff.SIGNATURES), tiff.probe, tiff.decode),
    _Reader("AVIF", heif.is_avif, heif.probe, heif.decode),
    _Reader("HEIC", heif.is_heic, heif.probe, heif.decode),
    _Reader("JPEG XL", _starts(*jxl.SIGNATURES), jxl.probe, jxl.decode),
)


def probe(
    file: BinaryIO,
    *,
    layer: str | None = None,
    primaries: InputPrimaries | None = None,
    transfer: InputTransfer | None = None,
) -> Header:
    """Read the header of a seekable file, and leave the file at its start."""
    try:
        return _probe(file, _reader_of(file), Request(layer, primaries, transfer))
    finally:
        file.seek(0)


def read(
    data: bytes,
    *,
    layer: str | None = None,
    primaries: InputPrimaries | None = None,
    transfer: InputTransfer | None = None,
    max_pixels: int = DEFAULT_MAX_PIXELS,
    enough: int | None = None,
) -> Picture:
    """Decode a file, unless its header asks for more than `max_pixels`.

    Copies with a longer side of up to `enough` may come from a cheaper decoding. The picture has
    its full size all the same, and is decoded in full when more is asked of it.
    """
    file, request = BytesIO(data), Request(layer, primaries, transfer, enough)
    reader = _reader_of(file)
    header = _probe(file, reader, request)
    if header.pixels > max_pixels:
        raise TooManyPixelsError(header.pixels, max_pixels)
    with explained(reader.name):
        return reader.decode(data, request)


def _reader_of(file: BinaryIO) -> _Reader:
    file.seek(0)
    head = file.read(_HEAD_SIZE)
    file.seek(0)
    if not head:
        raise ImageError("The file is empty. Send the bytes of an image.")
    for reader in _READERS:
        if reader.matches(head):
            return reader
    names = ", ".join(reader.name for reader in _READERS)
    raise UnknownFormatError(f"The file is not an image in a known format. Send one of: {names}.")


def _probe(file: BinaryIO, reader: _Reader, request: Request) -> Header:
    if request.layer and reader.probe is not exr.probe:
        raise ImageError(
            f"Only OpenEXR files have layers, and this is {reader.name}. Leave `layer` out."
        )
    with explained(reader.name):
        header = reader.probe(file, request)
        if min(header.width, header.height) < 1:
            raise ValueError("its width or height is zero")
    return header

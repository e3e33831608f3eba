"""From the bytes of a file to a picture. The bytes tell the format; names are never looked at."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

from imaging.errors import DamagedError, ImageError, TooManyPixelsError, UnknownFormatError
from imaging.formats import exr, heif, jpeg, jxl, pfm, png, radiance, raw, tiff, webp
from imaging.limits import DEFAULT_MAX_PIXELS
from imaging.picture import Header, Picture

_HEAD_SIZE = 64


@dataclass(frozen=True)
class _Reader:
    name: str
    matches: Callable[[bytes], bool]
    probe: Callable[[BinaryIO], Header]
    decode: Callable[[bytes], Picture]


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


def probe(file: BinaryIO) -> Header:
    """Read the header of a seekable file, and leave the file at its start."""
    try:
        return _probe(file, _reader_of(file))
    finally:
        file.seek(0)


def read(data: bytes, *, layer: str | None = None, max_pixels: int = DEFAULT_MAX_PIXELS) -> Picture:
    """Decode a file, unless its header asks for more than `max_pixels`."""
    file = BytesIO(data)
    reader = _reader_of(file)
    header = _probe(file, reader)
    if header.pixels > max_pixels:
        raise TooManyPixelsError(header.pixels, max_pixels)
    if layer and header.format != "exr":
        raise ImageError(
            f"Only OpenEXR files have layers, and this is {reader.name}. Leave `layer` out."
        )
    with _explained(reader.name):
        return exr.decode(data, layer) if layer else reader.decode(data)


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


def _probe(file: BinaryIO, reader: _Reader) -> Header:
    with _explained(reader.name):
        header = reader.probe(file)
        if min(header.width, header.height) < 1:
            raise ValueError("its width or height is zero")
    return header


@contextmanager
def _explained(kind: str) -> Iterator[None]:
    """Turns the many ways in which parsers and codecs reject a file into one error."""
    try:
        yield
    except EOFError as error:
        raise DamagedError(kind, "it is cut off") from error
    except (struct.error, LookupError, TypeError, ArithmeticError) as error:
        raise DamagedError(kind, "its header is malformed") from error
    except (ValueError, RuntimeError, OSError, SyntaxError) as error:
        raise DamagedError(kind, " ".join(str(error).split())[:200].rstrip(".")) from error

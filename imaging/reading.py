"""From the bytes of a file to a picture. The bytes tell the format; names are never looked at."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from io import BytesIO
from typing import BinaryIO

from imaging import colour
from imaging.binary import size_of
from imaging.declared import InputPrimaries, InputTransfer, Request
from imaging.errors import ImageError, UnknownFormatError, explained
from imaging.formats import exr, heif, jpeg, jxl, jxr, pfm, plain, png, radiance, raw, tiff, webp
from imaging.limits import DEFAULT_MAX_PIXELS, check_size
from imaging.metadata import Metadata
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Raster, Samples, once

_HEAD_SIZE = 64


@dataclass(frozen=True)
class _Reader:
    name: str
    matches: Callable[[bytes], object]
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
    _Reader("JPEG XR", _starts(jxr.SIGNATURE), jxr.probe, jxr.decode),
    *(_Reader(name, x.match, plain.probe, plain.decode) for name, x in plain.SIGNATURES.items()),
)


def probe(
    file: BinaryIO,
    *,
    layer: str | None = None,
    primaries: InputPrimaries | None = None,
    transfer: InputTransfer | None = None,
    max_pixels: int | None = None,
) -> Header:
    """Read the header of a seekable file, and leave the file at its start.

    With `max_pixels`, a file beyond that or any other limit of size is refused.
    """
    try:
        return _probe(file, _reader_of(file), Request(layer, primaries, transfer), max_pixels)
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
    as_frame: bool = False,
) -> Picture:
    """Decode a file, unless its header asks for more than `max_pixels`.

    Copies with a longer side of up to `enough` may come from a cheaper decoding. The picture has
    its full size all the same, and is decoded in full when more is asked of it.
    """
    file, request = BytesIO(data), Request(layer, primaries, transfer, enough, as_frame)
    reader = _reader_of(file)
    header = _probe(file, reader, request, max_pixels)
    decode = explained(reader.name)(reader.decode)
    picture, size = decode(data, request), (header.width, header.height)
    if enough is None or 2 * picture.light.width > header.width + 1:
        return picture
    return _completed(picture, size, once(lambda: decode(data, replace(request, enough=None))))


def glance(data: bytes, side: int) -> tuple[Samples, Metadata]:
    """A cheap 8-bit sRGB copy whose longer side is at most `side`, and the file's metadata."""
    picture = read(data, enough=side, as_frame=True)
    small = (picture.base or picture.light).fitted(side)
    return Output(small, None, colour.BT709, "srgb", 8, Metadata(), 100).samples(), picture.metadata


def _completed(draft: Picture, size: tuple[int, int], whole: Callable[[], Picture]) -> Picture:
    light = Raster.deferred(size, lambda: whole().light, draft.light)
    base = draft.base and light
    if draft.base and draft.has_gain_map:
        base = Raster.deferred(size, lambda: whole().base or light, draft.base)
    return replace(draft, light=light, base=base, stored=None)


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


def _probe(file: BinaryIO, reader: _Reader, request: Request, max_pixels: int | None) -> Header:
    if request.layer and reader.probe is not exr.probe:
        raise ImageError(
            f"Only OpenEXR files have layers, and this is {reader.name}. Leave `layer` out."
        )
    with explained(reader.name):
        header = reader.probe(file, request)
        if min(header.width, header.height) < 1:
            raise ValueError("its width or height is zero")
    if max_pixels is not None:
        check_size(header.width, header.height, header.pixels, size_of(file), max_pixels)
    return header

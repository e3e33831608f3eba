"""PNG. libpng decodes the samples; the colour and metadata chunks are handled here."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import imagecodecs
from isal import isal_zlib

from imaging import colour, icc, transfer
from imaging.binary import size_of, take, unpack
from imaging.colour import Primaries, Space
from imaging.declared import Request
from imaging.errors import AnimatedError
from imaging.formats.png_stream import pixel_stream
from imaging.limits import MAX_METADATA, MAX_PROFILE
from imaging.metadata import Metadata
from imaging.orientation import upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.samples import picture_of

Chunks = dict[bytes, bytes]

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGB, _RGBA = 2, 6
_GAIN_MAP = b"gmAP"
_READ = (_GAIN_MAP, *b"IHDR acTL cICP iCCP sRGB gAMA cHRM eXIf iTXt tEXt".split())
_XMP_KEYWORD = b"XML:com.adobe.xmp"
_DECODED = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_MAX_CHUNKS = 2**20
_BT2020_PQ = bytes([9, 16, 0, 1])


def probe(file: BinaryIO, request: Request) -> Header:
    chunks = _chunks(file)
    width, height = struct.unpack_from(">II", chunks[b"IHDR"])
    space = _tagged_space(chunks) or icc.space_of(_profile(chunks)) or colour.SRGB
    size = upright_size(width, height, _metadata(chunks).orientation)
    return Header("png", *size, width * height, hdr=space.as_declared(request).hdr)


def decode(data: bytes, request: Request) -> Picture:
    chunks = _chunks(BytesIO(data))
    samples, space = imagecodecs.png_decode(_bare(data)), _tagged_space(chunks)
    if space is None:
        samples, space = icc.interpret(samples, _profile(chunks), request)
    metadata = _metadata(chunks)
    picture = picture_of(samples, space, metadata, request, orientation=metadata.orientation)
    return replace(picture, unused_gain_map=_GAIN_MAP in chunks and not picture.hdr)


def encode(output: Output) -> bytes:
    stream = pixel_stream(output)
    if output.transfer == "pq":
        levels = struct.pack(">II", *(round(nits * 10_000) for nits in output.light_levels()))
        chunks = [_chunk(b"cICP", _BT2020_PQ), _chunk(b"cLLI", levels)]
    elif output.primaries == colour.BT709:
        chunks = [_chunk(b"sRGB", b"\0")]
    else:
        profile = icc.build(output.primaries, output.transfer)
        chunks = [_chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))]
    if exif := output.metadata.exif():
        chunks.append(_chunk(b"eXIf", exif))
    if output.metadata.xmp:
        chunks.append(_chunk(b"iTXt", _XMP_KEYWORD + bytes(5) + output.metadata.xmp))
    kind = _RGB if output.alpha is None else _RGBA
    header = struct.pack(">IIBB3x", *output.light.size, output.bits, kind)
    chunks += [_chunk(b"IDAT", part) for part in stream]
    return b"".join([SIGNATURE, _chunk(b"IHDR", header), *chunks, _chunk(b"IEND", b"")])


def _chunk(kind: bytes, payload: bytes) -> bytes:
    checksum = isal_zlib.crc32(payload, isal_zlib.crc32(kind))
    return b"".join([len(payload).to_bytes(4), kind, payload, checksum.to_bytes(4)])


def _walk(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type and size of each chunk, with the file at its payload."""
    file.seek(len(SIGNATURE))
    length = size_of(file)
    for _ in range(_MAX_CHUNKS):
        # The last chunk may be missing: libpng tells whether the picture is whole.
        if 0 <= length - file.tell() < 8:
            return
        size, kind = unpack(file, ">I4s")
        if kind == b"IEND":
            return
        end = file.tell() + size + 4
        yield kind, size
        file.seek(end)


def _bare(data: bytes) -> bytes:
    """The file without its metadata, every chunk of which libpng would inflate."""
    file, view = BytesIO(data), memoryview(data)
    kept = [view[file.tell() - 8 :][: size + 12] for kind, size in _walk(file) if kind in _DECODED]
    return b"".join([SIGNATURE, *kept, _chunk(b"IEND", b"")])


def _chunks(file: BinaryIO) -> Chunks:
    """The first of each chunk that matters here by type, and of text chunks by keyword."""
    chunks: Chunks = {}
    for kind, size in _walk(file):
        if kind not in _READ or size > (MAX_PROFILE if kind == b"iCCP" else MAX_METADATA):
            continue
        payload = take(file, size)
        if kind in (b"iTXt", b"tEXt"):
            keyword, _, payload = payload.partition(b"\0")
            if keyword in (_XMP_KEYWORD, b"Author", b"Copyright") and keyword not in chunks:
                chunks[keyword] = _text(kind, payload)
        else:
            chunks.setdefault(kind, payload)
    if b"IHDR" not in chunks:
        raise ValueError("it has no IHDR chunk")
    if int.from_bytes(chunks.get(b"acTL", b"")[:4]) > 1:
        raise AnimatedError("PNG")
    return chunks


def _text(kind: bytes, payload: bytes) -> bytes:
    if kind == b"tEXt":
        return payload.decode("latin-1").encode()
    text = payload[2:].split(b"\0", 2)[-1]
    return _inflated(text, MAX_METADATA) if payload[:1] == b"\1" else text


def _inflated(data: bytes, limit: int) -> bytes:
    try:
        inflated = zlib.decompressobj().decompress(data, limit + 1)
    except zlib.error:
        return b""
    return inflated if len(inflated) <= limit else b""


def _profile(chunks: Chunks) -> bytes:
    return _inflated(chunks.get(b"iCCP", b"").partition(b"\0")[2][1:], MAX_PROFILE)


def _tagged_space(chunks: Chunks) -> Space | None:
    """The colour space by the order of precedence in PNG's third edition; None if iCCP decides."""
    if b"cICP" in chunks:
        primaries, curve, _, full_range = struct.unpack("4B", chunks[b"cICP"])
        return Space.from_cicp(primaries, curve, narrow_range=not full_range)
    if b"iCCP" in chunks:
        # What PQ files were marked with before cICP.
        named_pq = chunks[b"iCCP"].startswith(b"ITUR_2100_PQ_FULL\0")
        return Space.from_cicp(9, 16) if named_pq else None
    if b"sRGB" in chunks:
        return Space.from_cicp(1, 13)
    points = [x / 1e5 for x in struct.unpack(">8I", chunks.get(b"cHRM", bytes(32)))]
    space = colour.SRGB
    if any(points):
        space = space.with_primaries(Primaries.of(points[2:] + points[:2]))
    exponent = int.from_bytes(chunks.get(b"gAMA", b"")) / 1e5
    if not 0.1 < exponent < 10:
        return space
    # Writers that mean sRGB say 1/2.2.
    srgb = abs(exponent - 1 / 2.2) < 0.005
    return space.with_curve(transfer.srgb_decode if srgb else transfer.gamma(1 / exponent))


def _metadata(chunks: Chunks) -> Metadata:
    parsed = Metadata.parse(chunks.get(b"eXIf", b""), chunks.get(_XMP_KEYWORD, b""))
    return parsed.credited(chunks.get(b"Author", b""), chunks.get(b"Copyright", b""))

"""JPEG, with the gain maps that Ultra HDR, ISO 21496-1, Adobe and Apple attach to it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO, cast

import imagecodecs
import numpy as np
from PIL import JpegImagePlugin
from PIL.ExifTags import Base as Tag

from imaging import colour, icc, transfer, xmp
from imaging.binary import size_of
from imaging.colour import Space
from imaging.declared import Request
from imaging.formats import jpeg_segments as segments
from imaging.formats.jpeg_segments import Head
from imaging.gainmap import parameters
from imaging.gainmap.applying import with_gain_map
from imaging.gainmap.parameters import Parameters
from imaging.metadata import Metadata
from imaging.orientation import upright, upright_size
from imaging.picture import Header, OriginalJpeg, Picture
from imaging.quantise import Output
from imaging.raster import Samples
from imaging.samples import picture_of

_ADOBE_RGB = Space.of(colour.BT709._replace(green=(0.21, 0.71)), transfer.gamma(563 / 256))
# Baseline, extended and progressive Huffman coding: what every viewer opens.
_COMMON_FRAMES = (0xC0, 0xC1, 0xC2)
_REDUCTIONS = (8, 4, 2)
_FILLER = bytes(range(255))
_FULL_CHROMA_QUALITY = 95
_JFIF = segments.JFIF.segment(b"\1\1\0\0\1\0\1\0\0")
_RESTART_INTERVAL = segments.Kind(0xDD, b"")
EOI = b"\xff\xd9"


def probe(file: BinaryIO, request: Request) -> Header:
    head = segments.read_head(file)
    metadata = head.metadata
    pixels = head.width * head.height
    hdr = icc.is_hdr(head.profile, request)
    if gain_map := _find_gain_map(file, head, metadata):
        pixels = max(pixels, gain_map[0].width * gain_map[0].height)
        hdr |= gain_map[1].base_is_hdr
    size = upright_size(head.width, head.height, metadata.orientation)
    return Header("jpeg", *size, pixels, hdr, has_gain_map=bool(gain_map) and not hdr)


def decode(data: bytes, request: Request) -> Picture:
    file = BytesIO(data)
    head = segments.read_head(file)
    metadata = head.metadata
    metadata = replace(metadata, adobe_rgb=metadata.adobe_rgb and not head.profile)
    samples = _samples(data, head, _reduction(head, request.enough))
    interpret = icc.interpret_cmyk if head.components == 4 else icc.interpret
    samples, space = interpret(samples, head.profile, request)
    space = (_ADOBE_RGB if metadata.adobe_rgb else space).as_declared(request)
    bits = head.bits if head.bits > 8 else None
    photo = picture_of(
        samples, space, metadata, request, orientation=metadata.orientation, bits=bits
    )
    # libultrahdr refuses a grey, CMYK or RGB base, and the file's tags would deny declared colour.
    if head.is_ycbcr and _is_common(head) and not request.declares_colour:
        photo = replace(photo, jpeg=OriginalJpeg(data, metadata.orientation))

    if not (gain_map := _find_gain_map(file, head, metadata)):
        return replace(photo, unused_gain_map=any(map(_is_gain_map, _attached(file, head))))
    map_head, stated = gain_map
    if not stated.in_base_space and map_head.profile:
        space = icc.space_of(map_head.profile) or space
    codes = upright(_samples(data, map_head), metadata.orientation)
    return with_gain_map(photo, codes, stated, space, map_head.bits)


def encode(output: Output) -> bytes:
    """Each strip is compressed in the strip loop, and restart markers join them into one scan."""
    light, quantise = output.light, output.quantiser()
    block = 8 if output.quality >= _FULL_CHROMA_QUALITY else 16
    blocks_down = math.ceil(min(light.strip_height, light.height) / block)
    strips = light.each_strip(
        lambda strip, rows: compress(quantise(strip, rows), output.quality), blocks_down * block
    )
    parts = leading_segments(icc.build(output.primaries, "srgb"), output.metadata)
    # libjpeg's tables depend on the quality alone, so the first strip's serve them all.
    for table in map(bytes, strips[0][:-1]):
        is_frame = table[1] in _COMMON_FRAMES
        parts.append(table[:5] + light.height.to_bytes(2) + table[7:] if is_frame else table)
    parts.append(
        _RESTART_INTERVAL.segment((blocks_down * math.ceil(light.width / block)).to_bytes(2))
    )
    parts.append(bytes(strips[0][-1]))
    for index, (*_, scan) in enumerate(strips[1:]):
        parts.append(bytes([0xFF, 0xD0 + index % 8]) + scan[2 + int.from_bytes(scan[2:4]) :])
    return b"".join([*parts, EOI])


def compress(samples: Samples, quality: int) -> list[memoryview]:
    """The tables and, last, the scan of a JPEG of `samples`."""
    subsampling = "444" if quality >= _FULL_CHROMA_QUALITY or samples.ndim == 2 else "420"
    data = imagecodecs.jpeg_encode(samples, quality, subsampling=subsampling, optimize=False)
    return segments.sound_image_data(data)


def leading_segments(profile: bytes, metadata: Metadata, jfif: bool = True) -> list[bytes]:
    """The start of a file. Metadata too large for its one segment falls back to the safe part."""
    exif, packet = metadata.exif(), metadata.xmp
    if not segments.EXIF.fits(exif):
        capture = {tag: value for tag, value in metadata.capture.items() if tag != Tag.MakerNote}
        exif = replace(metadata, capture=capture).exif()
    if not segments.EXIF.fits(exif):
        exif = Metadata(orientation=metadata.orientation, adobe_rgb=metadata.adobe_rgb).exif()
    if not segments.XMP.fits(packet):
        packet = xmp.safe_part(packet)
    notes = ((segments.EXIF, exif), (segments.XMP, packet))
    return [
        segments.SOI,
        *([_JFIF] if jfif else []),
        *(kind.segment(payload) for kind, payload in notes if payload and kind.fits(payload)),
        *segments.profile_segments(profile),
    ]


def _is_common(head: Head) -> bool:
    return head.components == 3 and head.bits == 8 and head.frame_marker in _COMMON_FRAMES


def _reduction(head: Head, enough: int | None) -> int:
    """By how much libjpeg may shrink as it decodes. A remainder would shift the picture."""
    if not (enough and _is_common(head)):
        return 1
    exact = (x for x in _REDUCTIONS if head.width % x == head.height % x == 0)
    return next((x for x in exact if max(head.width, head.height) >= x * enough), 1)


def _samples(data: bytes, head: Head, reduction: int = 1) -> Samples:
    def decoded(image: bytes) -> Samples:
        if head.components == 4:  # Pillow knows Adobe's ways with CMYK.
            return np.asarray(JpegImagePlugin.JpegImageFile(BytesIO(image)))
        return cast(Samples, imagecodecs.jpeg_decode(image, scale=reduction))

    _, end, closed = segments.image_data(data, head.start)
    image = b"".join([memoryview(data)[head.start : end], EOI])
    samples = decoded(image)
    # libjpeg fills missing rows with grey and says nothing. Extra bytes change such a picture,
    # and do not change one that is really grey or lacks only its last marker.
    doubtful = not closed or (samples[-1, -1] == 128).all()
    if doubtful and not np.array_equal(samples, decoded(image[:-2] + _FILLER + EOI)):
        raise EOFError
    return samples


def _find_gain_map(
    file: BinaryIO, main: Head, metadata: Metadata
) -> tuple[Head, Parameters] | None:
    for head in _attached(file, main):
        if stated := _parameters(head, metadata):
            return head, stated
    return None


def _is_gain_map(head: Head) -> bool:
    return segments.ISO_GAIN_MAP in head.payloads or b"gainmap" in head.first(segments.XMP).lower()


def _attached(file: BinaryIO, main: Head) -> Iterator[Head]:
    for start in _attached_starts(file, main):
        # Editors often drop the attached images and leave their index behind.
        file.seek(start)
        if start and file.read(3) == segments.SOI + b"\xff":
            yield segments.read_head(file, start)


def _attached_starts(file: BinaryIO, main: Head) -> Iterator[int]:
    yield from main.attached
    # The directory in the XMP counts from the end, so it survives edits that spoil the index.
    for packet in main.payloads.get(segments.XMP, []):
        found = xmp.descriptions(packet)
        items = [item for each in found for item in each.iter(xmp.name("Container:Item"))]
        start = size_of(file)
        for item in reversed(items[1:]):
            with suppress(ValueError):
                start -= int("".join(xmp.values([item], "Item:Length")))
            if xmp.values([item], "Item:Semantic") == ["GainMap"] and 0 < start < size_of(file):
                yield start
                return


def _parameters(head: Head, metadata: Metadata) -> Parameters | None:
    iso = head.first(segments.ISO_GAIN_MAP)
    if len(iso) > len(parameters.ISO_VERSION) and (stated := parameters.from_iso(iso)):
        return stated
    maker_note = metadata.capture.get(Tag.MakerNote)
    for packet in head.payloads.get(segments.XMP, []):
        if stated := parameters.from_xmp(packet) or parameters.from_apple(packet, maker_note):
            return stated
    return None

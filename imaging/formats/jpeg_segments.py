"""The marker segments of a JPEG, and the index of the images stored after it (CIPA DC-007)."""

import re
import struct
from dataclasses import dataclass
from itertools import product
from typing import BinaryIO, NamedTuple

from imaging.binary import integer, take
from imaging.limits import MAX_JPEG_SCANS
from imaging.metadata import EXIF_PREFIX, Metadata

SOI = b"\xff\xd8"
_EOI, _SOS, _COMMENT = 0xD9, 0xDA, 0xFE
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_TRAILER = re.compile(rb"\xff\xd8|MotionPhoto_Data|\0\0\0.ftyp", re.DOTALL)
_MAX_PAYLOAD = 2**16 - 3
_MAX_SEGMENTS = 4096
_MAX_PADDING = 2**16
_MAX_IMAGES = 16
_MAX_OF_A_KIND = 8


@dataclass(frozen=True)
class Kind:
    """An application segment, known by its marker and the way its payload begins."""

    marker: int
    prefix: bytes

    def fits(self, payload: bytes) -> bool:
        return len(self.prefix) + len(payload) <= _MAX_PAYLOAD

    def segment(self, payload: bytes) -> bytes:
        size = 2 + len(self.prefix) + len(payload)
        return struct.pack(">BBH", 0xFF, self.marker, size) + self.prefix + payload


JFIF = Kind(0xE0, b"JFIF\0")
EXIF = Kind(0xE1, EXIF_PREFIX)
XMP = Kind(0xE1, b"http://ns.adobe.com/xap/1.0/\0")
ICC = Kind(0xE2, b"ICC_PROFILE\0")
MPF = Kind(0xE2, b"MPF\0")
ISO_GAIN_MAP = Kind(0xE2, b"urn:iso:std:iso:ts:21496:-1\0")
PHOTOSHOP = Kind(0xED, b"Photoshop 3.0\0")
ADOBE = Kind(0xEE, b"Adobe")
_KINDS = (JFIF, EXIF, XMP, ICC, MPF, ISO_GAIN_MAP, PHOTOSHOP, ADOBE)


@dataclass(frozen=True)
class Head:
    """What comes before the first scan of one image."""

    start: int
    width: int
    height: int
    bits: int
    components: int
    frame_marker: int
    component_names: bytes
    payloads: dict[Kind, list[bytes]]
    attached: list[int]
    """Where the images that are listed after this one start in the file."""

    def first(self, kind: Kind) -> bytes:
        return self.payloads.get(kind, [b""])[0]

    @property
    def is_ycbcr(self) -> bool:
        """By libjpeg's rule: JFIF, then Adobe's transform, then the components' names."""
        if self.components != 3 or JFIF in self.payloads:
            return self.components == 3
        if ADOBE in self.payloads:
            return self.first(ADOBE)[6:7] != b"\0"
        return self.component_names != b"RGB"

    @property
    def profile(self) -> bytes:
        return b"".join(part[2:] for part in sorted(self.payloads.get(ICC, [])))

    @property
    def metadata(self) -> Metadata:
        return Metadata.parse(self.first(EXIF), self.first(XMP), self.first(PHOTOSHOP))


def read_head(file: BinaryIO, start: int = 0) -> Head:
    file.seek(start)
    if take(file, 2) != SOI:
        raise ValueError("an image in it does not begin as a JPEG does")
    payloads: dict[Kind, list[bytes]] = {}
    attached: list[int] = []
    frame = None
    for _ in range(_MAX_SEGMENTS):
        marker = _next_marker(file)
        if marker in (_SOS, _EOI):
            break
        payload = take(file, integer(file, 2) - 2)
        if marker in _FRAMES and frame is None:
            bits, height, width, components = struct.unpack_from(">BHHB", payload)
            frame = (width, height, bits, components, marker, payload[6::3])
        for kind in _KINDS:
            if marker == kind.marker and payload.startswith(kind.prefix):
                rest = payload[len(kind.prefix) :]
                kept = payloads.setdefault(kind, [])
                if len(kept) < (255 if kind is ICC else _MAX_OF_A_KIND):
                    kept.append(rest)
                if kind is MPF:
                    # Some writers count from the start of the file, and not of the index.
                    origins = file.tell() - len(rest), start
                    attached = [x + offset for x in origins for offset in _mpf_offsets(rest)]
    if frame is None or marker != _SOS:
        raise ValueError("it has no frame header or no scan")
    return Head(start, *frame, payloads, attached)


def _next_marker(file: BinaryIO) -> int:
    """Stray bytes between segments are common, and libjpeg skips them too."""
    previous = 0
    for _ in range(_MAX_PADDING):
        byte = integer(file, 1)
        if _MARKER.match(bytes([previous, byte])):
            return byte
        previous = byte
    raise ValueError("its header is not made of segments")


def _mpf_offsets(index: bytes) -> list[int]:
    order = "<" if index[:2] == b"II" else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", index, 4)
        for entry in range(struct.unpack_from(order + "H", index, directory)[0]):
            tag, size, start = struct.unpack_from(
                order + "H2xII", index, directory + 2 + 12 * entry
            )
            if tag == 0xB002:
                images = range(1, min(size // 16, _MAX_IMAGES))
                return [
                    struct.unpack_from(order + "I", index, start + 16 * i + 8)[0] for i in images
                ]
    except struct.error:
        pass  # The main image is whole without its index.
    return []


def mpf_segment(main_size: int, second_size: int, position: int) -> bytes:
    """The index of a main image and one that follows it, for a segment at `position`."""
    origin = position + 4 + len(MPF.prefix)
    directory = [(0xB000, 7, 4, int.from_bytes(b"0100")), (0xB001, 4, 1, 2), (0xB002, 7, 32, 50)]
    return MPF.segment(
        struct.pack(">2sHIH", b"MM", 42, 8, len(directory))
        + b"".join(struct.pack(">HHII", *entry) for entry in directory)
        + bytes(4)
        + struct.pack(">III4x", 0x030000, main_size, 0)
        + struct.pack(">III4x", 0, second_size, max(main_size - origin, 0))
    )


class ImageData(NamedTuple):
    pieces: list[memoryview]
    """The tables and scans, without any metadata."""
    end: int
    """Where the last scan stops."""
    closed: bool
    """Whether the end-of-image marker came."""


def image_data(data: bytes, start: int = 0) -> ImageData:
    """One image. Phones may leave out its last marker, so it also ends when its scans are done."""
    view = memoryview(data)
    pieces: list[memoryview] = []
    missing: set[tuple[int, int]] = set()
    progressive, scans = False, 0
    match = _MARKER.search(data, start)
    for _ in range(_MAX_SEGMENTS):
        if match is None:
            raise EOFError
        marker, body = match[0][1], match.end()
        if marker == _EOI:
            return ImageData(pieces, match.start(), True)
        end = body + max(int.from_bytes(view[body : body + 2]), 2)
        payload, match = data[body + 2 : end], _MARKER.search(data, end)
        if marker in _FRAMES:
            progressive = marker % 4 == 2
            missing = set(product(payload[6::3], range(64)))
        elif marker == _SOS:
            if (scans := scans + 1) > MAX_JPEG_SCANS:
                raise ValueError(f"it has too many scans, over the limit of {MAX_JPEG_SCANS}")
            # A coefficient is done when its lowest bit has come.
            if not (progressive and payload[-1] & 15):
                band = range(payload[-3], payload[-2] + 1) if progressive else range(64)
                missing -= set(product(payload[1:-3:2], band))
            first, end = end, match.start() if match else len(data)
            closed = bool(match and match[0][1] == _EOI)
            if not missing and not closed:
                end = trailer.start() if (trailer := _TRAILER.search(data, first, end)) else end
                return ImageData([*pieces, view[body - 2 : end]], end, False)
        if not (0xE0 <= marker <= 0xEF or marker == _COMMENT):
            pieces.append(view[body - 2 : end])
    raise ValueError("it has too many segments")


def sound_image_data(data: bytes) -> list[memoryview]:
    """The same pieces of what libjpeg has just written, whose one scan need not be searched."""
    view, start, pieces = memoryview(data), len(SOI), []
    while (marker := view[start + 1]) != _SOS:
        end = start + 2 + int.from_bytes(view[start + 2 : start + 4])
        pieces += [] if marker == JFIF.marker else [view[start:end]]
        start = end
    return [*pieces, view[start:-2]]


def profile_segments(profile: bytes) -> list[bytes]:
    room = _MAX_PAYLOAD - len(ICC.prefix) - 2
    parts = [profile[start : start + room] for start in range(0, len(profile), room)][:255]
    return [ICC.segment(bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]

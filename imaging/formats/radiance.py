"""Radiance RGBE and XYZE pictures. The header is read here, since no library honours it."""

import math
import re
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL.ExifTags import Base as Tag

from imaging import colour
from imaging.colour import Primaries
from imaging.declared import Request
from imaging.formats import radiance_scanlines
from imaging.metadata import Metadata, text_of
from imaging.orientation import upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Floats
from imaging.samples import picture_of

_MAX_HEADER = 2**18
_RESOLUTION = re.compile(rb"^([-+][XY]) +(\d{1,10}) +([-+][XY]) +(\d{1,10})[ \r]*\n", re.MULTILINE)
_AXES = (b"-Y+X", b"-Y-X", b"+Y-X", b"+Y+X", b"+X-Y", b"-X-Y", b"-X+Y", b"+X+Y")
_ORIENTATIONS = {axes: orientation for orientation, axes in enumerate(_AXES, 1)}
_PLAIN_HEADER = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n%s\n-Y %d +X %d\n"
_LARGEST = 1e30


@dataclass(frozen=True)
class _Layout:
    width: int
    height: int
    orientation: int
    start: int
    variables: list[tuple[bytes, bytes]]

    def numbers(self, name: bytes, count: int) -> list[list[float]]:
        """Each setting of a variable. Some writers put zeros where they mean to leave it out."""
        found = [[float(x) for x in value.split()] for key, value in self.variables if key == name]
        if any(len(each) != count or not math.isfinite(sum(each)) for each in found):
            raise ValueError(f"its {name.decode()} line is malformed")
        return [each for each in found if any(each)]


def probe(file: BinaryIO, request: Request) -> Header:
    layout = _layout(file)
    size = upright_size(layout.width, layout.height, layout.orientation)
    return Header("hdr", *size, layout.width * layout.height, hdr=True)


def decode(data: bytes, request: Request) -> Picture:
    layout = _layout(BytesIO(data))
    samples = radiance_scanlines.decoded(data, layout.start, layout.width, layout.height)
    # The header records what the samples were multiplied by, once for each time it happened.
    factors = layout.numbers(b"EXPOSURE", 1) + layout.numbers(b"COLORCORR", 3)
    factor = math.prod((np.array(each) for each in factors), start=np.ones(3))
    if not ((factor > 1e-20) & (factor < 1e20)).all():
        raise ValueError("its exposure is out of range")
    if factors:
        with np.errstate(over="ignore"):
            samples *= np.tile(1 / factor, (layout.width, 1)).astype(np.float32)

    variables = dict(layout.variables)
    space = colour.LINEAR
    if b"xyze" in variables.get(b"FORMAT", b""):
        space = space.with_primaries(colour.XYZ)
    elif stated := layout.numbers(b"PRIMARIES", 8):
        space = space.with_primaries(Primaries.of(stated[-1]))
    metadata = Metadata(
        {Tag.Copyright: variables[b"OWNER"]} if b"OWNER" in variables else {},
        {Tag.DateTimeOriginal: variables[b"CAPDATE"]} if b"CAPDATE" in variables else {},
    )
    return picture_of(samples, space, metadata, request, orientation=layout.orientation)


def encode(output: Output) -> bytes:
    def scanlines(strip: Floats, _: slice) -> bytes:
        # Run-length coding makes noise larger, which imagecodecs' own buffer does not allow for.
        room = len(strip) * (5 * strip.shape[1] + 16)
        strip.clip(0, _LARGEST, strip)
        return bytes(imagecodecs.rgbe_encode(strip, header=False, rle=True, out=room))

    notes = {
        "OWNER": text_of(output.metadata.main.get(Tag.Copyright)),
        "CAPDATE": text_of(output.metadata.capture.get(Tag.DateTimeOriginal)),
    }
    # Common readers take lines of up to 127 bytes.
    lines = [
        f"{key}={' '.join(text.split())}".encode()[:120] for key, text in notes.items() if text
    ]
    light = output.light
    header = _PLAIN_HEADER % (b"".join(line + b"\n" for line in lines), light.height, light.width)
    return b"".join([header, *light.each_strip(scanlines)])


def _layout(file: BinaryIO) -> _Layout:
    head = file.read(_MAX_HEADER)
    match = _RESOLUTION.search(head)
    if not match or match[1] + match[3] not in _ORIENTATIONS:
        raise ValueError("its header has no valid resolution line")
    # Indented lines are the headers of the files that this one was made from.
    variables = re.findall(rb"^(\w+)=[ \t]*([^\r\n]*)", head[: match.start()], re.MULTILINE)
    orientation = _ORIENTATIONS[match[1] + match[3]]
    return _Layout(int(match[4]), int(match[2]), orientation, match.end(), variables)

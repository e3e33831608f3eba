"""Decoding no more of an OpenEXR file than one layer needs."""

import re
import struct
from io import BytesIO

import numpy as np
import OpenEXR

from imaging.binary import take, unpack
from imaging.raster import Samples, thread_count

_TYPES = (np.uint32, np.float16, np.float32)
_TILED, _LONG_NAMES, _MULTIPART = 0x200, 0x400, 0x1000
# The most rows in a block of any compression.
BLOCK_ROWS = 256
_CHANNEL = re.compile(rb"([^\0]+)\0(.).{15}", re.DOTALL)


def part_alone(data: bytes, part: int) -> bytes:
    return _rebuilt(data, part) if int.from_bytes(data[4:8], "little") & _MULTIPART else data


def every_channel(data: bytes, *, interleaved: bool) -> dict[str, Samples]:
    """Of a file with one part. Interleaving raises ValueError if the channels differ in type."""
    OpenEXR.set_global_thread_count(thread_count())
    parts = OpenEXR.File(BytesIO(data), separate_channels=not interleaved).parts
    # The library drops a part that it cannot read, and raises nothing.
    if not parts:
        raise EOFError
    return {name: channel.pixels for name, channel in parts[0].channels.items()}


def some_channels(data: bytes, names: list[str]) -> dict[str, Samples]:
    """Of a file with one part, through the older interface, which alone can leave channels out.

    That crashes if it is given subsampled channels, or asked for a header that has a preview.
    """
    _, attributes = header_at(data, 8)
    left, top, right, bottom = struct.unpack("<4i", attributes[b"dataWindow"])
    types = {name.decode(): kind[0] for name, kind in _CHANNEL.findall(attributes[b"channels"])}
    width, height = right - left + 1, bottom - top + 1
    planes = {name: np.empty((height, width), _TYPES[types[name]]) for name in names}
    # Its threads would read the stream without Python's lock, and crash.
    OpenEXR.set_global_thread_count(0)
    try:
        file = OpenEXR.InputFile(BytesIO(data))
        # It holds Python's lock while it decodes, so others get a turn between blocks.
        for row in range(0, height, BLOCK_ROWS):
            last = min(top + row + BLOCK_ROWS - 1, bottom)
            bands = file.channels(names, scanLine1=top + row, scanLine2=last)
            for plane, band in zip(planes.values(), bands, strict=True):
                plane[row : row + BLOCK_ROWS] = np.frombuffer(band, plane.dtype).reshape(-1, width)
    except OSError as error:
        raise ValueError("its pixel data is cut off or corrupt") from error
    return planes


def header_at(data: bytes, start: int) -> tuple[bytes, dict[bytes, bytes]]:
    """A header's bytes, and those of each of its attributes."""
    file, attributes = BytesIO(data), {}
    file.seek(start)
    while name := _name(file, data):
        _name(file, data)
        attributes[name] = take(file, unpack(file, "<i")[0])
    return data[start : file.tell()], attributes


def _rebuilt(data: bytes, part: int) -> bytes:
    """A part's chunks are those of a file of its own, each after a four-byte part number."""
    headers, end = [], 8
    while data[end]:
        headers.append(header_at(data, end))
        end += len(headers[-1][0])
    counts = [struct.unpack("<i", attributes[b"chunkCount"])[0] for _, attributes in headers]
    offsets = np.frombuffer(data, "<i8", counts[part], end + 1 + 8 * sum(counts[:part]))
    if not 0 < offsets.min() <= offsets.max() < len(data):
        raise EOFError
    header, attributes = headers[part]
    version = 2 | _LONG_NAMES | (_TILED if attributes[b"type"] == b"tiledimage" else 0)
    head, first = data[:4] + version.to_bytes(4, "little") + header, int(offsets.min())
    moved = offsets - first + 4 + len(head) + offsets.nbytes
    return b"".join([head, moved.tobytes(), memoryview(data)[first:]])


def _name(file: BytesIO, data: bytes) -> bytes:
    return take(file, data.index(0, file.tell()) + 1 - file.tell())[:-1]

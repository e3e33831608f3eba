"""Decoding no more of an OpenEXR file than one layer needs."""

import struct
from io import BytesIO

import numpy as np
import OpenEXR

from imaging.binary import take, unpack
from imaging.raster import Samples

_TYPES = (np.uint32, np.float16, np.float32)
_TILED, _LONG_NAMES, _MULTIPART = 0x200, 0x400, 0x1000


def part_alone(data: bytes, part: int) -> bytes:
    return _rebuilt(data, part) if int.from_bytes(data[4:8], "little") & _MULTIPART else data


def every_channel(data: bytes, *, interleaved: bool) -> dict[str, Samples]:
    """Of a file with one part. Interleaving raises ValueError if the channels differ in type."""
    parts = OpenEXR.File(BytesIO(data), separate_channels=not interleaved).parts
    # The library drops a part that it cannot read, and raises nothing.
    if not parts:
        raise EOFError
    return {name: channel.pixels for name, channel in parts[0].channels.items()}


def some_channels(data: bytes, names: list[str]) -> dict[str, Samples]:
    """Of a file with one part. This older interface must not be given subsampled channels."""
    try:
        file = OpenEXR.InputFile(BytesIO(data))
        header, planes = file.header(), file.channels(names)
    except OSError as error:
        raise ValueError("its pixel data is cut off or corrupt") from error
    width = header["dataWindow"].max.x - header["dataWindow"].min.x + 1
    return {
        name: np.frombuffer(plane, _TYPES[header["channels"][name].type.v]).reshape(-1, width)
        for name, plane in zip(names, planes, strict=True)
    }


def _rebuilt(data: bytes, part: int) -> bytes:
    """A part's chunks are those of a file of its own, each after a four-byte part number."""
    file = BytesIO(data)
    file.seek(8)
    headers: list[tuple[bytes, dict[bytes, bytes]]] = []
    while data[start := file.tell()]:
        attributes = {}
        while name := _name(file, data):
            _name(file, data)
            attributes[name] = take(file, unpack(file, "<i")[0])
        headers.append((data[start : file.tell()], attributes))
    counts = [struct.unpack("<i", attributes[b"chunkCount"])[0] for _, attributes in headers]
    offsets = np.frombuffer(data, "<i8", counts[part], file.tell() + 1 + 8 * sum(counts[:part]))
    if not 0 < offsets.min() <= offsets.max() < len(data):
        raise EOFError
    header, attributes = headers[part]
    version = 2 | _LONG_NAMES | (_TILED if attributes[b"type"] == b"tiledimage" else 0)
    head, first = data[:4] + version.to_bytes(4, "little") + header, int(offsets.min())
    moved = offsets - first + 4 + len(head) + offsets.nbytes
    return b"".join([head, moved.tobytes(), memoryview(data)[first:]])


def _name(file: BytesIO, data: bytes) -> bytes:
    return take(file, data.index(0, file.tell()) + 1 - file.tell())[:-1]

"""The boxes of ISO 14496-12, from which AVIF, HEIC and JPEG XL files are built."""

from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from imaging.binary import integer, size_of, take, unpack

_MAX_BOXES = 2**16


def walk(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The type and payload size of each box from here on, with the file at that payload."""
    position, end = file.tell(), size_of(file)
    for _ in range(_MAX_BOXES):
        if position + 8 > end:
            return
        file.seek(position)
        size, kind = unpack(file, ">I4s")
        size = integer(file, 8) if size == 1 else size or end - position
        if size < file.tell() - position:
            raise ValueError("one of its boxes is shorter than a box header")
        position += size
        yield kind, position - file.tell()
    raise ValueError("it has too many boxes")


def children(payload: bytes) -> list[tuple[bytes, bytes]]:
    file = BytesIO(payload)
    return [(kind, take(file, size)) for kind, size in walk(file)]


def box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), kind, *parts])


def exif_in(payload: bytes) -> bytes:
    """EXIF is stored after a count of bytes to skip."""
    return payload[4 + int.from_bytes(payload[:4]) :]

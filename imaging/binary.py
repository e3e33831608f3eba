"""Reading the fields of a header. Running out of bytes raises EOFError."""

import io
import struct
from typing import Any, BinaryIO


def size_of(file: BinaryIO) -> int:
    position = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(position)
    return size


def take(file: BinaryIO, count: int) -> bytes:
    # Python allocates what is asked for, so a large count is checked before it is believed.
    if count < 0 or (count > 2**16 and count > size_of(file) - file.tell()):
        raise EOFError
    data = file.read(count)
    if len(data) < count:
        raise EOFError
    return data


def unpack(file: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, take(file, struct.calcsize(layout)))


def integer(file: BinaryIO, size: int) -> int:
    """A big-endian unsigned integer of `size` bytes."""
    return int.from_bytes(take(file, size))

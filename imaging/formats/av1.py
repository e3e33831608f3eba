"""The frame size in an AV1 stream (AV1, 5.3 and 5.5), which a decoder believes over any box."""

from io import BytesIO

from imaging.binary import integer

_SEQUENCE_HEADER = 1
_MAX_UNITS = 4096


def frame_pixels(stream: bytes) -> int:
    """The most pixels that any of its frames may have."""
    file, pixels = BytesIO(stream), 0
    for _ in range(_MAX_UNITS):
        if file.tell() >= len(stream):
            return pixels
        flags = integer(file, 1)
        file.read(1 if flags & 4 else 0)
        size = _leb128(file) if flags & 2 else len(stream)
        start = file.tell()
        if flags >> 3 & 15 == _SEQUENCE_HEADER:
            pixels = max(pixels, _stated_pixels(stream[start : start + min(size, 512)]))
        file.seek(start + size)
    raise ValueError("its image data has too many parts")


def _leb128(file: BytesIO) -> int:
    value = 0
    for shift in range(0, 56, 7):
        value |= ((byte := integer(file, 1)) & 127) << shift
        if byte < 128:
            break
    return value


def _stated_pixels(header: bytes) -> int:
    number, left = int.from_bytes(header), 8 * len(header)

    def bits(count: int) -> int:
        nonlocal left
        if (left := left - count) < 0:
            raise EOFError
        return number >> left & (1 << count) - 1

    if bits(5) & 1:  # The short form, for stills, has only a level before the size.
        bits(5)
    else:
        delay_bits = 0
        if bits(1):  # Timing, then the decoder's model.
            if bits(65) & 1:
                bits(next((zeros for zeros in range(32) if bits(1)), 0))
            if bits(1):
                delay_bits = (bits(47) >> 42) + 1
        has_display_delays = bits(1)
        for _ in range(bits(5) + 1):  # Operating points.
            if bits(17) & 31 > 7:
                bits(1)
            if delay_bits and bits(1):
                bits(2 * delay_bits + 1)
            if has_display_delays and bits(1):
                bits(4)
    across, down = bits(4) + 1, bits(4) + 1
    return (bits(across) + 1) * (bits(down) + 1)

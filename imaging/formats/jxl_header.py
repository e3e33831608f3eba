"""The bit-packed header of a JPEG XL codestream (ISO 18181-1), which imagecodecs hides."""

from dataclasses import dataclass

import numpy as np

from imaging import colour, transfer
from imaging.colour import Point, Primaries, Space
from imaging.errors import AnimatedError

SIGNATURE = b"\xff\x0a"

# A variable-length field is a two-bit choice among four (offset, bit count) pairs.
Choices = tuple[tuple[int, int], ...]
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT_COLOUR, _CFA = 0, 2, 5
_GREY, _XYB, _CUSTOM = 1, 2, 2
_WHITES = {1: colour.D65, 10: colour.EQUAL_ENERGY, 11: (0.314, 0.351)}


class _Bits:
    """Reads fields least significant bit first."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def read(self, count: int = 1) -> int:
        start, self.position = self.position, self.position + count
        if self.position > 8 * len(self.data):
            raise EOFError
        window = int.from_bytes(self.data[start // 8 : self.position // 8 + 1], "little")
        return window >> start % 8 & (1 << count) - 1

    def choose(self, choices: Choices) -> int:
        offset, count = choices[self.read(2)]
        return offset + self.read(count)

    def since(self, start: int) -> tuple[int, int]:
        """The bits read since `start`, and how many they are."""
        count, self.position = self.position - start, start
        return self.read(count), count


@dataclass(frozen=True)
class Basics:
    width: int
    height: int
    orientation: int = 1
    bits: int = 8
    floats: bool = False
    extra_channels: tuple[int, ...] = ()
    premultiplied: bool = False
    xyb: bool = True
    grey: bool = False
    space: Space | None = colour.SRGB
    """None if an ICC profile follows the header."""

    @property
    def has_alpha(self) -> bool:
        return self.extra_channels[:1] == (_ALPHA,)


def parse(codestream: bytes) -> Basics:
    if not codestream.startswith(SIGNATURE):
        raise ValueError("it holds no codestream")
    bits = _Bits(codestream[2:])
    width, height = _size(bits)
    if bits.read():
        return Basics(width, height)
    orientation = 1
    if bits.read():
        orientation = bits.read(3) + 1
        if bits.read():
            _size(bits)
        if bits.read():
            _skip_preview_size(bits)
        if bits.read():
            raise AnimatedError("JPEG XL")
    depth, floats = _depth(bits)
    extra, premultiplied = _extra_channels(bits)
    xyb = bool(bits.read())
    return Basics(
        width, height, orientation, depth, floats, extra, premultiplied, xyb, *_colour(bits)
    )


def retagged_as_pq(codestream: bytes, peak_nits: float) -> bytes:
    """A lossy codestream of linear floats, declared as 16-bit BT.2020 PQ.

    Lossy frames hold absolute XYB light whatever they were made from. The header only tells a
    decoder what to convert it to, and the frames start on the next byte after it.
    """
    bits = _Bits(codestream[2:1024])
    _size(bits)
    size = bits.since(0)
    plain = bits.read(2) == 0
    _depth(bits)
    start = bits.position
    _extra_channels(bits)
    channels = bits.since(start)
    xyb = bits.read()
    _colour(bits)
    # No extensions, and the default transform.
    if not (plain and xyb and bits.read(3) == 0b100):
        raise NotImplementedError("libjxl wrote a header that cannot be retagged")

    def enum(value: int) -> list[tuple[int, int]]:
        return [(value, 2)] if value < 2 else [(2, 2), (value - 2, 4)]

    # The margin keeps rounding from clipping the brightest pixel.
    peak = int(np.float16(min(peak_nits * 1.001, transfer.PQ_PEAK_NITS)).view(np.uint16))
    fields = [
        size,
        *[(0, 1), (1, 1), (0, 6)],  # Extra fields, but upright, with no preview or animation.
        *[(0, 1), (3, 2), (15, 6)],  # 16-bit integers.
        channels,
        (1, 1),  # XYB.
        *[(0, 2), *enum(0), *enum(1), *enum(9)],  # No profile; RGB, D65, BT.2020.
        *[(0, 1), *enum(16), *enum(1)],  # No gamma; PQ, relative intent.
        *[(0, 1), (peak, 16), (0, 33)],  # The peak luminance, and no hints for tone mapping.
        (0b100, 3),
    ]
    packed = length = 0
    for value, count in fields:
        packed, length = packed | value << length, length + count
    frames = codestream[2 + (bits.position + 7) // 8 :]
    return SIGNATURE + packed.to_bytes((length + 7) // 8, "little") + frames


def _size(bits: _Bits) -> tuple[int, int]:
    small = bits.read()

    def side() -> int:
        return 8 * (bits.read(5) + 1) if small else bits.choose(_SIDE)

    height = side()
    ratio = _RATIOS[bits.read(3)]
    return height * ratio[0] // ratio[1] if ratio else side(), height


def _skip_preview_size(bits: _Bits) -> None:
    eighths, pixels = ((16, 0), (32, 0), (1, 5), (33, 9)), ((1, 6), (65, 8), (321, 10), (1345, 12))
    side = eighths if bits.read() else pixels
    bits.choose(side)
    if not bits.read(3):
        bits.choose(side)


def _depth(bits: _Bits) -> tuple[int, bool]:
    if not bits.read():
        return bits.choose(((8, 0), (10, 0), (12, 0), (1, 6))), False
    depth = bits.choose(((32, 0), (16, 0), (24, 0), (1, 6)))
    bits.read(4)
    return depth, True


def _extra_channels(bits: _Bits) -> tuple[tuple[int, ...], bool]:
    """Their kinds, and whether alpha is premultiplied."""
    bits.read()  # Whether 16-bit buffers suffice.
    kinds, premultiplied = [], False
    for _ in range(bits.choose(((0, 0), (1, 0), (2, 4), (1, 12)))):
        if bits.read():
            kinds.append(_ALPHA)
            continue
        kinds.append(bits.choose(_ENUM))
        _depth(bits)
        bits.choose(((0, 0), (3, 0), (4, 0), (1, 3)))
        bits.read(8 * bits.choose(((0, 0), (0, 4), (16, 5), (48, 10))))
        if kinds[-1] == _ALPHA:
            premultiplied |= bool(bits.read())
        elif kinds[-1] == _SPOT_COLOUR:
            bits.read(64)
        elif kinds[-1] == _CFA:
            bits.choose(((1, 0), (0, 2), (3, 4), (19, 8)))
    return tuple(kinds), premultiplied


def _colour(bits: _Bits) -> tuple[bool, Space | None]:
    """Whether the image is grey, and its space."""
    if bits.read():
        return False, colour.SRGB
    has_profile, model = bits.read(), bits.choose(_ENUM)
    if has_profile:
        return model == _GREY, None
    if model == _XYB:
        raise ValueError("it names no colour space to decode to")
    code = bits.choose(_ENUM)
    white = _point(bits) if code == _CUSTOM else _WHITES[code]
    gamut = colour.BT709
    if model != _GREY:
        code = bits.choose(_ENUM)
        custom = code == _CUSTOM
        gamut = Primaries(*(_point(bits) for _ in "rgb")) if custom else colour.CICP_PRIMARIES[code]
    if bits.read():
        curve = transfer.gamma(1e7 / bits.read(24))
    else:
        code = bits.choose(_ENUM)
        # libjxl means BT.709's camera curve literally.
        curve = transfer.bt709_decode if code == 1 else colour.CICP_CURVES[code]
    bits.choose(_ENUM)  # The rendering intent.
    return model == _GREY, Space.of(gamut._replace(white=white), curve)


def _point(bits: _Bits) -> Point:
    packed = [bits.choose(((0, 19), (2**19, 19), (2**20, 20), (2**21, 21))) for _ in "xy"]
    x, y = ((-(value + 1) // 2 if value & 1 else value // 2) / 1e6 for value in packed)
    return x, y

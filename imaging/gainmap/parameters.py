"""The numbers that give a gain map its meaning, in each of the ways that files state them."""

import math
import struct
from dataclasses import dataclass
from io import BytesIO

from imaging import xmp
from imaging.binary import unpack

# One value for all channels, or one for each.
Channels = tuple[float, ...]

_MAX_STOPS = 32
_MULTICHANNEL, _BASE_COLOUR_SPACE, _COMMON_DENOMINATOR, _BACKWARD = 0x80, 0x40, 0x08, 0x04
_DENOMINATOR = 2**20
ISO_VERSION = bytes(4)


@dataclass(frozen=True)
class Parameters:
    """alternate = (base + base_offset) * 2^(low + (high - low) * map^(1 / gamma)) - offset"""

    low: Channels
    high: Channels
    headroom: float
    """The stops of headroom at which a screen shows the HDR rendition in full."""
    gamma: Channels = (1.0,)
    base_offset: Channels = (0.0,)
    alternate_offset: Channels = (0.0,)
    base_is_hdr: bool = False
    in_base_space: bool = True
    apple: bool = False
    """Apple's older maps hold the gain itself, on BT.709's curve, and not its logarithm."""

    def __post_init__(self) -> None:
        lists = (self.low, self.high, self.gamma, self.base_offset, self.alternate_offset)
        if not all(
            len(each) in (1, 3) and all(abs(x) <= _MAX_STOPS for x in each) for each in lists
        ):
            raise ValueError("its gain map's parameters are out of range")
        if min(self.gamma) <= 0:
            raise ValueError("its gain map's gamma is not positive")


def from_iso(payload: bytes) -> Parameters | None:
    """ISO 21496-1 metadata. None for a later version, which a reader must leave alone."""
    file = BytesIO(payload)
    minimum_version, _, flags = unpack(file, ">HHB")
    if minimum_version > 0:
        return None
    # Drafts of the standard, which libultrahdr follows, could share one denominator.
    common = unpack(file, ">I") if flags & _COMMON_DENOMINATOR else None

    def fraction(kind: str) -> float:
        (numerator,), (denominator,) = unpack(file, ">" + kind), common or unpack(file, ">I")
        if denominator == 0:
            raise ValueError("its gain map's parameters divide by zero")
        return float(numerator / denominator)

    base_headroom, alternate_headroom = fraction("I"), fraction("I")
    count = 3 if flags & _MULTICHANNEL else 1
    channels = [[fraction(kind) for kind in "iiIii"] for _ in range(count)]
    low, high, gamma, base_offset, alternate_offset = zip(*channels, strict=True)
    return Parameters(
        low,
        high,
        max(base_headroom, alternate_headroom),
        gamma,
        base_offset,
        alternate_offset,
        base_is_hdr=base_headroom > alternate_headroom or bool(flags & _BACKWARD),
        in_base_space=bool(flags & _BASE_COLOUR_SPACE),
    )


def to_iso(parameters: Parameters) -> bytes:
    """For an SDR base and values that all channels share, the only kind written here."""
    p = parameters
    values = (0, p.headroom, *p.low, *p.high, *p.gamma, *p.base_offset, *p.alternate_offset)
    fractions = (struct.pack(">iI", round(value * _DENOMINATOR), _DENOMINATOR) for value in values)
    return ISO_VERSION + bytes([_BASE_COLOUR_SPACE]) + b"".join(fractions)


def from_xmp(packet: bytes) -> Parameters | None:
    """Adobe's `hdrgm` properties, which Ultra HDR shares."""
    found = xmp.descriptions(packet)

    def numbers(name: str, default: float) -> Channels:
        return tuple(float(value) for value in xmp.values(found, f"hdrgm:{name}")) or (default,)

    if not xmp.values(found, "hdrgm:Version"):
        return None
    return Parameters(
        numbers("GainMapMin", 0),
        numbers("GainMapMax", 1),
        numbers("HDRCapacityMax", 1)[0],
        numbers("Gamma", 1),
        numbers("OffsetSDR", 1 / 64),
        numbers("OffsetHDR", 1 / 64),
        base_is_hdr=xmp.values(found, "hdrgm:BaseRenditionIsHDR") in (["True"], ["true"]),
    )


def to_xmp(parameters: Parameters) -> bytes:
    numbers = {
        "GainMapMin": parameters.low[0],
        "GainMapMax": parameters.high[0],
        "Gamma": parameters.gamma[0],
        "OffsetSDR": parameters.base_offset[0],
        "OffsetHDR": parameters.alternate_offset[0],
        "HDRCapacityMin": 0,
        "HDRCapacityMax": parameters.headroom,
    }
    attributes = {
        "rdf:about": "",
        "hdrgm:Version": "1.0",
        **{f"hdrgm:{name}": f"{value:.8f}" for name, value in numbers.items()},
        "hdrgm:BaseRenditionIsHDR": "False",
    }
    return xmp.serialise([xmp.element("rdf:Description", attributes)])


def from_apple(packet: bytes, maker_note: object) -> Parameters | None:
    """Apple's map. Its headroom is a ratio in the map's XMP or, in older files, in the EXIF."""
    found = xmp.descriptions(packet)
    if not xmp.values(found, "HDRGainMap:HDRGainMapVersion"):
        return None
    if ratio := xmp.values(found, "HDRGainMap:HDRGainMapHeadroom"):
        stops: float | None = math.log2(max(float(ratio[0]), 1))
    else:
        stops = _maker_note_stops(maker_note)
    return None if stops is None else Parameters((0.0,), (stops,), stops, apple=True)


def _maker_note_stops(note: object) -> float | None:
    """The rule in Apple's "Applying Apple HDR effect to your photos", from tags 33 and 48."""
    if not isinstance(note, bytes) or not note.startswith(b"Apple iOS\0"):
        return None
    values = {}
    try:
        for index in range(struct.unpack_from(">H", note, 14)[0]):
            tag, offset = struct.unpack_from(">H6xI", note, 16 + 12 * index)
            if tag in (33, 48):
                numerator, denominator = struct.unpack_from(">ii", note, offset)
                values[tag] = numerator / denominator
    except (struct.error, ZeroDivisionError):
        return None
    if 33 not in values:
        return None
    gain = values.get(48, 0.0)
    if values[33] < 1:
        stops = 1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain
    else:
        stops = 3.0 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain
    return float(max(stops, 0))

"""ICC profiles (ICC.1:2022): reading the common kinds directly, and writing our own."""

import re
import struct
from dataclasses import replace
from functools import cache

import imagecodecs
import numpy as np

from imaging import colour, transfer
from imaging.colour import Primaries, Space
from imaging.declared import Request
from imaging.raster import Samples
from imaging.transfer import Curve, Values

_D50 = np.array([0.9642, 1.0, 0.8249])
_D65_TO_D50 = colour.adaptation(colour.white_xyz(colour.D65), _D50)
_PCS_TO_BT709 = colour.XYZ_TO_BT709 @ np.linalg.inv(_D65_TO_D50)
_HEADER_SIZE = 128
_MAX_TAGS = 256
_GAMUT_NAMES = {12: rb"P3", 9: rb"2100|2020", 1: rb"709|sRGB"}
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)
_SRGB_PARAMETERS = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def space_of(profile: bytes) -> Space | None:
    """The space a profile describes, or None if it works through tables, as for CMYK.

    An absent or broken profile means sRGB, as it does in every browser.
    """
    try:
        return _parse(profile)
    except (struct.error, ValueError, IndexError):
        return colour.SRGB


def is_hdr(profile: bytes, request: Request) -> bool:
    return (space_of(profile) or colour.SRGB).as_declared(request).hdr


def interpret(samples: Samples, profile: bytes, request: Request) -> tuple[Samples, Space]:
    """Grey or RGB samples, converted if the profile calls for it, and the space they are in."""
    if space := space_of(profile):
        return samples, space
    grey = samples.ndim < 3 or samples.shape[2] < 3
    if profile[16:20] != b"RGB " or grey or request.declares_colour:
        return samples, colour.SRGB
    return _through_tables(samples, profile, "rgb" if samples.shape[2] == 3 else "rgba")


def interpret_cmyk(inks: Samples, profile: bytes, request: Request) -> tuple[Samples, Space]:
    """RGB samples for CMYK ones, in which 0 is no ink."""
    if profile[16:20] == b"CMYK" and not request.declares_colour:
        return _through_tables(inks, profile, "cmyk")
    full = np.iinfo(inks.dtype).max
    paper: Samples = (full - inks).astype(np.uint32 if inks.itemsize > 1 else np.uint16)
    return (paper[..., :3] * paper[..., 3:] // full).astype(inks.dtype), colour.SRGB


def _through_tables(samples: Samples, profile: bytes, channels: str) -> tuple[Samples, Space]:
    flags = imagecodecs.CMS.FLAGS
    converted = imagecodecs.cms_transform(
        np.ascontiguousarray(samples),
        profile,
        build(colour.BT2020, "srgb"),
        colorspace=channels,
        outcolorspace="rgba" if channels == "rgba" else "rgb",
        outdtype=np.uint16,
        intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
        flags=flags.BLACKPOINTCOMPENSATION | flags.COPY_ALPHA,
    )
    return converted, replace(Space.of(colour.BT2020, transfer.srgb_decode), converted=True)


def _parse(profile: bytes) -> Space | None:
    (count,) = struct.unpack_from(">I", profile, _HEADER_SIZE)
    if profile[36:40] != b"acsp" or count > _MAX_TAGS:
        raise ValueError("not a profile")
    tags = {}
    for index in range(count):
        name, start, size = struct.unpack_from(">4sII", profile, _HEADER_SIZE + 4 + 12 * index)
        tags[name] = memoryview(profile)[start : start + size]

    return _hdr_space(tags) or _plain_space(profile, tags)


def _plain_space(profile: bytes, tags: dict[bytes, memoryview]) -> Space | None:
    if profile[16:20] == b"GRAY" and b"kTRC" in tags:
        return Space.of(colour.BT709, _curve(tags[b"kTRC"]))
    if not tags.keys() >= {b"rXYZ", b"gXYZ", b"bXYZ", b"rTRC", b"gTRC", b"bTRC"}:
        return None if b"A2B0" in tags else colour.SRGB
    to_pcs = np.array([_fixed(tags[name], 8, 3) for name in (b"rXYZ", b"gXYZ", b"bXYZ")]).T
    if abs(np.linalg.det(to_pcs)) < 1e-4:
        raise ValueError("no primaries")
    # Some profiles leave their primaries unadapted. Adapting from their sum keeps grey neutral.
    to_pcs = colour.adaptation(to_pcs.sum(axis=1), _D50) @ to_pcs
    curves = [tags[name] for name in (b"rTRC", b"gTRC", b"bTRC")]
    distinct = curves[:1] if curves[0] == curves[1] == curves[2] else curves
    return Space(tuple(_curve(tag) for tag in distinct), _PCS_TO_BT709 @ to_pcs)


def _hdr_space(tags: dict[bytes, memoryview]) -> Space | None:
    """A PQ or HLG profile's curves are only a fallback for ordinary screens."""
    if b"cicp" in tags:
        primaries, curve = tags[b"cicp"][8:10]
        return Space.from_cicp(primaries, curve) if curve in (16, 18) else None
    # Profiles from before the cicp tag say so only in their name, in ASCII or UTF-16.
    name = bytes(tags.get(b"desc", b"")).replace(b"\0", b"")
    gamut = next((code for code, words in _GAMUT_NAMES.items() if re.search(words, name)), None)
    code = 16 if b"PQ" in name or b"2084" in name else 18 if b"HLG" in name else None
    return Space.from_cicp(gamut, code) if gamut and code else None


def _recognised(curve: Curve) -> Curve:
    """PQ or HLG for a table of it, which may put white anywhere and clip what is above."""
    middle = np.linspace(0.3, 0.48, 8)
    for known in (transfer.pq_decode, transfer.hlg_decode):
        # HLG's lower half is a plain square, so only its upper half tells it from a gamma.
        signal = middle if known is transfer.pq_decode else middle * 2
        ratios = curve(signal) / known(signal)
        if ratios.min() > 0.96 * ratios.max():
            return known
    return curve


def _fixed(tag: memoryview, offset: int, count: int) -> Values:
    return np.frombuffer(tag, ">i4", count, offset).astype(np.float64) / 65536


def _curve(tag: memoryview) -> Curve:
    if bytes(tag[:4]) == b"para":
        (kind,) = struct.unpack_from(">H", tag, 8)
        return _parametric(kind, _fixed(tag, 12, _PARAMETER_COUNTS[kind]))
    (count,) = struct.unpack_from(">I", tag, 8)
    table = np.frombuffer(tag, ">u2", count, 12)
    if count < 2:
        return transfer.gamma(table[0] / 256) if count else transfer.linear
    knots = np.linspace(0, 1, count)
    if np.allclose(table / 65535, knots, atol=1e-3):
        return transfer.linear
    # Float samples go past the table's end.
    return _recognised(lambda x: np.interp(x, knots, table / 65535) * np.maximum(x, 1) ** 2.2)


def _parametric(kind: int, parameters: Values) -> Curve:
    g, a, b, c, d, e, f = np.pad(parameters, (0, 7 - len(parameters))).tolist()
    if not 0.1 < g < 10:
        raise ValueError("no gamma")
    if kind == 0 or (a, b, c, d, e, f) == (1, 0, 0, 0, 0, 0):
        return transfer.gamma(g)
    if kind < 3:
        return lambda x: np.maximum(a * x + b, 0) ** g + c
    return lambda x: np.where(x >= d, np.maximum(a * x + b, 0) ** g + e, c * x + f)


@cache
def build(primaries: Primaries, curve: str) -> bytes:
    """A version 4 display profile with the `srgb` or the `linear` curve."""

    def numbers(values: Values | tuple[float, ...]) -> bytes:
        return b"".join(struct.pack(">i", round(value * 65536)) for value in np.ravel(values))

    def text(words: str) -> bytes:
        layout = ">4s4xII4sII"
        head = struct.pack(layout, b"mluc", 1, 12, b"enUS", 2 * len(words), 28)
        return head + words.encode("utf-16-be")

    gamut = {colour.BT709: "sRGB", colour.DISPLAY_P3: "Display P3", colour.BT2020: "Wide"}
    kind, parameters = (0, (1.0,)) if curve == "linear" else (3, _SRGB_PARAMETERS)
    response = struct.pack(">4s4xH2x", b"para", kind) + numbers(parameters)
    red, green, blue = (_D65_TO_D50 @ primaries.to_xyz()).T
    points = {b"wtpt": _D50, b"rXYZ": red, b"gXYZ": green, b"bXYZ": blue}
    tags = {
        b"desc": text(gamut[primaries] + (" linear" if curve == "linear" else "")),
        b"cprt": text("No copyright"),
        **{name: b"XYZ \0\0\0\0" + numbers(point) for name, point in points.items()},
        b"chad": b"sf32\0\0\0\0" + numbers(_D65_TO_D50),
        **dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), response),
    }
    start = _HEADER_SIZE + 4 + 12 * len(tags)
    table = body = b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    # The date is fixed so that the same job gives the same bytes.
    date = (2026, 1, 1, 0, 0, 0)
    identity = (start + len(body), 0x04300000, b"mntrRGB XYZ ", *date, b"acsp")
    header = struct.pack(">I4xI12s6H4s28x", *identity) + numbers(_D50)
    return header.ljust(_HEADER_SIZE, b"\0") + len(tags).to_bytes(4) + table + body

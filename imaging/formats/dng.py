"""DNG files that LibRaw would misread: floats, JPEG XL, and opcodes that change brightness.

tifffile decodes them, the steps of DNG 1.7's chapter 5 are taken here, and LibRaw only demosaics.
"""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

from imaging import colour
from imaging.colour import Space
from imaging.declared import Request
from imaging.formats import dng_opcodes, raw, tiff_pages
from imaging.formats.dng_opcodes import POLYNOMIAL, Opcode
from imaging.formats.raw_highlights import blended, saturation
from imaging.formats.tiff_pages import numbers
from imaging.picture import Header, Picture
from imaging.raster import STRIP_PIXELS, Floats, Samples, each_span
from imaging.transfer import Values

SENSOR_DATA: tuple[int, ...] = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
# Floats reach LibRaw as cube roots, which hold 24 stops in 16 bits with steps of 1%.
_FLOAT_EXPONENT = 3
# Room for the gains of opcodes, in floats that never clipped.
_FLOAT_ROOM = 16
# EXIF's codes for D65, daylight, D55, D75, D50 and flash.
_DAYLIGHTS = (21, 1, 20, 22, 23, 4)


def probe(file: BinaryIO, request: Request, pages: list[TiffPage]) -> Header:
    page = _sensor_page(pages)
    pixels = tiff_pages.checked_pixels(file, page) if page else 0
    header = raw.probe(file, request, _default_crop(page))
    return replace(header, pixels=max(header.pixels, pixels))


def decode(data: bytes, request: Request, pages: list[TiffPage]) -> Picture:
    page = _sensor_page(pages)
    if page is None or _suits_libraw(page):
        return raw.decode(data, request, _default_crop(page))
    with raw.opened(BytesIO(data)) as opened:
        sizes = opened.sizes
    halved = page.photometric == PHOTOMETRIC.CFA and raw.half_will_do(sizes, request)
    with np.errstate(all="ignore"):
        samples, space = _developed(page, pages[0], data, request, halved)
    top, left, _, _ = _active_area(page)
    shown = raw.cropped(samples, (top, left), sizes, _default_crop(page), 1 + halved)
    return raw.picture_from(shown, space, sizes, data)


def _sensor_page(pages: list[TiffPage]) -> TiffPage | None:
    return next((x for x in pages if x.photometric in SENSOR_DATA and not x.is_reduced), None)


def _suits_libraw(page: TiffPage) -> bool:
    gains = any(each.kind != POLYNOMIAL for stage in _opcodes(page) for each in stage)
    floats = page.sampleformat == SAMPLEFORMAT.IEEEFP
    four_colours = page.samplesperpixel > 3 or numbers(page, "CFAPattern", 0).max() > 2
    return four_colours or not (gains or floats or page.compression == COMPRESSION.JPEGXL_DNG)


def _active_area(page: TiffPage) -> list[int]:
    return [int(x) for x in numbers(page, "ActiveArea", 0, 0, page.imagelength, page.imagewidth)]


def _default_crop(page: TiffPage | None) -> raw.Area | None:
    if page is None:
        return None
    top, left, bottom, right = _active_area(page)
    across, down = (round(x) for x in numbers(page, "DefaultCropOrigin", 0, 0))
    width, height = (round(x) for x in numbers(page, "DefaultCropSize", 0, 0))
    return top + down, left + across, height or bottom - top, width or right - left


def _opcodes(page: TiffPage) -> list[list[Opcode]]:
    """Those for the stored values, for the linear ones, and for the demosaiced ones."""
    top, left, bottom, right = _active_area(page)
    sizes = [(page.imagelength, page.imagewidth)] + 2 * [(bottom - top, right - left)]
    return [
        dng_opcodes.parse(bytes(page.tags.valueof(f"OpcodeList{stage}", b"")), *size)
        for stage, size in enumerate(sizes, 1)
    ]


def _developed(
    page: TiffPage, main: TiffPage, data: bytes, request: Request, halved: bool
) -> tuple[Samples, Space]:
    """White-balanced camera colour in 16 bits, for the active area."""
    stored = _deinterleaved(tiff_pages.samples_of(page, data), page)
    top, left, bottom, right = _active_area(page)
    height, width, planes = stored[top:bottom, left:right].shape
    linear, clip = _lineariser(page, stored)
    gains, to_bt709 = _colour(main)
    pattern = None
    if page.photometric == PHOTOMETRIC.CFA:
        shape = numbers(page, "CFARepeatPatternDim", 2, 2).astype(int)
        pattern = numbers(page, "CFAPattern").astype(np.uint8).reshape(shape)
    elif planes == 1:
        gains, to_bt709 = np.ones(1, np.float32), np.eye(3)
    # As in LibRaw, the top code is where the first channel clips for a frame, and else the last.
    gains /= gains.min() if request.as_frame else gains.max()
    exponent = _FLOAT_EXPONENT if stored.dtype.kind == "f" else 1
    after_demosaicing = _opcodes(page)[2]

    def coded(values: Samples) -> Samples:
        return np.asarray(np.rint(np.nan_to_num(values).clip(0, 1) ** (1 / exponent) * 65535), "u2")

    @np.errstate(all="ignore")
    def balance(rows: slice) -> None:
        values, clipped = linear(rows)
        colours = None if pattern is None else _repeated(pattern, rows, width)
        for opcode in after_demosaicing:
            opcode.apply(values, rows.start, colours)
        shares = np.where(clipped, 1, np.minimum(values / clip, 1))
        codes[rows] = coded(shares * (gains if colours is None else gains[colours][..., None]))

    def blend(rows: slice) -> None:
        strip = samples[rows]
        over = colour.brightest_channel(strip) > coded(gains.min(keepdims=True))
        pixels = (strip[over] / np.float32(65535)) ** exponent
        strip[over] = coded(blended(pixels, float(gains.min())))

    codes = np.empty((height, width, planes), np.uint16)
    each_span(balance, height, max(1, STRIP_PIXELS // width))
    samples = codes if pattern is None else _demosaiced(codes[..., 0], pattern, halved)
    if samples.shape[2] == 3:
        each_span(blend, len(samples), max(1, STRIP_PIXELS // width))
    return samples, Space((lambda signal: clip * signal**exponent,), to_bt709)


def _deinterleaved(stored: Samples, page: TiffPage) -> Samples:
    """A mosaic compresses better as one small picture for each site, side by side."""
    for axis, tag in enumerate((50975, 52547)):
        if (fields := int(page.tags.valueof(tag, 1))) > 1:
            places = np.argsort(np.arange(stored.shape[axis]) % fields, kind="stable")
            stored = stored.take(np.argsort(places), axis)
    return stored


def _lineariser(
    page: TiffPage, stored: Samples
) -> tuple[Callable[[slice], tuple[Floats, Samples]], float]:
    """Rows of the active area with white at 1, and which clipped; and the level of clipping."""
    top, left, bottom, right = _active_area(page)
    active, floats = stored[top:bottom, left:right], stored.dtype.kind == "f"
    height, width, planes = active.shape
    table = numbers(page, "LinearizationTable").astype(np.uint16)
    repeat = numbers(page, "BlackLevelRepeatDim", 1, 1).astype(int).tolist()
    black = numbers(page, "BlackLevel", 0).astype(np.float32)
    black = black.reshape(*repeat, -1) if black.size > 1 else black.reshape(1, 1, 1)
    by_row = np.resize(numbers(page, "BlackLevelDeltaV", 0), height)[:, None, None]
    by_column = np.resize(numbers(page, "BlackLevelDeltaH", 0), width)[:, None]
    full = table.max() if table.size else 1 if floats else 2**page.bitspersample - 1
    whites = numbers(page, "WhiteLevel", float(full)).astype(np.float32)
    first, second, _ = _opcodes(page)

    def looked_up(values: Samples) -> Samples:
        if floats or not table.size:
            return values
        codes = values if values.dtype == np.uint16 else values.clip(0, 65535).astype(np.uint16)
        return cv2.LUT(codes, table.take(np.arange(2**16), mode="clip")).reshape(values.shape)

    if floats:
        whites = np.maximum(whites, active.max(where=np.isfinite(active), initial=0))
    white, darkest = float(whites.min()), float(black.max() + by_row.max() + by_column.max())
    if white <= darkest:
        raise ValueError("its white level is not above its black level")
    # A polynomial follows each channel's own range, so the top code says nothing of clipping.
    mapped = any(each.kind == POLYNOMIAL for each in first + second)
    level = white if mapped else saturation(looked_up(active), white)
    unclipped = floats and level == white

    def linear(rows: slice) -> tuple[Floats, Samples]:
        whole_rows = stored[top + rows.start : top + rows.stop].astype(np.float32)
        clipped = (looked_up(whole_rows[:, left:right]) >= level) & (not (mapped or unclipped))
        for opcode in first:
            opcode.apply(whole_rows, top + rows.start)
        values = looked_up(whole_rows[:, left:right]) - _repeated(black, rows, width)
        values -= (by_row[rows] + by_column).astype(np.float32)
        values /= whites[:planes] - darkest
        for opcode in second:
            opcode.apply(values, rows.start)
        return values, clipped

    return linear, _FLOAT_ROOM if unclipped else (level - darkest) / (white - darkest)


def _repeated(pattern: Samples, rows: slice, width: int) -> Samples:
    down: Samples = pattern.take(np.arange(rows.start, rows.stop), 0, mode="wrap")
    return np.asarray(down.take(np.arange(width) % pattern.shape[1], 1))


def _colour(main: TiffPage) -> tuple[Floats, Values]:
    """The white-balance gains, and the matrix after them: like LibRaw's, the one for daylight."""
    lights = {main.tags.valueof(f"CalibrationIlluminant{n}"): n for n in (2, 1)}
    stated = (lights[each] for each in _DAYLIGHTS if each in lights)
    used = next(stated, 2) if "ColorMatrix2" in main.tags else 1
    matrix = numbers(main, f"ColorMatrix{used}", *colour.XYZ_TO_BT709.flat).reshape(3, 3)
    calibration = numbers(main, f"CameraCalibration{used}", *np.eye(3).flat).reshape(3, 3)
    from_xyz = numbers(main, "AnalogBalance", 1)[:, None] * (calibration @ matrix)
    white = colour.white_xyz(tuple(numbers(main, "AsShotWhiteXY", *colour.D65)))
    neutral = numbers(main, "AsShotNeutral", *(from_xyz @ white))
    from_bt709 = from_xyz @ colour.BT709.to_xyz()
    to_bt709 = np.linalg.inv(from_bt709 / from_bt709.sum(axis=1, keepdims=True))
    if not ((neutral > 1e-4).all() and (np.abs(to_bt709) < 1e3).all()):
        raise ValueError("its colour matrix or white balance is impossible")
    return (1 / neutral).astype(np.float32), to_bt709.astype(np.float64)


def _demosaiced(mosaic: Samples, pattern: Samples, halved: bool) -> Samples:
    import rawpy

    tags = [
        ("DNGVersion", "B", 4, (1, 4, 0, 0), True),
        ("Make", "s", 0, "Dodgeburn", True),
        ("CFARepeatPatternDim", "H", 2, pattern.shape, True),
        ("CFAPattern", "B", pattern.size, pattern.tobytes(), True),
    ]
    tifffile.imwrite(file := BytesIO(), mosaic, photometric="cfa", extratags=tags)
    with raw.opened(file) as plain:
        samples: Samples = plain.postprocess(
            half_size=halved,
            no_auto_scale=True,
            output_color=rawpy.ColorSpace.raw,
            **raw.LINEAR_OUTPUT,
        )
    return samples

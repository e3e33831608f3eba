"""Camera raw files, developed by LibRaw into scene light with the camera's white balance."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO, UnsupportedOperation
from pathlib import Path
from typing import Any, BinaryIO

from imaging import colour
from imaging.colour import Space
from imaging.declared import Interpretation, Request
from imaging.errors import ImageError
from imaging.formats.raw_highlights import saturation
from imaging.metadata import Metadata
from imaging.orientation import upright_size
from imaging.picture import Header, Picture
from imaging.raster import Samples
from imaging.samples import picture_of

# Top, left, height and width on the sensor.
Area = tuple[int, int, int, int]

# Olympus, Panasonic, Fujifilm, Minolta and old Canon. Most others are TIFF files.
_SIGNATURES = (
    b"IIRO",
    b"IIRS",
    b"MMOR",
    b"IIU\0",
    b"FUJIFILMCCD-RAW",
    b"\0MRM",
    b"II\x1a\0\0\0HEAP",
)
LINEAR_OUTPUT = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "user_flip": 0}
_ORIENTATIONS_OF_FLIPS = (1, 2, 4, 3, 5, 8, 6, 7)
_CAMERA = Interpretation("camera", "linear", "tag", "tag")


def is_raw(head: bytes) -> bool:
    canon = head[4:12] == b"ftypcrx " or head[:4] + head[8:10] == b"II*\0CR"
    return canon or head.startswith(_SIGNATURES)


def probe(file: BinaryIO, request: Request, crop: Area | None = None) -> Header:
    if request.declares_colour:
        raise ImageError(
            "A raw file holds a sensor's values, whose colour its camera states. "
            "Leave input_primaries and input_transfer out."
        )
    with opened(file) as raw:
        sizes = raw.sizes
    _, _, height, width = _shown(sizes, crop)
    size = upright_size(width, height, _ORIENTATIONS_OF_FLIPS[sizes.flip % 8])
    pixels = max(sizes.raw_width * sizes.raw_height, sizes.width * sizes.height)
    return Header("raw", *size, pixels, hdr=True)


def decode(data: bytes, request: Request, crop: Area | None = None) -> Picture:
    import rawpy

    with opened(BytesIO(data)) as raw:
        sizes, sensor = raw.sizes, raw.raw_image_visible
        black = min(raw.black_level_per_channel)
        span, used = raw.white_level - black, int(saturation(sensor, raw.white_level)) - black
        if not 0 < used < span:
            used = span = 1
        halved = sensor.ndim == 2 and half_will_do(sizes, request)
        modes = rawpy.HighlightMode
        samples = raw.postprocess(
            half_size=halved,
            # LibRaw would take the brightest sample for white, and so scale each photo differently.
            adjust_maximum_thr=0,
            user_sat=used if used < span else None,
            use_camera_wb=True,
            # Clipping would throw away what the less sensitive channels still hold.
            highlight_mode=modes.Clip if request.as_frame else modes.Blend,
            output_color=rawpy.ColorSpace.Rec2020,
            **LINEAR_OUTPUT,
        )
    space = Space.of(colour.BT2020, lambda signal: signal * used / span)
    corner = sizes.top_margin, sizes.left_margin
    return picture_from(cropped(samples, corner, sizes, crop, 1 + halved), space, sizes, data)


def half_will_do(sizes: Any, request: Request) -> bool:
    return bool(request.enough and 2 * request.enough <= max(sizes.width, sizes.height))


def cropped(
    samples: Samples, corner: tuple[int, int], sizes: Any, crop: Area | None, reduction: int = 1
) -> Samples:
    """What is shown of samples that begin at `corner` (top, left) of the sensor."""
    # LibRaw stretches the picture of the few sensors whose pixels are not square.
    if crop is None or sizes.pixel_aspect != 1:
        return samples
    top, left, height, width = _shown(sizes, crop)
    top, left = (top - corner[0]) // reduction, (left - corner[1]) // reduction
    return samples[top : top + height // reduction, left : left + width // reduction]


def picture_from(samples: Samples, space: Space, sizes: Any, data: bytes) -> Picture:
    orientation = _ORIENTATIONS_OF_FLIPS[sizes.flip % 8]
    picture = picture_of(samples, space, _metadata(data), Request(), orientation=orientation)
    return replace(picture, base=None, scene_referred=True, interpretation=_CAMERA)


def _shown(sizes: Any, crop: Area | None) -> Area:
    if crop is None or sizes.pixel_aspect != 1:
        return sizes.top_margin, sizes.left_margin, sizes.height, sizes.width
    top, left = max(crop[0], sizes.top_margin), max(crop[1], sizes.left_margin)
    height = min(crop[2], sizes.top_margin + sizes.height - top)
    return top, left, height, min(crop[3], sizes.left_margin + sizes.width - left)


@contextmanager
def opened(file: BinaryIO) -> Iterator[Any]:
    import rawpy

    file.seek(0)
    try:
        with rawpy.RawPy() as raw:
            # Given a path, LibRaw reads only the header; given a stream, rawpy loads all of it.
            if path := _path_of(file):
                raw.open_file(str(path))
            else:
                raw.open_buffer(file)
            yield raw
    except rawpy.LibRawFileUnsupportedError as error:
        raise ImageError(
            "The raw file is damaged, or from a camera that LibRaw does not know. "
            "Convert it to DNG, or export a TIFF."
        ) from error
    except rawpy.LibRawError as error:
        raise ValueError("its sensor data is cut off or corrupt") from error


def _path_of(file: BinaryIO) -> Path | None:
    with suppress(UnsupportedOperation):
        if (path := Path(f"/dev/fd/{file.fileno()}")).exists():
            return path
    return None


def _metadata(data: bytes) -> Metadata:
    if data[:2] in (b"II", b"MM"):
        # Makers change TIFF's magic number and keep its structure.
        magic = b"II*\0" if data[:2] == b"II" else b"MM\0*"
        return Metadata.parse(data if data.startswith(magic) else magic + data[4:])
    # Fujifilm's tags are in the preview, and Canon gives each directory a box.
    if (start := data.find(b"Exif\0\0", 0, 2**16)) >= 0:
        return Metadata.parse(data[start : start + 2**17])
    starts = (data.find(kind, 0, 2**16) for kind in (b"CMT1", b"CMT2"))
    main, capture = (data[start + 4 : start + 2**17] if start >= 0 else b"" for start in starts)
    return Metadata.parse(main, capture_apart=capture)

"""Camera raw files, developed by LibRaw into scene light with the camera's white balance."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO, UnsupportedOperation
from pathlib import Path
from typing import Any, BinaryIO

from imaging import colour, transfer
from imaging.colour import Space
from imaging.declared import Interpretation, Request
from imaging.errors import ImageError
from imaging.metadata import Metadata
from imaging.picture import Header, Picture
from imaging.samples import picture_of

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
_TRANSPOSED = 4
_CAMERA = Interpretation("camera", "linear", "tag", "tag")


def is_raw(head: bytes) -> bool:
    canon = head[4:12] == b"ftypcrx " or head[:4] + head[8:10] == b"II*\0CR"
    return canon or head.startswith(_SIGNATURES)


def probe(file: BinaryIO, request: Request) -> Header:
    if request.declares_colour:
        raise ImageError(
            "A raw file holds a sensor's values, whose colour its camera states. "
            "Leave input_primaries and input_transfer out."
        )
    with _opened(file) as raw:
        sizes = raw.sizes
    width, height = (sizes.width, sizes.height)[:: -1 if sizes.flip & _TRANSPOSED else 1]
    return Header(
        "raw", width, height, max(sizes.raw_width * sizes.raw_height, width * height), True
    )


def decode(data: bytes, request: Request) -> Picture:
    import rawpy

    with _opened(BytesIO(data)) as raw:
        samples = raw.postprocess(
            gamma=(1, 1),
            no_auto_bright=True,
            adjust_maximum_thr=0,
            use_camera_wb=True,
            # Clipping would throw away what the less sensitive channels still hold.
            highlight_mode=rawpy.HighlightMode.Clip
            if request.as_frame
            else rawpy.HighlightMode.Blend,
            output_color=rawpy.ColorSpace.Rec2020,
            output_bps=16,
        )
    picture = picture_of(
        samples, Space.of(colour.BT2020, transfer.linear), _metadata(data), request
    )
    return replace(picture, base=None, scene_referred=True, interpretation=_CAMERA)


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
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

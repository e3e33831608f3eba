"""OpenEXR. The library decodes channels; choosing them and placing them is done here."""

import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
import OpenEXR
from PIL.ExifTags import GPS
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational

from imaging import colour, transfer
from imaging.colour import Primaries
from imaging.declared import Request
from imaging.errors import ImageError
from imaging.formats import exr_channels
from imaging.limits import check_tiles
from imaging.metadata import Metadata, text_of
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Samples, thread_count
from imaging.samples import picture_of, to_float

Attributes = dict[str, Any]

_PIZ_ROWS = 32
_DATA_WINDOW = b"dataWindow\0box2i\0\x10\0\0\0"
_BAND_PIXELS = 2**22
_COMPONENTS = {"RED": "R", "GREEN": "G", "BLUE": "B", "ALPHA": "A"}
_BEAUTY_NAMES = ("combined", "beauty", "rgba", "rgb", "image", "finalimage", "c")
_MAIN_TEXT = {
    "owner": Tag.Copyright,
    "cameraMake": Tag.Make,
    "cameraModel": Tag.Model,
    "artist": Tag.Artist,
}
_CAPTURE_TEXT = {
    "capDate": Tag.DateTimeOriginal,
    "lensMake": Tag.LensMake,
    "lensModel": Tag.LensModel,
}
_CAPTURE_NUMBERS = {
    "expTime": Tag.ExposureTime,
    "aperture": Tag.FNumber,
    "isoSpeed": Tag.ISOSpeedRatings,
    "nominalFocalLength": Tag.FocalLength,
}


@dataclass(frozen=True)
class _Layer:
    part: int
    name: str
    channels: dict[str, str]
    """The file's name for each component: R, G, B, A, Y and so on."""

    @property
    def is_picture(self) -> bool:
        colours = self.channels.keys() - {"A"}
        luminance = "Y" in colours and not ("X" in colours and self.name)
        return len(colours) < 2 or len(colours & set("RGB")) > 1 or luminance

    @property
    def rank(self) -> tuple[bool, ...]:
        """Sorts the layer that most likely holds the finished picture first."""
        rgb = self.channels.keys() >= set("RGB")
        plain = any(name in ("R", "Y") for name in self.channels.values())
        beauty = self.name.rpartition(".")[2].lower() in _BEAUTY_NAMES
        composite = self.name.lower().startswith("composite")
        return not (plain or rgb), not (beauty or not self.name), not plain, not composite


def probe(file: BinaryIO, request: Request) -> Header:
    parts = _headers(file)
    layers = _layers(parts)
    chosen = _choose(layers, request.layer)
    part = parts[chosen.part]
    (width, height), (across, down) = _size(part["displayWindow"]), _size(part["dataWindow"])
    # All of the part is unpacked, a block of rows at a time, and only the layer is kept.
    block = across * min(down, exr_channels.BLOCK_ROWS)
    if isinstance(tiles := part.get("tiles"), OpenEXR.TileDescription):
        check_tiles(across, down, tiles.xSize, tiles.ySize)
        block = across * min(down, tiles.ySize)
    unpacked = math.ceil(len(part["channels"]) / 4)
    kept = math.ceil(len(chosen.channels) / 4) if _can_pick(chosen, part) else unpacked
    pixels = max(width * height, across * down * max(kept, unpacked // 16), block * unpacked)
    names = tuple(dict.fromkeys(layer.name for layer in layers if layer.name and layer.is_picture))
    return Header("exr", width, height, pixels, hdr=True, layers=names)


def decode(data: bytes, request: Request) -> Picture:
    headers = _headers(BytesIO(data))
    chosen = _choose(_layers(headers), request.layer)
    header = headers[chosen.part]
    tagged = _primaries(header)
    primaries = colour.NAMED[request.primaries] if request.primaries else tagged or colour.BT709
    samples = _samples(data, chosen, header, primaries)
    return picture_of(
        _in_display_window(samples, header),
        colour.LINEAR.with_primaries(primaries, "tag" if tagged else "default"),
        _metadata(header),
        request,
        premultiplied=True,
    )


def encode(output: Output) -> bytes:
    """PIZ is smaller than ZIP on most photos, and sending takes far longer than coding.

    The library writes only whole images, so each band is one, and their blocks are joined.
    """
    width, height = output.light.size
    header = _attributes(output.metadata) | {
        "compression": OpenEXR.PIZ_COMPRESSION,
        "chromaticities": tuple(np.ravel(output.primaries).tolist()),
        "whiteLuminance": transfer.WHITE_NITS,
        "displayWindow": _window(0, width, height),
    }
    OpenEXR.set_global_thread_count(thread_count())
    file, step = BytesIO(), _PIZ_ROWS * max(1, _BAND_PIXELS // (_PIZ_ROWS * width))
    for top in range(0, height, step):
        samples = output.samples(slice(top, top + step))
        placed = header | {"dataWindow": _window(top, width, len(samples))}
        OpenEXR.File(placed, {"RGBA"[: output.channels]: samples}).write(written := BytesIO())
        band = written.getvalue()
        table = 8 + len(exr_channels.header_at(band, 8)[0])
        offsets = np.frombuffer(band, "<i8", math.ceil(len(samples) / _PIZ_ROWS), table)
        if top == 0:
            file.write(band[:table] + bytes(8 * math.ceil(height / _PIZ_ROWS)))
            file.seek(band.index(_DATA_WINDOW) + len(_DATA_WINDOW))
            file.write(struct.pack("<4i", 0, 0, width - 1, height - 1))
        end = file.seek(0, SEEK_END)
        file.write(memoryview(band)[offsets[0] :])
        file.seek(table + 8 * (top // _PIZ_ROWS))
        file.write((offsets - offsets[0] + end).tobytes())
    return file.getvalue()


def _window(top: int, width: int, height: int) -> tuple[Samples, Samples]:
    return np.array([0, top], np.int32), np.array([width - 1, top + height - 1], np.int32)


def _headers(file: BinaryIO) -> list[Attributes]:
    file.seek(0)
    try:
        parts = [dict(part.header) for part in OpenEXR.File(file, header_only=True).parts]
    except RuntimeError as error:
        raise ValueError("its header is cut off or malformed") from error
    if any(part.get("type") in (OpenEXR.deepscanline, OpenEXR.deeptile) for part in parts):
        raise ImageError(
            "The OpenEXR file holds deep data, with many samples a pixel. "
            "Flatten it first, for example with: oiiotool in.exr --flatten -o out.exr"
        )
    return parts


def _size(window: Any) -> tuple[int, int]:
    (left, top), (right, bottom) = window
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def _layers(parts: list[Attributes]) -> list[_Layer]:
    found: dict[tuple[int, str], dict[str, str]] = {}
    for index, part in enumerate(parts):
        for channel in part["channels"]:
            prefix, _, component = channel.name.rpartition(".")
            name = prefix or (part.get("name", "") if len(parts) > 1 else "")
            component = _COMPONENTS.get(component.upper(), component.upper())
            found.setdefault((index, name), {})[component] = channel.name
    layers = [_Layer(index, name, channels) for (index, name), channels in found.items()]
    if not layers:
        raise ValueError("it has no channels")
    return sorted(layers, key=lambda layer: layer.rank)


def _choose(layers: list[_Layer], wanted: str | None) -> _Layer:
    if not wanted:
        return layers[0]
    exact = [layer for layer in layers if layer.name == wanted]
    # `BG` or `Combined` will do for `BG.Combined`.
    partial = [layer for layer in layers if f".{wanted}.".lower() in f".{layer.name}.".lower()]
    if exact or partial:
        return (exact or partial)[0]
    names = ", ".join(repr(layer.name) for layer in layers[:40] if layer.name)
    offer = f"Its layers are {names}." if names else "It has no named layers: leave `layer` out."
    raise ImageError(f"The OpenEXR file has no layer named {wanted!r}. {offer}")


def _primaries(header: Attributes) -> Primaries | None:
    if header.get("acesImageContainerFlag") == 1:
        return colour.ACES_AP0
    numbers = header.get("chromaticities")
    if numbers is None and isinstance(name := header.get("colorInteropID"), str):
        numbers = OpenEXR.colorInteropIDToChromaticities(name)
    return None if numbers is None or not any(numbers) else Primaries.of(list(numbers))


def _can_pick(layer: _Layer, part: Attributes) -> bool:
    """Whether there are other channels, and they can be left undecoded."""
    full_size = all(each.xSampling == each.ySampling == 1 for each in part["channels"])
    return full_size and len(part["channels"]) > len(layer.channels)


def _samples(data: bytes, layer: _Layer, part: Attributes, primaries: Primaries) -> Samples:
    data, names = exr_channels.part_alone(data, layer.part), sorted(layer.channels.values())
    if _can_pick(layer, part):
        decoded = exr_channels.some_channels(data, names)
    else:
        if "".join(names) in ("BGR", "ABGR"):
            with suppress(ValueError):
                samples = exr_channels.every_channel(data, interleaved=True)["RGBA"[: len(names)]]
                return samples if samples.dtype.kind == "f" else samples.astype(np.float32)
        decoded = exr_channels.every_channel(data, interleaved=False)
    planes = {component: decoded[name] for component, name in layer.channels.items()}
    return _merged(planes, layer.name, primaries)


def _merged(planes: dict[str, Samples], name: str, primaries: Primaries) -> Samples:
    alpha = [planes.pop("A")] if "A" in planes and len(planes) > 1 else []
    if planes.keys() >= {"Y", "RY", "BY"}:
        channels = _from_luminance_chroma(planes, primaries)
    elif planes.keys() >= set("XYZ") and not name:
        xyz = np.dstack([to_float(planes[component]) for component in "XYZ"])
        channels = [colour.convert(xyz, np.linalg.inv(primaries.to_xyz()).astype(np.float64))]
    elif len(present := planes.keys() & set("RGB")) > 1:
        black = np.zeros_like(planes[min(present)])
        channels = [planes.get(component, black) for component in "RGB"]
    elif len(planes) == 1 or ("Y" in planes and "X" not in planes):
        channels = [planes["Y"] if "Y" in planes else next(iter(planes.values()))]
    else:
        raise ImageError(
            f"The OpenEXR layer {name!r} holds no picture, only the channels "
            f"{', '.join(sorted(planes)[:20])}. Use `layer` to pick one with RGB or luminance."
        )
    merged = np.dstack(channels + alpha)
    return merged if merged.dtype == np.float16 else merged.astype(np.float32, copy=False)


def _from_luminance_chroma(planes: dict[str, Samples], primaries: Primaries) -> list[Samples]:
    luminance = to_float(planes["Y"])
    height, width = luminance.shape

    def channel(chroma: Samples) -> Samples:
        # A chroma sample sits on the first pixel that it covers, not between them.
        scales = np.array([[chroma.shape[1] / width, 0, 0], [0, chroma.shape[0] / height, 0]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        full = cv2.warpAffine(
            to_float(chroma), scales, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        return cast(Samples, (full + 1) * luminance)

    r, g, b = primaries.to_xyz()[1].tolist()
    with np.errstate(all="ignore"):
        red, blue = channel(planes["RY"]), channel(planes["BY"])
        return [red, (luminance - r * red - b * blue) / g, blue]


def _in_display_window(samples: Samples, header: Attributes) -> Samples:
    width, height = _size(header["displayWindow"])
    left, top = (header["dataWindow"][0].astype(int) - header["displayWindow"][0]).tolist()
    inside = samples[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
    if inside.shape[:2] == (height, width):
        return inside
    shown = np.zeros((height, width, samples.shape[2]), samples.dtype)
    shown[max(top, 0) :, max(left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return shown


def _metadata(header: Attributes) -> Metadata:
    def texts(tags: dict[str, Tag]) -> dict[int, Any]:
        return {
            tag: header[name].encode()
            for name, tag in tags.items()
            if isinstance(header.get(name), str)
        }

    numbers = {
        tag: round(value) if tag == Tag.ISOSpeedRatings else IFDRational(value)
        for name, tag in _CAPTURE_NUMBERS.items()
        if isinstance(value := header.get(name), float) and 0 < value < 2**16
    }
    return Metadata(texts(_MAIN_TEXT), texts(_CAPTURE_TEXT) | numbers)


def _attributes(metadata: Metadata) -> Attributes:
    tags = metadata.main | metadata.capture
    texts = {name: text_of(tags.get(tag)) for name, tag in (_MAIN_TEXT | _CAPTURE_TEXT).items()}
    found: Attributes = {name: text.replace("\0", " ") for name, text in texts.items() if text}
    for name, tag in _CAPTURE_NUMBERS.items():
        if isinstance(value := tags.get(tag), int | float | IFDRational):
            found[name] = float(value)
    for name, tag_of_angle, tag_of_side in (
        ("latitude", GPS.GPSLatitude, GPS.GPSLatitudeRef),
        ("longitude", GPS.GPSLongitude, GPS.GPSLongitudeRef),
    ):
        if isinstance(angle := metadata.gps.get(tag_of_angle), tuple):
            degrees = sum(float(part) / 60**place for place, part in enumerate(angle[:3]))
            found[name] = -degrees if metadata.gps.get(tag_of_side) in ("S", "W") else degrees
    # Cameras write 0/0 for what they do not know.
    return {name: x for name, x in found.items() if isinstance(x, str) or math.isfinite(x)}

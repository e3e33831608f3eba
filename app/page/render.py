"""Any image as JPEGs from which a browser can show it at any exposure.

As a program it is the child of `Decoder`, with their pipe as its standard input.
"""

import base64
import io
import json
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from imaging import colour
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Floats, Raster, Samples
from imaging.reading import probe, read
from imaging.writing import write_sdr
from jobs.records import image_problem

LONGEST_SIDE = 8192
MOST_HELD_PIXELS = 8_000_000
MOST_STOPS = 12  # with more, the steps of an 8-bit gain would show
MID_GREY = 0.18
QUALITY = 95
UNREADABLE = "The file cannot be read: it is damaged, or too large for memory."


class Preview(BaseModel):
    """In each channel, light = sRGB-decoded `picture` x 2^(`stops` x `gain` / 255).

    The images are JPEGs in base64. An ordinary photo has `picture` alone.
    """

    width: int = Field(description="Of the file; the JPEGs may be smaller.")
    height: int
    hdr: bool = Field(description="True HDR, with no rendition for ordinary screens.")
    has_gain_map: bool
    layers: tuple[str, ...] = ()
    peak: float = Field(default=0, description="The brightest level, in stops above white.")
    stops: float = 0
    picture: str = Field(description="The light up to white.")
    gain: str | None = Field(default=None, description="The light beyond white.")
    level: str | None = Field(default=None, description="Grey, on the scale of `gain`.")
    photo: str | None = Field(default=None, description="The photo under a gain map.")


def render(picture: Picture, max_size: int = LONGEST_SIDE, *, metered: bool = True) -> Preview:
    light = _fitted(picture.light, max_size)
    if picture.scene_referred and metered:
        light = _exposed(light)
    is_plain = picture.base is picture.light
    preview = Preview(
        width=picture.light.width,
        height=picture.light.height,
        hdr=picture.hdr,
        has_gain_map=picture.has_gain_map,
        picture=_jpeg(light if is_plain else light.mapped(lambda strip, _: strip.clip(0, 1))),
    )
    if is_plain:
        return preview
    peaks = light.each_strip(lambda strip, _: (strip.max(), _level(strip).max()))
    brightest, preview.peak = np.log2(np.max(peaks, axis=0).clip(1)).tolist()
    preview.stops = min(brightest, MOST_STOPS)
    preview.gain = _stops_jpeg(light, lambda strip: strip, preview.stops, (3,))
    preview.level = _stops_jpeg(light, _level, preview.stops, ())
    if picture.base:
        preview.photo = _jpeg(_fitted(picture.base, max_size))
    return preview


def _fitted(light: Raster, max_size: int) -> Raster:
    light = light.fitted(max_size)
    return light.held() if light.width * light.height <= MOST_HELD_PIXELS else light


def _exposed(light: Raster) -> Raster:
    """As a camera would meter it, since the scale of a render or a merge is arbitrary."""
    levels = colour.luminance(light.fitted(256).array())
    lit = levels[levels > 0]
    gain = MID_GREY / float(np.median(lit)) if lit.size else 1.0
    return light.mapped(lambda strip, _: strip * gain)


def _level(strip: Floats) -> Floats:
    """The brightest channel in BT.2020. In BT.709, a saturated P3 colour would pass white."""
    return colour.brightest_channel(colour.convert(strip, colour.BT2020.from_bt709()))


def _jpeg(light: Raster) -> str:
    return _base64(write_sdr(light, "jpeg", Picture(light), quality=QUALITY).data)


def _stops_jpeg(
    light: Raster, measure: Callable[[Floats], Floats], stops: float, channels: tuple[int, ...]
) -> str:
    def codes(strip: Floats, _: slice) -> Samples:
        above = np.log2(measure(strip).clip(1, 2**stops))
        return np.asarray(above * (255 / (stops or 1)) + 0.5, np.uint8)

    image = light.collect(codes, np.empty((light.height, light.width, *channels), np.uint8))
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=QUALITY, subsampling=0)
    return _base64(file.getvalue())


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _preview(
    data: bytes, decoding: dict[str, Any], max_pixels: int, max_size: int, metered: bool
) -> bytes:
    picture = read(data, max_pixels=max_pixels, enough=max_size, **decoding)
    preview = render(picture, max_size, metered=metered)
    preview.layers = probe(io.BytesIO(data), **decoding).layers
    return preview.model_dump_json().encode()


def _answer(pipe: Connection) -> None:
    request, file = json.loads(pipe.recv_bytes()), io.BytesIO()
    file.writelines(iter(pipe.recv_bytes, b""))
    failure, answer = {}, b""
    try:
        answer = _preview(file.getvalue(), **request)
    except ImageError as error:
        failure = image_problem(error).problem.model_dump()
    except Exception:
        failure = {"status": 422, "detail": UNREADABLE, "error": traceback.format_exc()}
    pipe.send_bytes(json.dumps(failure).encode())
    pipe.send_bytes(answer)


def main() -> None:
    with Connection(sys.stdin.fileno()) as pipe, suppress(EOFError):
        while True:
            _answer(pipe)


if __name__ == "__main__":
    main()

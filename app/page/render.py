"""Any image as two JPEGs from which a browser can show it at any exposure.

As a program it reads the image from standard input and prints the preview or, failing, a problem.
"""

import base64
import io
import json
import os
import sys

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from imaging.colour import luminance
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Floats, Raster, Samples
from imaging.reading import read
from imaging.writing import write_sdr
from jobs.records import image_problem

LONGEST_SIDE = 8192
MOST_STOPS = 12  # with more, the steps of an 8-bit gain would show
MID_GREY = 0.18
QUALITY = 92
EXIT_REFUSED = 3


class Preview(BaseModel):
    """In each channel, light = sRGB-decoded `picture` x 2^(`stops` x `gain` / 255)."""

    width: int = Field(description="Of the upload; the JPEGs stop at 8192.", examples=[4000])
    height: int = Field(examples=[3000])
    hdr: bool = Field(description="True HDR, with no rendition for ordinary screens.")
    has_gain_map: bool
    is_jpeg: bool = Field(description="Whether a browser can show the upload itself.")
    stops: float = Field(description="The brightest light above white, up to 12.", examples=[4.2])
    picture: str = Field(description="The light up to white: a JPEG in base64.")
    gain: str = Field(description="The light beyond white: a JPEG in base64.")


def render(picture: Picture) -> Preview:
    light = picture.light.fitted(LONGEST_SIDE)
    if picture.scene_referred:
        light = _exposed(light)
    peak = max(light.each_strip(lambda strip, _: float(strip.max())))
    stops = float(np.log2(np.clip(peak, 1, 2**MOST_STOPS)))
    clipped = light.mapped(lambda strip, _: strip.clip(0, 1))
    return Preview(
        width=picture.light.width,
        height=picture.light.height,
        hdr=picture.hdr,
        has_gain_map=picture.has_gain_map,
        is_jpeg=picture.jpeg is not None,
        stops=stops,
        picture=_base64(write_sdr(clipped, "jpeg", Picture(clipped), quality=QUALITY).data),
        gain=_base64(_gain_jpeg(light, stops)),
    )


def _exposed(light: Raster) -> Raster:
    """As a camera would meter it, since the scale of a render or a merge is arbitrary."""
    levels = luminance(light.fitted(256).array())
    lit = levels[levels > 0]
    gain = MID_GREY / float(np.median(lit)) if lit.size else 1.0
    return light.mapped(lambda strip, _: strip * gain)


def _gain_jpeg(light: Raster, stops: float) -> bytes:
    def codes(strip: Floats, _: slice) -> Samples:
        return np.asarray(np.log2(strip.clip(1, 2**stops)) * (255 / (stops or 1)) + 0.5, np.uint8)

    gain = light.collect(codes, np.empty((light.height, light.width, 3), np.uint8))
    file = io.BytesIO()
    Image.fromarray(gain).save(file, "JPEG", quality=QUALITY, subsampling=0)
    return file.getvalue()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def main(max_pixels: int, layer: str | None) -> None:
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as answer:
        os.dup2(2, 1)  # decoders print their warnings to standard output
        try:
            picture = read(sys.stdin.buffer.read(), layer=layer, max_pixels=max_pixels)
            answer.write(render(picture).model_dump_json())
        except ImageError as error:
            answer.write(image_problem(error).problem.model_dump_json())
            sys.exit(EXIT_REFUSED)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))

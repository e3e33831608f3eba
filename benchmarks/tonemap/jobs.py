"""Scenes and photos through the real pipeline, with any tone mapper in it."""

from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray

from benchmarks.peers import Codes
from imaging.picture import Picture
from imaging.raster import Floats, Raster
from imaging.writing import write_hdr
from models.colour import BT709_LUMINANCE
from models.tonemap.mapper import ToneMapper
from pipeline.core import Pipeline
from pipeline.kinds import TonemapOptions


class Job:
    """Takes linear light, which it sends as an EXR, or 8-bit codes, which it sends as a PNG."""

    def __init__(self, mapper: ToneMapper, **options: Any) -> None:
        self.pipeline, self.options = Pipeline(mapper), {"format": "png"} | options

    def __call__(self, image: Floats | Codes, **options: Any) -> Codes:
        return self.with_look(image, **options)[0]

    def with_look(self, image: Floats | Codes, **options: Any) -> tuple[Codes, str | None]:
        result = self.pipeline.run(_file(image), TonemapOptions(**self.options | options))
        return iio.imread(result.data, mode="RGB"), result.look


def luma(picture: Codes) -> NDArray[np.float64]:
    return np.asarray(picture @ np.array(BT709_LUMINANCE))


def levels_apart(a: Codes, b: Codes) -> float:
    return float(np.abs(luma(a) - luma(b)).mean())


def _file(image: Floats | Codes) -> bytes:
    if image.dtype == np.uint8:
        return iio.imwrite("<bytes>", image, extension=".png", compress_level=0)
    light = Raster.of(image)
    return write_hdr(light, "exr", Picture(light)).data

"""Made-up scenes, and their brackets."""

import io

import cv2
import numpy as np
import tifffile
from PIL import Image

from evaluation.brackets import CURVES, jpeg_of
from imaging.reading import read
from pipeline.inputs import InputFile
from pipeline.kinds import InverseOptions
from tests.imaging.scenes import TO_XYZ

WIDTH, HEIGHT = 360, 240


def scene(seed=0, size=(WIDTH, HEIGHT)):
    """About ten stops of blotches at several scales, of which 5% lie above 1."""
    rng = np.random.default_rng(seed)

    def blotches(across, channels=1):
        cells = rng.normal(size=(across * 2 // 3, across, channels)).astype("f4")
        return np.atleast_3d(cv2.resize(cells, size, interpolation=cv2.INTER_CUBIC))

    light = 2 ** (
        1.6 * blotches(6) + 0.6 * blotches(24) + 0.4 * blotches(75) + 0.3 * blotches(9, 3)
    )
    return light / np.quantile(light.max(-1), 0.95).astype("f4")


def codes_of(light, stops, curve="srgb"):
    return (255 * CURVES[curve]((light * 2.0**stops).clip(0, 1))).round().astype("u1")


def frames_of(light, stops=(-2, 0, 2)):
    return [jpeg_of(codes_of(light, x), 2.0**x / 64) for x in stops]


def saved(codes, format, **options):
    Image.fromarray(codes).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def dng(light, white=1.0):
    """From a sensor that is less sensitive to red and blue, and clips at `white`."""
    neutral, mosaic = (0.5, 1, 0.6), np.empty(light.shape[:2], "f4")
    for (y, x), channel in {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 2}.items():
        mosaic[y::2, x::2] = light[y::2, x::2, channel] * neutral[channel]

    def rationals(values):
        return [n for value in np.ravel(values) for n in (round(value * 1e4), 10**4)]

    tags = [
        (271, "s", 0, "Maker"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, rationals(np.diag(neutral) @ np.linalg.inv(TO_XYZ))),
        (50728, "2I", 3, rationals(neutral)),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
    ]
    samples = (65535 * mosaic.clip(0, white)).round().astype("u2")
    tifffile.imwrite(file := io.BytesIO(), samples, photometric="cfa", extratags=tags)
    return file.getvalue()


def run(pipeline, files, options):
    return pipeline.run(
        [InputFile(x, filename=f"{n}.jpg") for n, x in enumerate(files, 1)], options
    )


def merge(pipeline, files, **options):
    """The merged light, and the result's frames."""
    result = run(pipeline, files, InverseOptions(**options))
    return read(result.data).light.array(), result.frames

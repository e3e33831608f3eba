"""Large test files in every input format."""

import io
from collections.abc import Callable
from functools import cache

import numpy as np
import pillow_heif

from benchmarks.speed.codecs import DECODERS, encode_exr
from evaluation.reference import DATA
from imaging.picture import Picture
from imaging.raster import Raster, Samples
from imaging.reading import read
from imaging.samples import to_half
from imaging.writing import write_hdr, write_sdr

HDR_INPUTS = ("exr", "hdr", "pfm", "tiff", "png", "avif", "jxl", "ultrahdr")
PHOTO_INPUTS = ("jpeg", "png", "webp", "tiff", "avif", "heic")

# From a job's kind, a format and megapixels to a file.
Inputs = Callable[[str, str, float], bytes]


@cache
def _scene(name: str) -> Samples:
    return read((DATA / "hdr-scenes" / f"{name}.exr").read_bytes()).light.array()


def mosaic(name: str, megapixels: float) -> Raster:
    """One photograph mirrored out to 4:3. An enlargement would be unfairly easy to compress."""
    height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
    scene, width = _scene(name), height * 4 // 3

    def mirrored(length: int, period: int) -> Samples:
        return np.pad(np.arange(period), (0, length), mode="symmetric")[:length]

    down, across = mirrored(height, scene.shape[0]), mirrored(width, scene.shape[1])
    return Raster(width, height, lambda rows: scene[down[rows]].take(across, axis=1))


def make_input(scene: str, kind: str, format: str, megapixels: float) -> bytes:
    light = mosaic(scene, megapixels)
    source = Picture(light)
    if format == "exr":
        return encode_exr(to_half(light.array()))
    if format == "pfm":
        return f"PF\n{light.width} {light.height}\n-1\n".encode() + light.array()[::-1].tobytes()
    if kind == "tonemap" and format != "ultrahdr":
        return write_hdr(light, format, source).data
    photo = light.mapped(lambda strip, _: strip.clip(0, 1))
    if format == "heic":
        codes, file = DECODERS["jpeg"](write_sdr(photo, "jpeg", source).data), io.BytesIO()
        heic = pillow_heif.from_bytes("RGB", photo.size, codes.tobytes())
        heic.save(file, quality=60, enc_params={"preset": "ultrafast"})
        return file.getvalue()
    return write_sdr(photo, format, source).data

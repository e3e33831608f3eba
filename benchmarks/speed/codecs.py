"""Each format's library by itself, at about the product's settings: the floor under a job."""

import io
from collections.abc import Callable
from functools import partial

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pillow_heif
import tifffile

from imaging.raster import Samples, thread_count

QUALITY = 92


def _decode_exr(data: bytes) -> Samples:
    OpenEXR.set_global_thread_count(thread_count())
    return np.asarray(OpenEXR.File(io.BytesIO(data)).channels()["RGB"].pixels)


def encode_exr(samples: Samples) -> bytes:
    """PIZ, which on photographs the library writes twice as fast as ZIP."""
    file = io.BytesIO()
    OpenEXR.set_global_thread_count(thread_count())
    OpenEXR.File({"compression": OpenEXR.PIZ_COMPRESSION}, {"RGB": samples}).write(file)
    return file.getvalue()


def _decode_jpeg(data: bytes) -> Samples:
    return np.asarray(imagecodecs.jpeg_decode(data))


DECODERS: dict[str, Callable[[bytes], Samples]] = {
    "exr": _decode_exr,
    "hdr": imagecodecs.rgbe_decode,
    "pfm": lambda data: np.asarray(cv2.imdecode(np.frombuffer(data, "u1"), cv2.IMREAD_UNCHANGED)),
    "tiff": lambda data: tifffile.imread(io.BytesIO(data)),
    "png": imagecodecs.png_decode,
    "png16": imagecodecs.png_decode,
    "avif": partial(imagecodecs.avif_decode, numthreads=thread_count()),
    "jxl": partial(imagecodecs.jpegxl_decode, numthreads=thread_count()),
    "webp": imagecodecs.webp_decode,
    "heic": lambda data: np.asarray(pillow_heif.open_heif(io.BytesIO(data))),
    "jpeg": _decode_jpeg,
    "ultrahdr": _decode_jpeg,
}

_encode_png = partial(
    imagecodecs.png_encode,
    level=1,
    strategy=imagecodecs.PNG.STRATEGY.RLE,
    filter=imagecodecs.PNG.FILTER.UP,
)
ENCODERS: dict[str, Callable[[Samples], object]] = {
    "exr": encode_exr,
    "hdr": imagecodecs.rgbe_encode,
    "tiff": lambda samples: tifffile.imwrite(
        io.BytesIO(),
        samples,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        maxworkers=thread_count(),
    ),
    "png": _encode_png,
    "png16": _encode_png,
    "avif": lambda samples: imagecodecs.avif_encode(
        samples,
        QUALITY,
        speed=9,
        pixelformat="yuv420",
        bitspersample=8 if samples.itemsize == 1 else 10,
        numthreads=thread_count(),
    ),
    "jxl": partial(imagecodecs.jpegxl_encode, level=QUALITY, effort=3, numthreads=thread_count()),
    "webp": partial(imagecodecs.webp_encode, level=QUALITY, lossless=False, method=2),
    "jpeg": partial(imagecodecs.jpeg_encode, level=QUALITY),
    "ultrahdr": partial(imagecodecs.jpeg_encode, level=QUALITY),
}

"""Small files whose light is known."""

import io

import numpy as np
from PIL import Image

from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_hdr, write_ultrahdr

WINDOW_STOPS = 2.5


def room(width=96, height=64):
    """Mid-grey, with a bright window in the middle third."""
    light = np.full((height, width, 3), 0.18, np.float32)
    light[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3] = 2**WINDOW_STOPS
    return light


def exr(light=None):
    raster = Raster.of(room() if light is None else light)
    return write_hdr(raster, "exr", Picture(raster)).data


def jpeg(width=96, height=64):
    file = io.BytesIO()
    Image.fromarray(np.where(room(width, height) > 1, 255, 118).astype(np.uint8)).save(file, "JPEG")
    return file.getvalue()


def ultrahdr():
    photo = read(jpeg())
    return write_ultrahdr(photo.base, photo.base, Raster.of(room()), photo, headroom=4).data

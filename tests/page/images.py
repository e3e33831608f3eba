"""Small files whose light is known."""

import io

import cv2
import numpy as np
from PIL import Image

from imaging.colour import DISPLAY_P3
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_hdr, write_sdr, write_ultrahdr

WINDOW_STOPS = 2.5


def room(width=96, height=64):
    """Mid-grey, with a bright window in the middle third."""
    light = np.full((height, width, 3), 0.18, np.float32)
    light[height // 3 : 2 * height // 3, width // 3 : 2 * width // 3] = 2**WINDOW_STOPS
    return light


def exr(light=None):
    raster = Raster.of(room() if light is None else light)
    return write_hdr(raster, "exr", Picture(raster)).data


def saved(codes, format="JPEG"):
    file = io.BytesIO()
    Image.fromarray(codes.astype(np.uint8)).save(file, format)
    return file.getvalue()


def jpeg(width=96, height=64, shades=(255, 118)):
    return saved(np.where(room(width, height) > 1, *shades))


def frame(stops, seed=0, format="JPEG"):
    """A cloudy pattern, shot at `stops` from its middle exposure."""
    coarse = np.random.default_rng(seed).normal(-2.5, 1.3, (12, 18)).astype(np.float32)
    light = 2 ** (cv2.resize(coarse, (240, 160), interpolation=cv2.INTER_CUBIC) + stops)
    return saved(np.dstack([255 * light.clip(0, 1) ** (1 / 2.2)] * 3), format)


def saturated_p3():
    """An ordinary photo: red at the edge of Display P3, which passes 1 in BT.709."""
    red = Raster.of(np.tile(DISPLAY_P3.to_bt709() @ [1, 0, 0], (64, 96, 1)))
    return write_sdr(red, "jpeg", Picture(red)).data


def ultrahdr():
    photo = read(jpeg())
    return write_ultrahdr(photo.base, photo.base, Raster.of(room()), photo, headroom=4).data

"""Seeded scenes of linear light."""

import io
from pathlib import Path

import cv2
import numpy as np
import OpenEXR

from imaging.reading import read

SAMPLES = Path("app/page/static/samples")


def exr(scene):
    file = io.BytesIO()
    pixels = np.ascontiguousarray(scene, np.float32)
    OpenEXR.File({"compression": OpenEXR.NO_COMPRESSION}, {"RGB": pixels}).write(file)
    return file.getvalue()


def luma(picture):
    return picture @ [0.2126, 0.7152, 0.0722]


def view(path, column):
    """The band round a panorama's horizon, from that column on."""
    return np.roll(read(path.read_bytes()).light.array(), -column, 1)[106:394, :432]


def texture(height, width, seed=0):
    """Stops that vary at every scale, with a deviation of about one."""
    rng = np.random.default_rng(seed)
    octaves = (
        cv2.resize(
            rng.normal(size=(height // side + 2, width // side + 2)),
            (width, height),
            interpolation=cv2.INTER_CUBIC,
        )
        for side in (3, 8, 24, 80)
    )
    return sum(octaves) / 2


def room(height=300, width=400):
    """A warm, dim room with a cool window seven stops brighter."""
    scene = 0.05 * 2 ** texture(height, width)[..., None] * [1.2, 1.0, 0.7]
    scene[height // 5 : height // 2, width // 2 : width * 5 // 6] *= [80, 128, 240]
    return scene.astype(np.float32)


def landscape(sky, height=360, width=480):
    """Detailed ground under a perfectly flat sky with a jagged skyline, and where the sky is."""
    skyline = height * (0.45 + 0.06 * texture(1, width, seed=1))
    is_sky = np.arange(height)[:, None] < skyline
    ground = 0.1 * 2 ** texture(height, width)[..., None] * [0.9, 1.0, 0.6]
    return np.where(is_sky[..., None], sky, ground).astype(np.float32), is_sky

"""Seeded scenes of linear light."""

import io

import cv2
import numpy as np
import OpenEXR


def exr(scene):
    file = io.BytesIO()
    pixels = np.ascontiguousarray(scene, np.float32)
    OpenEXR.File({"compression": OpenEXR.NO_COMPRESSION}, {"RGB": pixels}).write(file)
    return file.getvalue()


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

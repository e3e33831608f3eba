"""Simulated brackets, and the scores of a merge."""

import io
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational

from evaluation.cameras import Codes, Response, srgb
from evaluation.inverse_scores import CAMERAS
from evaluation.panoramas import Light
from evaluation.pu21 import PU21_PEAK, pu21
from imaging.colour import brightest_channel, luminance

Case = Literal["tripod", "hand-held", "moving"]
CASES: tuple[Case, ...] = ("tripod", "hand-held", "moving")
STOPS = (-4, -2, 0, 2, 4)
CURVES: dict[str, Response] = {
    "contrasty": CAMERAS["contrasty"].response,
    "srgb": srgb,
    "shoulder": CAMERAS["shoulder"].response,
}


class Bracket(NamedTuple):
    files: list[bytes]
    truth: Light
    """The scene as the middle frame saw it."""
    homographies: list[np.ndarray]
    """From the middle frame's pixels to each frame's."""


def shoot(
    scene: Light,
    case: Case,
    rng: Generator,
    curve: Response = CURVES["contrasty"],
    stops: Sequence[float] = STOPS,
) -> Bracket:
    """JPEGs of the scene, scaled so that 5% of its pixels clip at 0 stops."""
    scene = scene.clip(0) / np.quantile(brightest_channel(scene), 0.95).astype(np.float32)
    height, width = scene.shape[:2]
    texture = _texture(height, width, rng) if case == "moving" else None
    files, homographies, truth = [], [], scene
    for index, exposure in enumerate(stops):
        step, homography = index - len(stops) // 2, np.eye(3)
        seen = scene if texture is None else _with_oval(scene, texture, round(0.04 * width * step))
        if not step:
            truth = seen
        elif case != "tripod":
            homography = _shake(width, height, rng)
            seen = np.asarray(
                cv2.warpPerspective(
                    seen, homography, (width, height), borderMode=cv2.BORDER_REFLECT
                )
            )
        light = seen * np.float32(2**exposure)
        deviation = 0.01 * np.sqrt(light.clip(0, 1) + 0.004)
        light += deviation * rng.standard_normal(light.shape, np.float32)
        codes = (255 * curve(light.clip(0, 1))).round().astype(np.uint8)
        files.append(jpeg_of(codes, 2**exposure / 64))
        homographies.append(homography)
    return Bracket(files, truth, homographies)


def jpeg_of(codes: Codes, seconds: float | None = None, taken: str | None = None) -> bytes:
    exif, file = Image.Exif(), io.BytesIO()
    if seconds:
        exif.get_ifd(IFD.Exif)[Tag.ExposureTime] = IFDRational(round(seconds * 2**20), 2**20)
    if taken:
        exif.get_ifd(IFD.Exif)[Tag.DateTimeOriginal] = taken
    Image.fromarray(codes).save(file, "JPEG", quality=95, subsampling="4:4:4", exif=exif)
    return file.getvalue()


def _shake(width: int, height: int, rng: Generator) -> np.ndarray:
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-0.6, 0.6), 1)
    moved = cv2.transform(corners[None], turn)[0] + width * rng.uniform(-0.012, 0.012, 2)
    moved += width * rng.uniform(-0.002, 0.002, (4, 2))
    return np.asarray(cv2.getPerspectiveTransform(corners, moved.astype(np.float32)))


def _texture(height: int, width: int, rng: Generator) -> Light:
    """Blotches of colour round mid-grey, a few of them clipped."""
    stops = rng.normal(0, 1, (40, 60, 1)) + rng.normal(0, 0.4, (40, 60, 3))
    blotches = cv2.resize(stops.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(0.2 * 2**blotches, np.float32)


def _with_oval(scene: Light, texture: Light, shift: int) -> Light:
    height, width = scene.shape[:2]
    down, across = np.ogrid[:height, :width]
    oval = np.hypot((across - width / 2 - shift) * 14 / width, (down - height / 2) * 5 / height) < 1
    return np.where(oval[..., None], np.roll(texture, shift, 1), scene)


def decibels(merge: Light, truth: Light) -> float:
    """PU21-PSNR, less a border, with the mid-tones matched and both capped at 16."""
    down, across = (round(0.04 * x) for x in truth.shape[:2])
    merge, truth = (np.nan_to_num(x[down:-down, across:-across]) for x in (merge, truth))
    wanted = luminance(truth)
    mid_tones = (wanted > 0.02) & (wanted < 0.7)
    merge = merge * np.median(wanted[mid_tones] / luminance(merge)[mid_tones].clip(1e-12))
    got, true = (pu21(torch.from_numpy(x.clip(0, 16))) for x in (merge, truth))
    return -10 * math.log10(float(((got - true) / PU21_PEAK).square().mean()))


def ghosts(merge: Light, frames: Sequence[Codes]) -> float:
    """The share of pixels whose tone the merge does not predict, in the frame that it fits best."""
    scale = 400 / max(merge.shape[:2])

    def shrunk(image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    tone = shrunk(luminance(np.nan_to_num(merge)).clip(0) ** (1 / 2.2))
    scores = []
    for frame in map(shrunk, frames):
        luma = luminance(frame.astype(np.float32))
        sound = (luma > 25) & (frame.max(-1) < 235)
        groups = np.array_split(luma[sound][np.argsort(tone[sound])], 64)
        off = sum(int((np.abs(x - np.median(x)) > 15).sum()) for x in groups if len(x))
        scores.append((int(sound.sum()), off / max(int(sound.sum()), 1)))
    return min(share for count, share in scores if count >= 0.6 * max(scores)[0])

"""A wide family of simulated cameras: exposure, local tone mapping, noise, response and JPEG."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from evaluation.panoramas import Light
from imaging.colour import brightest_channel
from models.colour import BT709_LUMINANCE, srgb_decode
from models.inverse.parameters import PARAMETERS as P

Codes = NDArray[np.uint8]
Response = Callable[[Light], Light]

LUMINANCE = np.array(BT709_LUMINANCE, dtype=np.float32)
# Responses are tabulated over the square root of light, which resolves the shadows.
RAMP = np.linspace(0, 1, 4096, dtype=np.float32) ** 2


class Shot(NamedTuple):
    """A photo, the light that it was taken of (the sensor clips at 1), and each RAMP's code."""

    codes: Codes
    truth: Light
    response: Light


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def srgb(light: Light) -> Light:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


PLAIN = 255 * srgb(RAMP)
PLAIN_LIGHT = srgb_decode(torch.arange(256) / 255).numpy()


def decoded(codes: Codes) -> Light:
    return np.asarray(cv2.LUT(codes.ravel(), PLAIN_LIGHT), dtype=np.float32).reshape(codes.shape)


def _gamma(rng: Generator) -> Response:
    gamma, toe = rng.uniform(1.8, 2.6), log_uniform(rng, 1e-4, 0.02)
    return lambda x: (x + toe) ** (1 / gamma)


def _sigmoid(rng: Generator) -> Response:
    """The form that Eilertsen et al. (2017) fit to measured film and camera responses."""
    power, half = rng.uniform(0.65, 1.2), log_uniform(rng, 0.2, 1.5)
    if rng.random() < 0.5:  # The spread that they found; the other half reaches well beyond it.
        power, half = rng.normal([0.9, 0.6], 0.1).clip(0.2).tolist()
    return lambda x: x**power / (x**power + half)


def _shoulder(rng: Generator) -> Response:
    """A knee of any sharpness under the sRGB curve."""
    reach, sharpness = log_uniform(rng, 0.8, 3.5), log_uniform(rng, 1.2, 5)

    def knee(x: Light) -> Light:
        return np.asarray(x / (1 + (reach * x) ** sharpness) ** (1 / sharpness), dtype=np.float32)

    return lambda x: srgb(knee(x) / knee(x).max())


def _picture_style(rng: Generator) -> Response:
    """An S-curve on top of sRGB, as cameras' picture styles and editors' contrast sliders add."""
    contrast, lift = rng.uniform(0.1, 0.9), rng.uniform(0.7, 1.05)

    def response(x: Light) -> Light:
        code = srgb(x) ** lift
        return np.asarray(code + contrast * (code * code * (3 - 2 * code) - code), dtype=np.float32)

    return response


def undoing_curve(response: Light) -> Light:
    """The stops that a perfect reader would add to plain decoding, at each of its levels."""
    light, plain = (np.interp(np.maximum(P.levels, 1), x, RAMP) for x in (response, PLAIN))
    stops = np.log2(light / plain)
    return np.asarray(stops - np.interp(P.mid_grey, plain, stops), dtype=np.float32)


def random_response(rng: Generator) -> Light:
    """A table of codes, 0..255. Plain sRGB is common: renders and scans come that way."""
    families = [lambda _: srgb, _gamma, _sigmoid, _shoulder, _picture_style]
    table = families[rng.choice(5, p=[0.3, 0.04, 0.32, 0.24, 0.1])](rng)(RAMP)
    return np.asarray(255 * (table - table[0]) / (table[-1] - table[0]), dtype=np.float32)


def expose(scene: Light, clipped: float) -> Light:
    """Scale a scene so that this share of its pixels has a channel above 1."""
    peak = brightest_channel(scene).ravel()
    rank = round((1 - clipped) * (peak.size - 1))
    return scene / max(float(np.partition(peak, rank)[rank]), 1e-9)


def _even_out(light: Light, rng: Generator) -> Light:
    """A phone's local tone mapping: lift dark surroundings, hold bright ones back."""
    height, width = light.shape[:2]
    stops = np.log2(cv2.resize(light @ LUMINANCE, (32, 32)).clip(1e-3, 4))
    base = cv2.bilateralFilter(stops, 9, rng.uniform(1, 3), rng.uniform(1, 4))
    gain = np.exp2(rng.uniform(0.05, 0.35) * (-1 - base))
    return np.asarray(light * cv2.resize(gain, (width, height))[..., None], dtype=np.float32)


def add_noise(light: Light, strength: float, rng: Generator) -> Light:
    deviation = strength * np.sqrt(light.clip(0, 1) + 0.002)
    return np.asarray(
        light + deviation * rng.standard_normal(light.shape, dtype=np.float32), dtype=np.float32
    )


def through_jpeg(codes: Codes, quality: int, *, full_chroma: bool = False) -> Codes:
    sampling = (
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
        if full_chroma
        else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    )
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    _, data = cv2.imencode(".jpg", cv2.cvtColor(codes, cv2.COLOR_RGB2BGR), settings)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB), dtype=np.uint8)


def meter(scene: Light, rng: Generator) -> Light:
    """The scene at an exposure drawn at random, which usually clips a few percent of it."""
    if rng.random() < 0.12:
        unclipped = expose(scene, 0) * rng.uniform(0.5, 1.1)
        # Nobody exposes for the sun.
        return unclipped if np.median(unclipped[::4, ::4]) > 0.01 else expose(scene, 0.003)
    return expose(scene, min(0.045 * math.exp(rng.normal(0, 0.9)), 0.4))


def photograph(truth: Light, rng: Generator, black: float = 0) -> Shot:
    """Exposed light through a camera drawn at random, which crushes all light below `black`."""
    light = (_even_out(truth, rng) if rng.random() < 0.12 else truth) - np.float32(black)
    if rng.random() < 0.45:
        light = add_noise(light, log_uniform(rng, 0.001, 0.016), rng)
    if rng.random() < 0.15:
        grey = (light @ LUMINANCE)[..., None]
        light = grey + rng.uniform(0.8, 1.3) * (light - grey)
    position = (np.sqrt(light.clip(0, 1)) * (RAMP.size - 1) + 0.5).astype(np.int32)
    response = random_response(rng)
    codes = response.round().astype(np.uint8).take(position)
    # JPEG is mild because these few pixels stand for a much larger photo.
    if rng.random() < 0.35:
        codes = through_jpeg(codes, int(rng.integers(88, 100)), full_chroma=rng.random() < 0.8)
    return Shot(codes, truth.astype(np.float32, copy=False), response)

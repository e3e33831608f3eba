"""TMQI: Yeganeh and Wang, "Objective Quality Assessment of Tone-Mapped Images", 2013."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

Plane = NDArray[np.float64]

FREQUENCIES = (16, 8, 4, 2, 1)
SCALE_EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
BLOCK = 11


class Tmqi(NamedTuple):
    quality: float
    structure: float
    naturalness: float


def tmqi(luminance: Plane, luma: Plane) -> Tmqi:
    """`luminance` is the scene's, and `luma` the picture's, from 0 to 255."""
    s, n = _structure(luminance, luma), _naturalness(luma)
    return Tmqi(0.8012 * s**0.3046 + 0.1988 * n**0.7088, s, n)


def _structure(luminance: Plane, luma: Plane) -> float:
    scene = (luminance - luminance.min()) * np.round((2**32 - 1) / np.ptp(luminance))
    score = 1.0
    for frequency, exponent in zip(FREQUENCIES, SCALE_EXPONENTS, strict=True):
        score *= max(0, _fidelity(scene, luma, frequency)) ** exponent
        scene, luma = _halved(scene), _halved(luma)
    return score


def _halved(plane: Plane) -> Plane:
    even = np.pad(plane, [(0, length % 2) for length in plane.shape], mode="edge")
    return (even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2]) / 4


def _window_mean(plane: Plane) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (11, 11), 1.5), np.float64)[5:-5, 5:-5]


def _fidelity(x: Plane, y: Plane, frequency: float) -> float:
    mean_x, mean_y = _window_mean(x), _window_mean(y)
    sigma_x = np.sqrt(np.maximum(_window_mean(x * x) - mean_x**2, 0))
    sigma_y = np.sqrt(np.maximum(_window_mean(y * y) - mean_y**2, 0))
    covariance = _window_mean(x * y) - mean_x * mean_y
    sensitivity = 260 * (0.0192 + 0.114 * frequency) * np.exp(-((0.114 * frequency) ** 1.1))
    threshold = 128 / (1.4 * sensitivity)
    p, q = (special.ndtr(3 * (sigma - threshold) / threshold) for sigma in (sigma_x, sigma_y))
    visibility = (2 * p * q + 0.01) / (p**2 + q**2 + 0.01)
    return float(np.mean(visibility * (covariance + 10) / (sigma_x * sigma_y + 10)))


def _naturalness(luma: Plane) -> float:
    padded = np.pad(luma, [(0, -length % BLOCK) for length in luma.shape])
    blocks = padded.reshape(-1, BLOCK, padded.shape[1] // BLOCK, BLOCK)
    contrast = blocks.std(axis=(1, 3), ddof=1).mean() / 64.29
    brightness = np.exp(-0.5 * ((luma.mean() - 115.94) / 27.99) ** 2)
    mode = 3.4 / 12.5
    return float(brightness * stats.beta.pdf(contrast, 4.4, 10.1) / stats.beta.pdf(mode, 4.4, 10.1))

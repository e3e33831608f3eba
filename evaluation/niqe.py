"""NIQE: Mittal, Soundararajan and Bovik, "Making a 'Completely Blind' Image Quality Analyzer"."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

Plane = NDArray[np.float64]

BLOCK = 96
SHAPES = np.arange(0.2, 10.001, 0.001)
GAMMA_1, GAMMA_2, GAMMA_3 = (special.gamma(k / SHAPES) for k in (1, 2, 3))
MOMENT_RATIOS = GAMMA_2**2 / (GAMMA_1 * GAMMA_3)
# The antialiased bicubic kernel of the authors' MATLAB resize, at half size.
HALVING_TAPS = np.array([-3, -9, 29, 111, 111, 29, -9, -3]) / 256


def niqe(picture: NDArray[np.uint8], pristine_model: Path) -> float:
    grey = np.round(picture @ np.array([0.299, 0.587, 0.114]))
    grey = grey[: grey.shape[0] // BLOCK * BLOCK, : grey.shape[1] // BLOCK * BLOCK]
    features = np.hstack([_features(grey, BLOCK), _features(_halved(grey), BLOCK // 2)])
    with np.load(pristine_model) as pristine:
        gap = pristine["mu_pris_param"].ravel() - np.nanmean(features, axis=0)
        complete = features[~np.isnan(features).any(axis=1)]
        covariance = (pristine["cov_pris_param"] + np.cov(complete, rowvar=False)) / 2
    return float(np.sqrt(gap @ np.linalg.pinv(covariance) @ gap))


def _halved(plane: Plane) -> Plane:
    for _ in range(2):
        plane = ndimage.correlate1d(plane, HALVING_TAPS, axis=0, mode="reflect", origin=-1)[::2].T
    return plane


def _features(grey: Plane, side: int) -> Plane:
    mu, square = (
        cv2.GaussianBlur(x, (7, 7), 7 / 6, borderType=cv2.BORDER_REPLICATE) for x in (grey, grey**2)
    )
    mscn = (grey - mu) / (np.sqrt(np.abs(square - mu**2)) + 1)
    blocks = mscn.reshape(-1, side, grey.shape[1] // side, side).swapaxes(1, 2)
    blocks = blocks.reshape(-1, side, side)
    shape, _, left, right = _asymmetric_fit(blocks)
    columns = [shape, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        columns += _asymmetric_fit(blocks * np.roll(blocks, shift, axis=(1, 2)))
    return np.stack(columns, axis=1)


def _asymmetric_fit(blocks: Plane) -> list[Plane]:
    """Shape, mean, and left and right scale of each block's generalised Gaussian."""
    x = blocks.reshape(len(blocks), -1)
    # A flat block has no fit: its NaN leaves it out of the score.
    with np.errstate(invalid="ignore", divide="ignore"):
        left, right = (np.sqrt((x * x * side).sum(1) / side.sum(1)) for side in (x < 0, x > 0))
        skew = left / right
        ratio = np.abs(x).mean(1) ** 2 / (x * x).mean(1)
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    best = np.abs(MOMENT_RATIOS - ratio[:, None]).argmin(1)
    left, right = (side * np.sqrt(GAMMA_1 / GAMMA_3)[best] for side in (left, right))
    return [SHAPES[best], (right - left) * (GAMMA_2 / GAMMA_1)[best], left, right]

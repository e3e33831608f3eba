"""The scores of a tone-mapped picture. None counts alone."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from evaluation.niqe import niqe
from evaluation.reference import DATA
from evaluation.tmqi import Plane, tmqi
from models.colour import BT709_LUMINANCE


class Scores(NamedTuple):
    tmqi: float
    s: float
    n: float
    niqe: float
    black_point: float
    reversals_pct: float
    lost_pct: float


def score(scene: NDArray[np.float32], picture: NDArray[np.uint8]) -> Scores:
    luminance, luma = (x @ np.array(BT709_LUMINANCE) for x in (scene, picture))
    return Scores(
        *tmqi(luminance, luma),
        niqe=niqe(picture, DATA / "metrics" / "niqe_pris_params.npz"),
        black_point=float(np.percentile(luma, 1)),
        reversals_pct=reversals(luminance, luma),
        lost_pct=100 * float(np.mean((luma < 5) | (luma > 250))),
    )


def reversals(luminance: Plane, luma: Plane) -> float:
    """Of pairs of places over a stop apart, the percentage shown in the wrong order."""
    stops = np.log2(np.maximum(luminance, 1e-9 * luminance.max()))
    scene, picture = (cv2.GaussianBlur(x, (0, 0), 1) for x in (stops, luma))
    wrong = pairs = 0
    for x, y in ((scene, picture), (scene.T, picture.T)):
        for distance in (2, 8, 32, 128):
            apart, shown = x[distance:] - x[:-distance], y[distance:] - y[:-distance]
            clear = np.abs(apart) > 1
            wrong += int(np.count_nonzero(clear & (np.sign(apart) * shown < -2)))
            pairs += int(np.count_nonzero(clear))
    return 100 * wrong / max(1, pairs)

"""Other tone mappers, from linear light to 8-bit RGB."""

import shutil
import subprocess
from collections.abc import Callable
from functools import partial

import cv2
import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray

from imaging.colour import luminance
from imaging.raster import Floats

Codes = NDArray[np.uint8]
Method = Callable[[Floats], Codes]

PFSTMO = ("drago03", "reinhard02", "mantiuk06", "mantiuk08", "durand02", "mai11")
GAMMA_ENCODED = {"mantiuk08", "mai11"}
BRACKET_STOPS = (-4, -2, 0, 2)


def drago(scene: Floats) -> Codes:
    return _codes(cv2.createTonemapDrago(2.2).process(scene))


def mertens(scene: Floats) -> Codes:
    """Exposure fusion of a synthetic bracket around the geometric mean."""
    metered = 0.18 * _normalised(scene)
    bracket = [_codes(cv2.pow(metered * 2.0**stops, 1 / 2.2)) for stops in BRACKET_STOPS]
    return _codes(cv2.createMergeMertens().process(bracket))


def pfstmo(operator: str, scene: Floats) -> Codes:
    height, width = scene.shape[:2]
    pfm = f"PF\n{width} {height}\n-1\n".encode() + _normalised(scene)[::-1].tobytes()
    gamma = "" if operator in GAMMA_ENCODED else "pfsgamma -g 2.2 |"
    command = f"pfsinpfm - | pfstmo_{operator} | {gamma} pfsoutppm -"
    ppm = subprocess.run(command, shell=True, input=pfm, capture_output=True, check=True).stdout
    return iio.imread(ppm, extension=".ppm")


def installed_peers() -> dict[str, Method]:
    peers: dict[str, Method] = {"OpenCV Drago": drago, "OpenCV Mertens": mertens}
    operators = (name for name in PFSTMO if shutil.which(f"pfstmo_{name}"))
    return peers | {f"pfstmo {name}": partial(pfstmo, name) for name in operators}


def _normalised(scene: Floats) -> Floats:
    positive = np.maximum(scene, np.float32(1e-9))
    return np.asarray(positive / np.exp(np.log(luminance(positive)).mean()), np.float32)


def _codes(shown: cv2.typing.MatLike) -> Codes:
    return np.asarray(cv2.addWeighted(shown, 255, shown, 0, 0, dtype=cv2.CV_8U))

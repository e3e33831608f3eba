"""Small operations on images that the steps of the merge share."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# OpenCV's stubs name no one dtype, so neither does this.
Array = NDArray[Any]

_SHORTEST_SIDE = 16
# OpenCV remaps only images with shorter sides than this.
_REMAP_SIDE = 2**15 - 1


def halved(image: Array, most_pixels: int) -> tuple[Array, int]:
    """The image halved until it is small enough, and by what factor. An odd last line is lost."""
    factor = 1
    while image.shape[0] * image.shape[1] > most_pixels and min(image.shape[:2]) > _SHORTEST_SIDE:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * height, : 2 * width]
        image, factor = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), 2 * factor
    return image, factor


def enlarging(factor: float) -> Array:
    """The 3x3 matrix from an image's pixel coordinates to those of one `factor` times as large."""
    offset = (factor - 1) / 2
    return np.array([[factor, 0, offset], [0, factor, offset], [0, 0, 1]])


def rescaled(homography: Array, factor: float) -> Array:
    return np.asarray(enlarging(factor) @ homography @ enlarging(1 / factor))


def projected(homography: Array, points: Array) -> Array:
    return cv2.perspectiveTransform(np.asarray(points, np.float64)[None], homography)[0]  # type: ignore[no-any-return]


def warped(
    image: Array, homography: Array, size: tuple[int, int], interpolation: int = cv2.INTER_LINEAR
) -> Array:
    """Each pixel is `image` at the place that `homography` gives it."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, homography, size, None, flags, cv2.BORDER_REPLICATE)


def remapped(image: Array, flow: Array, homography: Array | None = None) -> Array:
    """Each pixel is `image` at its own place plus `flow`, and then through `homography`."""
    places = flow.copy()
    places[..., 0] += np.arange(flow.shape[1], dtype=np.float32)
    places[..., 1] += np.arange(flow.shape[0], dtype=np.float32)[:, None]
    if homography is not None:
        places = cv2.perspectiveTransform(places, homography)
    if max(image.shape) >= _REMAP_SIDE:
        left, top = (places.min((0, 1)) - 2).clip(0, np.subtract(size_of(image), 1)).astype(int)
        image = image[top : top + _REMAP_SIDE - 1, left : left + _REMAP_SIDE - 1]
        places -= np.array([left, top], np.float32)
    return cv2.remap(image, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


def covered(homography: Array, size: tuple[int, int]) -> Array:
    """1 where a warped image of `size` has pixels of its own, and 0 elsewhere."""
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(np.ones(size[::-1], np.uint8), homography, size, flags=flags)


def size_of(image: Array) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def brightest(image: Array) -> Array:
    red, green, blue = cv2.split(image)
    return cv2.max(cv2.max(red, green), blue)


def grey(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def thrice(plane: Array) -> Array:
    """Faster than numpy's broadcasting over three channels."""
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)


def ramp(values: Array, zero: float, one: float) -> Array:
    return np.asarray(((values - zero) * (1 / (one - zero))).clip(0, 1))


def blurred(image: Array, deviation: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), deviation)


def square(reach: int) -> Array:
    return np.ones((2 * reach + 1,) * 2, np.uint8)


def spread(values: Array, weights: Array) -> Array:
    """The values where their weight is 1, and elsewhere a smooth mean of the nearest ones.

    The pull and push of Gortler et al., "The Lumigraph", 1996.
    """
    if max(weights.shape) == 1:
        return values

    def widened(plane: Array) -> Array:
        return plane if values.ndim == 2 else cv2.merge([plane] * values.shape[2])

    wide, coarse_weights = widened(weights), cv2.pyrDown(weights)
    means = cv2.pyrDown(values * wide) / widened(coarse_weights + 1e-12)
    around = cv2.pyrUp(spread(means, (2 * coarse_weights).clip(0, 1)), dstsize=size_of(values))
    return np.asarray(around + wide * (values - around))

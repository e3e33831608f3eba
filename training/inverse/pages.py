"""Pictures whose white is only white: documents, screenshots, backdrops and white things."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from evaluation.cameras import Codes, Shot, log_uniform
from evaluation.panoramas import Light

_SIDE = 256


def flat_picture(rng: Generator, photo: Codes) -> Codes:
    """Drawn large and scaled down to the size of `photo`."""
    large = np.asarray(cv2.resize(photo, (_SIDE, _SIDE)), dtype=np.uint8)
    picture = (_product, _page, _slide)[rng.choice(3, p=[0.2, 0.45, 0.35])](rng, large)
    shrink = cv2.INTER_AREA if rng.random() < 0.5 else cv2.INTER_NEAREST
    return np.asarray(cv2.resize(picture, photo.shape[1::-1], interpolation=shrink), dtype=np.uint8)


def with_subtitles(shot: Shot, rng: Generator) -> Shot:
    """White text over a photo, and at times black bars. Both are exactly what they seem."""
    ink, edge = np.zeros((2, 2 * _SIDE, 2 * _SIDE), np.uint8)
    scale, left = log_uniform(rng, 0.5, 2.5), int(rng.integers(10, 150))
    top, weight = rng.choice([int(rng.integers(40, 400)), 440]), int(scale * rng.uniform(1, 3)) + 1
    for line in range(rng.integers(1, 4)):
        place, text = (left, int(top + 36 * scale * line)), _words(rng, rng.uniform(8, 22) / scale)
        cv2.putText(ink, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, [1], weight)
    if rng.random() < 0.4:
        edge = np.asarray(cv2.dilate(ink, np.ones((5, 5), np.uint8)))
    if rng.random() < 0.3:
        bar = rng.integers(20, 90)
        edge[:bar] = edge[-bar:] = 1
    codes, truth, step = shot.codes.copy(), shot.truth.copy(), len(ink) // len(shot.codes)
    for mask, value in ((edge, 0), (ink, 1)):
        covered = mask[::step, ::step] > 0
        codes[covered], truth[covered] = 255 * value, value
    return Shot(codes, truth, shot.response)


def with_white_thing(scene: Light, rng: Generator) -> Light:
    """An exposed scene with cloth, paper or china in it, whose brightest folds barely clip.

    Its pixels crowd below white as they do under a camera's shoulder.
    """
    size = scene.shape[1::-1]
    zoom = rng.uniform(0.4, 0.9) * size[0] / _SIDE
    placed = np.column_stack([zoom * np.eye(2), rng.uniform(-0.1, 0.5, 2) * size])
    cover = cv2.warpAffine(_shapes(rng), placed, size)[..., None]
    grain = rng.standard_normal(rng.integers(3, 36, 2).tolist(), dtype=np.float32)
    folds = np.tanh(cv2.resize(grain, size, interpolation=cv2.INTER_CUBIC)) - 0.7
    white = rng.uniform(0.8, 1.15) * np.exp2(rng.normal(0, 0.04, 3))
    thing = np.exp2(log_uniform(rng, 0.05, 0.6) * folds)[..., None] * white
    return np.asarray(scene + cover * (thing - scene), dtype=np.float32)


def _shapes(rng: Generator) -> Light:
    cover = np.zeros((_SIDE, _SIDE), np.float32)
    for _ in range(rng.integers(1, 5)):
        centre, axes = rng.normal([128, 145], [35, 35]), rng.uniform(15, 90, 2)
        corners = cv2.ellipse2Poly(
            centre.astype(int).tolist(),
            axes.astype(int).tolist(),
            int(rng.integers(180)),
            0,
            360,
            int(rng.choice([5, 5, 60, 90])),
        )
        cv2.fillConvexPoly(cover, np.asarray(corners), [1.0])
    return cover


def _product(rng: Generator, photo: Codes) -> Codes:
    """Shapes cut from a photo, on a clipped backdrop that may show their shadow."""
    cover = _shapes(rng)
    shadow = cv2.blur(np.roll(cover, rng.integers(0, 12), 0), (int(rng.integers(5, 40)),) * 2)
    backdrop = 255 * (1 - rng.uniform(0, 0.5) * (rng.random() < 0.6) * shadow)
    return np.where(cover[..., None] > 0, photo, backdrop[..., None]).astype(np.uint8)


def _words(rng: Generator, letters: float) -> str:
    return "".join(rng.choice(list(string.ascii_letters + 10 * " "), int(letters)))


def _slide(rng: Generator, photo: Codes) -> Codes:
    """Flat shapes, bars and lettering, mostly white, on a gradient."""
    corners = rng.integers(0, rng.integers(60, 256), (*rng.integers(1, 3, 2), 3), dtype=np.uint8)
    slide = np.asarray(cv2.resize(corners, photo.shape[:2]), dtype=np.uint8)
    for _ in range(rng.integers(2, 14)):
        colour = [255] * 3 if rng.random() < 0.75 else rng.integers(0, 256, 3).tolist()
        x, y = rng.integers(0, 220, 2).tolist()
        width, height = (int(log_uniform(rng, 2, 180)) for _ in range(2))
        kind, line = rng.random(), int(rng.choice([-1, -1, 1, 3]))
        if kind < 0.5:
            cv2.rectangle(slide, (x, y, width, height), colour, line)
        elif kind < 0.7:
            cv2.circle(slide, (x, y), width // 3, colour, line)
        else:
            font, scale = cv2.FONT_HERSHEY_SIMPLEX, log_uniform(rng, 0.25, 1.2)
            cv2.putText(slide, _words(rng, 12), (x // 2, y), font, scale, colour, abs(line))
    return slide


def _page(rng: Generator, photo: Codes) -> Codes:
    """A document or a screenshot."""

    def colour() -> list[int]:
        return np.resize(rng.integers(0, 256, rng.choice([1, 3])), 3).tolist()  # type: ignore[no-any-return]

    dark = rng.random() < 0.15
    paper = rng.integers(0, 50) if dark else 255 if rng.random() < 0.7 else rng.integers(235, 256)
    page = np.full((_SIDE, _SIDE, 3), paper, dtype=np.uint8)
    if not dark and rng.random() < 0.4:  # A desk or a desktop round the page.
        top, bottom, left, right = rng.integers(0, 60, 4)
        sheet = page[top : _SIDE - bottom, left : _SIDE - right].copy()
        page[:] = colour() if rng.random() < 0.5 else photo
        page[top : _SIDE - bottom, left : _SIDE - right] = sheet
    for _ in range(rng.integers(0, 5)):
        x, y, width, height = (int(v) for v in rng.integers([-60, -20, 10, 4], [220, 240, 260, 60]))
        cv2.rectangle(page, (x, y, width, height), colour(), int(rng.choice([-1, -1, 1])))
    if rng.random() < 0.4:
        x, y, width, height = (int(v) for v in rng.integers([0, 0, 30, 30], [110, 110, 146, 146]))
        page[y : y + height, x : x + width] = cv2.resize(photo, (width, height))
    if dark or rng.random() < 0.8:
        scale, margin = log_uniform(rng, 0.15, 0.8), int(rng.integers(2, 70))
        ink = [255 if dark else int(rng.integers(0, 90))] * 3
        for y in range(rng.integers(10, 70), rng.integers(130, _SIDE), int(40 * scale)):
            text = _words(rng, rng.uniform(5, 12) / scale)
            cv2.putText(page, text, (margin, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink)
    return page

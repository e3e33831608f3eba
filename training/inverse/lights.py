"""Lamps and windows to add to a scene, since few views of a panorama hold one."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from evaluation.cameras import log_uniform
from evaluation.panoramas import Light


def with_lights(scene: Light, outside: Callable[[], Light], rng: Generator) -> Light:
    """A square scene with a few lights. A window shows what `outside` gives."""
    side, added = len(scene), np.zeros_like(scene)
    for _ in range(rng.integers(1, 3)):
        kind = rng.random()
        tint = np.exp2(rng.normal(0.2, 0.5) * np.array([1, 0, -1.3])).astype(np.float32)
        if kind < 0.35:
            light = _glow(side, rng)
        elif kind < 0.7:
            light = _fittings(side, rng)
        else:
            view = outside()
            added += _panes(side, rng)[..., None] * view / view.mean() * log_uniform(rng, 8, 100)
            continue
        added += cv2.merge([light * share for share in tint])
    return np.asarray(scene + float(scene.mean()) * _through_lens(added, rng), dtype=np.float32)


def with_specks(scene: Light, rng: Generator) -> Light:
    """A dim square scene with lights of about one pixel."""
    light = np.zeros(scene.shape[:2], np.float32)
    rows, columns = rng.integers(len(scene), size=(2, int(log_uniform(rng, 1, 30))))
    light[rows, columns] = np.exp2(rng.uniform(1, 4.5, len(rows)))
    return np.asarray(scene + cv2.GaussianBlur(light, (3, 3), 0.3)[..., None], dtype=np.float32)


def _place(side: int, rng: Generator) -> Light:
    return np.asarray(side * rng.uniform(0, [1, 0.75]), dtype=np.float32)


def _glow(side: int, rng: Generator) -> Light:
    """A bulb in haze, or against a wall."""
    (x, y), places = _place(side, rng), np.arange(side, dtype=np.float32)
    distance = (places - x) ** 2 + (places[:, None] - y) ** 2
    falloff = (1 + distance / (side * log_uniform(rng, 0.008, 0.06)) ** 2) ** -rng.uniform(1.3, 3)
    return np.asarray(log_uniform(rng, 80, 2000) * falloff, dtype=np.float32)


def _fittings(side: int, rng: Generator) -> Light:
    """Several bulbs, tubes or signs of one kind."""
    light, strength = np.zeros((side, side), np.float32), log_uniform(rng, 30, 1000)
    size, stretch = log_uniform(rng, 0.007, 0.04) * side, rng.choice([0, 0, 3, 8])
    along = rng.normal(0, [1, 0.5]) * size * stretch
    for _ in range(int(log_uniform(rng, 1, 12))):
        centre, nearness = _place(side, rng), rng.uniform(0.5, 1.5)
        start, end = ((centre + k * nearness * along).astype(int).tolist() for k in (-0.5, 0.5))
        cv2.line(light, start, end, [strength * rng.uniform(0.5, 1)], int(size * nearness) + 1)
    return light


def _panes(side: int, rng: Generator) -> Light:
    """A window's panes between their bars, seen at an angle."""
    panes = np.zeros((side, side), np.float32)
    width, height = (side * rng.uniform([0.06, 0.1], [0.35, 0.45])).astype(int)
    panes[:height, :width] = 1
    panes[:: max(4, height // rng.integers(1, 5))] = 0
    panes[:, :: max(4, width // rng.integers(1, 4))] = 0
    x, y = _place(side, rng) - (width / 2, height / 2)
    slant = np.array([[1, rng.normal(0, 0.05), x], [rng.normal(0, 0.2), 1, y]])
    return np.asarray(cv2.warpAffine(panes, slant, (side, side)), dtype=np.float32)


def _through_lens(light: Light, rng: Generator) -> Light:
    """Soft edges and glare, which is what tells a photo's reader how strong a light was."""
    side, share = len(light), log_uniform(rng, 0.003, 0.04)
    seen = cv2.GaussianBlur(light, (5, 5), rng.uniform(0.35, 0.8))
    if rng.random() < 0.2:  # A render has neither.
        return light
    near = cv2.GaussianBlur(light, (11, 11), 2)
    small = cv2.resize(near, (side // 4, side // 4), interpolation=cv2.INTER_AREA)
    far = cv2.GaussianBlur(small, (0, 0), 1.2) + cv2.GaussianBlur(small, (0, 0), 3.5)
    return np.asarray(seen + share * (near + cv2.resize(far, (side, side))), dtype=np.float32)

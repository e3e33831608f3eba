"""Scenes to photograph: views of panoramas, re-lit photos, and pages that must stay as they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from evaluation.cameras import (
    LUMINANCE,
    PLAIN,
    Codes,
    Shot,
    log_uniform,
    meter,
    photograph,
    undoing_curve,
)
from evaluation.panoramas import Light, Panorama, load_panoramas, random_view
from models.colour import srgb_decode
from models.inverse.evidence import GRID
from training.inverse.lights import with_lights
from training.inverse.pages import flat_picture, with_white_thing
from training.loop import Batch
from training.photos import load_photos

SIDE = 2 * GRID

_DECODE = srgb_decode(torch.arange(256) / 255).numpy()


@dataclass(frozen=True)
class Scenes:
    """Draws square shots; other shapes are squeezed square, as the model does to a photo."""

    panoramas: Sequence[Panorama]
    photos: Sequence[Codes]

    @classmethod
    def load(cls, panoramas: Path, photos: Path) -> "Scenes":
        pictures = [photo.permute(1, 2, 0).numpy() for photo in load_photos(photos, 2 * SIDE)]
        return cls(load_panoramas(panoramas, held_out=False), pictures)

    def shoot(self, rng: Generator) -> Shot:
        kind = rng.random()
        if kind < 0.05:
            return _as_it_is(flat_picture(rng, self._photo(rng)))
        scene = self._relit_photo(rng) if kind < 0.25 else self._view(rng)
        if rng.random() < 0.5:
            scene = scene * _shading(rng)
        if rng.random() < 0.5:
            scene = _harsher(scene, rng)
        scene, lights = _recolour(scene, rng), rng.random()
        lit = partial(with_lights, outside=lambda: self._view(rng), rng=rng)
        if lights < 0.15:  # Exposed for the room, whatever becomes of its lights.
            return photograph(lit(meter(scene, rng) * rng.uniform(0.2, 0.9)), rng)
        if lights > 0.92:
            return photograph(with_white_thing(meter(scene, rng) * rng.uniform(0.4, 1), rng), rng)
        return photograph(meter(lit(scene) if lights < 0.3 else scene, rng), rng)

    def _view(self, rng: Generator) -> Light:
        panorama = self.panoramas[int(rng.integers(len(self.panoramas)))]
        aspect = float(rng.choice([2 / 3, 1, 4 / 3, 3 / 2, 3 / 2, 16 / 9]))
        scene = random_view(panorama, (SIDE, SIDE), rng, aspect)
        return scene[:, ::-1].copy() if rng.random() < 0.5 else scene

    def _photo(self, rng: Generator) -> Codes:
        photo = self.photos[int(rng.integers(len(self.photos)))]
        height, width = (int(side * rng.uniform(0.6, 1)) for side in photo.shape[:2])
        top, left = (
            rng.integers(photo.shape[0] - height + 1),
            rng.integers(photo.shape[1] - width + 1),
        )
        crop = photo[top : top + height, left : left + width]
        return np.asarray(cv2.resize(crop, (SIDE, SIDE)), dtype=np.uint8)

    def _relit_photo(self, rng: Generator) -> Light:
        """A photo's own response is unknown, so undo a typical one: a toe and a shoulder."""
        toe, shoulder = log_uniform(rng, 1e-4, 0.01), rng.uniform(0.3, 0.75)
        table = (_DECODE + toe) / (1 - shoulder * _DECODE**2)
        codes = self._photo(rng)
        dither = 1 + 0.02 * rng.random(codes.shape, dtype=np.float32)
        return np.asarray(cv2.LUT(codes, table) * dither, dtype=np.float32)


def stack_shots(shots: Sequence[Shot]) -> Batch:
    """(B, 3, H, W) tensors: the codes, the plainly decoded photo and the truth; and the curves."""
    codes = np.stack([shot.codes.transpose(2, 0, 1) for shot in shots]).copy()
    truth = np.stack([shot.truth.transpose(2, 0, 1) for shot in shots]).copy()
    curves = np.stack([undoing_curve(shot.response) for shot in shots])
    arrays = {
        "codes": codes,
        "photo": _decoded(codes),
        "truth": truth,
        "curve": curves,
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _shading(rng: Generator) -> Light:
    """Smooth, uneven lighting, so that few panoramas give many distributions of light."""
    cells = int(rng.integers(2, 6))
    stops = rng.normal(0, rng.uniform(0.2, 1.6), (cells, cells)).astype(np.float32)
    return np.exp2(cv2.resize(stops, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC))[..., None]


def _harsher(scene: Light, rng: Generator) -> Light:
    """Deeper shadows and brighter lights: panoramas are shot for even light, and photos are not."""
    brightness = scene @ LUMINANCE
    if rng.random() < 0.6:
        brightness = np.asarray(cv2.medianBlur(brightness, 5), dtype=np.float32)
    gain = (brightness / brightness.mean() + 1e-4) ** rng.uniform(0, 0.7)
    return np.asarray(scene * gain.clip(max=6)[..., None], dtype=np.float32)


def _recolour(scene: Light, rng: Generator) -> Light:
    """White balance, other colours, more glare or less: all linear changes of the light."""
    mixing = np.diag(
        np.exp2(rng.laplace(0.1, 0.35) * np.array([1, 0, -1]) + rng.normal(0, 0.08, 3))
    )
    if rng.random() < 0.2:
        mixing = mixing[rng.permutation(3)]
    if rng.random() < 0.5:
        saturation = log_uniform(rng, 0.7, 1.8)
        mixing = mixing @ (saturation * np.eye(3) + (1 - saturation) / 3)
    level = float(np.median(scene[::4, ::4]))
    glare = level * log_uniform(rng, 0.01, 0.25) * rng.choice([-1, 0, 0, 0, 0, 1])
    mixed = cv2.transform(scene, np.column_stack([mixing, np.full(3, glare)]))
    return np.maximum(mixed, 1e-4 * level, dtype=np.float32)


def _as_it_is(codes: Codes) -> Shot:
    return Shot(codes, _decoded(codes), PLAIN)


def _decoded(codes: Codes) -> Light:
    return np.asarray(cv2.LUT(codes.ravel(), _DECODE), dtype=np.float32).reshape(codes.shape)

"""Scenes to photograph: views of panoramas, re-lit photos, and pages that must stay as they are."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator

from models.colour import srgb_decode
from models.inverse.statistics import SAMPLE_SIDE
from training.inverse.cameras import LUMINANCE, Codes, Shot, log_uniform, meter, photograph
from training.loop import Batch
from training.panoramas import Light, Panorama, load_panoramas, random_view
from training.photos import load_photos

SIDE = SAMPLE_SIDE

_DECODE = srgb_decode(torch.arange(256) / 255).numpy()
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32)


@dataclass(frozen=True)
class Scenes:
    """Draws square shots; other shapes are squeezed square, as the model does to a photo."""

    panoramas: Sequence[Panorama]
    photos: Sequence[Codes]

    @classmethod
    def load(cls, panoramas: Path, photos: Path) -> "Scenes":
        pictures = [photo.permute(1, 2, 0).numpy() for photo in load_photos(photos, 3 * SIDE)]
        return cls(load_panoramas(panoramas, held_out=False), pictures)

    def shoot(self, rng: Generator) -> Shot:
        kind = rng.random()
        if kind < 0.04:
            return _as_it_is(_page(rng, self._photo(rng)))
        scene = self._relit_photo(rng) if kind < 0.29 else self._view(rng)
        if rng.random() < 0.5:
            scene = scene * _shading(rng)
        if rng.random() < 0.5:
            scene = _harsher(scene, rng)
        scene, lights = _recolour(scene, rng), rng.random()
        if lights < 0.3:  # Exposed for the room, whatever becomes of its lights.
            return photograph(_with_lights(meter(scene, rng) * rng.uniform(0.2, 0.9), rng), rng)
        return photograph(meter(_with_lights(scene, rng) if lights < 0.35 else scene, rng), rng)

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
        return np.asarray(table.take(codes) * dither, dtype=np.float32)


def stack_shots(shots: Sequence[Shot]) -> Batch:
    """(B, 3, H, W) tensors: the codes, the photo as plainly decoded light, and the truth."""
    codes = np.stack([shot.codes.transpose(2, 0, 1) for shot in shots]).copy()
    truth = np.stack([shot.truth.transpose(2, 0, 1) for shot in shots]).copy()
    arrays = {"codes": codes, "photo": _DECODE.take(codes), "truth": truth}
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


def _with_lights(scene: Light, rng: Generator) -> Light:
    """Add lamps with their glare, or windows."""
    level = float(scene.mean())
    for _ in range(rng.integers(1, 3)):
        x, y = rng.uniform(0, SIDE), rng.uniform(0, 0.7 * SIDE)
        tint = np.exp2(rng.normal(0.1, 0.4) * np.array([1, 0, -1.3])).astype(np.float32)
        if rng.random() < 0.75:
            distance = ((_X - x) ** 2 + (_Y - y) ** 2) / log_uniform(rng, 1, 4) ** 2
            lamp = log_uniform(rng, 80, 1500) * (1 + distance) ** -rng.uniform(1.5, 3)
        else:
            inside = (abs(_X - x) < rng.uniform(2, 11)) & (abs(_Y - y) < rng.uniform(3, 13))
            lamp = log_uniform(rng, 20, 130) * inside.astype(np.float32)
        scene = scene + level * lamp[..., None] * tint
    return scene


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


def _page(rng: Generator, photo: Codes) -> Codes:
    """A document, a screenshot or a product on white, drawn large and scaled down."""
    side = 256

    def colour() -> list[int]:
        return np.resize(rng.integers(0, 256, rng.choice([1, 3])), 3).tolist()  # type: ignore[no-any-return]

    dark = rng.random() < 0.15
    paper = rng.integers(0, 50) if dark else 255 if rng.random() < 0.7 else rng.integers(235, 256)
    page = np.full((side, side, 3), paper, dtype=np.uint8)
    if not dark and rng.random() < 0.4:  # A desk or a desktop round the page.
        top, bottom, left, right = rng.integers(0, 60, 4)
        sheet = page[top : side - bottom, left : side - right].copy()
        page[:] = colour() if rng.random() < 0.5 else cv2.resize(photo, (side, side))
        page[top : side - bottom, left : side - right] = sheet
    for _ in range(rng.integers(0, 5)):
        x, y, width, height = (int(v) for v in rng.integers([-60, -20, 10, 4], [220, 240, 260, 60]))
        cv2.rectangle(page, (x, y, width, height), colour(), int(rng.choice([-1, -1, 1])))
    if rng.random() < 0.4:
        x, y, width, height = (int(v) for v in rng.integers([0, 0, 30, 30], [110, 110, 146, 146]))
        page[y : y + height, x : x + width] = cv2.resize(photo, (width, height))
    if dark or rng.random() < 0.8:
        scale, left = log_uniform(rng, 0.15, 0.8), int(rng.integers(2, 70))
        ink = [255 if dark else int(rng.integers(0, 90))] * 3
        for y in range(rng.integers(10, 70), rng.integers(130, side), int(40 * scale)):
            letters = rng.choice(
                list(string.ascii_letters + 10 * " "), int(rng.uniform(5, 12) / scale)
            )
            cv2.putText(page, "".join(letters), (left, y), cv2.FONT_HERSHEY_SIMPLEX, scale, ink)
    shrink = cv2.INTER_AREA if rng.random() < 0.5 else cv2.INTER_NEAREST
    return np.asarray(cv2.resize(page, (SIDE, SIDE), interpolation=shrink), dtype=np.uint8)


def _as_it_is(codes: Codes) -> Shot:
    return Shot(codes, _DECODE.take(codes))

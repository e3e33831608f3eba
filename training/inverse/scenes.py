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
    PLAIN_LIGHT,
    Codes,
    Shot,
    decoded,
    log_uniform,
    meter,
    photograph,
    srgb,
    through_jpeg,
    undoing_curve,
)
from evaluation.panoramas import Light, Panorama, load_panoramas, random_view
from models.inverse.parameters import PARAMETERS as P
from training.batches import Batch
from training.inverse.lights import with_lights, with_specks
from training.inverse.pages import flat_picture, with_subtitles, with_white_thing
from training.photos import load_photo, photo_paths

SIDE = P.scene_side


@dataclass(frozen=True)
class Scenes:
    """Draws square shots; other shapes are squeezed square, as the model does to a photo."""

    panoramas: Sequence[Panorama]
    photos: Sequence[Codes]
    people: Sequence[Codes]

    @classmethod
    def load(cls, panoramas: Path, *photos: Path) -> "Scenes":
        """Photos whose names begin with `people` show what white clothes and faces are."""
        pictures = {
            path: load_photo(path, 2 * SIDE).permute(1, 2, 0).numpy()
            for folder in photos
            for path in photo_paths(folder)
        }
        people = [x for path, x in pictures.items() if path.name.startswith("people")]
        return cls(load_panoramas(panoramas, held_out=False), list(pictures.values()), people)

    def shoot(self, rng: Generator, *, retouched: bool = False) -> Shot:
        """`retouched` adds what only the exposure models should learn from."""
        if not retouched:
            return self._shot(rng, crushed=False)
        kind = rng.random()
        if kind < 0.02:
            return self._flat(rng)
        if kind < 0.07 and self.people:
            return _overexposed(_crop(self.people, rng), rng)
        shot = self._shot(rng, crushed=0.07 < kind < 0.15)
        return with_subtitles(shot, rng) if 0.15 < kind < 0.22 else shot

    def drawn(self, rng: Generator) -> Codes:
        """A page or graphic, as saved, scanned or compressed."""
        codes = flat_picture(rng, _crop(self.photos, rng, 2 * SIDE))
        if rng.random() < 0.15:
            codes = (codes + rng.normal(-3, 2, (*codes.shape[:2], 1))).clip(0, 255).astype(np.uint8)
        return through_jpeg(codes, int(rng.integers(70, 98))) if rng.random() < 0.4 else codes

    def photographed(self, rng: Generator) -> Codes:
        """Photos, and scenes as bare as fog or a night sky, which are not graphics either."""
        kind = rng.random()
        if kind < 0.6:
            codes = _crop(self.photos, rng, 2 * SIDE)
            return (
                with_subtitles(Shot(codes, decoded(codes), PLAIN), rng).codes
                if kind < 0.13
                else codes
            )
        if kind < 0.72:
            return self._shot(rng, crushed=False).codes
        bare = _recolour(_shading(rng).repeat(3, 2) ** rng.random(), rng)
        if rng.random() < 0.6:
            bare *= _walls(rng)
        horizon = SIDE * rng.uniform(0.3, 1.3) + rng.normal(0, rng.uniform(0, 3), SIDE).cumsum()
        bare[np.arange(SIDE)[:, None] > horizon] *= log_uniform(rng, 0.02, 0.4)
        if kind < 0.79:
            scene = with_specks(bare * log_uniform(rng, 0.001, 0.03), rng)
        else:
            scene = meter(
                with_lights(bare, lambda: self._view(rng), rng) if kind < 0.92 else bare, rng
            )
        return photograph(
            np.asarray(cv2.resize(scene, (2 * SIDE, 2 * SIDE)), np.float32), rng
        ).codes

    def _flat(self, rng: Generator) -> Shot:
        codes = flat_picture(rng, _crop(self.photos, rng))
        return Shot(codes, decoded(codes), PLAIN)

    def _shot(self, rng: Generator, *, crushed: bool) -> Shot:
        scene = self._relit_photo(rng) if rng.random() < 0.18 else self._view(rng)
        if rng.random() < 0.5:
            scene = scene * _shading(rng)
        if rng.random() < 0.5:
            scene = _harsher(scene, rng)
        scene, lights = _recolour(scene, rng), rng.random()
        lit = partial(with_lights, outside=lambda: self._view(rng), rng=rng)
        if lights < 0.15:  # Exposed for the room, whatever becomes of its lights.
            scene = lit(meter(scene, rng) * rng.uniform(0.2, 0.9))
        elif lights > 0.92:
            scene = with_white_thing(meter(scene, rng) * rng.uniform(0.4, 1), rng)
        elif lights > 0.87:
            scene = with_specks(meter(scene, rng) * log_uniform(rng, 0.02, 0.3), rng)
        else:
            scene = meter(lit(scene) if lights < 0.3 else scene, rng)
        return photograph(scene, rng, black=log_uniform(rng, 0.001, 0.008) * crushed)

    def _view(self, rng: Generator) -> Light:
        panorama = self.panoramas[int(rng.integers(len(self.panoramas)))]
        aspect = float(rng.choice([2 / 3, 1, 4 / 3, 3 / 2, 3 / 2, 16 / 9]))
        scene = random_view(panorama, (SIDE, SIDE), rng, aspect)
        return scene[:, ::-1].copy() if rng.random() < 0.5 else scene

    def _relit_photo(self, rng: Generator) -> Light:
        """A photo's own response is unknown, so undo a typical one: a toe and a shoulder."""
        toe, shoulder = log_uniform(rng, 1e-4, 0.01), rng.uniform(0.3, 0.75)
        table = (PLAIN_LIGHT + toe) / (1 - shoulder * PLAIN_LIGHT**2)
        codes = _crop(self.photos, rng)
        dither = 1 + 0.02 * rng.random(codes.shape, dtype=np.float32)
        return np.asarray(cv2.LUT(codes, table) * dither, dtype=np.float32)


def stack_shots(shots: Sequence[Shot]) -> Batch:
    """(B, 3, H, W) tensors: the codes, the plainly decoded photo and the truth; and the curves."""
    codes = np.stack([shot.codes.transpose(2, 0, 1) for shot in shots]).copy()
    truth = np.stack([shot.truth.transpose(2, 0, 1) for shot in shots]).copy()
    curves = np.stack([undoing_curve(shot.response) for shot in shots])
    arrays = {
        "codes": codes,
        "photo": decoded(codes),
        "truth": truth,
        "curve": curves,
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def _shading(rng: Generator) -> Light:
    """Smooth, uneven lighting, so that few panoramas give many distributions of light."""
    cells = int(rng.integers(2, 6))
    stops = rng.normal(0, rng.uniform(0.2, 1.6), (cells, cells)).astype(np.float32)
    smooth = cv2.resize(stops, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.exp2(smooth)[..., None])


def _walls(rng: Generator) -> Light:
    """The reflectance of plain, faintly mottled walls."""
    panels, mottle = (
        rng.normal(0, deviation, (*rng.integers(*cells, 2), 1)).astype(np.float32)
        for deviation, cells in ((0.7, (1, 14)), (log_uniform(rng, 0.05, 0.4), (16, SIDE)))
    )
    stops = cv2.resize(panels, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    stops = stops + cv2.resize(mottle, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.exp2(stops)[..., None], dtype=np.float32)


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


def _crop(photos: Sequence[Codes], rng: Generator, side: int = SIDE) -> Codes:
    photo = photos[int(rng.integers(len(photos)))]
    height, width = (int(side * rng.uniform(0.6, 1)) for side in photo.shape[:2])
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    crop = photo[top : top + height, left : left + width]
    how = cv2.INTER_NEAREST if side > SIDE and rng.random() < 0.7 else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(crop, (side, side), interpolation=how), dtype=np.uint8)


def _overexposed(codes: Codes, rng: Generator) -> Shot:
    """A finished photo whose whites barely clip."""
    light = decoded(codes) * np.float32(rng.uniform(1, 1.5))
    return Shot((255 * srgb(light.clip(0, 1))).round().astype(np.uint8), light, PLAIN)

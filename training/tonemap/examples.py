"""Examples for the compact model: a photo's luma, and the hints of a scene it might have been."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.colour import luminance, srgb_decode, srgb_encode
from models.filters import gaussian_blur
from models.tonemap.compact.space import TILE, luma_hint_of, structure_of
from training.batches import Batch
from training.photos import load_photo, random_crop

SHORT_SIDE = 256
# Cropped off after filtering, since tiles are cut from hints made on the whole scene.
MARGIN = 16


class Examples:
    def __init__(self, paths: list[Path]) -> None:
        self.lumas = [
            srgb_encode(luminance(srgb_decode(photo / 255), dim=0)).half()
            for photo in (load_photo(path, SHORT_SIDE) for path in paths)
        ]
        # Near-black and featureless wallpapers teach little about a finished picture.
        spread = np.array([float(luma.float().std()) for luma in self.lumas])
        weights = np.clip(spread / 0.22, 0.05, 1) ** 2
        self.chances = weights / weights.sum()

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(self.lumas), size, p=self.chances)
        side = TILE + 2 * MARGIN
        luma = torch.stack([random_crop(self.lumas[i], side, rng) for i in chosen]).float()
        batch = {
            "luma": luma,
            "mscn": structure_of(_scene_stops(luma)),
            "hint": luma_hint_of(_flattened(luma)),
        }
        return {name: x[..., MARGIN:-MARGIN, MARGIN:-MARGIN] for name, x in batch.items()}


def _uniform(low: float, high: float, like: Tensor) -> Tensor:
    return torch.empty(len(like), 1, 1, 1).uniform_(low, high)


def _scene_stops(luma: Tensor) -> Tensor:
    """Undo a random camera's contrast and shoulder, and add a little noise."""
    stops = torch.log2(srgb_decode(luma) + _uniform(0.002, 0.01, luma)) / _uniform(1.2, 1.7, luma)
    shoulder = -_uniform(0, 0.4, luma) * torch.log2(1.03 - luma**3)
    return stops + shoulder + _uniform(0, 0.02, luma) * torch.randn_like(luma)


def _flattened(luma: Tensor) -> Tensor:
    """Spoil the tones as range compression does: less contrast, lifted blacks, a doubtful level."""
    surround = gaussian_blur(luma, 20)
    level = luma.mean((2, 3), keepdim=True)
    flat = level + _uniform(0.8, 1.1, luma) * (surround - level)
    flat = flat + _uniform(0.4, 0.9, luma) * (luma - surround)
    return flat.clamp(1e-3, 1) ** torch.exp(_uniform(-0.12, 0.12, luma))

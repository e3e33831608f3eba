"""Examples for the sd15 model: crops of a photo and of its two hints."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.tonemap.sd15.hints import hint_luma, luma_hint_of, mscn_hint_of
from training.batches import Batch
from training.photos import load_photo, photo_paths, random_crop

# A tile sees as much of a photo as it will of a scene: 640 of 960 pixels.
SHORT_SIDE_IN_TILES = 1.5
# About 2 GB at full size. A larger folder is read again as it is needed.
PHOTOS_HELD = 256


class Examples:
    def __init__(self, folder: Path, tile: int) -> None:
        self.paths = photo_paths(folder)
        self.tile = tile
        self.layers = lru_cache(PHOTOS_HELD)(self._layers)

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        chosen = [self.paths[index] for index in rng.integers(len(self.paths), size=size)]
        with ThreadPoolExecutor() as pool:
            crops = [random_crop(x, self.tile, rng) for x in pool.map(self.layers, chosen)]
        photo, mscn, hint = (torch.stack(crops) / 255).split([3, 1, 1], dim=1)
        return {"photo": 2 * photo - 1, "mscn": mscn, "hint": hint}

    def _layers(self, path: Path) -> Tensor:
        """(5, h, w) in 8 bits. A photo's luma is already display tones, so it takes no curve."""
        photo = load_photo(path, round(SHORT_SIDE_IN_TILES * self.tile))
        y = hint_luma(photo[None].double() / 255)
        hints = torch.cat([mscn_hint_of(y), luma_hint_of(y)], dim=1)[0]
        return torch.cat([photo, (hints * 255).round().to(torch.uint8)])

"""A folder of ordinary photos, held in memory for training."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

ENDINGS = {".jpg", ".jpeg", ".png", ".webp", ".avif", ".tif", ".tiff"}


def load_photos(folder: Path, short_side: int) -> list[Tensor]:
    """Every photo under `folder` as upright (3, h, w) 8-bit sRGB with that short side."""
    return [load_photo(path, short_side) for path in photo_paths(folder)]


def photo_paths(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in ENDINGS)
    paths = [path for path in paths if not path.name.endswith(".gain.png")]
    if not paths:
        raise SystemExit(f"{folder} holds no photos ({', '.join(sorted(ENDINGS))}).")
    return paths


def random_crop(image: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """A square of a (..., h, w) image, mirrored half of the time."""
    top, left = (int(rng.integers(length - side + 1)) for length in image.shape[-2:])
    crop = image[..., top : top + side, left : left + side]
    return crop.flip(-1) if rng.random() < 0.5 else crop


def load_photo(path: Path, short_side: int) -> Tensor:
    photo = Image.fromarray(iio.imread(path, plugin="pillow", index=0, mode="RGB", rotate=True))
    photo = ImageOps.cover(photo, (short_side, short_side), Image.Resampling.HAMMING)
    return torch.from_numpy(np.array(photo)).permute(2, 0, 1)

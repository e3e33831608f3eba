"""Crops of finished photos, each with what the frozen scene reader sees in an unfinished copy."""

from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate
from tqdm import tqdm

from models.colour import srgb_decode
from models.scene_reader import scene_reader
from models.tonemap.compact.finisher import gist
from models.tonemap.compact.look import without_cast
from models.tonemap.compact.survey import Survey
from models.tonemap.parameters import PARAMETERS as P
from training.photos import load_photo
from training.tonemap.unfinishing import random_casts, unfinished

CROPS = 6
# Crops are kept as this many single pixels a side, so that they have the working size's contrast.
SIDE = 48
SHORT_SIDE = 208
GAIN_LEVELS_PER_STOP = 51


class Album(NamedTuple):
    """Each is (photos, crops, ...). `gains` is in stops, and NaN for a photo that has no map."""

    codes: Tensor
    gains: Tensor
    gists: Tensor
    parts: Tensor

    @classmethod
    def of(cls, paths: list[Path], seed: int) -> "Album":
        """The last photo is a grey card, which shows what to do with a flat scene."""
        torch.manual_seed(seed)
        rng = np.random.default_rng(seed)
        card = torch.tensor([P.middle_grey] * 3 + [torch.nan])[:, None, None].expand(-1, 64, 64)
        pages = [_page(_with_gain(path), rng) for path in tqdm(paths, "reading", mininterval=2)]
        return cls(*map(torch.stack, zip(*pages, _page(card, rng), strict=True)))


def _with_gain(path: Path) -> Tensor:
    photo, gain_path = load_photo(path, SHORT_SIDE) / 255, path.with_suffix(".gain.png")
    if not gain_path.exists():
        return torch.cat([photo, torch.full_like(photo[:1], torch.nan)])
    gain = torch.from_numpy(iio.imread(gain_path, mode="L"))[None, None] / GAIN_LEVELS_PER_STOP
    return torch.cat([photo, interpolate(gain, photo.shape[1:], mode="area")[0]])


@torch.no_grad()
def _page(photo: Tensor, rng: np.random.Generator) -> Album:
    crops = [photo[None], *(_crop(photo, rng)[None] for _ in range(CROPS - 1))]
    seen, kept = (
        torch.cat([interpolate(crop, (side, side), mode=mode) for crop in crops])
        for side, mode in ((P.reader_side, "bilinear"), (SIDE, "nearest-exact"))
    )
    scenes = unfinished(srgb_decode(seen[:, :3]), seen[:, 3:]).scenes
    scenes = without_cast(scenes, -random_casts(torch.full((CROPS,), 0.3)))
    features = scene_reader(torch.device("cpu"))(Survey.of(scenes).view())
    codes = (255 * kept[:, :3]).round().byte()
    return Album(codes, kept[:, 3:].half(), gist(features), features.parts.half())


def _crop(photo: Tensor, rng: np.random.Generator) -> Tensor:
    for axis in (1, 2):
        length = round(photo.shape[axis] * rng.uniform(0.6, 1))
        photo = photo.narrow(axis, int(rng.integers(photo.shape[axis] - length + 1)), length)
    return photo.flip(-1) if rng.random() < 0.5 else photo

"""Phones' own gain maps, and how close ours come to them."""

import csv
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import torch
from torch import Tensor

from models.colour import luminance, srgb_decode

OFFSET = 1 / 64
CODES_A_STOP = 51
# A rise counts as a lift above this many stops, and luminance as a shadow below this.
LIFTED, SHADOW = 0.75, 0.05
FOLDS = 4


class PhonePhoto(NamedTuple):
    path: Path
    source: str
    """The repository that it came from, which mostly means one phone and one photographer."""
    fold: int

    def light(self) -> Tensor:
        return srgb_decode(torch.from_numpy(iio.imread(self.path, mode="RGB")) / 255)

    def gain(self) -> Tensor:
        return torch.from_numpy(iio.imread(self.path.with_suffix(".gain.png"))) / CODES_A_STOP


def phone_photos(folder: Path) -> list[PhonePhoto]:
    """In folds of about equal size that share no source."""
    rows = list(csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"))
    sizes, folds = [0] * FOLDS, {}
    for source, count in Counter(row["repo"] for row in rows).most_common():
        folds[source] = sizes.index(min(sizes))
        sizes[folds[source]] += count
    return [PhonePhoto(folder / row["file"], row["repo"], folds[row["repo"]]) for row in rows]


def gain_between(photo: Tensor, hdr: Tensor, dim: int = -1) -> Tensor:
    """In stops of luminance, as phones store it."""
    return ((luminance(hdr, dim) + OFFSET) / (luminance(photo, dim) + OFFSET)).log2().squeeze(dim)


class MapSums(NamedTuple):
    """For each photo, its map error and the sums that the other two scores pool over photos."""

    error: Tensor
    found: Tensor
    lifted: Tensor
    moved: Tensor
    shadows: Tensor

    @classmethod
    def of(cls, ours: Tensor, phones: Tensor, luminance: Tensor) -> "MapSums":
        """From (photos, pixels). Some phones lift the whole photo, so no offset counts."""
        apart, rise, shadow = ours - phones, _rise(phones), luminance < SHADOW
        return cls(
            (apart - apart.median(1, keepdim=True).values).abs().mean(1),
            (_rise(ours).minimum(rise) * (rise > LIFTED)).sum(1),
            (rise * (rise > LIFTED)).sum(1),
            (ours.abs() * shadow).sum(1),
            shadow.sum(1),
        )

    def scores(self) -> tuple[float, float, float]:
        """Map error, lift found and shadows moved."""
        error, found, lifted, moved, shadows = (float(x.sum()) for x in self)
        return error / len(self.error), found / lifted, moved / shadows


def _rise(gain: Tensor) -> Tensor:
    return gain - gain.kthvalue(gain.shape[1] // 10 + 1, 1, keepdim=True).values

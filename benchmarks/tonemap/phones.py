"""How far the picture is from the one that the phone made."""

from pathlib import Path
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
import torch

from benchmarks.peers import Codes
from benchmarks.tonemap.jobs import Job, levels_apart
from imaging.raster import Floats
from models.colour import srgb_decode, srgb_encode
from training.tonemap.album import GAIN_LEVELS_PER_STOP

HEADER = ("Given its HDR", "Given the photo", "Given it dimmed")
DIMMING_STOPS = 3


class PhonePhoto(NamedTuple):
    hdr: Floats
    codes: Codes
    dimmed: Codes


def phone_photos(folder: Path) -> list[PhonePhoto]:
    photos = []
    for path in sorted(folder.glob("*.jpg")):
        codes = iio.imread(path, mode="RGB")
        gain = iio.imread(path.with_suffix(".gain.png"), mode="L") / GAIN_LEVELS_PER_STOP
        light = srgb_decode(torch.from_numpy(codes) / 255)
        dimmed = (255 * srgb_encode(light / 2**DIMMING_STOPS)).round().byte()
        hdr = light.numpy() * np.exp2(gain[..., None], dtype=np.float32)
        photos.append(PhonePhoto(hdr, codes, dimmed.numpy()))
    return photos


def row(job: Job, photos: list[PhonePhoto]) -> list[str]:
    errors = [[levels_apart(job(given), photo.codes) for given in photo] for photo in photos]
    return [f"{error:.1f}" for error in np.mean(errors, axis=0)]

"""The finisher's training: given an unfinished photo, make the finished one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from evaluation.sheets import contact_sheet
from models.colour import luminance, srgb_decode, srgb_encode
from models.tonemap.compact.curves import metered
from models.tonemap.compact.finisher import Finisher
from models.tonemap.compact.survey import Survey, regions_of
from training.batches import Batch
from training.loop import Recipe
from training.tonemap.album import CROPS, Album
from training.tonemap.probe import KINDS, fit_probe, is_of
from training.tonemap.unfinishing import tinted, unfinished

# What a sensor's light is wanted at, for its photo's mean code value. Stock photos are graded
# further towards black and towards white than suits a picture that nobody has asked to be moody.
KEYS = {0: 0.18, 0.24: 0.24, 0.25: 0.42, 0.52: 0.455, 0.62: 0.55, 0.72: 0.64, 1: 0.75}
NIGHT_KEY = 0.26
BACKLIT_LIFT_STOPS = 1.1
BURN_STOPS, DODGE_STOPS, DEEPEST_BLACK = 0.8, 0.4, 0.0008


class Finishing(Recipe):
    learning_rate = 4e-3
    weight_decay = 0.02

    def __init__(
        self,
        finisher: Finisher,
        paths: list[Path],
        album: Album,
        batch_size: int,
        export: Callable[[Path], None],
    ) -> None:
        super().__init__()
        self.finisher, self.album, self.batch_size, self._export = (
            finisher,
            album,
            batch_size,
            export,
        )
        names = [path.name.split("_")[0] for path in paths]
        self.kinds = torch.tensor([KINDS.index(x) if x in KINDS else -1 for x in [*names, ""]])
        self.expected = fit_probe(finisher.probe, album.gists, album.codes, self.kinds)
        # Near-black and featureless wallpapers teach little about a finished picture.
        chances = (album.codes[:, 0].float().mean(1).std((1, 2)) / 45).clamp(0.05, 1) ** 2
        # Phones' photos are what people bring.
        chances[album.gains[:, 0, 0, 0, 0].isfinite()] *= 3.5
        chances[is_of(self.kinds, "night")] = 2
        chances[-1] = 0.01 * chances.sum()
        self.chances = chances

    def batch(self, rng: np.random.Generator) -> Batch:
        chosen = torch.multinomial(self.chances, self.batch_size, replacement=True)
        crop = torch.randint(CROPS, chosen.shape)
        photos, kinds = srgb_decode(self.album.codes[chosen, crop] / 255), self.kinds[chosen]
        gains = self.album.gains[chosen, crop].float()
        scenes, is_raw, is_photo = unfinished(photos, gains)
        y, expected = luminance(photos, dim=1), self.expected[chosen, crop]
        regions = regions_of(torch.log2(y + 0.004))
        backlit = is_photo * _backlight(regions, expected[:, -1:]) * ~is_of(kinds, "night")[:, None]
        # A phone has already opened its shadows.
        backlit[gains[:, 0, 0, 0].isfinite()] /= 3
        y = _opened(y, regions, backlit.maximum(is_of(kinds, "backlit")[:, None]))
        key = srgb_encode(y).mean((2, 3))
        target = srgb_encode(y.lerp(_printed(y, regions), is_raw[..., None, None]))
        wanted = torch.from_numpy(np.interp(key, list(KEYS), list(KEYS.values()))).float()
        wanted = wanted.clamp_max(NIGHT_KEY).where(is_of(kinds, "night")[:, None], wanted)
        lamplit, casts = tinted(photos + 0.001, _cast_chances(kinds))
        return {
            "scenes": scenes,
            "is_raw": is_raw,
            "is_photo": is_photo,
            "expected": expected,
            "parts": self.album.parts[chosen, crop].float(),
            "target": target,
            "key": key.lerp(wanted, is_raw),
            "casts": casts,
            "tinted": lamplit,
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        finisher, target, is_photo = self.finisher, batch["target"], batch["is_photo"]
        survey = Survey.of(batch["scenes"])
        reading = finisher.meter(survey, batch["expected"], is_photo)
        # The curves are taught at the true key, or doubt about the key would flatten them.
        key = target.mean((2, 3))
        look = finisher.curves(survey, reading, key, is_photo)
        tones = look.tones(survey)
        dodge = finisher.dodging(look, survey, batch["parts"])
        tones = tones + dodge
        shift = metered(look, tones, survey, survey.mean(target))
        error = look.codes(tones + shift[..., None, None]) - target
        cast = finisher.balance(batch["tinted"], survey, batch["expected"])
        is_raw, is_dark = batch["is_raw"], (batch["key"] <= NIGHT_KEY).float()
        raw_key = reading.day_key.lerp(reading.dark_key, is_dark)
        # Raw light left unfinished looks worse than a photo finished twice.
        doubt = binary_cross_entropy_with_logits(reading.unfinished, is_raw, 1 + 1.5 * is_raw)
        return {
            "key": _distance(reading.finished_key.lerp(raw_key, is_raw) - batch["key"]),
            "dark": 0.05 * binary_cross_entropy_with_logits(reading.dark, is_dark, is_raw),
            "tones": _distance(error),
            "detail": sum(_distance(error.diff(dim=axis)) for axis in (2, 3)) / 2,
            "restraint": 0.02 * dodge.square().mean() + 0.002 * shift.square().mean(),
            "smoothness": 0.005 * sum(x.diff().square().mean() for x in look[-2:]),
            "unfinished": 0.02 * doubt,
            "cast": 0.1 * smooth_l1_loss(cast, batch["casts"], beta=0.25),
        }

    def sheet(self) -> Image.Image:
        torch.manual_seed(0)
        device = self.finisher.probe.weight.device
        batch = {name: x[:8].to(device) for name, x in self.batch(np.random.default_rng(0)).items()}
        survey = Survey.of(batch["scenes"])
        reading = self.finisher.meter(survey, batch["expected"], batch["is_photo"])
        look = self.finisher.curves(survey, reading, reading.key, batch["is_photo"])
        tones = look.tones(survey)
        rows = {
            "unfinished": survey.view().mean(1, keepdim=True),
            "finished": look.codes(
                tones + metered(look, tones, survey, reading.key)[..., None, None]
            ),
            "photo": batch["target"],
        }
        cells = [[(name, x[0].cpu()) for x in images] for name, images in rows.items()]
        return contact_sheet(cells, cell=(144, 144))

    def export(self, folder: Path) -> None:
        self._export(folder)


def _distance(error: Tensor) -> Tensor:
    return smooth_l1_loss(error, torch.zeros_like(error), beta=0.01)


def _printed(y: Tensor, regions: Tensor) -> Tensor:
    """Photos have blank windows and blocked shadows, for want of light that HDR still holds."""
    burn, dodge = torch.sigmoid(3 * (regions + 0.8)), torch.sigmoid(-1.5 * (regions + 5.5))
    return y * torch.exp2(DODGE_STOPS * dodge - BURN_STOPS * burn) + DEEPEST_BLACK


def _backlight(regions: Tensor, against_sky: Tensor) -> Tensor:
    """(B, 1): 1 where much of a photo is near white and much in shade. Less will do at sunset."""
    bright, dark = torch.sigmoid(4 * (regions + 0.8)), torch.sigmoid(-2.5 * (regions + 3.5))
    both = bright.mean((2, 3)).minimum(dark.mean((2, 3)))
    return (7 * both - 0.9 + 1.3 * torch.sigmoid(3 * (against_sky - 1))).clamp(0, 1)


def _opened(y: Tensor, regions: Tensor, strength: Tensor) -> Tensor:
    """Even finished photos have backlit subjects too dark to see."""
    shade = torch.sigmoid(-1.5 * (regions + 2.7))
    lift = torch.exp2(BACKLIT_LIFT_STOPS * strength[..., None, None] * shade)
    return lift * y / (1 + (lift - 1) * y)


def _cast_chances(kinds: Tensor) -> Tensor:
    """Lamps tint rooms. A low sun's colour is what its picture is of."""
    indoors = is_of(kinds, "interior", "dim", "people")
    return torch.where(indoors, 0.85, torch.where(is_of(kinds, "backlit"), 0, 0.2))

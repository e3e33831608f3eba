"""Last stage: the lift, from phones' gain maps, and what tells a page or graphic from a photo."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import tqdm, trange

from evaluation.gain_maps import MapSums, PhonePhoto, gain_between
from evaluation.sheets import contact_sheet
from models.colour import luminance, srgb_decode, srgb_encode
from models.inverse import InverseToneMapper
from models.inverse.evidence import read_scene, squared
from models.inverse.lift import LiftReader, brightness, describe, ramps
from models.inverse.mapper import save_stack
from models.inverse.network import StackNetwork
from models.inverse.parameters import PARAMETERS as P
from training.batches import Batch
from training.inverse.scenes import Scenes
from training.loop import Recipe

# Pixels across that the loss is taken on.
SIDE = 48
# The price of missing all lift, in stops of map error: where the two scores are traded.
MISSED_LIFT = 0.075
STILL_SHADOWS = 0.06
RIDGE = 0.005


def _described(photo: Tensor) -> Tensor:
    return describe(squared(photo), read_scene(squared(photo)))


@torch.no_grad()
def survey_phones(photos: Sequence[PhonePhoto], network: StackNetwork) -> Batch:
    """Each photo, with its clipped lights as the stack restores them.

    There are no crops, since a phone decides on the whole picture.
    """
    mapper, counts = InverseToneMapper(network.eval(), ""), Counter(x.source for x in photos)
    rows = []
    for photo in tqdm(photos, "phone photos"):
        light = squared(photo.light().permute(2, 0, 1)[None])
        few, gain = (
            F.interpolate(x, SIDE, mode="nearest-exact")[0]
            for x in (light, squared(photo.gain()[None, None]))
        )
        expansion = mapper(light[0].permute(1, 2, 0))
        look = expansion.look._replace(lift=torch.zeros(P.lift_steps), photographic=torch.ones(1))
        render = replace(expansion, look=look).display((SIDE, SIDE), 3)
        restored = render(few.permute(1, 2, 0).contiguous(), slice(None)).permute(2, 0, 1)
        # One photographer's many photos are much alike, and count for less each.
        weight = torch.tensor(counts[photo.source] ** -0.5)
        rows.append([_described(light)[0], few, restored, gain[0], weight])
    names = ("description", "photo", "restored", "gain", "weight")
    return dict(zip(names, map(torch.stack, zip(*rows, strict=True)), strict=True))


@torch.no_grad()
def survey_kinds(scenes: Scenes, count: int, rng: np.random.Generator) -> Batch:
    """Descriptions of pictures that are drawn, and of pictures that are photographed."""
    drawn = np.arange(count) % 4 == 0
    descriptions = []
    for index in trange(count, desc="pages and photos"):
        codes = scenes.drawn(rng) if drawn[index] else scenes.photographed(rng)
        descriptions.append(
            _described(srgb_decode(torch.tensor(codes).permute(2, 0, 1)[None] / 255))
        )
    return {"description": torch.cat(descriptions), "drawn": torch.from_numpy(drawn).float()}


def predicted_gain(lift: LiftReader, phones: Batch) -> Tensor:
    steps, _ = lift(phones["description"])
    stops = (ramps(brightness(phones["photo"], 1)) * steps[:, None, None, None]).sum(-1)
    return gain_between(phones["photo"], phones["restored"] * stops.exp2(), 1)


def map_sums(lift: LiftReader, phones: Batch) -> MapSums:
    maps = predicted_gain(lift, phones), phones["gain"], luminance(phones["photo"], 1)
    return MapSums.of(*(x.flatten(1) for x in maps))


class LiftRecipe(Recipe):
    learning_rate = 0.03

    def __init__(self, network: StackNetwork, phones: Batch, kinds: Batch) -> None:
        super().__init__()
        self.network, self.phones, self.kinds = network.requires_grad_(False), phones, kinds
        network.lift = LiftReader()
        network.lift.calibrate(torch.cat([phones["description"], kinds["description"]]))
        self.lifted = float(map_sums(network.lift, phones).lifted.mean())

    def optimizer(self, trained: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adam(trained)

    def batch(self, rng: np.random.Generator) -> Batch:
        chosen = torch.multinomial(self.phones["weight"], 64, replacement=True)
        others = torch.randint(len(self.kinds["drawn"]), (256,))
        return {name: x[chosen] for name, x in self.phones.items()} | {
            "either": torch.cat(
                [self.kinds["description"][others], self.phones["description"][chosen]]
            ),
            "drawn": F.pad(self.kinds["drawn"][others], (0, len(chosen))),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        lift = self.network.lift
        sums, (_, drawn) = map_sums(lift, batch), lift(batch["either"])
        return {
            "error": sums.error.mean(),
            "missed": MISSED_LIFT * (sums.lifted - sums.found).mean() / max(self.lifted, 1),
            "shadows": 0.3 * (sums.moved / (sums.shadows + 1) - STILL_SHADOWS).relu().mean(),
            "ridge": RIDGE * lift.zones.weight.square().sum(),
            "drawn": F.binary_cross_entropy_with_logits(drawn, batch["drawn"])
            + 0.02 * lift.drawn.weight.square().sum()
            + 2e-4 * sum(x.square().sum() for x in lift.drawn_tones.parameters()),
        }

    def sheet(self) -> Image.Image:
        step, lift = max(1, len(self.phones["gain"]) // 12), self.network.lift
        some = {name: x[::step].to(lift.usual.device) for name, x in self.phones.items()}
        rows = {
            "photo": srgb_encode(some["photo"]).permute(0, 2, 3, 1),
            "our map": predicted_gain(lift, some) / 2,
            "the phone's": some["gain"] / 2,
        }
        cells = [[(name, x.cpu().numpy()) for x in row] for name, row in rows.items()]
        return contact_sheet(cells, (96, 96))

    def export(self, folder: Path) -> None:
        save_stack(self.network, folder)

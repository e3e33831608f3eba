"""First stage: the response reader, which needs only each shot's statistics and so learns fast."""

from itertools import takewhile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from tqdm import tqdm

from evaluation.pu21 import PU21_PEAK, pu21
from evaluation.sheets import contact_sheet
from models.colour import srgb_decode
from models.inverse.parameters import PARAMETERS as P
from models.inverse.response import ResponseReader, level_light, straightened
from models.inverse.statistics import by_level, lattices, level_statistics
from models.weights import save_weights
from training.batches import Batch, batches
from training.inverse.scenes import Scenes, stack_shots
from training.loop import Recipe, Run
from training.muon import Muon

# Errors below about 40 dB are not worth chasing.
ERROR_FLOOR = 1e-4
SHOTS_A_PART = 4000


def describe(shots: Batch) -> Batch:
    """The reader's input, and at each level the missing stops and what missing them costs."""
    photo, codes, truth = (lattices(shots[name])[:, 0] for name in ("photo", "codes", "truth"))
    codes, truth = codes.flatten(2).float(), truth.flatten(2)
    plain = srgb_decode(codes.clamp(min=1) / 255)
    stops = (truth.clamp(1e-5, 50) / plain).log2().clamp(min=-2)
    share, *sums = by_level(codes, [stops, stops.square()], prior=1e-9)
    units = pu21(level_light(photo.device) * sums[0].exp2() * torch.tensor([[[1.0]], [[2.0]]]))
    cost = share * ((units[1] - units[0]) / PU21_PEAK).square()
    scatter = (cost * (sums[1] - sums[0].square()).clamp(min=0)).sum(1)
    statistics = level_statistics(photo).half()
    return {
        "statistics": statistics,
        "stops": _unclipped(sums[0], share, straightened(shots["curve"])),
        "share": share,
        "cost": cost,
        "scatter": scatter,
    }


def _unclipped(stops: Tensor, share: Tensor, camera: Tensor) -> Tensor:
    """Near white, the camera's own curve takes over from the measured stops.

    Light beyond clipping is the exposure models' to add. In the curve it would ring highlights.
    """
    light = level_light(stops.device)
    trusted = light <= P.clip_onset**2
    near = share * trusted * light.square()
    offset = (near * (stops - camera)).sum(1, keepdim=True) / (near.sum(1, keepdim=True) + 1e-12)
    return stops.where(trusted, camera + offset)


def survey(scenes: Scenes, shots: int, run: Run) -> Batch:
    """Descriptions of about that many shots, kept in parts so that a run can resume."""
    count = min(SHOTS_A_PART, shots)

    def part(rng: np.random.Generator) -> Batch:
        groups = ([scenes.shoot(rng) for _ in range(8)] for _ in range(0, count, 8))
        return _joined([describe(stack_shots(group)) for group in groups])

    run.folder.mkdir(parents=True, exist_ok=True)
    paths = [run.folder / f"shots-{run.seed}-{count}-{n}.pt" for n in range(shots // count)]
    done = len(list(takewhile(Path.exists, paths)))
    parts = batches(part, [run.seed], done, run.loaders)
    for path in tqdm(paths[done:], "photographing"):
        torch.save(next(parts), run.folder / "shots.partial")
        (run.folder / "shots.partial").replace(path)
    return _joined([torch.load(path, weights_only=True) for path in paths])


def _joined(parts: list[Batch]) -> Batch:
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def missed_stops(curve: Tensor, batch: Batch) -> Tensor:
    """The error at each level, once mid-tones are matched."""
    light = level_light(curve.device)
    missed = curve - batch["stops"]
    mid_tones = (batch["share"] + 1e-6) * ((light > 0.015) & (light < 0.65))
    return missed - (missed * mid_tones).sum(1, keepdim=True) / mid_tones.sum(1, keepdim=True)


def log_error(curve: Tensor, batch: Batch) -> Tensor:
    """Each shot's log squared error, which values getting an easy photo exactly right."""
    error = (batch["cost"] * missed_stops(curve, batch).square()).sum(1)
    # The exposure models go on to explain about half of the scatter within levels.
    return (error + batch["scatter"] / 2 + ERROR_FLOOR).log()


class ResponseRecipe(Recipe):
    learning_rate = 3e-3
    weight_decay = 0.15

    def __init__(self, reader: ResponseReader, shots: Batch) -> None:
        super().__init__()
        self.reader, self.shots = reader.requires_grad_(True), shots

    def optimizer(self, trained: list[nn.Parameter]) -> Muon:
        return Muon(trained, self.weight_decay)

    def batch(self, rng: np.random.Generator) -> Batch:
        chosen = torch.from_numpy(rng.integers(len(self.shots["stops"]), size=256))
        return {name: values[chosen].float() for name, values in self.shots.items()}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        curve = self.reader(batch["statistics"])
        # A level without pixels costs nothing, so only smoothness keeps the curve sane there.
        slopes = curve.diff() / level_light(curve.device).log2().diff()
        return {
            "error": log_error(curve, batch).mean(),
            "rough": 0.1 * slopes.diff().square().mean(),
        }

    def sheet(self) -> Image.Image:
        """Stops against code: the camera's in white, the reader's in orange."""
        device = self.reader.head.weight.device
        batch = {name: values[:12].float().to(device) for name, values in self.shots.items()}
        curves = self.reader(batch["statistics"])
        plots = []
        for curve, missed in zip(curves, missed_stops(curves, batch), strict=True):
            plot = Image.new("RGB", (256, 200))
            for stops, colour in ((curve - missed, "white"), (curve, "orange")):
                points = zip(P.levels, (120 - 40 * stops).tolist(), strict=True)
                ImageDraw.Draw(plot).line(list(points), colour)
            plots.append(("stops by code", np.asarray(plot)))
        return contact_sheet([plots[:4], plots[4:8], plots[8:]], (256, 200))

    def export(self, folder: Path) -> None:
        save_weights(nn.ModuleDict({"reader": self.reader}), folder / "reader.safetensors", {})

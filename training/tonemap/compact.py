"""The compact model's stages: the finisher, the generation branch, and the control branch."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from evaluation.sheets import contact_sheet
from models.tonemap.compact.backbone import BUNDLED
from models.tonemap.compact.network import DualControlNetwork, Hints, Shape
from models.tonemap.compact.space import TIMESTEPS, alpha_bar, from_latent, to_latent
from models.weights import read_weights, save_weights
from training.batches import Batch
from training.loop import Recipe, Run
from training.photos import photo_paths
from training.tonemap.album import Album
from training.tonemap.examples import Examples
from training.tonemap.finishing import Finishing

SHARES = {"finisher": 0.25, "generation": 0.09, "control": 0.66}
ONLY = {"finisher": ["finisher"], "diffusion": ["generation", "control"]}
# The finisher's examples are small.
FINISHER_BATCHES = 6
# Sampling settles the tones in its first step, from pure noise, so that level is practised most.
PURE_NOISE_SHARE = 0.4


class Stage(Recipe):
    learning_rate = 2e-3

    def __init__(
        self, network: DualControlNetwork, examples: Examples, batch_size: int, controlled: bool
    ) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.examples = examples
        self.batch_size = batch_size
        self.controlled = controlled
        network.requires_grad_(False)
        (network.control if controlled else network.generation).requires_grad_(True)

    def batch(self, rng: np.random.Generator) -> Batch:
        batch = self.examples.batch(self.batch_size, rng)
        t = torch.rand(self.batch_size) * TIMESTEPS
        if self.controlled:
            t[torch.rand(self.batch_size) < PURE_NOISE_SHARE] = TIMESTEPS
        return {**batch, "t": t, "noise": torch.randn(batch["luma"].shape)}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        x0, noise = to_latent(batch["luma"], batch["hint"]), batch["noise"]
        alpha = alpha_bar(batch["t"])[:, None, None, None]
        z = alpha.sqrt() * x0 + (1 - alpha).sqrt() * noise
        velocity = alpha.sqrt() * noise - (1 - alpha).sqrt() * x0
        return {"velocity": smooth_l1_loss(self._predict(z, batch["t"], batch), velocity, beta=0.5)}

    def sheet(self) -> Image.Image:
        torch.manual_seed(0)
        device = self.network.generation.head.weight.device
        batch = {name: x.to(device) for name, x in self.batch(np.random.default_rng(0)).items()}
        x0 = -self._predict(batch["noise"], torch.full_like(batch["t"], TIMESTEPS), batch)
        rows = {
            "MSCN": batch["mscn"] / 3 + 0.5,
            "luma hint": batch["hint"],
            "first step": from_latent(x0, batch["hint"]),
            "photo": batch["luma"],
        }
        return contact_sheet(
            [[(name, tile[0].cpu()) for tile in tiles[:8]] for name, tiles in rows.items()],
            cell=(144, 144),
        )

    def export(self, folder: Path) -> None:
        _export(self.network, folder)

    def _predict(self, z: Tensor, t: Tensor, batch: Batch) -> Tensor:
        control = self.network.control
        hints = control.embed(batch["mscn"], batch["hint"]) if self.controlled else None
        velocity: Tensor = self.network(z, t, hints)
        return velocity


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hints", choices=get_args(Hints), default=Shape.hints)
    parser.add_argument("--only", choices=ONLY, help="the other part is the bundled one")


def stages(arguments: argparse.Namespace, run: Run) -> Iterator[tuple[Recipe, Run]]:
    """Each is trained before the next is asked for."""
    network = DualControlNetwork(Shape(hints=arguments.hints))
    paths = [path for folder in arguments.photos for path in photo_paths(folder)]
    names = ONLY.get(arguments.only, list(SHARES))
    kept = tuple(SHARES.keys() - names)
    bundled = read_weights(BUNDLED).tensors.items()
    network.load_state_dict({name: x for name, x in bundled if name.startswith(kept)}, strict=False)

    def part(name: str) -> Run:
        share = SHARES[name] / sum(SHARES[x] for x in names)
        steps = run.steps and max(1, round(run.steps * share))
        return replace(run, folder=run.folder / name, minutes=run.minutes * share, steps=steps)

    if "finisher" in names:
        album, batch = Album.of(paths, run.seed), FINISHER_BATCHES * arguments.batch
        export = partial(_export, network)
        yield Finishing(network.finisher, paths, album, batch, export), part("finisher")
    if "control" in names:
        examples = Examples(paths)
        yield Stage(network, examples, arguments.batch, False), part("generation")
        network.control.encoder.load_state_dict(network.generation.encoder.state_dict())
        yield Stage(network, examples, arguments.batch, True), part("control")


def _export(network: DualControlNetwork, folder: Path) -> None:
    save_weights(network, folder / "compact.safetensors", asdict(network.shape))

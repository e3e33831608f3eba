"""The compact model's two stages: the generation branch, then the control branch."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from evaluation.sheets import contact_sheet
from models.tonemap.compact.network import DualControlNetwork, Hints, Shape
from models.tonemap.compact.space import TIMESTEPS, alpha_bar, from_latent, to_latent
from models.weights import save_weights
from training.loop import Batch, Recipe, Run
from training.tonemap.examples import Examples

GENERATION_SHARE = 0.12
# Sampling settles the tones in its first step, from pure noise, so that level is practised most.
PURE_NOISE_SHARE = 0.4


class Stage(Recipe):
    learning_rate = 2e-3

    def __init__(
        self, network: DualControlNetwork, examples: Examples, batch_size: int, controlled: bool
    ) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.examples = examples
        self.batch_size = batch_size
        self.controlled = controlled
        network.generation.requires_grad_(not controlled)
        network.control.requires_grad_(controlled)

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
        save_weights(self.network, folder / "compact.safetensors", asdict(self.network.shape))

    def _predict(self, z: Tensor, t: Tensor, batch: Batch) -> Tensor:
        control = self.network.control
        hints = control.embed(batch["mscn"], batch["hint"]) if self.controlled else None
        velocity: Tensor = self.network(z, t, hints)
        return velocity


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hints", choices=get_args(Hints), default=Shape.hints)


def stages(arguments: argparse.Namespace, run: Run) -> Iterator[tuple[Recipe, Run]]:
    """Each is trained before the next is asked for."""
    network = DualControlNetwork(Shape(hints=arguments.hints))
    examples = Examples(arguments.photos)

    def part(name: str, share: float) -> Run:
        steps = run.steps and max(1, round(run.steps * share))
        return replace(run, folder=run.folder / name, minutes=run.minutes * share, steps=steps)

    yield Stage(network, examples, arguments.batch, False), part("generation", GENERATION_SHARE)
    network.control.encoder.load_state_dict(network.generation.encoder.state_dict())
    yield Stage(network, examples, arguments.batch, True), part("control", 1 - GENERATION_SHARE)

"""The sd15 model's two stages: the control branch, then the auxiliary encoder."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import mse_loss

from evaluation.sheets import contact_sheet
from models.errors import WeightsError
from models.tonemap.sd15.checkpoint import convert_base, read_embeddings, read_tensors
from models.tonemap.sd15.networks import (
    LATENT_SCALE,
    TILE_MULTIPLE,
    AuxiliaryEncoder,
    ControlBranch,
    Networks,
    Shape,
)
from models.tonemap.sd15.noise import NoisePass, Text
from models.tonemap.sd15.schedule import ALPHA_BAR, TIMESTEPS
from models.tonemap.sd15.store import read_networks, save_networks
from training.batches import Batch
from training.loop import Recipe, Run
from training.tonemap.sd15_examples import Examples

STAGES = ("control", "auxiliary")
SHEET_TIMESTEP = 501


class Stage(Recipe):
    """Only the part of `networks` that `part` names is trained."""

    weight_decay = 1e-2
    # A save at full width writes over 10 GB.
    seconds_between_saves = 1800

    def __init__(
        self,
        networks: Networks,
        part: str,
        examples: Examples,
        batch_size: int,
        learning_rate: float,
    ) -> None:
        super().__init__()
        self.networks = networks.requires_grad_(False)
        networks.get_submodule(part).requires_grad_(True)
        self.part = part
        self.examples = examples
        self.batch_size = batch_size
        self.learning_rate = learning_rate

    def batch(self, rng: np.random.Generator) -> Batch:
        t = torch.randint(TIMESTEPS, (self.batch_size,))
        return {**self.examples.batch(self.batch_size, rng), "t": t}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        noisy = self._noised(batch)
        eps = noisy.predicted() if self.part == "control" else noisy.recomputed()
        return {"noise": mse_loss(eps, noisy.noise)}

    def sheet(self) -> Image.Image:
        torch.manual_seed(0)
        batch = self.examples.batch(min(4, self.batch_size), np.random.default_rng(0))
        batch["t"] = torch.full((len(batch["photo"]),), SHEET_TIMESTEP)
        noisy = self._noised(
            {name: x.to(self.networks.prompts.device) for name, x in batch.items()}
        )
        rows = {
            "MSCN": batch["mscn"].expand(-1, 3, -1, -1),
            "luma hint": batch["hint"].expand(-1, 3, -1, -1),
            "denoised": noisy.picture(noisy.predicted()) / 2 + 0.5,
            "encoded again": noisy.picture(noisy.recomputed()) / 2 + 0.5,
            "photo": batch["photo"] / 2 + 0.5,
        }
        return contact_sheet(
            [[(name, x.permute(1, 2, 0).cpu()) for x in tiles] for name, tiles in rows.items()],
            cell=(256, 256),
        )

    def export(self, folder: Path) -> None:
        save_networks(self.networks, folder)

    def _noised(self, batch: Batch) -> "NoisyLatent":
        networks = self.networks
        clean = networks.vae.encode(batch["photo"]).latent_dist.sample().float() * LATENT_SCALE
        hints = networks.control.embed(batch["mscn"], batch["hint"])
        empty_prompt = Text(networks, networks.prompts[:1])
        return NoisyLatent(
            networks, empty_prompt, hints, clean, torch.randn_like(clean), batch["t"]
        )


class NoisyLatent:
    """Clean latents with noise added, and each stage's estimate of that noise."""

    def __init__(
        self,
        networks: Networks,
        text: Text,
        hints: tuple[Tensor, Tensor],
        clean: Tensor,
        noise: Tensor,
        t: Tensor,
    ) -> None:
        self.networks, self.text, self.hints = networks, text, hints
        self.noise, self.t = noise, t
        alpha = ALPHA_BAR.to(t.device)[t].view(-1, 1, 1, 1)
        self.signal, self.spread = alpha.sqrt(), (1 - alpha).sqrt()
        self.z = self.signal * clean + self.spread * noise

    def predicted(self) -> Tensor:
        noise = NoisePass(self.networks, self.text, self.z, self.t)
        return noise.predict(noise.residuals(self.hints))[0]

    def recomputed(self) -> Tensor:
        """From E(D(x0), t), as sampling does after a refinement."""
        x0: Tensor = self.networks.auxiliary(self.picture(self.predicted()), self.t).float()
        return (self.z - self.signal * x0) / self.spread

    def picture(self, eps: Tensor) -> Tensor:
        return self.networks.decode((self.z - self.spread * eps) / self.signal)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--base", type=Path, help="a Stable Diffusion 1.5 checkpoint, to start anew")
    start.add_argument("--init", help="an imported or trained model's folder or hub id, to go on")
    parser.add_argument("--embeddings", type=Path, help="the prompts', if --base has no CLIP")
    parser.add_argument("--tile", type=int, help="side of the crops; 640, or that of --init")
    parser.add_argument("--stage", choices=STAGES, help="this one only; by default both, in turn")
    parser.add_argument("--learning-rate", type=float, default=1e-5)


def stages(arguments: argparse.Namespace, run: Run) -> Iterator[tuple[Recipe, Run]]:
    """Each is trained before the next is asked for, and they share the budget equally."""
    if arguments.tile is not None and (arguments.tile <= 0 or arguments.tile % TILE_MULTIPLE):
        raise SystemExit(f"--tile must be a positive multiple of {TILE_MULTIPLE}.")
    try:
        networks = _from_base(arguments) if arguments.base else read_networks(arguments.init)[0]
    except (WeightsError, OSError) as error:
        raise SystemExit(str(error)) from error
    networks.shape = replace(networks.shape, tile=arguments.tile or networks.shape.tile)
    examples = Examples(arguments.photos, networks.shape.tile)
    parts = [arguments.stage] if arguments.stage else STAGES
    for part in parts:
        steps = run.steps and max(1, run.steps // len(parts))
        share = replace(
            run, folder=run.folder / part, minutes=run.minutes / len(parts), steps=steps
        )
        yield Stage(networks, part, examples, arguments.batch, arguments.learning_rate), share


def _from_base(arguments: argparse.Namespace) -> Networks:
    """The control branch starts as a copy of the U-Net's encoder that adds nothing to it."""
    embeddings = read_embeddings(arguments.embeddings) if arguments.embeddings else None
    networks = convert_base(read_tensors(arguments.base), embeddings, Shape.tile)
    networks.control = ControlBranch(networks.unet)
    networks.control.net.load_state_dict(networks.unet.state_dict(), strict=False)
    networks.auxiliary = AuxiliaryEncoder(tuple(networks.vae.config.block_out_channels))
    # The block that takes in the luma hint must at first pass the copied features on unchanged.
    join = networks.control.luma_join
    torch.nn.init.dirac_(join.conv_shortcut.weight)
    for parameter in (join.conv_shortcut.bias, *join.conv2.parameters()):
        torch.nn.init.zeros_(parameter)
    # With its last layer at zero as well, no gradient would reach the luma embedding at first.
    networks.control.luma_embedding.conv_out.reset_parameters()
    return networks

"""The training loop of every model: seeded, resumable, and bounded by time or by steps."""

import argparse
import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, broadcast
from PIL import Image
from torch import Tensor, nn
from tqdm import tqdm

from training.batches import Batch, batches, default_loaders

WARM_UP_SHARE = 0.02


class Recipe(nn.Module, ABC):
    """What is particular to one model's training. Parameters that require gradients are trained."""

    learning_rate: float = 1e-3
    weight_decay: float = 1e-4
    seconds_between_saves: float = 120

    def optimizer(self, trained: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(trained, weight_decay=self.weight_decay, fused=True)

    @abstractmethod
    def batch(self, rng: np.random.Generator) -> Batch:
        """Examples on the CPU. Torch's own generator is seeded for the step as well."""

    @abstractmethod
    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Named, weighted losses; their sum is minimised."""

    @abstractmethod
    def sheet(self) -> Image.Image:
        """What the model now makes of a few fixed examples."""

    @abstractmethod
    def export(self, folder: Path) -> None:
        """Write the weights in the form that the service loads."""


@dataclass(frozen=True)
class Run:
    """The budget counts earlier sittings in `folder`: the same command resumes a stopped run."""

    folder: Path
    minutes: float
    steps: int | None = None
    seed: int = 0
    precision: str = "no"
    loaders: int = 0

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser, folder: Path) -> None:
        parser.add_argument("--out", type=Path, default=folder, help="weights, sheets and state")
        parser.add_argument("--minutes", type=float, default=60, help="in all, resumed included")
        parser.add_argument("--steps", type=int, help="in place of --minutes; repeats exactly")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--precision", choices=["no", "bf16", "fp16"], default="no")
        parser.add_argument(
            "--loaders", type=int, default=default_loaders(), help="processes that make examples"
        )

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> "Run":
        return cls(
            arguments.out,
            arguments.minutes,
            arguments.steps,
            arguments.seed,
            arguments.precision,
            arguments.loaders,
        )

    def progress(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / (60 * self.minutes)


def train(recipe: Recipe, run: Run) -> list[float]:
    """Train until the budget is spent, and return the loss of every step so far."""
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(mixed_precision=run.precision, kwargs_handlers=[unused])
    recipe.to(accelerator.device).train()
    trained = [parameter for parameter in recipe.parameters() if parameter.requires_grad]
    optimizer = recipe.optimizer(trained)
    losses, seconds = _resume(recipe, optimizer, run.folder)
    model, optimizer = accelerator.prepare(recipe, optimizer)

    def save() -> None:
        if accelerator.is_main_process:
            _save(recipe, optimizer, run.folder, losses, time.monotonic() - began)

    def progress() -> float:
        # Every process follows the first one's clock, or they would stop at different steps.
        own = run.progress(len(losses), time.monotonic() - began)
        return float(broadcast(torch.tensor([own], device=accelerator.device)))

    seeds = [run.seed, accelerator.process_index]
    examples = batches(recipe.batch, seeds, len(losses), run.loaders)
    saved = time.monotonic()
    began = saved - seconds
    style = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    quiet = not accelerator.is_main_process
    with tqdm(
        desc=run.folder.name, total=1.0, bar_format=style, mininterval=2, miniters=0, disable=quiet
    ) as bar:
        while (done := progress()) < 1:
            batch = {name: x.to(accelerator.device) for name, x in next(examples).items()}
            torch.manual_seed(hash((*seeds, len(losses))))
            for group in optimizer.param_groups:
                group["lr"] = recipe.learning_rate * _rate_share(done)
            loss = torch.stack(list(model(batch, done).values())).sum()
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(trained, 1.0)
            optimizer.step()
            optimizer.zero_grad()

            losses.append(loss.item())
            bar.set_postfix(step=len(losses), loss=f"{np.mean(losses[-200:]):.4f}", refresh=False)
            bar.update(done - bar.n)
            if time.monotonic() - saved > recipe.seconds_between_saves:
                save()
                saved = time.monotonic()
    save()
    accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    return losses


def _rate_share(progress: float) -> float:
    return min(1, 0.05 + progress / WARM_UP_SHARE) * (1 + math.cos(math.pi * progress)) / 2


def _resume(recipe: Recipe, optimizer: Any, folder: Path) -> tuple[list[float], float]:
    if not (folder / "state.pt").exists():
        return [], 0.0
    state = torch.load(folder / "state.pt", map_location="cpu", weights_only=True)
    recipe.load_state_dict(state["recipe"])
    optimizer.load_state_dict(state["optimizer"])
    return state["losses"], state["seconds"]


def _save(
    recipe: Recipe, optimizer: Any, folder: Path, losses: list[float], seconds: float
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    state = {"recipe": recipe.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save({**state, "losses": losses, "seconds": seconds}, folder / "state.partial")
    (folder / "state.partial").replace(folder / "state.pt")
    recipe.export(folder)
    with torch.no_grad():
        recipe.eval().sheet().save(folder / f"sheet-{len(losses):07}.png")
    recipe.train()

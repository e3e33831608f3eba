"""What a diffusion model brings to the one tone-mapping pipeline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from models.tonemap.sampler import Denoiser, Step

# From the draft, the scene, detail and saturation to (1, 3, h, w) display code values.
LastStep = Callable[[Tensor, Tensor, float, float], Tensor]


class Conditions(NamedTuple):
    """(N, 1, h, w) each: the structure that refinement puts in, and the two control hints."""

    structure: Tensor
    mscn_hint: Tensor
    luma_hint: Tensor


@dataclass(frozen=True)
class Settings:
    tile: int
    stride: int
    tiles_per_batch: int
    noise_shape: tuple[int, int, int]
    steps: int
    gamma: float


class Backbone(Protocol):
    settings: Settings
    version: str
    device: torch.device

    @property
    def last_step(self) -> LastStep | None:
        """If there is one, it replaces the fitted map for a scene that is of the working size."""

    def working_size(self, width: int, height: int) -> tuple[int, int]: ...

    def conditions(self, scene: Tensor) -> Conditions:
        """From (1, 3, h, w) linear light at the working size."""

    def schedule(self, steps: int) -> list[Step]: ...

    def denoiser(self, tiles: Conditions) -> Denoiser: ...

    def display(self, decoded: Tensor) -> Tensor:
        """Decoded tiles as display code values from 0 to 1, in one channel or three."""

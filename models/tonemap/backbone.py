"""What a diffusion model brings to the one tone-mapping pipeline."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from models.tonemap.levels import Levels
from models.tonemap.sampler import Denoiser, Step

# From the draft, the scene, detail and saturation to (1, 3, h, w) display code values.
LastStep = Callable[[Tensor, Tensor, float, float], Tensor]


class Conditions(NamedTuple):
    """(N, 1, h, w) each: the structure that refinement puts in, and the two control hints."""

    structure: Tensor
    mscn_hint: Tensor
    luma_hint: Tensor


@dataclass(frozen=True)
class Controls:
    """`is_photo` says that the luminance 1.0 is an ordinary photo's white.

    A `look` has already settled what `even` and `white_balance` would.
    """

    exposure: float = 0.0
    detail: float = 1.0
    saturation: float = 1.0
    steps: int | None = None
    seed: int = 0
    even: bool = False
    white_balance: bool = False
    is_photo: bool = False
    look: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Settings:
    """Without a `tile`, the network takes the whole image, and noise of its size."""

    steps: int
    gamma: float
    tile: int = 0
    stride: int = 0
    tiles_per_batch: int = 1
    noise_shape: tuple[int, ...] = ()
    uses_all_cores: bool = False


@dataclass(frozen=True)
class Plan:
    """What is decided before sampling. The draft goes `share` of the way from `hint` to the sample.

    `gains` are those of the three channels, and `levels` is the scene after them.
    """

    levels: Levels
    conditions: Conditions
    hint: Tensor | None = None
    share: float = 1.0
    crispness: float = 1.0
    hardness: float = 1.0
    gains: tuple[float, ...] = (1.0, 1.0, 1.0)
    purity: float = 1.0
    look: tuple[float, ...] | None = None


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


@runtime_checkable
class Planner(Protocol):
    """A backbone that reads the scene, and so can meter it, balance it and keep a look."""

    def plan(self, scene: Tensor, controls: Controls) -> Plan: ...

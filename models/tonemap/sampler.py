"""DDIM (Song et al. 2021) with structure refinement (Zhu et al. 2024), for any backbone."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from models.tonemap.structure import refine_structure


@dataclass(frozen=True)
class Step:
    """A timestep, its alpha-bar, and the alpha-bar of the level that it leads to."""

    t: int
    alpha: float
    next_alpha: float


class Denoiser(Protocol):
    """A backbone's networks and codec, bound to the hints of one batch of tiles."""

    def predict_clean(self, z: Tensor, step: Step) -> Tensor: ...

    def decode(self, x0: Tensor) -> Tensor: ...

    def encode(self, image: Tensor, step: Step) -> Tensor: ...


@dataclass(frozen=True)
class Refinement:
    structure: Tensor
    gamma: float
    at_steps: Container[int]


def ddim(
    denoiser: Denoiser,
    z: Tensor,
    schedule: list[Step],
    refinement: Refinement,
    on_step: Callable[[Tensor], None],
) -> Tensor:
    """The last latent. `on_step` is given the latent after each step."""
    for index, step in enumerate(schedule):
        x0 = denoiser.predict_clean(z, step)
        if index in refinement.at_steps:
            image = refine_structure(denoiser.decode(x0), refinement.structure, refinement.gamma)
            x0 = denoiser.encode(image, step)
        eps = (z - step.alpha**0.5 * x0) / (1 - step.alpha) ** 0.5
        z = step.next_alpha**0.5 * x0 + (1 - step.next_alpha) ** 0.5 * eps
        on_step(z)
    return z

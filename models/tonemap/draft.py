"""The diffusion model's picture of a scene, at the working size."""

from collections.abc import Callable, Container
from contextlib import nullcontext
from itertools import count

import torch
from torch import Tensor

from models.device import on_all_cores
from models.tonemap.backbone import Backbone, Conditions
from models.tonemap.sampler import Refinement, ddim
from models.tonemap.tiles import Tiling


def sample_draft(
    backbone: Backbone,
    conditions: Conditions,
    *,
    steps: int,
    seed: int,
    refine_at: Container[int],
    on_progress: Callable[[float], None],
) -> Tensor:
    """(1, C, h, w) display code values from 0 to 1."""
    settings = backbone.settings
    height, width = conditions.structure.shape[-2:]
    tiling = Tiling(height, width, settings.tile, settings.stride)
    batches = [conditions]
    if settings.tile:
        split = (tiling.split(x).split(settings.tiles_per_batch) for x in conditions)
        batches = [Conditions(*tiles) for tiles in zip(*split, strict=True)]
    # Drawn on the CPU, so that a seed gives the same picture on every device.
    generator = torch.Generator().manual_seed(seed)
    shape = settings.noise_shape or (1, height, width)
    noise = torch.randn(shape, generator=generator, device="cpu").to(backbone.device)
    schedule = backbone.schedule(steps)
    steps_taken = count(1)

    def sample(tiles: Conditions) -> Tensor:
        denoiser = backbone.denoiser(tiles)
        z = ddim(
            denoiser,
            noise.expand(len(tiles.structure), -1, -1, -1),
            schedule,
            Refinement(tiles.structure, settings.gamma, refine_at),
            lambda _: on_progress(next(steps_taken) / (len(schedule) * len(batches))),
        )
        return backbone.display(denoiser.decode(z))

    with on_all_cores() if settings.uses_all_cores else nullcontext():
        samples = torch.cat([sample(tiles) for tiles in batches])
    return tiling.merge(samples) if settings.tile else samples

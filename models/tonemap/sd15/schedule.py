"""Stable Diffusion's noise levels, and the DDIM steps through them."""

import torch

from models.tonemap.sampler import Step

TIMESTEPS = 1000
FIRST_TIMESTEP = 951
_BETAS = torch.linspace(0.00085**0.5, 0.012**0.5, TIMESTEPS, dtype=torch.float64, device="cpu") ** 2
ALPHA_BAR = torch.cumprod(1 - _BETAS, dim=0).float()


def ddim_steps(count: int) -> list[Step]:
    """Twenty steps are the paper's 951, 901, ..., 1. Any other number also starts at 951."""
    spacing = min(TIMESTEPS / count, (FIRST_TIMESTEP - 1) / max(1, count - 1))
    times = [round(FIRST_TIMESTEP - index * spacing) for index in range(count)]
    return [
        Step(t, float(ALPHA_BAR[t]), float(ALPHA_BAR[following]))
        for t, following in zip(times, [*times[1:], 0], strict=True)
    ]

"""The compact network's layers. Importing a library's would add two seconds to every start."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

TIME_WIDTH = 64


def perceptron(*widths: int) -> nn.Sequential:
    """Its outputs start near zero."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.SiLU()]
    with torch.no_grad():
        for parameter in layers[-2].parameters():
            parameter.mul_(0.1)
    return nn.Sequential(*layers[:-1])


class TimeEmbedding(nn.Module):
    """Sines and cosines of the timestep, through two layers (Ho et al. 2020)."""

    def __init__(self) -> None:
        super().__init__()
        self.linear_1, self.linear_2 = (nn.Linear(TIME_WIDTH, TIME_WIDTH) for _ in range(2))

    def forward(self, t: Tensor) -> Tensor:
        angles = t[:, None] * 10 ** torch.linspace(0, -4, TIME_WIDTH // 2, device=t.device)
        waves = torch.cat([angles.sin(), angles.cos()], 1).to(self.linear_1.weight.dtype)
        time: Tensor = self.linear_2(silu(self.linear_1(waves)))
        return time


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.GroupNorm(4, width, eps=1e-6) for _ in range(2))
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.time_emb_proj = nn.Linear(TIME_WIDTH, width)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor, time: Tensor) -> Tensor:
        h = self.conv1(silu(self.norm1(features), inplace=True))
        h += self.time_emb_proj(silu(time))[..., None, None]
        change: Tensor = self.conv2(silu(self.norm2(h), inplace=True))
        return features + change


class Downsample(nn.Module):
    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width_in, width_out, 3, stride=2, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        halved: Tensor = self.conv(features)
        return halved

"""The trained inverse tone mapper."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from models.inverse.expansion import Expansion
from models.inverse.network import Architecture, StackNetwork
from models.weights import WEIGHTS, load_network

BUNDLED = WEIGHTS / "inverse.safetensors"
WORKING_SIDE = 256


@dataclass(frozen=True)
class InverseToneMapper:
    network: StackNetwork
    version: str

    @classmethod
    def load(cls, device: torch.device | str = "cpu", path: Path = BUNDLED) -> "InverseToneMapper":
        network, version = load_network(
            path, lambda x: StackNetwork(Architecture(**x.config)), "the inverse tone mapper"
        )
        return cls(network.to(device), version)

    @staticmethod
    def working_size(width: int, height: int) -> tuple[int, int]:
        """Each side is bounded on its own: the network sees every shape as a square."""
        return min(width, WORKING_SIDE), min(height, WORKING_SIDE)

    @torch.no_grad()
    def __call__(self, photo: Tensor) -> Expansion:
        """From (h, w, 3) linear pixels on the model's device, picked at the working size.

        Averages would mix clipped pixels with others, which looks like a camera's shoulder.
        """
        planes = photo.permute(2, 0, 1)[None].contiguous()
        curve = self.network.reader.read(planes)
        return Expansion.of(planes, curve[0], self.network(planes, curve))

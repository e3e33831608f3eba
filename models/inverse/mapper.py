"""The trained inverse tone mapper."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from models.errors import WeightsError
from models.inverse.expansion import Expansion
from models.inverse.network import Architecture, StackNetwork
from models.weights import WEIGHTS, read_weights

BUNDLED = WEIGHTS / "inverse.safetensors"
# Averaging more pixels would mix clipped with unclipped ones, which looks like a camera's shoulder.
WORKING_SIDE = 512


@dataclass(frozen=True)
class InverseToneMapper:
    network: StackNetwork
    version: str

    @classmethod
    def load(cls, device: torch.device | str = "cpu", path: Path = BUNDLED) -> "InverseToneMapper":
        weights = read_weights(path)
        try:
            network = StackNetwork(Architecture(**weights.config))
            network.load_state_dict(weights.tensors)
        except (TypeError, RuntimeError) as error:
            raise WeightsError(f"{path} does not hold an inverse tone mapper.") from error
        return cls(network.to(device).eval().requires_grad_(False), weights.version)

    @staticmethod
    def working_size(width: int, height: int) -> tuple[int, int]:
        """Each side is bounded on its own: the network sees every shape as a square."""
        return min(width, WORKING_SIDE), min(height, WORKING_SIDE)

    @torch.no_grad()
    def __call__(self, photo: Tensor) -> Expansion:
        """From the (h, w, 3) linear photo at its working size, on the model's device."""
        planes = photo.permute(2, 0, 1)[None].contiguous()
        return Expansion.of(planes, self.network(planes))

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
WORKING_SIDE = 256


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
        """From (h, w, 3) linear pixels on the model's device, picked at the working size.

        Averages would mix clipped pixels with others, which looks like a camera's shoulder.
        """
        planes = photo.permute(2, 0, 1)[None].contiguous()
        curve = self.network.reader.read(planes)
        return Expansion.of(planes, curve[0], self.network(planes, curve))

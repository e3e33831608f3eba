"""The compact model as a backbone."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor

from models.tonemap.backbone import Conditions, Settings
from models.tonemap.compact import space
from models.tonemap.compact.hint import hint_tones
from models.tonemap.compact.network import DualControlNetwork, Shape
from models.tonemap.levels import Levels
from models.tonemap.sampler import Step
from models.weights import WEIGHTS, load_network

STRIDE = 72
WORKING_PIXELS = 240 * 320
MOST_TILES_ACROSS = 10


class CompactBackbone:
    last_step = None
    settings = Settings(
        tile=space.TILE,
        stride=STRIDE,
        tiles_per_batch=32,
        noise_shape=(1, space.TILE, space.TILE),
        steps=2,
        gamma=1.0,
    )

    def __init__(self, device: torch.device, path: Path = WEIGHTS / "compact.safetensors") -> None:
        self.network, version = load_network(
            path, lambda weights: DualControlNetwork(Shape(**weights.config)), "compact"
        )
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.version = f"compact-{version}"
        self.device = device

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        """Whole tiles, chosen by the shape alone so that a scene looks the same at any size."""
        scale = (WORKING_PIXELS / (width * height)) ** 0.5

        def whole_tiles(length: float) -> int:
            strides = round((length - space.TILE) / STRIDE)
            return space.TILE + STRIDE * min(MOST_TILES_ACROSS - 1, max(0, strides))

        return whole_tiles(width * scale), whole_tiles(height * scale)

    def conditions(self, scene: Tensor) -> Conditions:
        levels = Levels.of(scene)
        structure = space.structure_of(levels.stops)
        return Conditions(structure, structure, space.luma_hint_of(hint_tones(levels)))

    def schedule(self, steps: int) -> list[Step]:
        times = torch.linspace(space.TIMESTEPS, 0, steps + 1, device="cpu").round()
        levels = pairwise(space.alpha_bar(times).tolist())
        return [Step(int(t), *alphas) for t, alphas in zip(times[:-1], levels, strict=True)]

    def denoiser(self, tiles: Conditions) -> "CompactDenoiser":
        return CompactDenoiser(self.network, tiles)

    def display(self, decoded: Tensor) -> Tensor:
        return decoded.clamp(0, 1)


class CompactDenoiser:
    def __init__(self, network: DualControlNetwork, tiles: Conditions) -> None:
        self.network = network
        self.luma_hint = tiles.luma_hint
        self.hints = network.control.embed(tiles.mscn_hint, tiles.luma_hint)

    def predict_clean(self, z: Tensor, step: Step) -> Tensor:
        with torch.autocast("cuda", enabled=z.is_cuda):
            velocity = self.network(z, z.new_full((1,), step.t), self.hints).float()
        x0: Tensor = step.alpha**0.5 * z - (1 - step.alpha) ** 0.5 * velocity
        return x0

    def decode(self, x0: Tensor) -> Tensor:
        return space.from_latent(x0, self.luma_hint)

    def encode(self, image: Tensor, step: Step) -> Tensor:
        return space.to_latent(image, self.luma_hint)

"""The paper's model as a backbone."""

import torch
from torch import Tensor

from models.tonemap.backbone import Conditions, Settings
from models.tonemap.curve import fit_strength
from models.tonemap.sampler import Step
from models.tonemap.sd15 import hints
from models.tonemap.sd15.last_step import last_step
from models.tonemap.sd15.networks import (
    LATENT_CHANNELS,
    PIXELS_PER_LATENT,
    TILE_MULTIPLE,
    Networks,
)
from models.tonemap.sd15.noise import NoisePass, Text
from models.tonemap.sd15.parameters import PARAMETERS
from models.tonemap.sd15.schedule import ddim_steps
from models.tonemap.sd15.store import read_networks
from models.weights import model_version

GIB = 2**30


def load(source: str, device: torch.device | str, *, exact: bool) -> "Sd15Backbone":
    """`source` is a folder or a Hugging Face id. `exact` is the paper's whole procedure."""
    networks, version = read_networks(source)
    device = torch.device(device)
    networks.to(device, torch.float32 if device.type == "cpu" else torch.float16)
    return Sd15Backbone(networks, version, exact=exact)


class Sd15Backbone:
    def __init__(self, networks: Networks, version: str, *, exact: bool) -> None:
        self.networks = networks
        self.exact = exact
        self.version = f"sd15-{model_version(PARAMETERS, version)}{'-exact' if exact else ''}"
        self.device = networks.prompts.device
        self.last_step = last_step if exact else None
        with torch.no_grad():
            self.text = Text(networks, networks.prompts)
        tile, stride = _tiling(networks.shape.tile, exact)
        self.settings = Settings(
            tile=tile,
            stride=stride,
            tiles_per_batch=_tiles_per_batch(self.device),
            noise_shape=(LATENT_CHANNELS, tile // PIXELS_PER_LATENT, tile // PIXELS_PER_LATENT),
            steps=PARAMETERS.steps,
            gamma=PARAMETERS.gamma,
            uses_all_cores=True,
        )

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        scale = min(
            1, PARAMETERS.short_side / min(width, height), PARAMETERS.long_side / max(width, height)
        )
        return max(1, round(width * scale)), max(1, round(height * scale))

    def conditions(self, scene: Tensor) -> Conditions:
        scene = hints.precise(scene).clamp_min(0)
        y = hints.hint_luma(hints.over_peak(scene))
        strength = PARAMETERS.lambda_factor * fit_strength(hints.over_peak(y))
        structure = hints.structure_of(scene)
        return Conditions(
            (structure.float() if self.device.type == "mps" else structure).to(self.device),
            hints.mscn_hint_of(y).to(self.device),
            hints.luma_hint_of(hints.log_tones(y, strength)).to(self.device),
        )

    def schedule(self, steps: int) -> list[Step]:
        return ddim_steps(steps)

    def denoiser(self, tiles: Conditions) -> "Sd15Denoiser":
        return Sd15Denoiser(self.networks, self.text, tiles)

    def display(self, decoded: Tensor) -> Tensor:
        # Clamping would pass an overflow off as a black or white picture.
        if not decoded.is_meta and not decoded.isfinite().all():
            raise FloatingPointError(f"The sd15 networks overflowed in {self.networks.dtype}.")
        codes = (127.5 * decoded + 127.5).clamp(0, 255)
        return (codes.floor() if self.exact else codes) / 255


class Sd15Denoiser:
    """Latents and images stay in float32 between the networks, whatever their precision."""

    def __init__(self, networks: Networks, text: Text, tiles: Conditions) -> None:
        self.networks = networks
        self.text = text
        self.hints = networks.control.embed(
            tiles.mscn_hint.to(networks.dtype), tiles.luma_hint.to(networks.dtype)
        )

    def predict_clean(self, z: Tensor, step: Step) -> Tensor:
        noise = NoisePass(self.networks, self.text, z, z.new_full((1,), step.t))
        unconditional, conditional = noise.predict(noise.residuals(self.hints))
        eps = unconditional + PARAMETERS.guidance * (conditional - unconditional)
        x0: Tensor = (z - (1 - step.alpha) ** 0.5 * eps) / step.alpha**0.5
        return x0

    def decode(self, x0: Tensor) -> Tensor:
        return self.networks.decode(x0)

    def encode(self, image: Tensor, step: Step) -> Tensor:
        t = image.new_full((1,), step.t)
        latent: Tensor = self.networks.auxiliary(image.to(self.networks.dtype), t)
        return latent.float()


def _tiling(trained: int, exact: bool) -> tuple[int, int]:
    """The side and stride: 640 and 320 in the paper, and 576 and 448 by default.

    1440 x 960 takes six tiles of 640 at any stride, and those still overlap by 240 and 320.
    Less overlap than that needs a slightly smaller tile.
    """
    if exact:
        return trained, trained // 2
    side = TILE_MULTIPLE * round(0.9 * trained / TILE_MULTIPLE)
    return side, side - trained // 5


def _tiles_per_batch(device: torch.device) -> int:
    if device.type != "cuda":
        return 2
    # The weights are loaded by now. 1 GiB is kept for CUDA's workspaces, and 2 allowed for a tile.
    free, _ = torch.cuda.mem_get_info(device)
    return max(1, min(8, (free - GIB) // (2 * GIB)))

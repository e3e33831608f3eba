"""The compact model as a backbone."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor

from models.scene_reader import scene_reader
from models.tonemap.backbone import Conditions, Controls, Plan, Settings
from models.tonemap.compact import space
from models.tonemap.compact.hint import Hint
from models.tonemap.compact.look import channel_gains
from models.tonemap.compact.network import DualControlNetwork, Shape
from models.tonemap.levels import Levels
from models.tonemap.parameters import PARAMETERS as P
from models.tonemap.sampler import Step
from models.weights import WEIGHTS, Weights, load_network, model_version, read_weights

BUNDLED = WEIGHTS / "compact.safetensors"


class CompactBackbone:
    last_step = None
    settings = Settings(steps=P.steps, gamma=1.0)

    def __init__(self, device: torch.device, path: Path = BUNDLED) -> None:
        borrowed = []

        def build(weights: Weights) -> DualControlNetwork:
            if not any(name.startswith("finisher.") for name in weights.tensors):
                bundled = read_weights(BUNDLED)
                borrowed.append(bundled.version)
                weights.tensors.update(x for x in bundled.tensors.items() if "finisher." in x[0])
            return DualControlNetwork(Shape(**weights.config))

        self.network, version = load_network(path, build, "compact")
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.reader = scene_reader(device)
        self.version = f"compact-{model_version(P, version, self.reader.version, *borrowed)}"
        self.device = device

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        """Chosen by the shape alone, so that a scene looks the same at any size."""
        scale = (P.working_pixels / (width * height)) ** 0.5
        across, down = (
            min(P.longest_side, 16 * max(2, round(side * scale / 16))) for side in (width, height)
        )
        return across, down

    def plan(self, scene: Tensor, controls: Controls) -> Plan:
        plan = plan_of(Hint.of(scene, controls, self.reader, self.network.finisher))
        return replace(plan, look=controls.look or plan.look)

    def conditions(self, scene: Tensor) -> Conditions:
        return self.plan(scene, Controls()).conditions

    def schedule(self, steps: int) -> list[Step]:
        times = torch.linspace(space.TIMESTEPS, 0, steps + 1, device="cpu").round()
        levels = pairwise(space.alpha_bar(times).tolist())
        return [Step(int(t), *alphas) for t, alphas in zip(times[:-1], levels, strict=True)]

    def denoiser(self, tiles: Conditions) -> "CompactDenoiser":
        return CompactDenoiser(self.network, tiles)

    def display(self, decoded: Tensor) -> Tensor:
        return decoded.clamp(0, 1)


def plan_of(hint: Hint) -> Plan:
    survey, look, codes = hint
    structure, share = space.structure_of(survey.stops), look.sampled.item()
    return Plan(
        Levels(survey.stops, survey.lit, 2 ** look.anchor.item(), 2 ** look.floor.item()),
        Conditions(structure, structure, space.luma_hint_of(codes)),
        hint=codes,
        share=share,
        crispness=1 + P.crispness * share,
        hardness=2 ** look.hardness.item(),
        gains=tuple(channel_gains(look.cast)[0].tolist()),
        purity=look.purity.item(),
        look=look.values(),
    )


class CompactDenoiser:
    def __init__(self, network: DualControlNetwork, tiles: Conditions) -> None:
        self.network = network
        self.luma_hint = tiles.luma_hint
        self.hints = network.control.embed(tiles.mscn_hint, tiles.luma_hint)

    def predict_clean(self, z: Tensor, step: Step) -> Tensor:
        velocity = self.network(z, z.new_full((1,), step.t), self.hints)
        x0: Tensor = step.alpha**0.5 * z - (1 - step.alpha) ** 0.5 * velocity
        return x0

    def decode(self, x0: Tensor) -> Tensor:
        return space.from_latent(x0, self.luma_hint)

    def encode(self, image: Tensor, step: Step) -> Tensor:
        return space.to_latent(image, self.luma_hint)

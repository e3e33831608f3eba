"""Second stage: the two exposure models and their fusion, end to end, on a trained reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from evaluation.pu21 import PU21_PEAK, pu21
from evaluation.sheets import contact_sheet
from models.colour import luminance, srgb_encode
from models.inverse import InverseToneMapper
from models.inverse.blocks import resize
from models.inverse.evidence import Evidence, read_scene
from models.inverse.mapper import save_stack
from models.inverse.network import Prediction, StackNetwork
from models.inverse.parameters import PARAMETERS as P
from models.inverse.response import straightened
from models.inverse.stack import (
    clipping,
    highlight_stops,
    level_of,
    look_up,
    shadow_depth,
    tabulate,
)
from training.batches import Batch
from training.inverse.critics import MaskedAdversary, PerceptualLoss
from training.inverse.labels import best_stops
from training.inverse.scenes import SIDE, Scenes, stack_shots
from training.loop import Recipe
from training.muon import Muon

# The critics cost more than the network, so they see only a batch's most clipped shots.
CRITICISED = 2
BRIGHTEST_STOPS = 7.0
# 30 dB. Lower, and photos that need nothing drown the gradient of those that need most.
ERROR_FLOOR = 1e-3

Pair = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class LossWeights:
    l1: float = 0.35
    log_error: float = 1.5
    rim: float = 1.0
    even: float = 1.0
    progressive: float = 0.15
    perceptual: float = 0.2
    adversarial: float = 0.003


class StackRecipe(Recipe):
    learning_rate = 3e-3
    weight_decay = 0.02

    def __init__(
        self,
        network: StackNetwork,
        scenes: Scenes,
        weights: LossWeights,
        perceptual: PerceptualLoss | None,
        batch_size: int = 8,
    ) -> None:
        super().__init__()
        self.network, self.scenes, self.weights, self.batch_size = (
            network,
            scenes,
            weights,
            batch_size,
        )
        self.network.reader.requires_grad_(False)
        self.network.lift.requires_grad_(False)
        self.perceptual = perceptual
        self.adversary = MaskedAdversary() if weights.adversarial else None

    def optimizer(self, trained: list[nn.Parameter]) -> Muon:
        return Muon(trained, self.weight_decay)

    def batch(self, rng: np.random.Generator) -> Batch:
        shots = stack_shots(
            [self.scenes.shoot(rng, retouched=True) for _ in range(self.batch_size)]
        )
        curve = straightened(shots["curve"])
        # In use the curve is a guess, so the network is shown one that is partly another shot's.
        guess = curve.lerp(curve.roll(1, 0), 0.6 * torch.rand(len(curve), 1))
        return {**shots, "curve": curve, "guess": guess}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        down, up = best_stops(batch["truth"][..., 4::9, 4::9])
        batch = {**batch, "down": down, "up": up}
        with torch.no_grad():
            scene = read_scene(batch["photo"])
        prediction = self.network(Evidence.of(batch["photo"], batch["guess"]), scene)
        # One pixel of each cell of the grid, a different one each step.
        top, left = torch.randint(SIDE // P.grid, (2,)).tolist()

        def sampled(planes: Tensor) -> Tensor:
            return planes[..., top :: SIDE // P.grid, left :: SIDE // P.grid].contiguous()

        photo = sampled(batch["photo"])
        level = level_of(photo)
        clipped = clipping(level)
        light = photo * look_up(tabulate(batch["curve"]), level).exp2()
        truth = _matched(sampled(batch["truth"]), light, level)

        maps = prediction.highlights
        darker = highlight_stops(sampled(resize(maps, SIDE)), clipped)
        brighter = torch.addcmul(prediction.shadows[:, 1:], light, prediction.shadows[:, :1])
        of_darker, of_brighter = prediction.weights.split(1, 1)
        blown = clipped.amax(1, keepdim=True)
        losses = self._scene_losses(
            light.lerp(brighter, of_brighter), of_darker * darker, truth, blown
        )
        exposures = light * darker.exp2(), brighter
        losses |= self._exposure_losses(prediction, batch, exposures, light, level, truth)
        shaped = (prediction.shaped * blown).mean((1, 2, 3)) / (blown.mean((1, 2, 3)) + 0.01)
        losses["shaped"] = 0.06 * self.weights.even * shaped.mean()
        # Otherwise a weight could shrink as its exposure grew, and neither would mean anything.
        losses["trust"] = 0.1 * ((1 - of_darker) + (1 - of_brighter) * shadow_depth(level)).mean()
        losses["stops"] = 0.05 * (
            F.smooth_l1_loss(prediction.darker.stops, batch["down"])
            + F.smooth_l1_loss(prediction.brighter.stops, batch["up"])
        )
        # No pixel checks the maps where nothing is clipped, yet a tiny lamp may stand there.
        losses["rough"] = 0.1 * (
            maps.diff(dim=2).square().mean() + maps.diff(dim=3).square().mean()
        )
        return losses

    def _scene_losses(
        self, light: Tensor, stops: Tensor, truth: Tensor, blown: Tensor
    ) -> dict[str, Tensor]:
        error = ((pu21(light * stops.exp2()) - pu21(truth)) / PU21_PEAK).square().mean((1, 2, 3))
        # In stops, since PU21 ends at 10,000 cd/m2 and the sun does not.
        missed = (
            stops
            - (
                (truth.clamp(max=2**BRIGHTEST_STOPS) + 0.01) / (light.detach().clamp(min=0) + 0.01)
            ).log2()
        )
        weight = blown / (blown.mean((1, 2, 3), keepdim=True) + 0.01)
        tint = missed - missed.mean(1, keepdim=True)
        # A ring is a step that the scene lacks. Steps beside true edges are left to the masks.
        rings = sum(
            (missed.diff(dim=dim).abs() * _smooth_between(truth, weight, dim)).mean()
            for dim in (2, 3)
        )
        return {
            # Most clipped pixels are barely clipped. The square keeps the few lamps in view.
            "l1": self.weights.l1 * ((2 * missed.abs() + missed.square()) * weight).mean(),
            "log_error": self.weights.log_error * (error / ERROR_FLOOR).log1p().mean(),
            "rim": self.weights.rim * (2 * (tint.abs() * weight).mean() + rings),
            "even": self.weights.even
            * torch.stack([_uneven(stops, missed, weight) for _ in range(2)]).sum(),
        }

    def _exposure_losses(
        self,
        prediction: Prediction,
        batch: Batch,
        exposures: Pair,
        light: Tensor,
        level: Tensor,
        truth: Tensor,
    ) -> dict[str, Tensor]:
        """Each scale's exposures against the labels, both taken at the labels' stops."""
        down, up = -batch["down"][:, None, None, None], batch["up"][:, None, None, None]
        clipped = clipping(level)

        def cells(planes: Tensor, maps: Tensor) -> Tensor:
            step = P.grid // maps.shape[-1]
            return planes[..., step // 2 :: step, step // 2 :: step]

        darker = [
            (
                _exposed(cells(light, maps), down + highlight_stops(maps, cells(clipped, maps))),
                _exposed(cells(truth, maps), down),
            )
            for maps in prediction.darker.pyramid[:-1]
        ]
        darker.append((_exposed(exposures[0], down), _exposed(truth, down)))
        brighter = [
            (
                _exposed(cells(light, maps), up + maps * shadow_depth(cells(level, maps))),
                _exposed(cells(truth, maps), up),
            )
            for maps in prediction.brighter.pyramid[:-1]
        ]
        brighter.append((_exposed(exposures[1], up), _exposed(truth, up)))

        def error(darker: Sequence[Pair], brighter: Sequence[Pair]) -> Tensor:
            dark, bright = (
                torch.stack([F.l1_loss(*pair) for pair in x]).mean() for x in (darker, brighter)
            )
            return 20 * dark + 5 * bright

        losses = {"exposures": self.weights.l1 * error(darker[-1:], brighter[-1:])}
        if darker[:-1]:
            losses["progressive"] = self.weights.progressive * error(darker[:-1], brighter[:-1])
        if self.perceptual or self.adversary:
            mask = clipped.amax(1, keepdim=True)
            chosen = mask.mean((1, 2, 3)).topk(min(CRITICISED, len(mask))).indices
            picture, label = darker[-1]
            losses |= self._critics(picture[chosen], label[chosen], mask[chosen])
        return losses

    def _critics(self, picture: Tensor, label: Tensor, mask: Tensor) -> dict[str, Tensor]:
        losses = {}
        if self.perceptual:
            losses["perceptual"] = self.weights.perceptual * self.perceptual(picture, label)
        if self.adversary:
            generator, losses["discriminator"] = self.adversary(picture, label, mask)
            losses["adversarial"] = self.weights.adversarial * generator
        return losses

    def sheet(self) -> Image.Image:
        batch = self.batch(np.random.default_rng(0))
        mapper, device = (
            InverseToneMapper(self.network, "training"),
            self.network.reader.head.weight.device,
        )
        photos, truths = (
            batch[name][:10].permute(0, 2, 3, 1).to(device) for name in ("photo", "truth")
        )
        strips = zip(map(mapper, photos), photos.contiguous(), strict=True)
        scenes = torch.stack([x.gains.render((SIDE, SIDE))(y, slice(None)) for x, y in strips])
        rows = {"photo": photos, "ours, -3 stops": scenes / 8, "truth, -3 stops": truths / 8}
        return contact_sheet(
            [[(name, srgb_encode(x).cpu().numpy()) for x in row] for name, row in rows.items()],
            (2 * SIDE, 2 * SIDE),
        )

    def export(self, folder: Path) -> None:
        save_stack(self.network, folder)


def _uneven(stops: Tensor, missed: Tensor, weight: Tensor) -> Tensor:
    """How far the gains of clipped pixels some way apart differ, where they should be the same."""
    shift = torch.randint(-P.grid // 4, P.grid // 4 + 1, (2,)).tolist()
    ours, wanted = (x.mean(1, keepdim=True) for x in (stops, (stops - missed).detach()))
    alike = (1 - 2 * (wanted - wanted.roll(shift, (2, 3))).abs()).clamp(min=0)
    both = weight.minimum(weight.roll(shift, (2, 3)))
    return ((ours - ours.roll(shift, (2, 3))).abs() * alike * both).mean()


def _smooth_between(truth: Tensor, weight: Tensor, dim: int) -> Tensor:
    """The weight of each pair of neighbours along `dim`; 0 across an edge of the scene."""
    edge = (luminance(truth, 1) + 0.01).log2().diff(dim=dim).abs()
    return weight.unfold(dim, 2, 1).amax(-1) * (1 - edge).clamp(min=0)


def _exposed(light: Tensor, stops: Tensor) -> Tensor:
    """Codes, roughly. Unclipped, so that an exposure that is too bright still has a gradient."""
    codes = (light.clamp(min=0) + 1e-4).sqrt() * (stops / 2).exp2()
    return codes - 0.9 * (codes - 1).relu()


def _matched(truth: Tensor, light: Tensor, level: Tensor) -> Tensor:
    """The truth with its mid-tones where the estimate has them: a photo tells no absolute light."""
    peak = level.amax(1, keepdim=True)
    ratio = (luminance(light, 1) / luminance(truth, 1)).where(
        (peak > 0.15) & (peak < 0.82), torch.nan
    )
    scale = ratio.flatten(1).nanmedian(1).values.nan_to_num(1, 1)
    return truth * scale[:, None, None, None]

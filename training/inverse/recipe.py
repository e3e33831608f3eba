"""Second stage: the two exposure models and their fusion, end to end, on a trained reader."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from benchmarks.inverse_scores import PU21_PEAK, pu21
from benchmarks.sheets import contact_sheet
from models.colour import luminance, srgb_encode
from models.inverse import InverseToneMapper
from models.inverse.network import GRID, Prediction, StackNetwork
from models.inverse.stack import clipping, highlight_stops, level_of, look_up, shadow_stops
from models.weights import save_weights
from training.inverse.critics import MaskedAdversary, PerceptualLoss
from training.inverse.labels import best_stops
from training.inverse.scenes import SIDE, Scenes, stack_shots
from training.loop import Batch, Recipe

# The critics cost more than the network, so they see only a batch's most clipped shots.
CRITICISED = 4
BRIGHTEST_STOPS = 7.0
# 30 dB. Lower, and photos that need nothing drown the gradient of those that need most.
ERROR_FLOOR = 1e-3


@dataclass(frozen=True)
class LossWeights:
    l1: float = 1.0
    log_error: float = 1.0
    progressive: float = 1.0
    perceptual: float = 0.5
    adversarial: float = 0.01


class StackRecipe(Recipe):
    learning_rate = 2e-3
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
        self.perceptual = perceptual
        self.adversary = MaskedAdversary() if weights.adversarial else None

    def batch(self, rng: np.random.Generator) -> Batch:
        shots = stack_shots([self.scenes.shoot(rng) for _ in range(self.batch_size)])
        down, up = best_stops(shots["truth"][..., 2::5, 2::5])
        return {"photo": shots["photo"], "truth": shots["truth"], "down": down, "up": up}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        self.network.reader.eval()
        prediction = self.network(batch["photo"])
        # One pixel of each cell of the grid, a different one each step.
        top, left = torch.randint(SIDE // GRID, (2,)).tolist()
        photo, truth = (
            batch[name][..., top :: SIDE // GRID, left :: SIDE // GRID].contiguous()
            for name in ("photo", "truth")
        )
        level = level_of(photo)
        clipped = clipping(level)
        light = photo * look_up(prediction.table, level).exp2()
        truth = _matched(truth, light, level)

        stops = highlight_stops(prediction.highlights, clipped) + shadow_stops(
            prediction.shadows, level
        )
        losses = self._scene_losses(light * stops.exp2(), truth, clipped.amax(1, keepdim=True))
        losses |= self._exposure_losses(prediction, batch, light, level, truth)
        losses["stops"] = 0.05 * (
            F.smooth_l1_loss(prediction.darker.stops, batch["down"])
            + F.smooth_l1_loss(prediction.brighter.stops, batch["up"])
        )
        # No pixel checks the maps where nothing is clipped, yet a tiny lamp may stand there.
        maps = prediction.highlights
        losses["rough"] = 0.03 * (
            maps.diff(dim=2).square().mean() + maps.diff(dim=3).square().mean()
        )
        return losses

    def _scene_losses(self, scene: Tensor, truth: Tensor, blown: Tensor) -> dict[str, Tensor]:
        error = ((pu21(scene) - pu21(truth)) / PU21_PEAK).square().mean((1, 2, 3))
        # In stops, since PU21 ends at 10,000 cd/m2 and the sun does not.
        ours, theirs = ((x + 1e-3).log2().clamp(max=BRIGHTEST_STOPS) for x in (scene, truth))
        # Most clipped pixels are barely clipped. The square keeps the few lamps from being ignored.
        missed = (ours - theirs).abs()
        missed = ((missed + missed.square() / 2) * blown).mean((1, 2, 3))
        missed = missed / (blown.mean((1, 2, 3)) + 0.01)
        return {
            "l1": self.weights.l1 * 2 * missed.mean(),
            "log_error": self.weights.log_error * (error / ERROR_FLOOR).log1p().mean(),
        }

    def _exposure_losses(
        self, prediction: Prediction, batch: Batch, light: Tensor, level: Tensor, truth: Tensor
    ) -> dict[str, Tensor]:
        """Each scale's exposures against the labels, both taken at the labels' stops."""
        down, up = -batch["down"][:, None, None, None], batch["up"][:, None, None, None]

        def darker(maps: Tensor, light: Tensor, level: Tensor) -> Tensor:
            return _exposed(light, down + highlight_stops(maps, clipping(level)))

        errors = []
        for highlights, shadows in zip(
            prediction.darker.pyramid, prediction.brighter.pyramid, strict=True
        ):
            step = GRID // highlights.shape[-1]
            cells = [x[..., step // 2 :: step, step // 2 :: step] for x in (light, level, truth)]
            brighter = _exposed(cells[0], up + shadow_stops(shadows.tanh(), cells[1]))
            errors.append(
                20 * F.l1_loss(darker(highlights, *cells[:2]), _exposed(cells[2], down))
                + 5 * F.l1_loss(brighter, _exposed(cells[2], up))
            )
        losses = {"exposures": self.weights.l1 * errors[-1]}
        if errors[:-1]:
            losses["progressive"] = self.weights.progressive * torch.stack(errors[:-1]).mean()
        if self.perceptual or self.adversary:
            mask = clipping(level).amax(1, keepdim=True)
            chosen = mask.mean((1, 2, 3)).topk(min(CRITICISED, len(mask))).indices
            picture = darker(prediction.darker.pyramid[-1], light, level)[chosen]
            losses |= self._critics(picture, _exposed(truth, down)[chosen], mask[chosen])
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
        scenes = torch.stack([mapper(photo).scene(photo, slice(0, SIDE), SIDE) for photo in photos])
        rows = {"photo": photos, "ours, -3 stops": scenes / 8, "truth, -3 stops": truths / 8}
        return contact_sheet(
            [[(name, srgb_encode(x).cpu().numpy()) for x in row] for name, row in rows.items()],
            (2 * SIDE, 2 * SIDE),
        )

    def export(self, folder: Path) -> None:
        save_weights(
            self.network, folder / "inverse.safetensors", asdict(self.network.architecture)
        )


def _exposed(light: Tensor, stops: Tensor) -> Tensor:
    """Codes, roughly. Unclipped, so that an exposure that is too bright still has a gradient."""
    codes = light.clamp(min=0).sqrt() * (stops / 2).exp2()
    return codes - 0.9 * (codes - 1).relu()


def _matched(truth: Tensor, light: Tensor, level: Tensor) -> Tensor:
    """The truth with its mid-tones where the estimate has them: a photo tells no absolute light."""
    peak = level.amax(1, keepdim=True)
    ratio = (luminance(light, 1) / luminance(truth, 1)).where(
        (peak > 0.15) & (peak < 0.82), torch.nan
    )
    scale = ratio.flatten(1).nanmedian(1).values.nan_to_num(1, 1)
    return truth * scale[:, None, None, None]

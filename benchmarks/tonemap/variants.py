"""The compact tone mapper with parts taken away."""

from collections.abc import Callable, Container
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from benchmarks.peers import Codes, Method
from imaging.raster import Floats, Raster
from models.colour import luminance, srgb_decode, srgb_encode
from models.device import best_device
from models.tonemap.backbone import Backbone, Conditions
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.compact.network import Hints
from models.tonemap.mapper import Controls, ToneMapper
from training.tonemap.__main__ import main as train

HINT_VARIANTS: dict[Hints, str] = {
    "two-scales": "hints at two scales",
    "one-scale": "both hints at one scale",
    "mscn-only": "MSCN only",
}


class HintAlone(ToneMapper):
    """No network: the last step is fitted to the luma hint."""

    def draft(
        self, conditions: Conditions, controls: Controls, on_progress: Callable[[float], None]
    ) -> Tensor:
        return conditions.luma_hint


class RefinedAt(ToneMapper):
    def __init__(self, backbone: Backbone, steps: Container[int]) -> None:
        super().__init__(backbone)
        self.steps = steps

    def refined_steps(self, steps: int) -> Container[int]:
        return self.steps


def variants(weights: Path) -> dict[str, Method]:
    backbone = CompactBackbone(best_device(), weights)
    unrefined = RefinedAt(backbone, ())
    return {
        "Luma hint alone, no network": whole(HintAlone(backbone)),
        "No SRO": without_last_step(unrefined),
        "SRO early only": without_last_step(ToneMapper(backbone)),
        "SRO at the last step only": whole(unrefined),
        "SRO at every step": whole(RefinedAt(backbone, range(backbone.settings.steps))),
        "SRO early and last (default)": whole(ToneMapper(backbone)),
    }


def trained_variants(steps: int, folder: Path) -> dict[str, Method]:
    """Short runs from one seed. Those that `folder` already holds are not run again."""
    methods = {}
    for hints, name in HINT_VARIANTS.items():
        out = folder / f"{steps}-{hints}"
        train([f"--hints={hints}", f"--steps={steps}", f"--out={out}"])
        backbone = CompactBackbone(best_device(), out / "control" / "compact.safetensors")
        methods[f"{steps} training steps, {name}"] = whole(ToneMapper(backbone))
    return methods


def whole(mapper: ToneMapper) -> Method:
    @torch.inference_mode()
    def run(scene: Floats) -> Codes:
        full, reduced, size = _tensors(mapper, scene)
        return _codes(mapper(reduced, size, Controls()).render(size)(full, slice(None)))

    return run


def without_last_step(mapper: ToneMapper) -> Method:
    """The draft itself, enlarged and given the scene's colours."""

    @torch.inference_mode()
    def run(scene: Floats) -> Codes:
        full, reduced, size = _tensors(mapper, scene)
        conditions = mapper.backbone.conditions(mapper.at_working_size(reduced, size))
        draft = mapper.draft(conditions, Controls(), lambda _: None)
        shown = srgb_decode(interpolate(draft, size[::-1], mode="bicubic"))[0, 0, ..., None]
        return _codes(shown * full / luminance(full).clamp_min(1e-12))

    return run


def _tensors(mapper: ToneMapper, scene: Floats) -> tuple[Tensor, Tensor, tuple[int, int]]:
    raster = Raster.of(scene)
    reduced = raster.resized(*map(min, mapper.backbone.working_size(*raster.size), raster.size))
    full, small = (torch.from_numpy(x).to(mapper.backbone.device) for x in (scene, reduced.array()))
    return full, small, raster.size


def _codes(light: Tensor) -> Codes:
    return np.asarray((255 * srgb_encode(light.clamp(0, 1))).round().byte().cpu())

"""The compact tone mapper with parts taken away."""

from collections.abc import Container
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from models.device import best_device
from models.tonemap.backbone import Controls, Plan
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.compact.network import Hints
from models.tonemap.mapper import ToneMapper
from training.tonemap.__main__ import main as train

HINT_VARIANTS: dict[Hints, str] = {
    "two-scales": "hints at two scales",
    "one-scale": "both hints at one scale",
    "mscn-only": "MSCN only",
}


class Unsampled(CompactBackbone):
    def plan(self, scene: Tensor, controls: Controls) -> Plan:
        return replace(super().plan(scene, controls), share=0)


class Unrefined(ToneMapper):
    def refined_steps(self, steps: int) -> Container[int]:
        return ()


def variants(weights: Path) -> dict[str, ToneMapper]:
    return {
        "Reader without diffusion": ToneMapper(Unsampled(best_device(), weights)),
        "No early refinement": Unrefined(CompactBackbone(best_device(), weights)),
    }


def trained_variants(steps: int, folder: Path) -> dict[str, ToneMapper]:
    """Short runs from one seed. Those that `folder` already holds are not run again."""
    mappers = {}
    for hints, name in HINT_VARIANTS.items():
        out = folder / f"{steps}-{hints}"
        train(["--only=diffusion", f"--hints={hints}", f"--steps={steps}", f"--out={out}"])
        backbone = CompactBackbone(best_device(), out / "control" / "compact.safetensors")
        mappers[f"{steps} training steps, {name}"] = ToneMapper(backbone)
    return mappers

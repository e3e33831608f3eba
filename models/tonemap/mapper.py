"""The tone-mapping pipeline that every backbone shares: hints, draft, fitted map."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from models.tonemap import panorama
from models.tonemap.backbone import Backbone, Conditions
from models.tonemap.draft import sample_draft
from models.tonemap.fit import fit_line
from models.tonemap.levels import Levels, without_strays
from models.tonemap.structure import luma
from models.tonemap.tone_map import ToneMap


@dataclass(frozen=True)
class Controls:
    exposure: float = 0.0
    detail: float = 1.0
    saturation: float = 1.0
    steps: int | None = None
    seed: int = 0


class ToneMapper:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone

    def __call__(
        self,
        scene: Tensor,
        size: tuple[int, int],
        controls: Controls,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> ToneMap:
        """`scene` is (h, w, 3) linear light: a scene of `size`, reduced to the working size."""
        width, height = self.backbone.working_size(*size)
        scene = without_strays(scene.permute(2, 0, 1)[None])
        scene = interpolate(scene, (height, width), mode="bilinear", antialias=True)
        levels = Levels.of(scene)
        stops = levels.stops
        conditions = self.backbone.conditions(scene)

        wraps = size[0] >= 1.9 * size[1] and width > 2 * panorama.MARGIN and panorama.ends_meet(stops)
        if wraps:
            stops, conditions = panorama.wrapped(stops), Conditions(*map(panorama.wrapped, conditions))
        line = fit_line(stops, luma(self.draft(conditions, controls, on_progress)), controls.detail)
        if wraps:
            line = panorama.unwrapped(line)

        line[1] += controls.exposure * math.log(2)
        floor = levels.floor / levels.white
        return ToneMap(line, float(levels.white), float(floor), controls.saturation)

    def draft(
        self, conditions: Conditions, controls: Controls, on_progress: Callable[[float], None]
    ) -> Tensor:
        steps = controls.steps or self.backbone.settings.steps
        return sample_draft(
            self.backbone,
            conditions,
            steps=steps,
            seed=controls.seed,
            refine_at=range(steps // 2),
            on_progress=on_progress,
        )

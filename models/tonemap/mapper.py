"""The tone-mapping pipeline that every backbone shares: hints, draft, fitted map."""

import math
from collections.abc import Callable, Container
from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import interpolate

from models.colour import srgb_decode
from models.tonemap import panorama
from models.tonemap.backbone import Backbone, Conditions
from models.tonemap.draft import sample_draft
from models.tonemap.fit import fit_line
from models.tonemap.levels import Levels, without_strays
from models.tonemap.structure import luma
from models.tonemap.tone_map import Rendition, ToneMap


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
        self.version = backbone.version

    def __call__(
        self,
        scene: Tensor,
        size: tuple[int, int],
        controls: Controls,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> ToneMap | Rendition:
        """`scene` is (h, w, 3) linear light: a scene of `size`, reduced to the working size."""
        scene = self.at_working_size(scene, size)
        conditions = self.backbone.conditions(scene)
        if self.backbone.last_step and self.backbone.working_size(*size) == size:
            draft = self.draft(conditions, controls, on_progress)
            codes = self.backbone.last_step(draft, scene, controls.detail, controls.saturation)
            return Rendition((srgb_decode(codes.clamp(0, 1)) * 2**controls.exposure).clamp_max(1))

        def fit(stops: Tensor, conditions: Conditions) -> Tensor:
            draft = self.draft(conditions, controls, on_progress)
            return fit_line(stops, luma(draft), controls.detail)

        levels = Levels.of(scene)
        if panorama.is_full_circle(levels.stops, size):
            around = Conditions(*map(panorama.wrapped, conditions))
            line = panorama.unwrapped(fit(panorama.wrapped(levels.stops), around))
        else:
            line = fit(levels.stops, conditions)
        line[1] += controls.exposure * math.log(2)
        return ToneMap(line, levels.white, levels.floor, _purity(levels), controls.saturation)

    def at_working_size(self, scene: Tensor, size: tuple[int, int]) -> Tensor:
        width, height = self.backbone.working_size(*size)
        planes = without_strays(scene.permute(2, 0, 1)[None].contiguous())
        if planes.shape[-2:] != (height, width):
            planes = interpolate(planes, (height, width), mode="bilinear", antialias=True)
        return planes

    def draft(
        self, conditions: Conditions, controls: Controls, on_progress: Callable[[float], None]
    ) -> Tensor:
        steps = controls.steps or self.backbone.settings.steps
        return sample_draft(
            self.backbone,
            conditions,
            steps=steps,
            seed=controls.seed,
            refine_at=self.refined_steps(steps),
            on_progress=on_progress,
        )

    def refined_steps(self, steps: int) -> Container[int]:
        return range(steps // 2)


def _purity(levels: Levels) -> float:
    """The harder a scene is compressed, the more garish its unchanged colours would look."""
    return 1 - 0.08 * float((levels.stops[levels.lit].std(correction=0) - 1.5).clamp(0, 2))

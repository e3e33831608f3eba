"""The tone-mapping pipeline that every backbone shares: hints, draft, fitted map."""

from collections.abc import Callable, Container

from torch import Tensor
from torch.nn.functional import interpolate

from models.colour import srgb_decode
from models.tonemap import panorama
from models.tonemap.backbone import Backbone, Conditions, Controls, Plan, Planner
from models.tonemap.draft import sample_draft
from models.tonemap.fit import fit_line
from models.tonemap.levels import Levels, greying, without_strays
from models.tonemap.parameters import PARAMETERS as P
from models.tonemap.parameters import Fit
from models.tonemap.repairs import ColourNoise, Specks
from models.tonemap.structure import luma
from models.tonemap.tone_map import Rendition, ToneMap

__all__ = ["Controls", "ToneMapper"]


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
        *,
        rows: Tensor | None = None,
    ) -> ToneMap | Rendition:
        """`scene` is (h, w, 3) linear light: a scene of `size`, reduced to the working size.

        `rows` are a few of those that will be rendered, as they are, and tell its noise.
        """
        scene = self.at_working_size(scene, size)
        if isinstance(self.backbone, Planner):
            plan = self.backbone.plan(scene, controls)
            line = self._line(plan, size, controls, on_progress, P.compact_fit)
            noise = None if rows is None else ColourNoise.of(rows, scene, plan)
            # A photo's black pixels were seen and meant.
            specks = None if controls.is_photo else Specks.of(scene, plan)
            return ToneMap(line, plan, controls, specks, noise)
        conditions = self.backbone.conditions(scene)
        if self.backbone.last_step and self.backbone.working_size(*size) == size:
            draft = self.draft(conditions, controls, on_progress)
            codes = self.backbone.last_step(draft, scene, controls.detail, controls.saturation)
            return Rendition((srgb_decode(codes.clamp(0, 1)) * 2**controls.exposure).clamp_max(1))
        levels = Levels.of(scene)
        plan = Plan(levels, conditions, purity=1 - greying(levels.stops[levels.lit]).item())
        return ToneMap(self._line(plan, size, controls, on_progress, P.fit), plan, controls)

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

    def _line(
        self,
        plan: Plan,
        size: tuple[int, int],
        controls: Controls,
        on_progress: Callable[[float], None],
        fit: Fit,
    ) -> Tensor:
        circle = panorama.is_full_circle(plan.levels.stops, size)
        extended = panorama.wrapped if circle else lambda image: image
        if plan.hint is not None and plan.share < P.least_share:
            draft = extended(plan.hint)
        else:
            conditions = Conditions(*map(extended, plan.conditions))
            draft = luma(self.draft(conditions, controls, on_progress))
            if plan.hint is not None:
                draft = _towards(extended(plan.hint), draft, plan.share)
        detail = controls.detail * plan.crispness
        line = fit_line(extended(plan.levels.stops), draft, detail, plan.hardness, fit)
        return panorama.unwrapped(line) if circle else line


def _towards(hint: Tensor, sample: Tensor, share: float) -> Tensor:
    """Sampling may add contrast, but not drive what the hint shows to black or to white."""
    room = P.sample_room * hint.where(sample < hint, 1 - hint) + 1e-6
    return hint + share * room * ((sample - hint) / room).tanh()

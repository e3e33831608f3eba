"""What the network made of one photo, ready to apply to strips of that photo at any size."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from models.enlarge import enlarge_rows
from models.inverse.network import Prediction
from models.inverse.stack import (
    HIGHLIGHT_MAPS,
    clipping,
    highlight_stops,
    level_of,
    look_up,
    shadow_stops,
    whiteness,
)

# About one and a half 8-bit codes, in level.
RIPPLE = 0.0065
MAP_SIDE = 256


@dataclass(frozen=True)
class Gains:
    """A response's table, and (8, h, w) maps: the smoothed photo, highlights and shadows."""

    table: Tensor
    maps: Tensor

    def stops(self, photo: Tensor, rows: slice, height: int) -> Tensor:
        level, maps = self.enlarge(photo, rows, height)
        stops = highlight_stops(maps[:HIGHLIGHT_MAPS], clipping(level))
        return stops.add_(look_up(self.table, level)).add_(shadow_stops(maps[-1:], level))

    def enlarge(self, photo: Tensor, rows: slice, height: int) -> tuple[Tensor, Tensor]:
        """The level that the gain follows, and the other maps.

        That level is the smoothed photo's wherever the two differ by no more than a ripple, so the
        gain does not repeat, and so multiply, the steps between codes or JPEG's blocks.
        """
        maps = enlarge_rows(self.maps, rows, height, photo.shape[-1])
        level = level_of(photo)
        return level.add_(maps[:3].sub_(level).clamp_(-RIPPLE, RIPPLE)), maps[3:]


@dataclass(frozen=True)
class StackExposure:
    """The photo as if taken `stops` brighter (negative: darker)."""

    name: str
    stops: float
    gains: Gains

    def render(self, strip: Tensor, rows: slice, height: int) -> Tensor:
        photo = _planes(strip)
        stops = self.gains.stops(photo, rows, height).add_(self.stops)
        return _brightened(photo, stops).clamp_(max=1)


@dataclass(frozen=True)
class Expansion:
    """Strips are `rows` of a photo `height` high, as (rows, W, 3) linear BT.709."""

    scene_gains: Gains
    display_gains: Gains
    exposures: tuple[StackExposure, StackExposure]

    @classmethod
    def of(cls, photo: Tensor, prediction: Prediction) -> "Expansion":
        """From a (1, 3, h, w) photo and the network's prediction for it."""
        table = prediction.table[0]
        smooth = _smooth(F.interpolate(level_of(photo), (MAP_SIDE, MAP_SIDE), mode="area"), 5)

        def gains(*maps: Tensor) -> Gains:
            # Enlarged only bilinearly, the network's coarse grid would show as creases.
            fine = [_smooth(F.interpolate(x, (MAP_SIDE, MAP_SIDE), mode="bilinear")) for x in maps]
            return Gains(table, torch.cat([smooth, *fine], 1)[0])

        highlights, shadows = prediction.highlights.clamp(min=0), prediction.shadows
        # A shoulder held real lights back. Give that back to them, but not to barely clipped white.
        total = highlights[:, :3].mean(1, keepdim=True) + highlights[:, 3:]
        boost = 1 + (table[-1].clamp(min=0) / total.clamp(min=1e-3)).minimum(total).clamp(max=1)
        darker, brighter = prediction.darker, prediction.brighter
        recovered, deepened = darker.pyramid[-1].clamp(min=0), brighter.pyramid[-1].tanh()
        exposures = (
            StackExposure("darker", -_rounded(darker.stops), gains(recovered, 0 * shadows)),
            StackExposure("brighter", _rounded(brighter.stops), gains(0 * highlights, deepened)),
        )
        return cls(gains(highlights, shadows), gains(highlights * boost), exposures)

    def linearised(self, strip: Tensor) -> Tensor:
        """The middle of the stack: the photo with only the camera's response undone."""
        photo = _planes(strip)
        return _brightened(photo, look_up(self.scene_gains.table, level_of(photo)))

    def scene(self, strip: Tensor, rows: slice, height: int) -> Tensor:
        """The estimate of the scene's light, with mid-grey where the photo has it."""
        photo = _planes(strip)
        return _brightened(photo, self.scene_gains.stops(photo, rows, height))

    def display(self, strip: Tensor, rows: slice, height: int, headroom_stops: float) -> Tensor:
        """The photo itself, but for highlights, which roll off to `headroom_stops` above white."""
        photo = _planes(strip)
        level, highlights = self.display_gains.enlarge(photo, rows, height)
        clipped = clipping(level)
        stops = highlight_stops(highlights, clipped)
        # A partly clipped colour keeps its hue; only what is blown white takes the model's colour.
        stops = torch.lerp(stops.sum(0).div_(3), stops, whiteness(clipped))
        return _brightened(
            photo, stops.div_(max(headroom_stops, 1e-6)).tanh_().mul_(headroom_stops)
        )


def _planes(strip: Tensor) -> Tensor:
    return strip.permute(2, 0, 1).contiguous()


def _brightened(photo: Tensor, stops: Tensor) -> Tensor:
    return stops.exp2_().mul_(photo).permute(1, 2, 0).contiguous()


def _smooth(maps: Tensor, side: int = 15) -> Tensor:
    padded = F.pad(maps, [side // 2] * 4, mode="replicate")
    return padded.unfold(2, side, 1).mean(-1).unfold(3, side, 1).mean(-1)


def _rounded(stops: Tensor) -> float:
    return round(float(stops), 1)

"""What the network made of one photo, ready to apply to strips of that photo at any size."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from models.field import Field, Render, Size
from models.inverse.evidence import GRID
from models.inverse.network import Prediction, resize
from models.inverse.stack import (
    CLIP_ONSET,
    clipping,
    highlight_stops,
    level_of,
    look_up,
    shadow_stops,
    tabulate,
)

# About one and a half 8-bit codes, in level.
RIPPLE = 0.0065


@dataclass(frozen=True)
class Gains:
    """A response's table of gains, and maps: the photo's level, and stops for what it lost."""

    table: Tensor
    level: Tensor
    highlights: Tensor
    shadows: Tensor

    def render(self, size: Size) -> Render:
        level, highlights = Field(self.level, size), Field(self.highlights, size)
        shadows = Field(self.shadows.exp2().expand(3, -1, -1), size)

        def render(strip: Tensor, rows: slice) -> Tensor:
            columns = _BrightColumns(strip)
            steady = _steadied(level_of(strip), level.pixels(rows))
            strip.mul_(look_up(self.table, steady))
            strip.mul_(shadows.pixels(rows))
            if columns:
                maps = highlights.planes(rows, columns.index)
                stops = highlight_stops(maps, clipping(columns.take(steady)))
                columns.put(stops.exp2_().mul_(columns.take(strip)), strip)
            return strip

        return render


@dataclass(frozen=True)
class StackExposure:
    """The photo as if taken `stops` brighter (negative: darker)."""

    name: str
    stops: float
    gains: Gains

    def render(self, size: Size) -> Render:
        light = self.gains.render(size)
        return lambda strip, rows: light(strip, rows).mul_(2**self.stops).clamp_(max=1)


@dataclass(frozen=True)
class Expansion:
    """`gains` give the scene's light, with mid-grey where the photo has it."""

    gains: Gains
    exposures: tuple[StackExposure, StackExposure]

    @classmethod
    def of(cls, photo: Tensor, curve: Tensor, prediction: Prediction) -> "Expansion":
        """From a (1, 3, h, w) photo, its curve and the network's prediction for it."""
        table, cells = tabulate(curve).exp2(), F.adaptive_avg_pool2d(level_of(photo), GRID)
        # The network guesses a light's colour even in a black-and-white photo.
        coloured = ((cells.amax(1) - cells.amin(1)).amax() / RIPPLE - 1).clamp(0, 1)

        def gains(highlights: Tensor, shadows: Tensor) -> Gains:
            channels, core = highlights[0].clamp(min=0).split(3)
            tinted = channels.mean(0).lerp(channels, coloured)
            # Shadows change so little that the grid's own cells may say where they are.
            deepened = shadow_stops(resize(shadows, GRID), cells)
            return Gains(table, cells[0], torch.cat([tinted, core]), deepened[0])

        darker, brighter, highlights, shadows = prediction
        recovered, deepened = darker.pyramid[-1], brighter.pyramid[-1]
        exposures = (
            StackExposure("darker", -_rounded(darker.stops), gains(recovered, 0 * shadows)),
            StackExposure("brighter", _rounded(brighter.stops), gains(0 * highlights, deepened)),
        )
        return cls(gains(highlights, shadows), exposures)

    def display(self, size: Size, headroom_stops: float) -> Render:
        """The photo itself, but for highlights, which roll off to `headroom_stops` above white."""
        maps = self.gains.highlights
        # A shoulder held real lights back. Give that back to them, but not to barely clipped white.
        total = maps[:3].mean(0) + maps[3]
        held_back = self.gains.table[-1].log2().clamp(min=0)
        maps = maps * (1 + (held_back / total.clamp(min=1e-3)).minimum(total / 4))
        field = Field(torch.cat([self.gains.level, _rolled_off(maps, headroom_stops)]), size)

        def render(strip: Tensor, rows: slice) -> Tensor:
            if columns := _BrightColumns(strip):
                photo, maps = columns.take(strip), field.planes(rows, columns.index)
                stops = highlight_stops(maps[3:], clipping(_steadied(level_of(photo), maps[:3])))
                columns.put(stops.exp2_().mul_(photo), strip)
            return strip

        return render


class _BrightColumns:
    """The columns of a strip that may hold a clipped pixel. Most do not, and cost nothing."""

    def __init__(self, strip: Tensor) -> None:
        self.index = (strip.amax(0).amax(1) > (CLIP_ONSET - RIPPLE) ** 2).nonzero()[:, 0]
        samples = 3 * self.index + torch.arange(3, device=strip.device)[:, None, None]
        self._samples = samples.expand(-1, len(strip), -1)

    def __len__(self) -> int:
        return len(self.index)

    def take(self, strip: Tensor) -> Tensor:
        """(3, rows, columns) planes."""
        return strip.flatten(1).expand(3, -1, -1).gather(2, self._samples)

    def put(self, planes: Tensor, strip: Tensor) -> None:
        for plane, samples in zip(planes, self._samples, strict=True):
            strip.view(len(strip), -1).scatter_(1, samples, plane)


def _steadied(level: Tensor, smooth: Tensor) -> Tensor:
    """The smoothed level wherever the photo's own differs from it by no more than a ripple.

    A gain that follows it does not repeat, and so multiply, steps between codes or JPEG's blocks.
    """
    return level.add_(smooth.sub_(level).clamp_(-RIPPLE, RIPPLE))


def _rolled_off(maps: Tensor, headroom_stops: float) -> Tensor:
    """Highlight maps whose strongest channel stays under the headroom."""
    strongest = (maps[:3].amax(0) + maps[3]).clamp(min=1e-6)
    return maps * (headroom_stops * (strongest / max(headroom_stops, 1e-6)).tanh() / strongest)


def _rounded(stops: Tensor) -> float:
    return round(float(stops), 1)

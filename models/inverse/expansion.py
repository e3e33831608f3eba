"""What the network made of one photo, ready to apply to strips of that photo at any size."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from models.field import Field, Render, Size
from models.inverse.blocks import resize
from models.inverse.evidence import on_grid
from models.inverse.lift import brightness, ramps
from models.inverse.look import Look
from models.inverse.network import Stack
from models.inverse.parameters import PARAMETERS as P
from models.inverse.stack import (
    clipping,
    highlight_stops,
    level_of,
    look_up,
    rolled_off,
    shadow_depth,
    strongest,
    tabulate,
)


@dataclass(frozen=True)
class Gains:
    """A response's table of gains, and maps: the photo's level, and the light that it lost."""

    table: Tensor
    level: Tensor
    highlights: Tensor
    shadows: Tensor
    """A share of their light that shadows gain, light added, and how far bands are smoothed."""

    def render(self, size: Size) -> Render:
        level, highlights = Field(self.level, size), Field(self.highlights, size)
        share, added, smoothed = self.shadows
        # Light is the square of level, so a small step in level is twice the level in light.
        factor, black, slope = (
            Field(x.expand(3, -1, -1), size) for x in (1 + share, added, 2 * smoothed * self.level)
        )

        def render(strip: Tensor, rows: slice) -> Tensor:
            columns, steady = _BrightColumns(strip), level_of(strip)
            ripple = _ripple(steady, level.pixels(rows))
            gain = look_up(self.table, steady.add_(ripple)).mul_(factor.pixels(rows))
            strip.addcmul_(ripple, slope.pixels(rows))
            strip = black.pixels(rows).addcmul_(strip, gain)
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
    """From a (1, 3, side, side) photo, its look and the stack that was predicted for it."""

    photo: Tensor
    look: Look
    stack: Stack

    @cached_property
    def gains(self) -> Gains:
        """The scene's light, with mid-grey where the photo has it: the fusion of the three."""
        darker, brighter = self.stack.weights
        return self._gains(darker * self._highlights, brighter * self._shadows)

    @cached_property
    def exposures(self) -> tuple[StackExposure, StackExposure]:
        darker = self._gains(self._highlights, 0 * self._shadows)
        brighter = self._gains(0 * self._highlights, self._shadows)
        # The model counts from where the photo clips, which undoing a shoulder puts above white.
        down = float(self.stack.down + self.look.curve[-1].clamp(min=0))
        return (
            StackExposure("darker", -round(down, 1), darker),
            StackExposure("brighter", round(float(self.stack.up), 1), brighter),
        )

    def display(self, size: Size, headroom_stops: float, strength: float = 1) -> Render:
        """The photo, lifted as a phone would lift it, with clipped lights on top of that."""
        levels = torch.linspace(0, 1, P.table_size, device=self.photo.device)
        lift = strength * (ramps(levels) @ self.look.lift)
        maps = strength * self.stack.weights[0] * self._highlights
        table = rolled_off(lift, headroom_stops)
        room = rolled_off(lift[-1] + strongest(maps), headroom_stops) - table[-1]
        field = Field(torch.cat([self._cells, maps * room / strongest(maps)]), size)
        smooth, table = Field(on_grid(brightness(self.photo, 1))[0], size), table.exp2()

        def render(strip: Tensor, rows: slice) -> Tensor:
            level = brightness(strip, -1)
            gain = look_up(table, level.add_(_ripple(level, smooth.pixels(rows))))
            if columns := _BrightColumns(strip):
                photo, maps = columns.take(strip), field.planes(rows, columns.index)
                level = level_of(photo)
                stops = highlight_stops(maps[3:], clipping(level.add_(_ripple(level, maps[:3]))))
                columns.put(stops.exp2_().mul_(photo), strip)
            for channel in strip.split(1, -1):  # Several times faster than broadcasting.
                channel.mul_(gain)
            return strip

        return render

    def _gains(self, highlights: Tensor, shadows: Tensor) -> Gains:
        return Gains(tabulate(self.look.curve).exp2(), self._cells, highlights, shadows)

    @cached_property
    def _cells(self) -> Tensor:
        return on_grid(level_of(self.photo))[0]

    @cached_property
    def _highlights(self) -> Tensor:
        # The network guesses a light's colour even in a black-and-white photo.
        coloured = ((self._cells.amax(0) - self._cells.amin(0)).amax() / P.ripple - 1).clamp(0, 1)
        channels, core = self.stack.highlights.clamp(min=0).split(3)
        return torch.cat([channels.mean(0).lerp(channels, coloured), core]) * self.look.photographic

    @cached_property
    def _shadows(self) -> Tensor:
        factor, added = self.stack.shadows
        # Bands are what stays within a ripple of a smooth shadow. Texture does not.
        smooth = resize(self._cells[None], self.photo.shape[-1])
        rough = on_grid((level_of(self.photo) - smooth).abs().mean(1))[0] / P.ripple
        banded = (2 - 2 * rough).clamp(0, 1) * (4 * shadow_depth(self._cells)[0]).clamp(max=1)
        restored = torch.stack([factor - 1, added.clamp(min=0)]) * self.look.photographic
        return torch.cat([restored, banded[None]])


class _BrightColumns:
    """The columns of a strip that may hold a clipped pixel. Most do not, and cost nothing."""

    def __init__(self, strip: Tensor) -> None:
        self.index = (strip.amax(0).amax(1) > (P.clip_onset - P.ripple) ** 2).nonzero()[:, 0]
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


def _ripple(level: Tensor, smooth: Tensor) -> Tensor:
    """The step from a pixel's level to the smoothed one, or as much of it as a ripple explains.

    A gain that follows it does not repeat, and so multiply, steps between codes or JPEG's blocks.
    """
    return smooth.sub_(level).clamp_(-P.ripple, P.ripple)

"""The merge: everything is fitted on small copies, and then applied to tiles at full size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from models.bracket.arrays import (
    Array,
    brightest,
    covered,
    enlarging,
    halved,
    projected,
    ramp,
    rescaled,
    size_of,
    spread,
    square,
    thrice,
    warped,
)
from models.bracket.fusion import HALO, Estimate, Sensor
from models.bracket.motion import trusted
from models.bracket.parameters import PARAMETERS as P
from models.bracket.response import fit_response
from models.bracket.shots import Shot

# From a photo's levels to how many times brighter than they say each pixel was.
Guess = Callable[[Array], Array]

TILE = (512, 128)
_PATCH, _PATCHES_ACROSS = 24, 7


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def origin(self) -> Array:
        """From the window's pixels to the picture's."""
        return np.array([[1, 0, self.left], [0, 1, self.top], [0, 0, 1]], float)

    def of(self, image: Array, cell: int = 1) -> Array:
        """The pixels of the window, or the cells of a smaller map that bear on them."""
        if cell == 1:
            return image[self.top : self.top + self.height, self.left : self.left + self.width]
        left, top = max(self.left // cell - 2, 0), max(self.top // cell - 2, 0)
        right, bottom = (self.left + self.width) // cell, (self.top + self.height) // cell
        return image[top : bottom + 2, left : right + 2]

    def enlarged(self, cells: Array, cell: int) -> Array:
        return warped(cells, enlarging(1 / cell) @ self.origin, self.size)


@dataclass(eq=False)
class Layer:
    """A frame as it lies on the reference."""

    codes: Array
    homography: Array | None
    sensor: Sensor
    darker: bool
    trust: Array
    needed: Array
    noise: float = 1

    def read(self, window: Window) -> Estimate:
        if self.homography is None:
            return self.sensor.read(window.of(self.codes))
        placing = self.homography @ window.origin
        return self.sensor.read(warped(self.codes, placing, window.size, cv2.INTER_CUBIC))


class Merge:
    def __init__(
        self,
        shots: Sequence[Shot],
        places: Sequence[Array],
        reference: int,
        *,
        linear: bool = False,
        guess: Guess | None = None,
    ) -> None:
        """`shots` come darkest first. `places` lead from the reference's small copy to theirs."""
        self.size = size_of(shots[0].codes)
        grids, seen = [], []
        for shot, place in zip(shots, places, strict=True):
            grid, factor = halved(warped(shot.small, place, size_of(shot.small)), P.grid_pixels)
            grids.append(grid)
            seen.append(covered(rescaled(place, 1 / factor), size_of(grid)))
        self.cell = factor * shots[0].factor
        levels = [cv2.LUT(grid, shot.levels) for grid, shot in zip(grids, shots, strict=True)]
        self.response = fit_response(levels, seen, [shot.stated for shot in shots], linear)
        stops = self.response.stops - self.response.stops[reference]
        self.stops: list[float] = stops[:, 1].tolist()
        self.homographies = [rescaled(place, shots[0].factor) for place in places]

        sensors = [Sensor.of(x.levels, self.response, y) for x, y in zip(shots, stops, strict=True)]
        self.codes, self.sensor = shots[reference].codes, sensors[reference]
        known = self.sensor.read(grids[reference])
        blown, slope = known.clipped, cv2.LUT(brightest(grids[reference]), self.sensor.slope)
        self.layers: list[Layer] = []
        for index in [*range(reference)[::-1], *range(reference + 1, len(shots))]:
            sensor, darker = sensors[index], index < reference
            other = sensor.read(grids[index])
            its_slope = cv2.LUT(brightest(grids[index]), sensor.slope)
            trust = trusted(known, other, P.moved_levels * (slope + its_slope), seen[index])
            share = known.add(other, trust, 4, darker)
            slope += share * (its_slope - slope)
            needed = cv2.dilate((share > P.least_share).astype(np.uint8), square(1))
            place = self._unless_still(self.homographies[index])
            self.layers.append(Layer(shots[index].codes, place, sensor, darker, trust, needed))
        self._measure_noise()

        lost = known.clipped * (self.layers[reference - 1].trust if reference else 1)
        lost *= ramp(self.response.ceiling - brightest(levels[0]), *P.clip_fade)
        if guess and lost.mean() > 1e-4:
            known.light *= 1 + thrice(lost) * (guess(levels[0] * (255 / self.response.ceiling)) - 1)
        # What no frame shows behind a moving thing is like the highlights round it.
        weights = (1 - known.clipped + lost).clip(0, 1) * (blown + 0.02).clip(0, 1)
        self.fill = np.exp(spread(np.log(known.light + 1e-9), weights))
        self.peak = float(max(self.fill.max(), sensors[0].light.max()))

    def shift(self, index: int) -> tuple[float, float]:
        """How far right and down of the reference's centre a frame shows that point."""
        centre = (np.array([self.size]) - 1) / 2
        right, down = (projected(self.homographies[index], centre) - centre)[0]
        return float(right), float(down)

    def rows(self, rows: slice) -> Array:
        """Light in the frames' own primaries, with the reference's mid-grey at 0.18."""
        width, height = self.size
        top, bottom = max(rows.start - HALO, 0), min(rows.stop + HALO, height)
        strip = np.empty((rows.stop - rows.start, width, 3), np.float32)
        for start in range(0, width, TILE[0]):
            stop = min(start + TILE[0], width)
            left, right = max(start - HALO, 0), min(stop + HALO, width)
            light = self._tile(Window(left, top, right - left, bottom - top))
            strip[:, start:stop] = light[
                rows.start - top : rows.stop - top, start - left : stop - left
            ]
        return strip

    def _tile(self, window: Window) -> Array:
        known = self.sensor.read(window.of(self.codes))
        for layer in self.layers:
            if window.of(layer.needed, self.cell).any() or (layer.darker and known.clipped.any()):
                whole = window.of(layer.trust, self.cell).min() == 1
                trust = 1 if whole else window.enlarged(layer.trust, self.cell)
                known.add(layer.read(window), trust, layer.noise, layer.darker)
        if known.clipped.any():
            light = known.light
            at_bound = ramp(light / thrice(brightest(light) + 1e-30), 0.5, 0.9)
            missing = (window.enlarged(self.fill, self.cell) - light).clip(0)
            light += thrice(known.clipped) * at_bound * missing
        return known.light

    def _unless_still(self, homography: Array) -> Array | None:
        corners = np.array(list(product(*((0.1 * x, 0.9 * x) for x in self.size))))
        moved = np.abs(projected(homography, corners) - corners).max()
        return homography if moved > P.still else None

    def _measure_noise(self) -> None:
        """Each frame's usual difference from the others, in patches of full-size pixels."""
        side = min(_PATCH, *self.size)
        starts = (np.linspace(0, x - side, _PATCHES_ACROSS + 2, dtype=int)[1:-1] for x in self.size)
        windows = [Window(left, top, side, side) for left, top in product(*starts)]
        known = _stacked([self.sensor.read(window.of(self.codes)) for window in windows])
        for layer in self.layers:
            other = _stacked([layer.read(window) for window in windows])
            trust = np.vstack([window.enlarged(layer.trust, self.cell) for window in windows])
            usable = (cv2.dilate(known.clipped + other.clipped, square(HALO)) == 0) & (trust > 0.5)
            if usable.sum() > side**2:
                surprise = cv2.blur(known.surprise(other), (2 * HALO + 1,) * 2)
                layer.noise = max(float(np.median(surprise[usable])), 0.05)
            known.add(other, trust, layer.noise, layer.darker)


def _stacked(parts: Sequence[Estimate]) -> Estimate:
    planes = zip(*((x.light, x.variance, x.clipped) for x in parts), strict=True)
    return Estimate(*map(np.vstack, planes))

"""The merge: everything is fitted on a small grid, and then applied to tiles at full size."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from models.bracket.alignment import Map
from models.bracket.arrays import (
    Array,
    covered,
    halved,
    projected,
    rescaled,
    size_of,
    warped,
)
from models.bracket.fusion import HALO, Sensor, near_clipped
from models.bracket.highlights import Guess, fill
from models.bracket.layers import Layer, Window
from models.bracket.motion import Survey
from models.bracket.parameters import PARAMETERS as P
from models.bracket.response import fit_response
from models.bracket.shots import Shot

TILE = (256, 128)
_PATCH, _PATCHES_ACROSS = 24, 7


class Merge:
    def __init__(
        self,
        shots: Sequence[Shot],
        places: Sequence[Array],
        reference: int,
        *,
        linear: bool = False,
        guess: Guess | None = None,
        each: Map = map,
    ) -> None:
        """`shots` come darkest first. `places` lead from the reference's small copy to theirs."""

        def on_grid(index: int) -> tuple[Array, Array, Array, int]:
            shot, place = shots[index], places[index]
            grid, factor = halved(warped(shot.small, place, size_of(shot.small)), P.grid_pixels)
            seen = covered(rescaled(place, 1 / factor), size_of(grid))
            return grid, cv2.LUT(grid, shot.levels), seen, factor * shot.factor

        grids, levels, seen, (self._cell, *_) = zip(*each(on_grid, range(len(shots))), strict=True)
        self.size = size_of(shots[0].codes)
        self.homographies = [rescaled(place, shots[0].factor) for place in places]
        self.response = fit_response(levels, seen, [x.stated for x in shots], linear, each)
        stops = self.response.stops - self.response.stops[reference]
        self.stops: list[float] = stops[:, 1].tolist()
        sensors = [Sensor.of(x.levels, self.response, y) for x, y in zip(shots, stops, strict=True)]
        self._codes, self._sensor = shots[reference].codes, sensors[reference]

        survey = Survey(sensors[reference], grids[reference])
        self.layers: list[Layer] = []
        for index in [*range(reference)[::-1], *range(reference + 1, len(shots))]:
            sensor, darker = sensors[index], index < reference
            flow, trust, share = survey.add(sensor, grids[index], seen[index], darker)
            flow = None if flow is None else flow * self._cell
            # A lighter frame stays needed, as the step by which the next one is judged.
            for layer in self.layers[:reference]:
                layer.share *= 1 - share
            place = self._unless_still(self.homographies[index])
            self.layers.append(Layer(shots[index].codes, sensor, darker, place, flow, trust, share))
        self._measure_noise()

        darkest = levels[0] * (255 / self.response.ceiling)
        its_trust = self.layers[reference - 1].trust if reference else 1
        self._fill = fill(survey.known, darkest, its_trust, guess)
        self.peak = max(float(self._fill.max()), sensors[0].top)

    def shift(self, index: int) -> tuple[float, float]:
        """How far right and down of the reference's centre a frame shows that point."""
        centre = (np.array([self.size]) - 1) / 2
        right, down = (projected(self.homographies[index], centre) - centre)[0]
        return float(right), float(down)

    def rows(self, rows: slice) -> Array:
        """Light in the frames' own primaries, with the reference's mid-grey at 0.18."""
        width, height = self.size
        top, bottom = max(rows.start - HALO, 0), min(rows.stop + HALO, height)
        strip = np.empty((bottom - top, width, 3), np.float32)
        for start in range(0, width, TILE[0]):
            stop = min(start + TILE[0], width)
            left, right = max(start - HALO, 0), min(stop + HALO, width)
            light = self._tile(Window(left, top, right - left, bottom - top, self._cell))
            strip[:, start:stop] = light[:, start - left : stop - left]
        return strip[rows.start - top : rows.stop - top]

    def _tile(self, window: Window) -> Array:
        known = self._sensor.read(window.pixels(self._codes))
        for layer in self.layers:
            share = window.cells(layer.share)
            # Where nothing is clipped, a darker frame only takes away a little noise.
            sharp = not layer.darker or known.blown
            if (layer.darker and sharp) or (share.max() if sharp else share.mean()) > P.least_share:
                trust = 1 if window.cells(layer.trust).min() == 1 else window.enlarged(layer.trust)
                other = layer.sensor.read(layer.pixels(window, sharp))
                known.add(other, trust, layer.noise, layer.darker)
        return known.filled(window.enlarged(self._fill)) if known.blown else known.light

    def _unless_still(self, homography: Array) -> Array | None:
        corners = np.array(list(product(*((0.1 * x, 0.9 * x) for x in self.size))))
        still = np.abs(projected(homography, corners) - corners).max() < P.still
        return None if still else homography

    def _measure_noise(self) -> None:
        """Each frame's usual difference from the others, in patches of full-size pixels."""
        side = min(_PATCH, *self.size)
        starts = (np.linspace(0, x - side, _PATCHES_ACROSS + 2, dtype=int)[1:-1] for x in self.size)
        windows = [Window(left, top, side, side, self._cell) for left, top in product(*starts)]
        known = self._sensor.read(np.vstack([window.pixels(self._codes) for window in windows]))
        usual = 1.0
        for layer in self.layers:
            other = layer.sensor.read(np.vstack([layer.pixels(window) for window in windows]))
            trust = np.vstack([window.enlarged(layer.trust) for window in windows])
            usable = (near_clipped(known.clipped + other.clipped) == 0) & (trust > 0.5)
            if usable.sum() > side**2:
                usual = max(float(np.median(known.surprise(other)[usable])), P.least_noise)
            agreement = P.agreement if layer.homography is None else P.resampled_agreement
            layer.noise = agreement * usual
            known.add(other, trust, layer.noise, layer.darker)

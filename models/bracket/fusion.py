"""Adds frames to the reference one at a time, each as far as it agrees with what is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.arrays import Array, brightest, grey, ramp, square, thrice
from models.bracket.parameters import PARAMETERS as P
from models.bracket.response import Response

# How far a pixel's weight depends on its neighbours.
HALO = 2
_MEAN = np.full((1, 3), 1 / 3, np.float32)
_NEGLIGIBLE = 0.01
_TINY = np.float32(1e-30)


@dataclass(eq=False)
class Estimate:
    """The scene's light in some pixels, by one frame or several."""

    light: Array
    variance: Array
    clipped: Array
    """From 0 to 1 in each channel: the share of `light` that is only a lower bound."""
    bound: Array
    """That bound."""
    blown: bool
    """Whether any of it is."""

    def surprise(self, other: "Estimate") -> Array:
        """The squared difference round each pixel, in units of its expected value."""
        return _around((other.light - self.light) ** 2 / (self.variance + other.variance))

    def add(self, other: "Estimate", trust: Array | float, noise: float, darker: bool) -> Array:
        """Takes in another frame, and returns the share that it got.

        A surprise beyond `noise` counts as that frame's own variance, so whatever moved leaves a
        trace no stronger than the noise that it replaces.
        """
        change, share = other.light - self.light, self.variance + other.variance
        np.divide(1 - other.clipped if other.blown else 1, share, out=share)
        if self.blown:
            share *= 1 - self.clipped
        surprise = change * change
        surprise *= share
        belief = noise * trust / _around(surprise).clip(noise, np.inf)
        if replaces := darker and self.blown:
            # Less light than the bound is something else, which has moved in front.
            behind = ramp(grey(other.light) / (grey(self.bound) + _TINY), *P.hidden) * trust
            belief += brightest(self.clipped) * (behind - belief)
        share *= self.variance
        share *= thrice(belief)
        change *= share
        self.light = np.add(self.light, change, out=change)
        self.variance -= np.multiply(self.variance, share, out=surprise)
        if replaces:
            share += self._replace_clipped(other, behind)
        return np.asarray(share)

    def filled(self, fill: Array) -> Array:
        """The light, with what is still clipped raised to `fill`."""
        most = thrice(brightest(self.clipped))
        least = self.light + (self.bound - self.light) * self.clipped / (most + _TINY)
        # Other bright channels rise with the clipped one, or their noise would become colour.
        most *= ramp(least / thrice(brightest(least) + _TINY), 0.1, 0.3)
        return np.asarray(self.light + most * (cv2.max(fill, least) - least))

    def _replace_clipped(self, darker: "Estimate", trust: Array) -> Array:
        taken, rise = self.clipped * thrice(trust), darker.light - self.bound
        rise *= taken
        self.light += rise
        self.variance += taken * (darker.variance - self.variance)
        self.clipped -= taken
        if darker.blown:
            self.clipped += taken * darker.clipped
            self.bound = self.bound + rise * darker.clipped / (self.clipped + 1e-6)
        self.blown = bool(self.clipped.max() > _NEGLIGIBLE)
        return np.asarray(taken)


def near_clipped(clipped: Array) -> Array:
    """How far any channel is clipped, among the pixels that bear on each one."""
    return cv2.dilate(brightest(clipped), square(HALO))


def _around(values: Array) -> Array:
    return cv2.blur(cv2.transform(values, _MEAN), (2 * HALO + 1,) * 2)


@dataclass(frozen=True, eq=False)
class Sensor:
    """What each code of one frame says of the scene, as tables."""

    light: Array
    slope: Array
    variance: Array
    clipped: Array

    @classmethod
    def of(cls, levels: Array, response: Response, stops: Array) -> "Sensor":
        light, (black, white) = response.light(levels), response.light(np.array([0.0, 255.0]))
        below = np.minimum(levels, response.ceiling - P.clip_fade[0])
        # A crushed channel may have held anything up to the light of black.
        slope = response.light(below + 1) - response.light(below) + black / 4
        variance = P.shot_noise**2 * white * (light + P.read_noise * white)
        variance += (P.code_noise * (1 + ramp(levels, 4 * P.black, P.black)) * slope) ** 2
        clipped = ramp(response.ceiling - levels, *P.clip_fade)
        # Clipped white has no colour of its own, whatever the frame's white balance.
        gain = 2 ** -(stops + clipped[:, None] * (stops[1] - stops))
        tables = (light[:, None] * gain)[None], slope * gain[0, 1], variance * gain[0, 1] ** 2
        return cls(*(x.astype(np.float32) for x in (*tables, clipped)))

    @property
    def top(self) -> float:
        """The light at which the frame clips."""
        return float(self.light[0, -1, 1])

    def read(self, codes: Array) -> Estimate:
        light, variance = cv2.LUT(codes, self.light), cv2.LUT(codes, self.variance)
        if not self.clipped[codes.max()]:
            return Estimate(light, variance, np.zeros_like(light), light, blown=False)
        # A camera's colours go wrong once any channel clips.
        error = thrice(P.colour_error * cv2.LUT(brightest(codes), self.clipped))
        error *= light
        cv2.accumulateSquare(error, variance)
        return Estimate(light, variance, cv2.LUT(codes, self.clipped), light, blown=True)

    def step(self, codes: Array) -> Array:
        """The light that one level more would add."""
        return cv2.LUT(brightest(codes), self.slope)

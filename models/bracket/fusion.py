"""Adds frames to the reference one at a time, each as far as it agrees with what is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.arrays import Array, brightest, grey, mixed, ramp, thrice
from models.bracket.parameters import PARAMETERS as P
from models.bracket.response import Response

# How far a pixel's weight depends on its neighbours.
HALO = 2
_TINY = np.float32(1e-30)


@dataclass(eq=False)
class Estimate:
    """The scene's light in some pixels, by one frame or several."""

    light: Array
    variance: Array
    clipped: Array
    """From 0 to 1: the share of `light` that is only a lower bound."""
    bound: Array
    """That bound."""

    @property
    def blown(self) -> bool:
        return bool(self.clipped.max() > 0.01)

    def surprise(self, other: "Estimate") -> Array:
        """The squared difference round each pixel, in units of its expected value."""
        change = other.light - self.light
        change *= change
        return cv2.blur(grey(change) / (self.variance + other.variance), (2 * HALO + 1,) * 2)

    def add(self, other: "Estimate", trust: Array | float, noise: float, darker: bool) -> Array:
        """Takes in another frame, and returns the share that it got.

        A difference beyond the noise counts as that frame's own variance, so whatever moved
        leaves a trace no stronger than the noise that it replaces.
        """
        doubt = self.surprise(other) * (P.rejection / noise) + (1 - P.rejection * P.agreement)
        sound = 1 - other.clipped
        share: Array = self.variance / ((self.variance + other.variance) * doubt.clip(1, np.inf))
        share *= sound * (1 - self.clipped) * trust
        self.light = mixed(self.light, other.light, share)
        if darker and self.blown:
            # Less light than the bound is something else, which has moved in front.
            behind = ramp(grey(other.light) / (grey(self.bound) + _TINY), *P.hidden)
            taken = self.clipped * behind * trust
            self.light += thrice(taken) * (other.light - self.bound)
            self.clipped = self.clipped - taken * sound
            self.bound = mixed(
                self.bound, other.light, taken * other.clipped / (self.clipped + 1e-6)
            )
            share += taken
        self.variance = (1 - share) ** 2 * self.variance + share**2 * other.variance
        return share

    def filled(self, fill: Array) -> Array:
        """The light, with the channels that are still clipped raised to `fill`."""
        at_bound = ramp(self.bound / thrice(brightest(self.bound) + _TINY), 0.4, 0.8)
        missing = cv2.max(fill, self.bound) - self.bound
        return np.asarray(self.light + thrice(self.clipped) * at_bound * missing)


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
        variance += (P.code_noise * slope) ** 2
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
        # One weight for all channels, since a camera's colours go wrong once any of them clips.
        light, top = cv2.LUT(codes, self.light), brightest(codes)
        return Estimate(light, cv2.LUT(top, self.variance), cv2.LUT(top, self.clipped), light)

    def step(self, codes: Array) -> Array:
        """The light that one level more would add."""
        return cv2.LUT(brightest(codes), self.slope)

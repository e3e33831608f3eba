"""Adds frames to the reference one at a time, each as far as it agrees with what is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.arrays import Array, brightest, grey, ramp, thrice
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
    """From 0 to 1: how far the light is only a lower bound."""

    def surprise(self, other: "Estimate") -> Array:
        """The squared difference, in units of its expected value."""
        change = other.light - self.light
        return np.asarray(grey(change * change) / (self.variance + other.variance))

    def add(self, other: "Estimate", trust: Array | float, noise: float, darker: bool) -> Array:
        """Takes in another frame, and returns the share that it got.

        A difference beyond the noise counts as that frame's own variance, so whatever moved
        leaves a trace no stronger than the noise that it replaces.
        """
        surprise = cv2.blur(self.surprise(other), (2 * HALO + 1,) * 2)
        doubt = (surprise * (P.rejection / noise) + (1 - P.rejection * P.agreement)).clip(1)
        sound = 1 - other.clipped
        share: Array = self.variance / ((self.variance + other.variance) * doubt) * sound * trust
        if darker and self.clipped.any():
            # Less light than the bound is something else, which has moved in front.
            behind = ramp(grey(other.light) / (grey(self.light) + _TINY), *P.hidden) * trust
            share += self.clipped * behind * (1 - share)
            self.clipped = self.clipped * (1 - behind * sound)
        self.light += thrice(share) * (other.light - self.light)
        self.variance = (1 - share) ** 2 * self.variance + share**2 * other.variance
        return share


@dataclass(frozen=True, eq=False)
class Sensor:
    """What each code of one frame says of the scene, as tables."""

    light: Array
    slope: Array
    """The light that one level more would add."""
    variance: Array
    clipped: Array

    @classmethod
    def of(cls, levels: Array, response: Response, stops: Array) -> "Sensor":
        light, full = response.light(levels), response.light(np.array(255.0))
        below = np.minimum(levels, response.ceiling - P.clip_fade[0])
        slope = response.light(below + 1) - response.light(below)
        # A crushed channel may have held anything up to the light of black.
        slope += response.light(np.array(0.0)) / 4
        variance = P.shot_noise**2 * full * (light + P.read_noise * full)
        variance += (P.code_noise * slope) ** 2
        clipped = ramp(response.ceiling - levels, *P.clip_fade)
        # Clipped white has no colour of its own, whatever the frame's white balance.
        gain = 2 ** -(stops + clipped[:, None] * (stops[1] - stops))
        tables = (light[:, None] * gain)[None], slope * gain[0, 1], variance * gain[0, 1] ** 2
        return cls(*(x.astype(np.float32) for x in (*tables, clipped)))

    def read(self, codes: Array) -> Estimate:
        # One weight for all channels, since a camera's colours go wrong once any of them clips.
        top = brightest(codes)
        return Estimate(
            cv2.LUT(codes, self.light), cv2.LUT(top, self.variance), cv2.LUT(top, self.clipped)
        )

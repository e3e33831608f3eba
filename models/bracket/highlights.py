"""Light for the pixels that no frame could measure."""

from collections.abc import Callable

import numpy as np

from models.bracket.arrays import Array, brightest, ramp, spread, thrice
from models.bracket.fusion import Estimate
from models.bracket.parameters import PARAMETERS as P

# From a photo's levels to how many times brighter than they say each pixel was.
Guess = Callable[[Array], Array]

_NEGLIGIBLE = 1e-4


def fill(known: Estimate, darkest: Array, trust: Array | float, guess: Guess | None) -> Array:
    """A smooth map to raise clipped pixels to, from the merged grid and the darkest frame's levels.

    What even that frame clipped is guessed. What it does not show, since something moved in front
    or it lay outside the frame, is like the highlights round it.
    """
    clipped = brightest(known.clipped)
    lost = np.minimum(clipped, ramp(255 - brightest(darkest), *P.clip_fade)) * trust
    light, holes = known.light, clipped - lost
    if guess and lost.mean() > _NEGLIGIBLE:
        # One gain for all channels, since a gain for each turns orange lamps pink.
        light = light * thrice(1 + lost * (guess(darkest) - 1))
    if holes.mean() < _NEGLIGIBLE:
        return light
    bound = spread(brightest(known.bound), holes + 1e-6)
    as_bright = ramp(brightest(light) / (bound + 1e-30), 0.85, 1.25)
    weights = ramp(holes, 0.1, 0) * (as_bright + lost + 0.001).clip(0, 1)
    return np.asarray(np.exp(spread(np.log(light.clip(1e-9)), weights)))

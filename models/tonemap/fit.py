"""The last structure refinement, in a form that holds at any size.

The paper's last step is mu + gamma sigma MSCN. Taken literally it shows the sampler's noise as
blotches and its blur as halos. Here the draft's mu and sigma are read as a tone and a gain that
are smooth in space and in luminance, and applied to the scene's own base and structure.

Tones are logits of display luminance, in stops: a gain of 1 keeps the scene's contrast in the
shadows and mid-tones, and no gain can clip.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.colour import srgb_decode
from models.filters import local_line
from models.tonemap.grid import BilateralGrid

# A wide window near a strong edge takes all it sees for edge; a narrow one finds the texture.
BASE_BLURS = (1.5, 6.0)
BASE_EDGE_STOPS = 0.45
LEAST_SLOPE = 0.2
FLAT_STOPS = 0.012
FLAT_VOTES = 250.0
FLAT_REACH = 6.0
GAIN_RANGE = (1.0, 2.2)
# They keep the logits of the draft's black and white finite.
BLACK, WHITE = 0.002, 0.02


def fit_line(stops: Tensor, draft: Tensor, detail: float) -> Tensor:
    """(2, h, w): the slope and offset that turn the scene's stops into logits, at each place."""
    shown = srgb_decode(draft)
    target = torch.log2((shown + BLACK) / (1 - shown + WHITE))
    # Flat pixels outvote all others, so what is flat in the scene comes out flat, with no halo.
    flat = _flatness(stops)
    votes = FLAT_VOTES * flat
    base = stops
    for blur in BASE_BLURS:
        keep, shift = local_line(base, base, blur, BASE_EDGE_STOPS**2, anchors=(votes, blur))
        base = keep * base + shift
    structure = stops - base
    grid = BilateralGrid(base)

    wanted = target - structure
    tones = grid.rising_curve(wanted, LEAST_SLOPE)
    tones += grid.local_ratio((1 - flat) * (wanted - tones), 1 + votes, 0.01)

    # Near black and white the draft's logits are mostly noise.
    evidence = (4 * draft * (1 - draft) + 0.02) * structure
    excess = grid.local_ratio(evidence * (wanted - tones), evidence * structure, 2e-4)
    gain = detail * (1 + excess).clamp(*GAIN_RANGE)

    slope, offset = local_line(
        stops, tones + gain * structure, 0.7, 0.03, gain, (votes, FLAT_REACH)
    )
    return torch.cat([slope, offset], 1)[0] * math.log(2)


def _flatness(stops: Tensor) -> Tensor:
    """1 where a pixel lies in some flat 3x3 patch, which holds right up to a flat region's edge."""
    spread = _greatest_around(stops) + _greatest_around(-stops)
    return _greatest_around(torch.exp(-((spread / FLAT_STOPS).clamp_max(6) ** 2)))


def _greatest_around(image: Tensor) -> Tensor:
    # Several times faster than max_pool2d on one channel.
    x = pad(image, (1, 1, 1, 1), mode="replicate")
    x = x[..., :-2].maximum(x[..., 1:-1]).maximum(x[..., 2:])
    return x[..., :-2, :].maximum(x[..., 1:-1, :]).maximum(x[..., 2:, :])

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

from models.colour import srgb_decode
from models.tonemap.filters import local_line
from models.tonemap.grid import BilateralGrid
from models.tonemap.structure import tone

BASE_BLUR = 6.0
BASE_EDGE_STOPS = 0.45
LEAST_SLOPE = 0.2
FLAT_STOPS = 0.02
FLAT_VOTES = 30.0
GAIN_RANGE = (0.9, 2.2)
# They keep the logits of the draft's black and white finite.
BLACK, WHITE = 0.002, 0.02


def fit_line(stops: Tensor, draft: Tensor, detail: float) -> Tensor:
    """(2, h, w): the slope and offset that turn the scene's stops into logits, at each place."""
    shown = srgb_decode(draft)
    target = torch.log2((shown + BLACK) / (1 - shown + WHITE))
    keep, shift = local_line(stops, stops, BASE_BLUR, BASE_EDGE_STOPS**2)
    base = keep * stops + shift
    structure = stops - base
    grid = BilateralGrid(base)

    wanted = target - structure
    tones = grid.rising_curve(wanted, LEAST_SLOPE)
    # Flat pixels vote for the global curve, so what is flat in the scene comes out flat.
    flat = torch.exp(-((tone(stops)[1] / FLAT_STOPS) ** 2))
    tones += grid.local_ratio((1 - flat) * (wanted - tones), 1 + FLAT_VOTES * flat, 0.01)

    # Near black and white the draft's logits are mostly noise.
    evidence = (4 * draft * (1 - draft) + 0.02) * structure
    excess = grid.local_ratio(evidence * (wanted - tones), evidence * structure, 2e-4)
    gain = detail * (1 + excess).clamp(*GAIN_RANGE)

    slope, offset = local_line(stops, tones + gain * structure, 0.6, 0.01, prior=gain)
    return torch.cat([slope, offset], 1)[0] * math.log(2)

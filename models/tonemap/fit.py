"""The last structure refinement, in a form that holds at any size.

The paper's last step is mu + gamma sigma MSCN. Taken literally it shows the sampler's noise as
blotches and its blur as halos. Here the draft's mu and sigma are read as a tone and a gain that
are smooth in space and in luminance, and applied to the scene's own base and structure.

Tones are stops before the shoulder: a gain of 1 keeps the scene's contrast in the shadows and
mid-tones, and no gain can clip.
"""

import torch
from torch import Tensor

from models.colour import srgb_decode
from models.filters import greatest_around, local_line
from models.tonemap.grid import BilateralGrid
from models.tonemap.parameters import Fit
from models.tonemap.shoulder import tones_of


def fit_line(stops: Tensor, draft: Tensor, detail: float, hardness: float, fit: Fit) -> Tensor:
    """(2, h, w): the slope and offset that turn the scene's stops into tones, at each place."""
    target = tones_of(srgb_decode(draft), hardness, fit.black, fit.white)
    # Flat pixels outvote all others, so what is flat in the scene comes out flat, with no halo.
    flat = _flatness(stops, fit.flat_stops)
    votes = fit.flat_votes * flat
    base = stops
    for blur in fit.base_blurs:
        keep, shift = local_line(base, base, blur, fit.base_edge_stops**2, anchors=(votes, blur))
        base = keep * base + shift
    structure = stops - base
    grid = BilateralGrid(base, fit)

    wanted = target - structure
    tones = grid.rising_curve(wanted, fit.least_slope)
    tones += grid.local_ratio((1 - flat) * (wanted - tones), 1 + votes, fit.tone_doubt)

    # Near black and white the draft's tones are mostly noise.
    evidence = (4 * draft * (1 - draft) + 0.02) * structure
    excess = grid.local_ratio(evidence * (wanted - tones), evidence * structure, fit.gain_doubt)
    gain = detail * (1 + excess).clamp(*fit.gain_range)

    slope, offset = local_line(
        stops,
        tones + gain * structure,
        fit.line_blur,
        fit.line_doubt,
        gain,
        (votes, fit.flat_reach),
    )
    return torch.cat([slope, offset], 1)[0]


def _flatness(stops: Tensor, within: float) -> Tensor:
    """1 where a pixel lies in some flat 3x3 patch, which holds right up to a flat region's edge."""
    spread = greatest_around(stops) + greatest_around(-stops)
    return greatest_around(torch.exp(-((spread / within).clamp_max(6) ** 2)))

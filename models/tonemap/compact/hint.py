"""The tones that the compact model is hinted with for an HDR scene.

The paper's hint is one logarithmic curve. That leaves windows blank and rooms dark, so the curve
is applied after an edge-aware dodge and burn, and its result is metered like a photograph.
"""

import torch
from torch import Tensor

from models.filters import local_line
from models.tonemap.curve import fit_strength, log_curve, quantiles
from models.tonemap.levels import WHITE_RANK, Levels

REGION_BLUR = 10.0
REGION_EDGE_STOPS = 1.0
REGION_SPREAD_STOPS = 1.1
# A stronger curve turns the noise of an empty background into a grey wall.
STRONGEST = 300.0
# About sRGB's middle grey.
KEY = 0.47
METERING = 0.9
NIGHT_DARKENING = 0.2
HIGHLIGHT_ROOM = 0.18
BLACK_POINT = 0.08
BLACK_RANK = 5


def hint_tones(levels: Levels) -> Tensor:
    lit = levels.lit
    y = torch.exp2(_dodged(levels.stops, lit))
    ranked = quantiles(y[lit])
    # Fog or a bare wall has no white in it.
    y = y / ranked[WHITE_RANK].maximum(1.5 * ranked.median())
    tones = log_curve(y, fit_strength(y[lit], STRONGEST))
    lights_above = -levels.stops[lit].median()
    # Bright windows need room under white for their own contrast; an overcast sky does not.
    top = 1 - HIGHLIGHT_ROOM * ((lights_above - 1.5) / 3).clamp(0, 1)
    # Where lights stand far above everything else it is night, and should stay so.
    key = KEY * (1 - NIGHT_DARKENING * ((lights_above - 6) / 6).clamp(0, 1))
    tones = _with_black_point(_metered(tones, lit, key / top), lit)
    return (top * _metered(tones, lit, key / top)).clamp(0, 1)


def _dodged(stops: Tensor, lit: Tensor) -> Tensor:
    """Bring brightly and dimly lit regions closer, the more so the further apart they are."""
    keep, shift = local_line(stops, stops, REGION_BLUR, REGION_EDGE_STOPS**2)
    regions = keep * stops + shift
    regions = regions - regions[lit].mean()
    kept = (1 + regions[lit].square().mean() / REGION_SPREAD_STOPS**2) ** -0.25
    return stops - (1 - kept) * regions


def _metered(tones: Tensor, lit: Tensor, key: Tensor) -> Tensor:
    """Move the average most of the way to `key`, holding black and white."""
    inside = tones.clamp_max(1)
    lift = torch.exp(METERING * (key.logit() - inside[lit].mean().logit(0.02)))
    return lift * inside / (1 + (lift - 1) * inside) + (tones - inside)


def _with_black_point(tones: Tensor, lit: Tensor) -> Tensor:
    """Take off a veil of flare, or open crushed shadows. A scene without depth keeps its haze."""
    ranked = quantiles(tones[lit])
    darkest, depth = ranked[BLACK_RANK], ranked[WHITE_RANK] - ranked[BLACK_RANK]
    veil = (0.8 * (darkest - BLACK_POINT)).minimum(0.3 * depth)
    return ((tones - veil) / (1 - veil)).clamp_min(0)

"""The last structure refinement, in a form that holds at any size.

The paper's last step is mu + gamma sigma MSCN. Taken literally it shows the sampler's noise as
blotches and its blur as halos. Here the draft's mu and sigma are read as a tone and a gain in a
bilateral grid, smooth in space and in luminance, and applied to the scene's own base and detail.
Tones are logits of display luminance, in stops: a gain of 1 keeps the scene's contrast.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from models.colour import srgb_decode
from models.tonemap.filters import gaussian_blur, local_line
from models.tonemap.structure import tone

BASE_BLUR = 4.0
BASE_EDGE_STOPS = 0.6
BINS = 24
CELL = 8
CELL_BLUR = 3.0
FLAT_STOPS = 0.02
FLAT_VOTES = 30.0
GAIN_RANGE = (0.7, 2.0)
BLACK = 0.002
WHITE = 0.02


def fit_line(stops: Tensor, draft: Tensor, detail: float) -> Tensor:
    """(2, h, w): the slope and offset that turn the scene's stops into tones, at each place."""
    shown = srgb_decode(draft)
    target = torch.log2((shown + BLACK) / (1 - shown + WHITE))
    keep, shift = local_line(stops, stops, BASE_BLUR, BASE_EDGE_STOPS**2)
    base = keep * stops + shift
    structure = stops - base

    grid = _Grid(base)
    # A step in a logit means little to the eye near black and white.
    trust = 4 * draft * (1 - draft) + 0.02
    tones = grid.read_curve(grid.curve(target - structure))
    # Flat pixels vote for the global curve, so what is flat in the scene comes out flat.
    flat = torch.exp(-((tone(stops)[1] / FLAT_STOPS) ** 2))
    residual = target - structure - tones
    tones = tones + grid.ratio((1 - flat) * residual, 1 + FLAT_VOTES * flat, 0.01)

    shown_structure = target - (keep * target + gaussian_blur((1 - keep) * gaussian_blur(target, BASE_BLUR), BASE_BLUR))
    shown_structure = target - tones
    excess = grid.ratio(trust * structure * (shown_structure - structure), trust * structure**2, 2e-4)
    gain = detail * (1 + excess).clamp(*GAIN_RANGE)
    slope, offset = local_line(stops, tones + gain * structure, 0.6, 0.01, gain)
    return torch.cat([slope, offset], 1)[0] * math.log(2)


class _Grid:
    """Places that are near each other and alike in `base` share cells."""

    def __init__(self, base: Tensor) -> None:
        low = base.amin()
        self.spacing = ((base.amax() - low) / (BINS - 1)).clamp_min(0.35)
        self.bins = torch.arange(BINS, device=base.device, dtype=base.dtype)
        self.position = (base - low) / self.spacing
        self.shares = (1 - (self.position - self.bins[:, None, None]).abs()).clamp_min(0)
        self.spread = torch.exp(-0.5 * ((self.bins[:, None] - self.bins) * self.spacing / RANGE_BLUR) ** 2)

    def curve(self, values: Tensor) -> Tensor:
        """Each bin's value on a smooth, rising curve through all the pixels."""
        shares = self.shares[0].flatten(1)
        steps = torch.diff(torch.eye(BINS, device=shares.device), dim=0)
        bends = torch.diff(steps, dim=0)
        normal = shares @ shares.T / shares.shape[1] + 2e-3 * bends.T @ bends + 1e-5 * steps.T @ steps
        curve = torch.linalg.solve(normal, shares @ values.flatten() / shares.shape[1])
        rises = curve.diff().clamp_min(LEAST_SLOPE * self.spacing)
        rising = torch.cat([curve[:1] * 0, rises.cumsum(0)])
        return rising + ((curve - rising) * shares.mean(1)).sum()

    def read_curve(self, curve: Tensor) -> Tensor:
        return (self.shares * curve[:, None, None]).sum(1, keepdim=True)

    def ratio(self, above: Tensor, below: Tensor, doubt: float) -> Tensor:
        """At each pixel, one local sum over another; `doubt` pulls thin evidence to zero."""
        cells = avg_pool2d(self.shares * torch.cat([above, below]), CELL, ceil_mode=True)
        cells = torch.einsum("kl,nlyx->nkyx", self.spread, gaussian_blur(cells, CELL_BLUR))
        ratios = interpolate(cells[:1] / (cells[1:] + doubt), above.shape[-2:], mode="bilinear")
        return (self.shares * ratios).sum(1, keepdim=True)
RANGE_BLUR = 1.0
LEAST_SLOPE = 0.2

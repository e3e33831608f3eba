"""Each scene's best darker and brighter exposure, judged by how well the three merge."""

from collections.abc import Sequence

import torch
from torch import Tensor

from evaluation.pu21 import pu21
from models.colour import srgb_decode, srgb_encode
from models.inverse.parameters import PARAMETERS as P


def classical_merge(exposures: Sequence[Tensor], stops: Sequence[Tensor | float]) -> Tensor:
    """Debevec and Malik's weighted mean of linear exposures, darkest first."""
    codes = [srgb_encode(exposure.clamp(0, 1)) for exposure in exposures]
    weights = [torch.minimum(code, 1 - code).clamp(min=0) for code in codes]
    weights[0] = weights[0] + 1e-4  # Where all are clipped, the darkest is least wrong.
    lights = (w * x * 2.0**-s for w, x, s in zip(weights, exposures, stops, strict=True))
    return torch.stack(torch.broadcast_tensors(*lights)).sum(0) / sum(weights)


def best_stops(truth: Tensor) -> tuple[Tensor, Tensor]:
    """(B,) stops down and (B,) stops up whose 8-bit stack merges closest to the truth, in PU21."""
    truth = truth.flatten(1)
    down, up = (
        torch.arange(least, most + 1).to(truth)
        for least, most in (P.darker_stops, P.brighter_stops)
    )
    stops = [-down[:, None, None, None], truth.new_zeros(()), up[:, None, None]]
    codes = [(255 * srgb_encode((truth * s.exp2()).clamp(0, 1))).round() for s in stops]
    merged = classical_merge([srgb_decode(code / 255) for code in codes], stops)
    best = (pu21(merged) - pu21(truth)).square().mean(-1).flatten(0, 1).argmin(0)
    return down[best // len(up)], up[best % len(up)]

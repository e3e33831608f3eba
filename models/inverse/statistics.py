"""What a photo's pixels say about the camera's response, level by level.

Light is about equally textured and colourful at every level. So where a photo's pixels crowd
together, and its texture and colour fade, the response was flat.
"""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from models.colour import srgb_encode
from models.constants import constant
from models.inverse.parameters import PARAMETERS as P

KINDS = 12


def lattices(photo: Tensor) -> Tensor:
    """(B, 3, H, W) as (B, n, 3, side, side): interleaved samples of pixels, not their averages."""
    count = min(4, max(1, min(photo.shape[2:]) // P.lattice_side))
    pixels = F.interpolate(photo, (count * P.lattice_side,) * 2, mode="nearest-exact")
    return rearrange(pixels, "b c (y i) (x j) -> b (i j) c y x", i=count, j=count)


def level_statistics(lattice: Tensor) -> Tensor:
    """(B, 3, side, side) linear light to (B, KINDS, len(P.levels)) features of about unit size."""
    codes = 255 * srgb_encode(lattice.clamp(0, 1))

    def shifted(down: int, right: int) -> Tensor:
        return codes[
            ..., down : P.lattice_side - 3 + down, right : P.lattice_side - 3 + right
        ].flatten(2)

    here = shifted(0, 0)

    def texture(reach: int) -> Tensor:
        return ((shifted(0, reach) - here).abs() + (shifted(reach, 0) - here).abs() + 1).log()

    near, far = texture(1), texture(3)
    top, bottom = here.amax(1, keepdim=True), here.amin(1, keepdim=True)
    chroma = (top - bottom + 2).log()
    # Shading moves a pixel's three channels alike in light, so the differences between their
    # steps in code measure how the response bends between their levels.
    offset = here - here.mean(1, keepdim=True)
    bend = offset.sign() * (far - far.mean(1, keepdim=True)) * (top < 253)

    share, *by_channel = by_level(
        here,
        [
            near,
            far,
            far.square() / 4,
            8 * bend,
            offset / 16,
            offset.abs() / 16,
        ],
    )
    top_share, top_chroma = by_level(top, [chroma])
    bottom_share, bottom_chroma = by_level(bottom, [chroma])
    features = [
        *((s + 1e-3).log() / 2 + 2 for s in (share, top_share, bottom_share)),
        4 * share.cumsum(1) - 2,
        *(mean / 2 for mean in (*by_channel, top_chroma, bottom_chroma)),
    ]
    return torch.stack(features, 1)


def by_level(codes: Tensor, values: list[Tensor], prior: float = 1e-3) -> tuple[Tensor, ...]:
    """The share of `codes` at each level, then each value's mean there (0 if under `prior`)."""
    samples = torch.stack([torch.ones_like(codes), *values], 1).flatten(2)
    index = codes.round().long().flatten(1)[:, None].expand_as(samples)
    sums = samples.new_zeros(*samples.shape[:2], 256).scatter_add_(2, index, samples)
    sums = sums @ _level_weights(codes.device) / samples.shape[2]
    share = sums[:, :1]
    return torch.cat([share, sums[:, 1:] / (share + prior)], 1).unbind(1)


@constant
def _level_weights(device: torch.device) -> Tensor:
    """(256, levels): each code is shared between the two levels round it."""
    levels = torch.tensor(P.levels, dtype=torch.float32, device=device)
    return interpolation_weights(torch.arange(256.0, device=device), levels)


def interpolation_weights(positions: Tensor, knots: Tensor) -> Tensor:
    """The (positions, knots) matrix that interpolates linearly between rising knots."""
    passed = ((positions[:, None] - knots[:-1]) / knots.diff()).clamp(0, 1)
    return F.pad(passed, (1, 0), value=1) - F.pad(passed, (0, 1))

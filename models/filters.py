"""Local averages over (N, C, h, w) images."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.constants import constant

_PIECE = 48


def gaussian_blur(
    image: Tensor, sigma: float, radius: int | None = None, *, mirrored: bool = True
) -> Tensor:
    """Borders are mirrored without repeating the edge pixel, or else left out of the average."""
    radius = round(3 * sigma) if radius is None else radius
    bands = (_band(n, sigma, radius, mirrored, image.dtype, image.device) for n in image.shape[-2:])
    down, across = bands
    # At working sizes, products are several times faster than a one-channel convolution.
    rows = image.reshape(-1, image.shape[-1])
    image = torch.cat([rows[:, near] @ piece.T for near, piece in across], 1).view(image.shape)
    return torch.cat([piece @ image[..., near, :] for near, piece in down], -2)


@constant
def _band(
    length: int, sigma: float, radius: int, mirrored: bool, dtype: torch.dtype, device: torch.device
) -> list[tuple[slice, Tensor]]:
    """The blur's matrix is a narrow band, so each piece of it needs only the rows near its own."""
    matrix = _blur_matrix(
        length, sigma, radius, mirrored, torch.empty(0, dtype=dtype, device=device)
    )
    tops = range(0, length, _PIECE)
    spans = (slice(max(0, top - radius), top + _PIECE + radius) for top in tops)
    return [
        (near, matrix[top : top + _PIECE, near].clone())
        for top, near in zip(tops, spans, strict=True)
    ]


def _blur_matrix(length: int, sigma: float, radius: int, mirrored: bool, like: Tensor) -> Tensor:
    offsets = torch.arange(-radius, radius + 1, device=like.device)
    sources = torch.arange(length, device=like.device)[:, None] + offsets
    exponents = -0.5 * (offsets.to(like.dtype) / sigma) ** 2
    if not mirrored:
        exponents = exponents.where((sources >= 0) & (sources < length), -torch.inf)
    period = max(1, 2 * length - 2)
    sources = torch.minimum(sources % period, period - sources % period)
    taps = exponents.softmax(-1).expand(length, -1)
    return like.new_zeros(length, length).scatter_add_(1, sources, taps)


def local_line(
    x: Tensor,
    y: Tensor,
    sigma: float,
    eps: float,
    prior: Tensor | float = 0,
    anchors: tuple[Tensor, float] | None = None,
) -> tuple[Tensor, Tensor]:
    """Slope and offset of y against x around each pixel: a guided filter (He et al. 2013).

    Where x varies by less than sqrt(eps), the slope tends to `prior`. `anchors` are extra weights,
    and the sigma of their reach: the lines around heavy pixels pass through them.
    """
    terms = torch.stack([torch.ones_like(x), x, y, x * x, x * y])
    sums = gaussian_blur(terms, sigma)
    if anchors:
        sums += gaussian_blur(terms * anchors[0], anchors[1])
    mean_x, mean_y, mean_xx, mean_xy = sums[1:] / sums[0]
    doubt = eps / sums[0]
    variance = (mean_xx - mean_x * mean_x).clamp_min(0)
    slope = (mean_xy - mean_x * mean_y + doubt * prior) / (variance + doubt)
    slope, offset = gaussian_blur(torch.stack([slope, mean_y - slope * mean_x]), sigma)
    return slope, offset


def greatest_around(image: Tensor) -> Tensor:
    """The 3x3 maximum."""
    # Several times faster than max_pool2d on one channel.
    x = pad(image, (1, 1, 1, 1), mode="replicate")
    x = x[..., :-2].maximum(x[..., 1:-1]).maximum(x[..., 2:])
    return x[..., :-2, :].maximum(x[..., 1:-1, :]).maximum(x[..., 2:, :])

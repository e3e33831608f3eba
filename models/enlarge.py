"""Between a model's working size and the picture's own."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate


def size_within(width: int, height: int, pixels: int) -> tuple[int, int]:
    """The largest size of this shape with about `pixels` pixels at most; never an enlargement."""
    scale = min(1.0, math.sqrt(pixels / (width * height)))
    return max(1, min(pixels, round(width * scale))), max(1, min(pixels, round(height * scale)))


def enlarge_rows(field: Tensor, rows: slice, height: int, width: int) -> Tensor:
    """`rows` of a (C, h, w) field enlarged bilinearly to height x width, without the other rows."""
    start, stop, _ = rows.indices(height)
    last = field.shape[1] - 1
    scale = field.shape[1] / height
    first_needed = min(last, max(0, math.floor((start + 0.5) * scale - 0.5)))
    last_needed = min(last, max(0, math.ceil((stop - 0.5) * scale - 0.5)))
    widened = interpolate(field[:, first_needed : last_needed + 1], size=width, mode="linear")

    # A strip lies between few source rows, so one small product interpolates it vertically.
    positions = (torch.arange(start, stop, device=field.device) + 0.5) * scale - 0.5
    sources = torch.arange(first_needed, last_needed + 1, device=field.device)
    weights = 1 - (positions.clamp(first_needed, last_needed)[:, None] - sources).abs()
    return weights.clamp_min(0).to(field.dtype) @ widened

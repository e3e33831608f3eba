"""Steps of the full-size pass that NumPy and OpenCV do several times faster than torch on a CPU."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor


def log2_(positive: Tensor) -> Tensor:
    if not positive.is_cpu:
        return positive.log2_()
    cv2.log(row := positive.view(1, -1).numpy(), row)
    return positive.mul_(1 / math.log(2))


def interleaved(planes: Tensor) -> Tensor:
    """Contiguous (C, h, w) as contiguous (h, w, C)."""
    if not planes.is_cpu:
        return planes.permute(1, 2, 0).contiguous()
    return torch.from_numpy(cv2.merge(list(planes.numpy())))


def at_most(values: Tensor, limit: float) -> Tensor:
    """The indices of such values, in a flat tensor."""
    if not values.is_cpu:
        return (values <= limit).nonzero()[:, 0]
    return torch.from_numpy(np.flatnonzero(values.numpy() <= limit))

"""360-degree panoramas, whose two ends must get the same tones."""

import torch
from torch import Tensor

MARGIN = 36


def ends_meet(stops: Tensor) -> bool:
    """Whether the last column leads into the first as its neighbours lead into each other."""
    seam = (stops[..., 0] - stops[..., -1]).abs().mean()
    typical = (stops[..., [1, -2]] - stops[..., [0, -1]]).abs().mean()
    return bool(seam <= 1.5 * typical + 0.01)


def wrapped(image: Tensor) -> Tensor:
    return torch.cat([image[..., -MARGIN:], image, image[..., :MARGIN]], -1)


def unwrapped(image: Tensor) -> Tensor:
    """Undo `wrapped`, fading between the two versions of the columns around the seam."""
    fade = torch.linspace(0, 1, 2 * MARGIN, device=image.device)
    seam = image[..., -2 * MARGIN :].lerp(image[..., : 2 * MARGIN], fade)
    middle = image[..., 2 * MARGIN : -2 * MARGIN]
    return torch.cat([seam[..., MARGIN:], middle, seam[..., :MARGIN]], -1)

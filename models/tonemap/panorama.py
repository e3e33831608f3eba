"""360-degree panoramas, whose two ends must get the same tones."""

import torch
from torch import Tensor

from models.tonemap.parameters import PARAMETERS

MARGIN = PARAMETERS.panorama_margin


def is_full_circle(stops: Tensor, size: tuple[int, int]) -> bool:
    """Whether a wide scene's last column leads into its first, as neighbouring columns do."""
    if size[0] < 1.9 * size[1] or stops.shape[-1] < 2 * MARGIN:
        return False
    seam = (stops[..., 0] - stops[..., -1]).abs().mean()
    typical = (stops[..., [1, -2]] - stops[..., [0, -1]]).abs().mean()
    return bool(seam <= 1.5 * typical + 0.01)


def wrapped(image: Tensor) -> Tensor:
    return torch.cat([image[..., -MARGIN:], image, image[..., :MARGIN]], -1)


def unwrapped(image: Tensor) -> Tensor:
    """Undo `wrapped`, fading between the two versions of the columns around the seam."""
    fade = torch.linspace(0, 1, 2 * MARGIN, device=image.device)
    seam = image[..., -2 * MARGIN :].lerp(image[..., : 2 * MARGIN], fade)
    # Enlargement does not wrap, so the two outermost columns must agree.
    seam[..., MARGIN - 1 : MARGIN + 1] = seam[..., MARGIN - 1 : MARGIN + 1].mean(-1, keepdim=True)
    middle = image[..., 2 * MARGIN : -2 * MARGIN]
    return torch.cat([seam[..., MARGIN:], middle, seam[..., :MARGIN]], -1)

"""Between rasters and a device's tensors."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor

from imaging.raster import Floats, Raster

# A GPU wants few launches and copies, and enough strips that codecs work while it does.
DEVICE_STRIP_PIXELS = 1_000_000
# Torch feeds an Apple GPU through one command buffer, which threads cannot share.
_ONE_THREAD = threading.RLock()


def tensor(array: Floats, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


def reduced(image: Raster, size: tuple[int, int], device: torch.device) -> Tensor:
    """(h, w, 3): the area average at `size`, but never an enlargement."""
    width, height = map(min, size, image.size)
    return tensor(image.resized(width, height).array(), device)


def mapped(
    image: Raster, function: Callable[[Tensor, slice], Tensor], device: torch.device
) -> Raster:
    # Strips run on other threads, and inference mode belongs to a thread.
    @torch.inference_mode()
    def change(strip: Floats, rows: slice) -> Floats:
        with _ONE_THREAD if device.type == "mps" else nullcontext():
            return function(tensor(strip, device), rows).cpu().numpy()

    changed = image.mapped(change)
    if device != torch.device("cpu"):
        changed.strip_height = max(1, DEVICE_STRIP_PIXELS // image.width)
    return changed

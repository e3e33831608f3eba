"""Tensors that depend only on sizes and a device, and so are made once."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, cast

import torch
from torch import Tensor


def constant[Make: Callable[..., Any]](make: Make) -> Make:
    """Callers must not change them. They are made outside inference mode, to serve training too."""
    return cast(Make, lru_cache(256)(torch.inference_mode(False)(make)))


@constant
def on_device(values: tuple[Any, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)

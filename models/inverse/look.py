"""What is decided about a photo as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from models.inverse.parameters import PARAMETERS as P


class Look(NamedTuple):
    """Any weighted mean of looks is a look."""

    curve: Tensor
    """Stops to add to plain decoding at each level, which undo the camera's response."""
    lift: Tensor
    """The stops of each of the lift's ramps."""
    photographic: Tensor
    """(1,), from 0 for a page or graphic, whose white is only white, to 1 for a photo."""

    @classmethod
    def of(cls, values: Sequence[float], device: torch.device) -> "Look":
        """Values that no photo could have given are brought into range."""
        curve, lift, photographic = torch.tensor(values, device=device).split(
            [len(P.levels), P.lift_steps, 1]
        )
        return cls(curve.clamp(-12, 12), lift.clamp(0, P.steepest_lift), photographic.clamp(0, 1))

    def values(self) -> list[float]:
        return torch.cat(self).tolist()

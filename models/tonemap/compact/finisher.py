"""Small heads on the scene reader: a scene's key, its curves, its dodging and its colour cast."""

import torch
from torch import Tensor, nn

from models.scene_reader import Features
from models.tonemap.compact.balance import Balance
from models.tonemap.compact.curves import Curves
from models.tonemap.compact.dodging import Dodging
from models.tonemap.compact.meter import Meter

CONCEPTS, PARTS, TEXTURES, EXPECTATIONS = 960, 112, 40, 12


class Finisher(nn.Module):
    """`probe` turns a gist into what the heads expect: how such a scene looks in photos."""

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Linear(CONCEPTS + 2 * (PARTS + TEXTURES), EXPECTATIONS)
        self.probe.requires_grad_(False)
        self.meter = Meter(EXPECTATIONS)
        self.curves = Curves()
        self.dodging = Dodging(PARTS)
        self.balance = Balance(EXPECTATIONS)


def gist(features: Features) -> Tensor:
    """What the scene shows, and how its top and the rest look: a night's sky is dark."""
    halves = [x.tensor_split([x.shape[2] * 2 // 5], 2) for x in (features.parts, features.textures)]
    return torch.cat([x.mean((2, 3)) for x in (features.concepts, *halves[0], *halves[1])], 1)
